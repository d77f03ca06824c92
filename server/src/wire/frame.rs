//! Frames: a fixed prefix, a JSON header and a raw payload.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;

use super::{Patience, Sender};
use crate::error::{Error, Result};
use crate::size;

const MAGIC: &[u8] = b"ALC";
const VERSION: u8 = 1;
const MAX_NESTING: usize = 32;
/// How long a client may pause inside a frame.
const SILENCE: Patience = Patience(60.0);
const ALIVE: &[u8] = br#"{"alive":{}}"#;
/// Lengths are only claims, so memory for a header or labels grows by this much at a time.
const STEP: usize = 1 << 20;
/// A payload up to this size is copied behind its header, to go out in one packet.
const SMALL: usize = 32 << 10;

/// What to expect of a peer's frames.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    sender: Sender,
    pub header: u64,
    payload: u64,
}

impl Limits {
    /// Before the proof of the token.
    pub const STRANGER: Self = Self {
        sender: Sender::Client,
        header: 1 << 10,
        payload: 0,
    };
    pub const CLIENT: Self = Self {
        sender: Sender::Client,
        header: 16 << 20,
        payload: 16 << 30,
    };
    /// For what the server itself writes.
    pub const SERVER: Self = Self {
        sender: Sender::Server,
        header: u32::MAX as u64,
        payload: 0,
    };
}

fn broken(cause: io::Error) -> Error {
    error!(Lost, "the link broke: {cause}")
}

pub struct Reader<R> {
    stream: BufReader<R>,
    /// Of the current frame's payload.
    unread: u64,
    /// Set if the peer sends heartbeats, so that any silence this long is a loss.
    patience: Option<Patience>,
    fell_silent: bool,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub fn new(stream: R) -> Self {
        Self {
            stream: BufReader::new(stream),
            unread: 0,
            patience: None,
            fell_silent: false,
        }
    }

    pub fn expect_heartbeats(&mut self, patience: Patience) {
        self.patience = Some(patience);
    }

    /// Whether an error was for lack of heartbeats.
    pub fn fell_silent(&self) -> bool {
        self.fell_silent
    }

    /// The next frame's header, or `None` if the link ends before one. What is left of the last
    /// frame's payload is skipped, and so are heartbeats.
    pub async fn next<T: DeserializeOwned>(&mut self, limits: Limits) -> Result<Option<T>> {
        loop {
            match self.header(limits).await? {
                None => return Ok(None),
                Some(header) if header.0 == ALIVE && self.patience.is_some() => {}
                Some(header) => return header.parse(limits).map(Some),
            }
        }
    }

    /// As `next`, but it neither parses the header nor skips heartbeats.
    pub async fn header(&mut self, limits: Limits) -> Result<Option<Header>> {
        while self.unread > 0 {
            self.payload(&mut vec![0; self.unread.min(STEP as u64) as usize])
                .await?;
        }
        let more = match self.patience {
            None => self.stream.fill_buf().await,
            Some(patience) => match patience.within(self.stream.fill_buf()).await {
                Some(more) => more,
                None => return Err(self.silence()),
            },
        };
        match more {
            Ok([]) => return Ok(None),
            // TLS was not closed in form, which between frames loses nothing.
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
            more => _ = more.map_err(broken)?,
        }
        for &expected in MAGIC {
            let [byte] = self.bytes().await?;
            ensure!(
                byte == expected,
                Protocol,
                "this is not an Alchemist frame, which starts with 'ALC'"
            );
        }
        let [version] = self.bytes().await?;
        if version != VERSION {
            let what = format!("{} speaks protocol", limits.sender.name());
            return Err(limits
                .sender
                .mismatch(&what, version.into(), VERSION.into()));
        }
        let header = u32::from_le_bytes(self.bytes().await?).into();
        let payload = u64::from_le_bytes(self.bytes().await?);
        for (part, length, limit) in [
            ("header", header, limits.header),
            ("payload", payload, limits.payload),
        ] {
            ensure!(
                length <= limit,
                Protocol,
                "a frame's {part} of {} is over the limit of {}",
                size::show(length),
                size::show(limit)
            );
        }
        self.unread = header;
        let header = self.rest().await?;
        self.unread = payload;
        Ok(Some(Header(header)))
    }

    /// How much of the current payload has not been read.
    pub fn unread(&self) -> u64 {
        self.unread
    }

    /// Reads the next part of the payload, which must have that much left, straight into `into`.
    pub async fn payload(&mut self, into: &mut [u8]) -> Result<()> {
        self.unread -= into.len() as u64;
        self.fill(into).await
    }

    pub async fn rest(&mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while self.unread > 0 {
            let done = bytes.len();
            bytes.resize(done + self.unread.min(STEP as u64) as usize, 0);
            self.payload(&mut bytes[done..]).await?;
        }
        Ok(bytes)
    }

    /// Resolves when the peer closes the link without having sent more.
    pub async fn closed(&mut self) {
        if self
            .stream
            .fill_buf()
            .await
            .is_ok_and(|more| !more.is_empty())
        {
            std::future::pending().await
        }
    }

