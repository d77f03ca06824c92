//! Cuts a file, or one reader's share of it, into blocks of whole records.

use std::ops::Range;

use crate::text::dialect::Dialect;
use crate::text::error::{Error, Result};
use crate::text::lines::{line_end, past};
use crate::text::stream::{Stream, Text};

/// Bytes read beyond a block's target, in which its last record most likely ends.
const SLACK: usize = 16 << 10;

/// A quote that is never closed must not draw the rest of a huge file into memory.
pub(crate) const LONGEST_RECORD: usize = 128 << 20;

/// Where a file's records begin, and how they end.
#[derive(Clone, Copy, Debug, Default)]
pub struct Body {
    pub(crate) offset: u64,
    /// The lines above the body.
    pub lines: u64,
    /// How fields are quoted, if a record can hold a line end.
    pub(crate) dialect: Option<Dialect>,
}

/// What a format has learnt from a file's head.
pub trait Records: Send + Sync {
    /// Where the records are.
    fn body(&self) -> &Body;

    /// How many rows a block holds. It is much quicker than parsing them, and finds only the
    /// flaws that would spoil the count.
    fn count(&self, block: &[u8]) -> Result<usize>;
}

/// Whole records.
pub struct Block {
    /// Where they begin in the file's text.
    pub(crate) offset: u64,
    /// They are UTF-8 or Windows-1252.
    pub text: Vec<u8>,
}

impl Block {
    /// How many lines end in the block.
    pub fn lines(&self) -> u64 {
        crate::text::lines::count_lines(&self.text)
    }
}

/// Consecutive blocks of a file. An error's line counts from the end of the last block.
pub struct Blocks<'s> {
    stream: Stream<'s>,
    dialect: Option<Dialect>,
    size: usize,
    /// Read from `offset` on, and not yet given out.
    pending: Vec<u8>,
    offset: u64,
    exhausted: bool,
    /// Records that begin at or after this place in the text are another reader's.
    text_end: u64,
    /// So are blocks that begin once this much of the file has been read.
    file_end: u64,
}

impl<'s> Text<'s> {
    /// The same text, in blocks of about `size` bytes.
    pub(crate) fn in_blocks_of(&self, size: usize) -> Self {
        let mut text = self.clone();
        text.block = size;
        text
    }

    /// The records of `body` that begin within `span` of the text, where one begins.
    pub fn blocks(&self, body: &Body, span: Range<u64>) -> Result<Blocks<'s>> {
        Ok(Blocks {
            stream: self.stream(span.start)?,
            dialect: body.dialect,
            size: self.block,
            pending: Vec::new(),
            offset: span.start,
            exhausted: false,
            text_end: span.end,
            file_end: u64::MAX,
        })
    }

    /// The records of `body` that fall to the reader of the file's bytes `share`.
    ///
    /// Readers whose shares cover the file get every record once, provided that each begins at the
    /// [`Blocks::offset`] where the one before it ends. The caller must check that, because a reader
    /// takes the first line end in its share for a record's, and it may be inside quotes.
    ///
    /// Compressed or transcoded text can only be read from its start, so its readers pass over the
    /// blocks of those before them. That spreads the parsing and the values, and never guesses.
    pub fn share(&self, body: &Body, share: Range<u64>) -> Result<Blocks<'s>> {
        let end = match share.end < self.length {
            true => share.end,
            false => u64::MAX,
        };
        if !self.is_seekable() {
            let mut blocks = self.blocks(body, body.offset..u64::MAX)?;
            blocks.file_end = share.start;
            blocks.try_for_each(|block| block.map(drop))?;
            blocks.file_end = end;
            return Ok(blocks);
        }
        if share.start <= body.offset {
            return self.blocks(body, body.offset..end);
        }
        let mut blocks = self.blocks(&Body::default(), share.start - 1..end)?;
        blocks.cut(1)?;
        blocks.dialect = body.dialect;
        Ok(blocks)
    }
}

impl Blocks<'_> {
    /// Where in the text the next block begins, or the last one ended.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// How many of the file's bytes are behind.
    pub fn file_position(&self) -> u64 {
        self.stream.file_position()
    }

    /// Takes the fewest records that make up `least` bytes, or all that are left.
    fn cut(&mut self, least: usize) -> Result<Block> {
        let mut wanted = least + SLACK.min(self.size);
        let length = loop {
            if !self.exhausted && self.pending.len() < wanted {
                let missing = wanted - self.pending.len();
                let filled = self.stream.extend(&mut self.pending, missing);
                let placed =
                    |error: Error| Error::at(&self.pending, self.pending.len(), error.message);
                self.exhausted = !filled.map_err(placed)?;
            }
            // A CR at the very end may be half of a CRLF.
            let end = self.record_end(0, least - 1);
            if end < self.pending.len() || self.exhausted {
                break end;
            }
            if wanted >= LONGEST_RECORD {
                return Err(self.too_long());
            }
            wanted = (2 * wanted).min(LONGEST_RECORD);
        };
        let rest = self.pending.split_off(length);
        let block = Block {
            offset: self.offset,
            text: std::mem::replace(&mut self.pending, rest),
        };
        self.offset += length as u64;
        Ok(block)
    }

    /// The start of the record after the one that holds `at`, given that one begins at `start`.
    fn record_end(&self, start: usize, at: usize) -> usize {
        let text = &self.pending[..];
        let at = at.min(text.len());
        match self.dialect {
            Some(dialect) => past(text, dialect.record_end(text, start, at)),
            None => past(text, line_end(text, at)),
        }
    }

    fn too_long(&self) -> Error {
        let next = |&at: &usize| Some(self.record_end(at, at)).filter(|&n| n < self.pending.len());
        let start = std::iter::successors(Some(0), next).last().unwrap_or(0);
        let message = format!(
            "this row is longer than {} MiB; is a quote never closed, or is the file not text?",
            LONGEST_RECORD >> 20
        );
        Error::at(&self.pending, start, message)
    }
}

impl Iterator for Blocks<'_> {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Result<Block>> {
        if self.offset >= self.text_end || self.file_position() >= self.file_end {
            return None;
        }
        let least = (self.text_end - self.offset).min(self.size as u64);
        let block = self.cut(least as usize);
        (!block.as_ref().is_ok_and(|block| block.text.is_empty())).then_some(block)
    }
}
