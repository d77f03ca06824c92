//! Splits text into records and fields.
//!
//! A quote opens a field only as its first character after blanks, so `5" pipe` is plain text.
//! [`Dialect::record_end`] skips from quote to quote, and must agree with [`Dialect::field`].

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr2, memchr3};

use crate::text::lines::{ends_line, ends_word, is_line_end, line_end, skip_padding, word_end};

/// What parts the fields of a record.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Delimiter {
    Byte(u8),
    /// Any run of spaces and tabs.
    Spaces,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Dialect {
    pub(crate) delimiter: Delimiter,
    /// Whether a quote within quotes is written `\"`, as Spark does, and not `""`.
    pub(crate) backslash: bool,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Quoting {
    None,
    Whole,
    /// Text follows the closing quote.
    Partial,
    Unclosed,
}

pub(crate) struct Field {
    /// Within the quotes, if they enclose the whole field.
    pub(crate) content: Range<usize>,
    pub(crate) quoting: Quoting,
    /// Where the delimiter or the line end is.
    pub(crate) end: usize,
}

impl Field {
    pub(crate) fn is_blank(&self, text: &[u8]) -> bool {
        skip_padding(&text[..self.content.end], self.content.start) == self.content.end
    }

    /// What is wrong, if a stray quote has drawn other rows into this field.
    pub(crate) fn runaway(&self, text: &[u8]) -> Option<&'static str> {
        match self.quoting {
            Quoting::Unclosed => Some("a quote is never closed; is the file cut off?"),
            Quoting::Partial if line_end(text, self.content.start) < self.end => {
                Some("a quote is not closed on its line, nor at the end of a field")
            }
            _ => None,
        }
    }
}

impl Dialect {
    /// The first line end outside quotes at or after `at`, given that a record begins at `start`.
    pub(crate) fn record_end(self, text: &[u8], mut start: usize, at: usize) -> usize {
        let mut end = line_end(text, at);
        while let Some(length) = memchr(b'"', &text[start..end]) {
            let quote = start + length;
            start = match self.opens(text, quote) {
                true => (self.closing(text, quote)).map_or(text.len(), |close| close + 1),
                false => quote + 1,
            };
            if start > end {
                end = line_end(text, start);
            }
        }
        end
    }

    /// Where the first field is of the record that begins at `start`.
    #[inline]
    pub(crate) fn first_field(self, text: &[u8], start: usize) -> usize {
        match self.delimiter {
            Delimiter::Byte(_) => start,
            Delimiter::Spaces => skip_padding(text, start),
        }
    }

    /// Where the field is after the one that ends at `end`, if the record has another.
    #[inline]
    pub(crate) fn next_field(self, text: &[u8], end: usize) -> Option<usize> {
        match self.delimiter {
            Delimiter::Byte(_) => (!ends_line(text, end)).then_some(end + 1),
            Delimiter::Spaces => Some(skip_padding(text, end)).filter(|&at| !ends_line(text, at)),
        }
    }

    /// Whether a field ends at `at`.
    #[inline]
    pub(crate) fn ends_field(self, text: &[u8], at: usize) -> bool {
        match self.delimiter {
            Delimiter::Byte(delimiter) => text.get(at) == Some(&delimiter) || ends_line(text, at),
            Delimiter::Spaces => ends_word(text, at),
        }
    }

    /// Passes over the spaces and tabs at `at`, but no delimiter.
    #[inline]
    pub(crate) fn skip_blanks(self, text: &[u8], mut at: usize) -> usize {
        while text.get(at).is_some_and(|&byte| self.is_blank(byte)) {
            at += 1;
        }
        at
    }

    /// The field that begins at `start`.
    pub(crate) fn field(self, text: &[u8], start: usize) -> Field {
        let field = |content, quoting, end| Field {
            content,
            quoting,
            end,
        };
        let quote = self.skip_blanks(text, start);
        if text.get(quote) != Some(&b'"') || !self.opens(text, quote) {
            let end = self.plain_end(text, start);
            return field(start..end, Quoting::None, end);
        }
        let Some(close) = self.closing(text, quote) else {
            return field(quote..text.len(), Quoting::Unclosed, text.len());
        };
        match self.plain_end(text, close + 1) {
            end if skip_padding(&text[..end], close + 1) == end => {
                field(quote + 1..close, Quoting::Whole, end)
            }
            end => field(quote..end, Quoting::Partial, end),
        }
    }

    /// The fields of the record that begins at `start`.
    pub(crate) fn fields(self, text: &[u8], start: usize) -> impl Iterator<Item = Field> {
        let first = self.field(text, self.first_field(text, start));
        std::iter::successors(Some(first), move |field| {
            Some(self.field(text, self.next_field(text, field.end)?))
        })
    }

    /// The text of a field that was in quotes.
    pub(crate) fn unescape(self, content: Cow<'_, str>) -> Cow<'_, str> {
        match self.backslash {
            true if content.contains('\\') => {
                let parts = content.split(r"\\").map(|part| part.replace("\\\"", "\""));
                parts.collect::<Vec<_>>().join("\\").into()
            }
            false if content.contains('"') => content.replace("\"\"", "\"").into(),
            _ => content,
        }
    }

    #[inline]
    fn is_blank(self, byte: u8) -> bool {
        byte == b' ' || (byte == b'\t' && self.delimiter != Delimiter::Byte(b'\t'))
    }

    fn plain_end(self, text: &[u8], start: usize) -> usize {
        match self.delimiter {
            Delimiter::Byte(delimiter) => memchr3(delimiter, b'\n', b'\r', &text[start..])
                .map_or(text.len(), |length| start + length),
            Delimiter::Spaces => word_end(text, start),
        }
    }

    fn opens(self, text: &[u8], quote: usize) -> bool {
        let mut before = text[..quote].iter().rev().copied();
        match self.delimiter {
            Delimiter::Byte(delimiter) => (before.find(|&byte| !self.is_blank(byte)))
                .is_none_or(|byte| byte == delimiter || is_line_end(byte)),
            Delimiter::Spaces => {
                (before.next()).is_none_or(|byte| self.is_blank(byte) || is_line_end(byte))
            }
        }
    }

    fn closing(self, text: &[u8], opening: usize) -> Option<usize> {
        let escape = if self.backslash { b'\\' } else { b'"' };
        let mut at = opening + 1;
        loop {
            at += memchr2(b'"', escape, text.get(at..)?)?;
            match text[at..] {
                [b'\\', ..] => at += 2,
                [b'"', b'"', ..] if !self.backslash => at += 2,
                _ => return Some(at),
            }
        }
    }
}
