//! One TCP connection that carries frames.

use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc::UnboundedReceiver;

use super::{Header, Limits, Patience, Reader, Writer};
use crate::error::{Error, Result};

/// How long a refused peer has to read why.
const LINGER: Duration = Duration::from_secs(2);

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply<T> {
    Ok(T),
    Error(Error),
}

impl<T> From<Result<T>> for Reply<T> {
    fn from(result: Result<T>) -> Self {
        result.map_or_else(Self::Error, Self::Ok)
    }
}

impl Header {
    pub fn ok(answer: impl Serialize) -> Self {
        Self::of(&Reply::Ok(answer))
    }
}

/// How a link between the server's own processes ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    Closed,
    Silent,
}

impl Loss {
    /// After a read has failed.
    pub fn of(reader: &Reader<impl AsyncRead + Unpin>) -> Self {
        if reader.fell_silent() {
            Self::Silent
        } else {
            Self::Closed
        }
    }
}

pub struct Link {
    pub reader: Reader<Box<dyn AsyncRead + Send + Unpin>>,
    pub writer: Writer<Box<dyn AsyncWrite + Send + Unpin>>,
    /// Owned by the reader and the writer.
    socket: RawFd,
}

impl Link {
    pub fn plain(stream: TcpStream) -> Self {
        let socket = stream.as_raw_fd();
        Self::of(stream.into_split(), socket)
    }

    pub(super) fn of(
        (reader, writer): (
            impl AsyncRead + Send + Unpin + 'static,
            impl AsyncWrite + Send + Unpin + 'static,
        ),
        socket: RawFd,
    ) -> Self {
        Self {
            reader: Reader::new(Box::new(reader)),
            writer: Writer(Box::new(writer)),
            socket,
        }
    }

    /// Options fail only on a dead socket, which its next use reports.
    fn tune(&self, set: impl FnOnce(SockRef) -> std::io::Result<()>) {
        // SAFETY: the reader and the writer keep it open, and they live as long as `self`.
        _ = set(SockRef::from(&unsafe {
            BorrowedFd::borrow_raw(self.socket)
        }));
    }

    /// Has the kernel end this link, while it is idle, if the peer's host is silent for about
    /// `patience`. A peer that is only stopped or slow keeps it, since its kernel answers.
    pub fn probe_when_idle(&self, patience: Patience) {
        // The kernel takes whole seconds, up to about nine hours.
        let pause = patience.beat().max(Duration::from_secs(1));
        let probes = TcpKeepalive::new()
            .with_time(pause)
            .with_interval(pause)
            .with_retries(4);
        self.tune(|socket| socket.set_tcp_keepalive(&probes));
    }

    /// The same while bytes are unacknowledged, which otherwise takes a quarter of an hour. It is
    /// not for every link, as it also ends one whose peer leaves a full buffer unread that long.
    pub fn probe_when_busy(&self, patience: Patience) {
        self.tune(|socket| socket.set_tcp_user_timeout(Some(patience.duration())));
    }

    /// Between two ranks: sends the messages of `queue`, and gives those that come to `hear` until
    /// it says to stop, or the link is lost.
    pub async fn converse<T: DeserializeOwned>(
        self,
        patience: Patience,
        queue: UnboundedReceiver<impl Serialize + Send + 'static>,
        mut hear: impl FnMut(T) -> bool,
    ) -> std::result::Result<(), Loss> {
        let Self {
            mut reader, writer, ..
        } = self;
        reader.expect_heartbeats(patience);
        tokio::spawn(writer.forward(queue, patience));
        while let Ok(Some(message)) = reader.next(Limits::SERVER).await {
            if !hear(message) {
                return Ok(());
            }
        }
        Err(Loss::of(&reader))
    }

    pub async fn reply(&mut self, result: Result<impl Serialize>) -> Result<()> {
        self.writer.send(&Header::of(&Reply::from(result))).await
    }

    /// Sends an error and ends the link.
    pub async fn refuse(mut self, error: Error) {
        _ = tokio::time::timeout(LINGER, self.reply(Err::<(), _>(error))).await;
        self.close().await;
    }

    /// Closing with bytes unread would reset the link, and the peer could lose the last frame.
    pub async fn close(mut self) {
        let farewell = async {
            _ = self.writer.0.shutdown().await;
            self.reader.drain().await;
        };
        _ = tokio::time::timeout(LINGER, farewell).await;
    }

    /// The server's next answer. Notices are skipped, whatever their kind.
    pub async fn answer<T: DeserializeOwned>(&mut self) -> Result<T> {
        #[derive(Deserialize)]
        struct Heard<T> {
            ok: Option<T>,
            error: Option<Error>,
        }
        while let Some(Heard { ok, error }) = self.reader.next(Limits::SERVER).await? {
            if let Some(answer) = error.map(Err).or(ok.map(Ok)) {
                return answer;
            }
        }
        Err(error!(Lost, "the server closed the link"))
    }

    pub async fn ask<T: DeserializeOwned>(&mut self, request: &impl Serialize) -> Result<T> {
        self.writer.send(&Header::of(request)).await?;
        self.answer().await
    }
}
