//! dedup-oracle's side: just enough HTTP/2 and protobuf to make calls as a stock client does.

use std::collections::{HashMap, VecDeque};
use std::time::{Instant, UNIX_EPOCH};

use bytes::{Buf, BufMut};
use prost::encoding::{decode_varint, encode_varint};

use crate::driver::Wire;
use crate::workload::Call;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const WINDOW_UPDATE: u8 = 8;
const END_STREAM: u8 = 1;
const ACK: u8 = 1;
const END_HEADERS: u8 = 4;
const INITIAL_WINDOW_SIZE: u16 = 4;
const DEFAULT_WINDOW: i64 = 65_535;
const OUR_WINDOW: u32 = 1 << 30;
const MAX_FRAME_BYTES: usize = 16_384;

#[derive(Clone, Copy, PartialEq)]
pub enum Rpc {
    Unary,
    /// `Unary`, with `digests` in place of hex.
    Digests,
    /// Those calls, in batches of as many as are ready together.
    Batch,
    Stream,
    /// `ImportRecords`, with times at random in the last `spread_secs`.
    Import {
        spread_secs: u64,
        receipt_bytes: usize,
    },
}

pub struct Grpc {
    rpc: Rpc,
    /// The newest stream, or 0 before the first.
    stream: u32,
    /// The unanswered calls' due times: by stream, or on the one stream in order.
    unary_calls: HashMap<u32, Instant, foldhash::fast::RandomState>,
    streamed_calls: VecDeque<Instant>,
    /// The due times of the calls in `unframed`, and then of each batch by stream.
    unbatched_calls: Vec<Instant>,
    batched_calls: HashMap<u32, Vec<Instant>, foldhash::fast::RandomState>,
    connection_window: i64,
    stream_window: i64,
    unacknowledged: u32,
    request: Vec<u8>,
    /// A stream's requests that are ready together share frames, as they do in tonic.
    unframed: Vec<u8>,
    /// The start of a reply whose frames have not all come, by stream.
    partial_replies: HashMap<u32, Vec<u8>, foldhash::fast::RandomState>,
}

