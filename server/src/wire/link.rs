//! One TCP connection that carries frames.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};

use super::{Header, Limits, Reader, Writer};
use crate::error::{Error, Result};

/// How long a refused peer has to read why.
const LINGER: Duration = Duration::from_secs(2);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply<T> {
    Ok(T),
    Error(Error),
    Progress(f64),
}

/// What a client is told before its answer.
#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    Progress(f64),
}

pub type Notices = tokio::sync::mpsc::UnboundedSender<Notice>;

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

pub struct Link {
    pub reader: Reader<OwnedReadHalf>,
    pub writer: Writer<OwnedWriteHalf>,
}

impl Link {
    pub fn new(stream: TcpStream) -> Self {
        // A peer whose host is gone is noticed within a minute. These fail only on a dead socket,
        // which its first use reports.
        let probes = TcpKeepalive::new()
            .with_time(Duration::from_secs(30))
            .with_interval(Duration::from_secs(5))
            .with_retries(6);
        _ = SockRef::from(&stream).set_tcp_keepalive(&probes);
        _ = stream.set_nodelay(true);
        let (reader, writer) = stream.into_split();
        Self {
            reader: Reader::new(reader),
            writer: Writer(writer),
        }
    }

    pub async fn reply(&mut self, result: Result<impl Serialize>) -> Result<()> {
        self.writer.send(&Header::of(&Reply::from(result))).await
    }

    /// Sends an error and ends the link. Closing with bytes unread would reset it, and the peer
    /// could lose the error.
    pub async fn refuse(mut self, error: Error) {
        let farewell = async {
            _ = self.reply(Err::<(), _>(error)).await;
            _ = self.writer.0.shutdown().await;
            self.reader.drain().await;
        };
        _ = tokio::time::timeout(LINGER, farewell).await;
    }

    /// The server's next answer.
    pub async fn answer<T: DeserializeOwned>(&mut self) -> Result<T> {
        loop {
            match self.reader.next(Limits::SERVER).await? {
                Some(Reply::Ok(answer)) => return Ok(answer),
                Some(Reply::Error(error)) => return Err(error),
                Some(Reply::Progress(_)) => {}
                None => return Err(error!(Lost, "the server closed the link")),
            }
        }
    }

    pub async fn ask<T: DeserializeOwned>(&mut self, request: &impl Serialize) -> Result<T> {
        self.writer.send(&Header::of(request)).await?;
        self.answer().await
    }
}
