//! A file as a stream of text, whatever its compression and encoding.

use std::cell::Cell;
use std::io::{self, BufReader, Read};
use std::rc::Rc;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::text::encoding::{self, Charset};
use crate::text::error::{Error, Result};
use crate::text::options::Options;

/// Bytes in a block: few enough that it and its values stay in a core's cache.
const BLOCK: usize = 256 << 10;
const GZIP: &[u8] = b"\x1f\x8b";

/// Bytes that are enough to tell an encoding.
const START: u64 = 1024;

/// Files that are mistaken for text: how each begins, what it is, and the fix.
const FOREIGN: [(&[u8], &str, &str); 8] = [
    (
        b"PK\x03\x04",
        "a zip archive or a workbook",
        "unpack it, or save it as CSV",
    ),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook", "save it as CSV"),
    (
        b"BZh91AY&SY",
        "compressed by bzip2",
        "unpack it, or use gzip",
    ),
    (b"\xfd7zXZ", "compressed by xz", "unpack it, or use gzip"),
    (
        b"\x28\xb5\x2f\xfd",
        "compressed by zstd",
        "unpack it, or use gzip",
    ),
    (GZIP, "compressed twice", "unpack it once"),
    (
        b"\xff\xfe\0\0",
        "in the encoding UTF-32",
        "save it as UTF-8",
    ),
    (
        b"\0\0\xfe\xff",
        "in the encoding UTF-32",
        "save it as UTF-8",
    ),
];

/// Bytes that can be read at any place.
pub trait Source {
    /// Fills `buffer` with the bytes from `offset` on.
    fn fill(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
}

impl Source for &[u8] {
    fn fill(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        (self.get(offset as usize..).unwrap_or_default()).read_exact(buffer)
    }
}

/// A file whose compression and encoding are known.
#[derive(Clone)]
pub struct Text<'s> {
    source: Rc<dyn Source + 's>,
    pub(crate) length: u64,
    pub(crate) gzip: bool,
    /// The encoding, if the stream must be turned into UTF-8.
    foreign: Option<&'static Encoding>,
    pub(crate) charset: Charset,
    pub(crate) block: usize,
}

impl<'s> Text<'s> {
    /// Looks at the start of `source`, which has `length` bytes.
    pub fn open(source: impl Source + 's, length: u64, options: &Options) -> Result<Self> {
        let mut text = Self {
            source: Rc::new(source),
            length,
            gzip: false,
            foreign: None,
            charset: Charset::Utf8OrWindows1252,
            block: BLOCK,
        };
        let mut start = text.start()?;
        if start.starts_with(GZIP) {
            text.gzip = true;
            start = text.start()?;
        }
        if let Some((_, kind, fix)) = FOREIGN.iter().find(|(magic, ..)| start.starts_with(magic)) {
            return Err(Error::new(format!("the file is {kind}; {fix}")));
        }
        if start
            .get(257..)
            .is_some_and(|tar| tar.starts_with(b"ustar"))
            && start.contains(&0)
        {
            return Err(Error::new("the file is a tar archive; unpack it"));
        }
        if let Some(encoding) = encoding::evident(&start).or(options.encoding) {
            text.charset = Charset::Utf8;
            text.foreign = (encoding != UTF_8).then_some(encoding);
        }
        Ok(text)
    }

    /// Whether the text is the file's own bytes, so that reading can start anywhere.
    pub(crate) fn is_seekable(&self) -> bool {
        !self.gzip && self.foreign.is_none()
    }

    /// The text from `offset` on.
    pub(crate) fn stream(&self, offset: u64) -> Result<Stream<'s>> {
        let seek = if self.is_seekable() { offset } else { 0 };
        let position = Rc::new(Cell::new(seek));
        let mut reader: Box<dyn Read + 's> = Box::new(Cursor {
            text: self.clone(),
            position: Rc::clone(&position),
        });
        if self.gzip {
            reader = Box::new(MultiGzDecoder::new(reader));
        }
        if self.foreign.is_some() {
            let mut decoder = DecodeReaderBytesBuilder::new();
            // Given room for less than a character, the decoder can lose the end of its last one.
            reader = Box::new(BufReader::new(decoder.encoding(self.foreign).build(reader)));
        }
        let gzip = self.gzip;
        io::copy(&mut (&mut reader).take(offset - seek), &mut io::sink())
            .map_err(|error| unreadable(gzip, &error))?;
        Ok(Stream {
            reader,
            position,
            gzip,
        })
    }

    fn start(&self) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        self.stream(0)?.extend(&mut start, START as usize)?;
        Ok(start)
    }
}

/// Text that is being read.
pub(crate) struct Stream<'s> {
    reader: Box<dyn Read + 's>,
    position: Rc<Cell<u64>>,
    gzip: bool,
}

impl Stream<'_> {
    /// Adds `length` bytes to `buffer`. Returns false if the text ends before that.
    pub(crate) fn extend(&mut self, buffer: &mut Vec<u8>, length: usize) -> Result<bool> {
        let (mut filled, end) = (buffer.len(), buffer.len() + length);
        buffer.resize(end, 0);
        while filled < end {
            match self.reader.read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) => return Err(unreadable(self.gzip, &error)),
            }
        }
        buffer.truncate(filled);
        Ok(filled == end)
    }

    /// How far into the file the reading has come. The same calls always give the same answer.
    pub(crate) fn file_position(&self) -> u64 {
        self.position.get()
    }
}

struct Cursor<'s> {
    text: Text<'s>,
    position: Rc<Cell<u64>>,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let position = self.position.get();
        let count = (self.text.length.saturating_sub(position)).min(buffer.len() as u64);
        (self.text.source).fill(&mut buffer[..count as usize], position)?;
        self.position.set(position + count);
        Ok(count as usize)
    }
}

fn unreadable(gzip: bool, error: &io::Error) -> Error {
    Error::new(match error.kind() {
        _ if error.raw_os_error().is_some() => format!("the file cannot be read: {error}"),
        io::ErrorKind::UnexpectedEof if gzip => "the gzip data is cut off".into(),
        io::ErrorKind::UnexpectedEof => "the file became shorter while it was read".into(),
        _ => format!("the gzip data is damaged: {error}"),
    })
}