    /// The rest of the link, as bytes.
    pub fn raw(&mut self) -> &mut (impl AsyncRead + Unpin) {
        &mut self.stream
    }

    /// Discards all that the peer still sends.
    pub async fn drain(&mut self) {
        _ = tokio::io::copy_buf(&mut self.stream, &mut tokio::io::sink()).await;
    }

    async fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes).await.map(|()| bytes)
    }

    async fn fill(&mut self, mut into: &mut [u8]) -> Result<()> {
        while !into.is_empty() {
            let patience = self.patience.unwrap_or(SILENCE);
            let read = patience.within(self.stream.read(into)).await;
            let read = read.ok_or_else(|| self.silence())?;
            let count = read.map_err(broken)?;
            ensure!(
                count > 0,
                Protocol,
                "a frame was cut off: the link ended inside it"
            );
            into = &mut into[count..];
        }
        Ok(())
    }

    fn silence(&mut self) -> Error {
        self.fell_silent = true;
        match self.patience {
            Some(patience) => error!(Lost, "the server was silent for {patience}"),
            None => error!(Protocol, "a frame was cut off: nothing came for {SILENCE}"),
        }
    }
}

fn nesting(json: &[u8]) -> usize {
    let (mut depth, mut deepest, mut in_string, mut escaped) = (0usize, 0, false, false);
    for &byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// A frame's header, encoded.
pub struct Header(Vec<u8>);

impl Header {
    pub fn of(message: &impl Serialize) -> Self {
        Self(serde_json::to_vec(message).expect("messages have only string keys"))
    }

    pub fn parse<T: DeserializeOwned>(&self, limits: Limits) -> Result<T> {
        ensure!(
            nesting(&self.0) <= MAX_NESTING,
            Protocol,
            "a frame's header nests deeper than {MAX_NESTING} levels"
        );
        serde_json::from_slice(&self.0).map_err(|cause| {
            let cause = cause.to_string();
            // Serde tells this error from the others only in its text.
            let unknown = cause.strip_prefix("unknown variant `");
            match unknown.and_then(|rest| rest.split_once('`')) {
                Some((name, _)) => limits.sender.unknown(name),
                None => error!(Protocol, "a frame's header is not valid: {cause:.300}"),
            }
        })
    }

    pub fn alive() -> Self {
        Self(ALIVE.into())
    }

    pub fn bytes(&self) -> u64 {
        self.0.len() as u64
    }

    /// The frame, up to its payload.
    fn framed(&self, payload: usize) -> Result<Vec<u8>> {
        let length =
            u32::try_from(self.0.len()).map_err(|_| error!(Protocol, "a header is over 4 GiB"))?;
        let lengths = (length.to_le_bytes(), (payload as u64).to_le_bytes());
        Ok([MAGIC, &[VERSION], &lengths.0, &lengths.1, &self.0].concat())
    }
}

pub struct Writer<W>(pub W);

/// The end of a frame, which [`Writer::finish`] must send next.
#[must_use]
pub struct Rest(Vec<u8>);

impl<W: AsyncWrite + Unpin> Writer<W> {
    /// Sends a frame with no payload.
    pub async fn send(&mut self, header: &Header) -> Result<()> {
        self.finish(Rest(header.framed(0)?)).await
    }

    /// Sends all but the end of a frame whose payload is `parts`, end to end. The caller can then
    /// let go of them before the peer, which may act on it at once, has the whole frame.
    pub async fn begin(&mut self, header: &Header, parts: &[&[u8]]) -> Result<Rest> {
        let payload: usize = parts.iter().map(|part| part.len()).sum();
        let (mut rest, mut early) = (header.framed(payload)?, 0);
        if payload > SMALL {
            self.write(&std::mem::take(&mut rest)).await?;
            early = payload - 1;
        }
        for part in parts {
            let (now, later) = part.split_at(early.min(part.len()));
            self.write(now).await?;
            early -= now.len();
            rest.extend(later);
        }
        Ok(Rest(rest))
    }

    pub async fn finish(&mut self, rest: Rest) -> Result<()> {
        self.write(&rest.0).await?;
        // TLS holds back what the socket had no room for.
        self.0.flush().await.map_err(broken)
    }

    /// Sends the messages of `queue` until it or the link ends, all that are waiting in one write,
    /// and heartbeats while there are none.
    pub async fn forward(
        mut self,
        mut queue: UnboundedReceiver<impl Serialize>,
        patience: Patience,
    ) -> Result<()> {
        let mut waiting = Vec::new();
        loop {
            match timeout(patience.beat(), queue.recv_many(&mut waiting, usize::MAX)).await {
                Ok(0) => return Ok(()),
                Ok(_) => {
                    let frames = waiting
                        .drain(..)
                        .map(|message| Header::of(&message).framed(0));
                    let frames = frames.collect::<Result<Vec<_>>>()?;
                    self.finish(Rest(frames.concat())).await?;
                }
                Err(_) => self.send(&Header::alive()).await?,
            }
        }
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.write_all(bytes).await.map_err(broken)
    }
}

#[cfg(test)]
mod tests;
