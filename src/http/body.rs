//! A response that is written on another thread, no faster than the client reads it.

use std::io::{self, BufWriter, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use flate2::Compression;
use flate2::write::GzEncoder;
use hyper::body::{Body, Bytes, Frame};
use tokio::sync::mpsc;

use super::BUFFER_BYTES;

/// What to do once the whole body has gone to the client.
pub(super) type Afterwards = Box<dyn FnOnce() + Send>;

enum Piece {
    Data(Bytes),
    End(Afterwards),
}

pub(super) struct Streamed(mpsc::Receiver<Piece>);

impl Streamed {
    pub fn text(text: &'static str, afterwards: Afterwards) -> Self {
        let (pieces, body) = mpsc::channel(2);
        _ = pieces.try_send(Piece::Data(text.into()));
        _ = pieces.try_send(Piece::End(afterwards));
        Self(body)
    }

    pub fn new(gzip: bool, write: impl FnOnce(&mut dyn Write) -> io::Result<Afterwards> + Send + 'static) -> Self {
        let (pieces, body) = mpsc::channel(1);
        tokio::task::spawn_blocking(move || -> io::Result<()> {
            let mut plain = BufWriter::with_capacity(BUFFER_BYTES, Pieces(&pieces));
            let afterwards = if gzip {
                let mut compressed = GzEncoder::new(&mut plain, Compression::fast());
                let afterwards = write(&mut compressed)?;
                compressed.finish()?;
                afterwards
            } else {
                write(&mut plain)?
            };
            plain.flush()?;
            pieces.blocking_send(Piece::End(afterwards)).or(Err(io::ErrorKind::BrokenPipe.into()))
        });
        Self(body)
    }
}

impl Body for Streamed {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        Poll::Ready(match ready!(self.0.poll_recv(context)) {
            Some(Piece::Data(data)) => Some(Ok(Frame::data(data))),
            Some(Piece::End(afterwards)) => {
                afterwards();
                None
            }
            // The writer gave up, and half a body must not pass for a whole one.
            None => Some(Err(io::ErrorKind::UnexpectedEof.into())),
        })
    }
}

struct Pieces<'a>(&'a mpsc::Sender<Piece>);

impl Write for Pieces<'_> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let data = &data[..data.len().min(BUFFER_BYTES)];
        self.0.blocking_send(Piece::Data(Bytes::copy_from_slice(data))).or(Err(io::ErrorKind::BrokenPipe))?;
        Ok(data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
