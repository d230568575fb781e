//! An input as a growing buffer of text, which can be waited on for a limited time.

use std::io::{self, ErrorKind, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};

use super::ReadError;
use super::encoding::{self, Transcoder};

const CHUNK_BYTES: usize = 256 << 10;
const CHUNKS_AHEAD: usize = 4;

pub(super) struct Source {
    chunks: Receiver<io::Result<Vec<u8>>>,
    /// `None` for UTF-8, which is passed on as it is and checked a cell at a time.
    transcoder: Option<Transcoder>,
    text: Vec<u8>,
    taken: usize,
    ended: bool,
}

impl Source {
    /// Starts reading, and waits for enough bytes to know the encoding.
    pub fn open(
        input: impl Read + Send + 'static,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self, ReadError> {
        let (sender, chunks) = mpsc::sync_channel(CHUNKS_AHEAD);
        thread::Builder::new().name("input".into()).spawn(move || read_chunks(input, &sender))?;
        let mut source =
            Self { chunks, transcoder: None, text: Vec::new(), taken: 0, ended: false };
        while !source.ended && !encoding::can_sniff(&source.text) {
            source.fill(Duration::MAX)?;
        }
        let encoding = encoding::sniff(&source.text, encoding)?;
        if encoding != UTF_8 {
            let head = std::mem::take(&mut source.text);
            let transcoder = source.transcoder.insert(Transcoder::new(encoding));
            transcoder.push(&head, source.ended, &mut source.text);
        }
        Ok(source)
    }

    /// The text that has come and has not been taken.
    pub fn text(&self) -> &[u8] {
        &self.text[self.taken..]
    }

    /// Whether no more will come.
    pub fn ended(&self) -> bool {
        self.ended
    }

    /// Waits for more text or for the end. False if neither came in time.
    pub fn fill(&mut self, timeout: Duration) -> io::Result<bool> {
        if self.ended {
            return Ok(false);
        }
        let chunk = match self.chunks.recv_timeout(timeout) {
            Ok(chunk) => chunk?,
            Err(RecvTimeoutError::Timeout) => return Ok(false),
            Err(RecvTimeoutError::Disconnected) => Vec::new(),
        };
        self.ended = chunk.is_empty();
        self.text.drain(..std::mem::take(&mut self.taken));
        match &mut self.transcoder {
            Some(transcoder) => transcoder.push(&chunk, self.ended, &mut self.text),
            None => self.text.extend_from_slice(&chunk),
        }
        Ok(true)
    }

    /// Removes the first `len` bytes of text, and returns them as they were in the input.
    pub fn take(&mut self, len: usize) -> Vec<u8> {
        let text = &self.text[self.taken..][..len];
        self.taken += len;
        match &mut self.transcoder {
            Some(transcoder) => transcoder.take(len),
            None => text.to_vec(),
        }
    }
}

fn read_chunks(mut input: impl Read, sender: &SyncSender<io::Result<Vec<u8>>>) {
    let mut buffer = vec![0; CHUNK_BYTES];
    loop {
        let chunk = match input.read(&mut buffer) {
            Ok(0) => return,
            Ok(len) => Ok(buffer[..len].to_vec()),
            // A parent process may have left a shared pipe in non-blocking mode.
            Err(error)
                if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) =>
            {
                thread::sleep(Duration::from_millis(5));
                continue;
            }
            Err(error) => Err(error),
        };
        let failed = chunk.is_err();
        if sender.send(chunk).is_err() || failed {
            return;
        }
    }
}