impl Grpc {
    pub fn new(rpc: Rpc, out: &mut Vec<u8>) -> Self {
        out.extend_from_slice(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
        let setting = [&INITIAL_WINDOW_SIZE.to_be_bytes()[..], &OUR_WINDOW.to_be_bytes()].concat();
        frame(out, SETTINGS, 0, 0, &setting);
        frame(out, WINDOW_UPDATE, 0, 0, &OUR_WINDOW.to_be_bytes());
        Self {
            rpc,
            stream: 0,
            unary_calls: HashMap::default(),
            streamed_calls: VecDeque::new(),
            unbatched_calls: Vec::new(),
            batched_calls: HashMap::default(),
            connection_window: DEFAULT_WINDOW,
            stream_window: DEFAULT_WINDOW,
            unacknowledged: 0,
            request: Vec::new(),
            unframed: Vec::new(),
            partial_replies: HashMap::default(),
        }
    }

    fn open_stream(&mut self, out: &mut Vec<u8>) {
        if self.stream > 0 {
            self.stream += 2;
            // POST, http, and the four fields that the first call put in the HPACK table.
            return frame(
                out,
                HEADERS,
                END_HEADERS,
                self.stream,
                &[0x83, 0x86, 0xc1, 0xc0, 0xbf, 0xbe],
            );
        }
        self.stream = 1;
        let path = match self.rpc {
            Rpc::Batch => "/dedup.v1.DedupService/Batch",
            Rpc::Unary | Rpc::Digests => "/dedup.v1.DedupService/CheckAndReserve",
            Rpc::Stream => "/dedup.v1.DedupService/CheckAndReserveStream",
            Rpc::Import { .. } => "/dedup.v1.DedupService/ImportRecords",
        };
        let mut block = vec![0x83, 0x86];
        let fields = [
            (":path", path),
            (":authority", "localhost"),
            ("content-type", "application/grpc"),
            ("te", "trailers"),
        ];
        for (name, value) in fields {
            block.extend([0x40, name.len() as u8].into_iter().chain(name.bytes()));
            block.extend([value.len() as u8].into_iter().chain(value.bytes()));
        }
        frame(out, HEADERS, END_HEADERS, self.stream, &block);
    }

    fn encode_request(&mut self, call: &Call) {
        let request = &mut self.request;
        request.clear();
        field(request, 1, &[*b"user-000", hex::<4, 8>(&call.user.to_be_bytes())].concat());
        let is_binary = matches!(self.rpc, Rpc::Digests | Rpc::Batch);
        if is_binary {
            request.push(9 << 3 | 2);
            encode_varint(20 * call.digests.len() as u64, request);
            request.extend_from_slice(call.digests.as_flattened());
        }
        for digest in call.digests.iter().filter(|_| !is_binary) {
            let hash = hex::<20, 40>(digest);
            let Rpc::Import { spread_secs, receipt_bytes } = self.rpc else {
                field(request, 2, &hash);
                continue;
            };
            let (mut record, mut time) = (Vec::new(), vec![1 << 3]);
            let now_secs = UNIX_EPOCH.elapsed().unwrap().as_secs();
            encode_varint(now_secs - fastrand::u64(..=spread_secs), &mut time);
            field(&mut record, 1, &hash);
            field(&mut record, 2, &time);
            field(&mut record, 3, &hash[..receipt_bytes]);
            field(request, 3, &record);
        }
        if !matches!(self.rpc, Rpc::Import { .. }) {
            field(request, 7, &hex::<16, 32>(&u128::from(call.number).to_be_bytes()));
        }
        if self.rpc == Rpc::Batch {
            return;
        }
        let mut prefix = vec![0; 5];
        if self.rpc == Rpc::Stream {
            prefix.push(1 << 3 | 2);
            encode_varint(request.len() as u64, &mut prefix);
        }
        let length = (prefix.len() - 5 + request.len()) as u32;
        prefix[1..5].copy_from_slice(&length.to_be_bytes());
        request.splice(..0, prefix);
    }

    fn read_replies(&mut self, stream: u32, data: &[u8], answered: &mut dyn FnMut(Instant, u64)) {
        let joined = self.partial_replies.remove(&stream).map(|start| [&start, data].concat());
        let mut data = joined.as_deref().unwrap_or(data);
        while let Some(mut length) = data.get(1..5)
            && let Some(message) = data.split_off(..5 + length.get_u32() as usize)
        {
            let count = |keep: &[u8]| keep.iter().map(|&keep| u64::from(keep)).sum();
            let keeps = match self.rpc {
                Rpc::Batch => {
                    let mut results = &message[5..];
                    for due in self.batched_calls.remove(&stream).expect("a reply to no call") {
                        let result = first_field(results);
                        answered(due, count(first_field(first_field(result))));
                        results.advance(2 + result.len());
                    }
                    continue;
                }
                Rpc::Unary | Rpc::Digests => count(first_field(&message[5..])),
                Rpc::Stream => count(first_field(first_field(&message[5..]))),
                Rpc::Import { .. } => decode_varint(&mut &message[6..]).unwrap(),
            };
            let due = self.streamed_calls.pop_front().or_else(|| self.unary_calls.remove(&stream));
            answered(due.expect("a reply to no call"), keeps);
        }
        if !data.is_empty() {
            self.partial_replies.insert(stream, data.into());
        }
    }
}

impl Wire for Grpc {
    fn has_room(&self, batch: usize) -> bool {
        let item_bytes = if matches!(self.rpc, Rpc::Import { .. }) { 100 } else { 42 };
        (batch * item_bytes + 64) as i64 <= self.connection_window.min(self.stream_window)
    }

    fn send(&mut self, call: &Call, due: Instant, out: &mut Vec<u8>) {
        self.encode_request(call);
        if self.rpc == Rpc::Batch {
            self.unframed.extend([1 << 3 | 2, self.request.len() as u8 + 2]);
            field(&mut self.unframed, 1, &self.request);
            self.connection_window -= self.request.len() as i64 + 4;
            return self.unbatched_calls.push(due);
        }
        let is_unary = self.rpc != Rpc::Stream;
        if is_unary || self.stream == 0 {
            self.open_stream(out);
        }
        self.connection_window -= self.request.len() as i64;
        if is_unary {
            self.unary_calls.insert(self.stream, due);
        } else {
            self.stream_window -= self.request.len() as i64;
            self.streamed_calls.push_back(due);
            return self.unframed.extend_from_slice(&self.request);
        }
        let mut parts = self.request.chunks(MAX_FRAME_BYTES);
        while let Some(part) = parts.next() {
            let flags = if parts.len() == 0 { END_STREAM } else { 0 };
            frame(out, DATA, flags, self.stream, part);
        }
    }

