//! The top of a file, from which a format learns how the rest is written.

use crate::text::blocks::{Body, LONGEST_RECORD};
use crate::text::dialect::Dialect;
use crate::text::encoding::Charset;
use crate::text::error::{Error, Result};
use crate::text::lines::{count_lines, data_lines, lines, past};
use crate::text::options::Options;
use crate::text::stream::Text;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Bytes in a head, unless the file is shorter or they hold too few lines.
const BYTES: usize = 64 << 10;

/// Lines that reach past any title and into the data. Very long ones stand for several.
const LINES: usize = 32;
const LONG_LINE: usize = 128 << 10;

/// The first whole lines of a file, less those that `skip_rows` passes over.
pub struct Head {
    pub(crate) text: Vec<u8>,
    /// Whether the file ends here.
    pub(crate) complete: bool,
    pub(crate) charset: Charset,
    pub(crate) file_length: u64,
    pub(crate) compressed: bool,
    offset: u64,
    lines_above: u64,
}

impl Head {
    /// Reads the head of `file`.
    pub fn read(file: &Text<'_>, options: &Options) -> Result<Self> {
        let mut head = Self {
            text: Vec::new(),
            complete: true,
            charset: file.charset,
            file_length: file.length,
            compressed: file.gzip,
            offset: 0,
            lines_above: 0,
        };
        let (mut weight, mut count) = (0, 0);
        for block in file
            .in_blocks_of(BYTES)
            .blocks(&Body::default(), 0..u64::MAX)?
        {
            let block = block.map_err(|e| e.below(head.lines_above + count_lines(&head.text)))?;
            let mut text = &block.text[..];
            if block.offset == 0 {
                text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
            }
            let skipping = usize::try_from(options.skip_rows - head.lines_above);
            if let Some((index, line)) = (lines(text).take(skipping.unwrap_or(usize::MAX)))
                .enumerate()
                .last()
            {
                head.lines_above += index as u64 + 1;
                text = &text[past(text, line.end)..];
            }
            if head.text.is_empty() {
                head.offset = block.offset + (block.text.len() - text.len()) as u64;
            }
            let enough = head.text.len() >= BYTES && weight >= LINES && count >= 2;
            if enough || head.text.len() >= LONGEST_RECORD {
                head.complete = false;
                break;
            }
            let found = data_lines(text).count();
            count += found;
            weight += found + text.len() / LONG_LINE;
            head.text.extend_from_slice(text);
        }
        if !head.complete && count == 0 {
            return Err(Error::new(
                "the file begins with endless comments or blank lines; pass skip_rows",
            ));
        }
        Ok(head)
    }

    /// The body that begins at `text[offset]`.
    pub(crate) fn body(&self, offset: usize, dialect: Option<Dialect>) -> Body {
        Body {
            offset: self.offset + offset as u64,
            lines: self.line(offset) - 1,
            dialect,
        }
    }

    /// The number of the line that holds `text[offset]`.
    pub(crate) fn line(&self, offset: usize) -> u64 {
        self.lines_above + count_lines(&self.text[..offset]) + 1
    }

    pub(crate) fn error(&self, offset: usize, message: impl Into<String>) -> Error {
        Error::at(&self.text, offset, message).below(self.lines_above)
    }
}
