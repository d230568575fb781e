//! Writes the output, and waits until it is as safe as this process can tell.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileTypeExt;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::Interest;
use tokio::net::unix::pipe;
use tokio::time::{Instant, timeout};

/// How long a reader may leave a pipe alone before we go on. It may be waiting for us to exit.
const READER_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

pub struct OutputWriter {
    file: Arc<File>,
    is_regular: bool,
    pipe: Option<Pipe>,
    written: u64,
}

struct Pipe {
    /// Only watched: writing through it would need a mode that other processes would share.
    end: pipe::Sender,
    unread: u64,
    /// When the reader last read, or last had nothing to read.
    active_at: Instant,
}

impl OutputWriter {
    pub fn new(file: File) -> io::Result<Self> {
        let (kind, file) = (file.metadata()?.file_type(), Arc::new(file));
        // Other systems do not tell a writer how much of a pipe is unread.
        let pipe = if cfg!(target_os = "linux") && kind.is_fifo() {
            let end = pipe::Sender::from_file_unchecked(file.try_clone()?)?;
            Some(Pipe { end, unread: 0, active_at: Instant::now() })
        } else {
            None
        };
        Ok(Self { file, is_regular: kind.is_file(), pipe, written: 0 })
    }

    /// How many bytes have been sent.
    pub fn written(&self) -> u64 {
        self.written
    }

    /// Waits until `bytes` are on the disk, or have been read from the pipe, and gives how many
    /// bytes of the whole output have been. That is less than all if the reader has stalled.
    pub async fn send(&mut self, bytes: Vec<u8>) -> io::Result<u64> {
        let (file, is_regular, len) = (self.file.clone(), self.is_regular, bytes.len() as u64);
        let write = move || {
            (&*file).write_all(&bytes)?;
            if is_regular { file.sync_data() } else { Ok(()) }
        };
        if len > 0 {
            tokio::task::spawn_blocking(write).await??;
        }
        self.written += len;
        let Some(pipe) = &mut self.pipe else { return Ok(self.written) };
        if len > 0 || pipe.unread > 0 {
            pipe.drain(len).await?;
        }
        Ok(self.written.saturating_sub(pipe.unread))
    }
}

impl Pipe {
    /// A pipe takes a write even if its reader is about to fail without reading it.
    async fn drain(&mut self, written: u64) -> io::Result<()> {
        if self.unread == 0 {
            self.active_at = Instant::now();
        }
        self.unread += written;
        let (mut pause, mut is_closed) = (FIRST_PAUSE, false);
        loop {
            let unread = rustix::io::ioctl_fionread(&self.end)?;
            if unread < std::mem::replace(&mut self.unread, unread) {
                self.active_at = Instant::now();
            }
            if unread > 0 && is_closed {
                return Err(ErrorKind::BrokenPipe.into());
            }
            if unread == 0 || self.active_at.elapsed() > READER_TIMEOUT {
                return Ok(());
            }
            is_closed = timeout(pause, self.end.ready(Interest::ERROR)).await.is_ok();
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}
