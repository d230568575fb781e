//! Sends a workload over plain sockets from one thread. A gRPC library would saturate its core
//! before the server does.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};

use crate::workload::{Call, Workload};

const READ_BYTES: usize = 256 << 10;
const PATIENCE: Duration = Duration::from_secs(60);

/// One connection's protocol.
pub trait Wire {
    /// Whether flow control lets a call of this many items out now.
    fn has_room(&self, batch: usize) -> bool;
    /// Appends a call that was due at `due`.
    fn send(&mut self, call: &Call, due: Instant, out: &mut Vec<u8>);
    /// Appends whatever `send` has held back for this write.
    fn finish_write(&mut self, _: &mut Vec<u8>) {}
    /// Reads from the front of `input`, and reports each answered call's due time and keeps.
    fn receive(
        &mut self,
        input: &mut &[u8],
        out: &mut Vec<u8>,
        answered: &mut dyn FnMut(Instant, u64),
    );
}

#[derive(Clone, Copy)]
pub struct Pace {
    pub connections: usize,
    /// Calls in flight on each.
    pub depth: usize,
    /// Calls a second. A call that cannot leave on time is still timed from when it was due.
    pub rate: Option<f64>,
    /// Whether to sleep while there is nothing to do. If not, no server pays for waking the load.
    pub sleeps: bool,
}

impl Pace {
    pub const FULL: Self = Self { connections: 4, depth: 32, rate: None, sleeps: false };
    /// For the slowest call. A shared host may freeze a machine whose cores are all busy.
    pub const ONE_AT_A_TIME: Self = Self { connections: 1, depth: 1, rate: None, sleeps: true };
}

#[derive(Default)]
pub struct Run {
    pub seconds: f64,
    pub hashes: u64,
    /// Sorted.
    latencies: Vec<Duration>,
}

impl Run {
    pub fn add(&mut self, other: Self) {
        self.seconds += other.seconds;
        self.hashes += other.hashes;
        self.latencies.extend(other.latencies);
        self.latencies.sort();
    }

    pub fn hashes_a_second(&self) -> f64 {
        self.hashes as f64 / self.seconds
    }

    pub fn latency_ms(&self, quantile: f64) -> f64 {
        self.latencies[((self.latencies.len() - 1) as f64 * quantile) as usize].as_secs_f64() * 1e3
    }
}

struct Connection {
    socket: TcpStream,
    wire: Box<dyn Wire>,
    input: Vec<u8>,
    output: Vec<u8>,
    in_flight: usize,
}

/// Sends about `hashes` items, and panics unless the server keeps exactly the distinct ones.
pub fn drive(
    address: SocketAddr,
    new_wire: impl Fn(&mut Vec<u8>) -> Box<dyn Wire>,
    workload: &mut Workload,
    hashes: u64,
    pace: Pace,
) -> Run {
    let connect = |_| {
        let (socket, mut output) = (TcpStream::connect(address).unwrap(), Vec::new());
        socket.set_nodelay(true).and_then(|()| socket.set_nonblocking(true)).unwrap();
        Connection { socket, wire: new_wire(&mut output), input: Vec::new(), output, in_flight: 0 }
    };
    let mut connections: Vec<Connection> = (0..pace.connections).map(connect).collect();
    let calls = hashes.div_ceil(workload.batch as u64) as usize;
    let (mut call, mut sent, mut keeps) = (Call::default(), 0, workload.distinct);
    let (mut latencies, mut buffer) = (Vec::with_capacity(calls), vec![0; READ_BYTES]);
    let started = Instant::now();
    let mut last_read = started;
    let due = |call: usize| Some(started + Duration::from_secs_f64(call as f64 / pace.rate?));
    while latencies.len() < calls {
        let now = Instant::now();
        // Each takes its turn at being first, or one would carry all of a light load.
        connections.rotate_left(1);
        for connection in &mut connections {
            while sent < calls
                && connection.in_flight < pace.depth
                && due(sent).is_none_or(|due| due <= now)
                && connection.wire.has_room(workload.batch)
            {
                workload.next(&mut call);
                connection.wire.send(&call, due(sent).unwrap_or(now), &mut connection.output);
                connection.in_flight += 1;
                sent += 1;
            }
            connection.flush();
        }
        assert!(now - last_read < PATIENCE, "the server has stopped answering");
        let wait = match due(sent) {
            _ if !pace.sleeps => Duration::ZERO,
            Some(due) if sent == latencies.len() => due.saturating_duration_since(Instant::now()),
            _ => PATIENCE,
        };
        let readable = readable(&connections, wait);
        for (connection, _) in connections.iter_mut().zip(readable).filter(|pair| pair.1) {
            last_read = now;
            connection.read(&mut buffer, |latency, kept| {
                latencies.push(latency);
                keeps += kept;
            });
        }
    }
    let seconds = started.elapsed().as_secs_f64();
    assert_eq!(keeps, workload.distinct, "the server kept the wrong number of items");
    latencies.sort_unstable();
    Run { seconds, hashes: (calls * workload.batch) as u64, latencies }
}

fn readable(connections: &[Connection], wait: Duration) -> Vec<bool> {
    let mut sockets: Vec<PollFd> =
        connections.iter().map(|it| PollFd::new(&it.socket, PollFlags::IN)).collect();
    poll(&mut sockets, Some(&wait.try_into().unwrap())).unwrap();
    sockets.iter().map(|socket| socket.revents().contains(PollFlags::IN)).collect()
}

impl Connection {
    fn flush(&mut self) {
        self.wire.finish_write(&mut self.output);
        if !self.output.is_empty() {
            match self.socket.write(&self.output) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                written => drop(self.output.drain(..written.unwrap())),
            }
        }
    }

    fn read(&mut self, buffer: &mut [u8], mut answered: impl FnMut(Duration, u64)) {
        let length = self.socket.read(buffer).unwrap();
        assert!(length > 0, "the server closed the connection");
        self.input.extend_from_slice(&buffer[..length]);
        let (now, mut rest) = (Instant::now(), &self.input[..]);
        self.wire.receive(&mut rest, &mut self.output, &mut |due, keeps| {
            self.in_flight -= 1;
            answered(now - due, keeps);
        });
        self.input.drain(..self.input.len() - rest.len());
    }
}
