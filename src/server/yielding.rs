//! A socket that lets other tasks run between reads.
//!
//! HTTP/2 reads all that a client has sent before any call gets to run. Yielding keeps few frames
//! waiting, and lets the thread's other connections, and health checks, in between.

use std::io::Result;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedReadHalf;

const YIELD_BYTES: usize = 32 << 10;

pub fn yielding(socket: TcpStream) -> impl AsyncRead + AsyncWrite + Send + Unpin + 'static {
    let (reader, writer) = socket.into_split();
    tokio::io::join(YieldingReader { reader, bytes_since_yield: 0 }, writer)
}

struct YieldingReader {
    reader: OwnedReadHalf,
    bytes_since_yield: usize,
}

impl AsyncRead for YieldingReader {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<Result<()>> {
        let bytes = std::mem::take(&mut self.bytes_since_yield);
        if bytes >= YIELD_BYTES {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let filled = buffer.filled().len();
        ready!(Pin::new(&mut self.reader).poll_read(context, buffer))?;
        self.bytes_since_yield = bytes + buffer.filled().len() - filled;
        Poll::Ready(Ok(()))
    }
}