    fn finish_write(&mut self, out: &mut Vec<u8>) {
        if !self.unbatched_calls.is_empty() {
            self.open_stream(out);
            self.batched_calls.insert(self.stream, std::mem::take(&mut self.unbatched_calls));
            let message = [&[0][..], &(self.unframed.len() as u32).to_be_bytes(), &self.unframed];
            frame(out, DATA, END_STREAM, self.stream, &message.concat());
            self.connection_window -= 5;
            self.unframed.clear();
        }
        self.unframed
            .chunks(MAX_FRAME_BYTES)
            .for_each(|part| frame(out, DATA, 0, self.stream, part));
        self.unframed.clear();
    }

    fn receive(
        &mut self,
        input: &mut &[u8],
        out: &mut Vec<u8>,
        answered: &mut dyn FnMut(Instant, u64),
    ) {
        while let Some(mut head) = input.get(..9)
            && let Some(whole) = input.split_off(..9 + head.get_uint(3) as usize)
        {
            let (kind, flags, stream) = (head.get_u8(), head.get_u8(), head.get_u32());
            let mut payload = &whole[9..];
            match kind {
                DATA => {
                    self.unacknowledged += payload.len() as u32;
                    self.read_replies(stream, payload, answered);
                }
                HEADERS => {
                    let awaits_reply = || {
                        self.rpc == Rpc::Stream
                            || self.unary_calls.contains_key(&stream)
                            || self.batched_calls.contains_key(&stream)
                    };
                    assert!(
                        flags & END_STREAM == 0 || !awaits_reply(),
                        "a call failed: see the log"
                    );
                }
                SETTINGS | PING if flags & ACK != 0 => {}
                SETTINGS => {
                    while payload.has_remaining() {
                        if let (INITIAL_WINDOW_SIZE, size) = (payload.get_u16(), payload.get_u32())
                        {
                            self.stream_window += i64::from(size) - DEFAULT_WINDOW;
                        }
                    }
                    frame(out, SETTINGS, ACK, 0, &[]);
                }
                PING => frame(out, PING, ACK, 0, payload),
                WINDOW_UPDATE if stream == 0 => {
                    self.connection_window += i64::from(payload.get_u32())
                }
                WINDOW_UPDATE if self.rpc == Rpc::Stream => {
                    self.stream_window += i64::from(payload.get_u32())
                }
                WINDOW_UPDATE => {}
                _ => panic!("the server sent a frame of type {kind}: {}", payload.escape_ascii()),
            }
        }
        if self.unacknowledged > OUR_WINDOW / 2 {
            let increment = std::mem::take(&mut self.unacknowledged).to_be_bytes();
            frame(out, WINDOW_UPDATE, 0, 0, &increment);
            frame(out, WINDOW_UPDATE, 0, self.stream, &increment);
        }
    }
}

fn frame(out: &mut Vec<u8>, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
    out.put_uint(payload.len() as u64, 3);
    out.extend([kind, flags]);
    out.put_u32(stream);
    out.extend_from_slice(payload);
}

/// Appends a protobuf field of under 128 bytes.
fn field(out: &mut Vec<u8>, number: u8, bytes: &[u8]) {
    out.extend([number << 3 | 2, bytes.len() as u8]);
    out.extend_from_slice(bytes);
}

fn first_field(mut message: &[u8]) -> &[u8] {
    assert_eq!(message.get_u8(), 1 << 3 | 2, "a request failed: {}", message.escape_ascii());
    let length = decode_varint(&mut message).unwrap() as usize;
    &message[..length]
}

fn hex<const BYTES: usize, const DIGITS: usize>(bytes: &[u8; BYTES]) -> [u8; DIGITS] {
    let mut digits = [0; DIGITS];
    for (pair, byte) in digits.as_chunks_mut().0.iter_mut().zip(bytes) {
        *pair = [byte >> 4, byte & 15]
            .map(|nibble| nibble + if nibble < 10 { b'0' } else { b'a' - 10 });
    }
    digits
}
