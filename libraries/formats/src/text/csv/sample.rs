//! The first records of a table, split and classified.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::key::unguarded;
use crate::text::dialect::{Dialect, Field, Quoting};
use crate::text::encoding::Charset;
use crate::text::head::Head;
use crate::text::lines::{is_padding, is_remark, line_end, past, skip_padding};
use crate::text::number::Cell;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Class {
    Empty,
    /// `NA` and its kin.
    Missing,
    Number,
    Text,
}

pub(super) struct Entry<'a> {
    pub(super) text: Cow<'a, str>,
    pub(super) class: Class,
    pub(super) quoting: Quoting,
}

impl<'a> Entry<'a> {
    pub(super) fn new(text: &'a [u8], field: &Field, dialect: Dialect, charset: Charset) -> Self {
        let mut text = charset.lossy(&text[field.content.clone()]);
        if field.quoting == Quoting::Whole {
            text = dialect.unescape(text);
        }
        let text: Cow<'_, str> = match text {
            Cow::Borrowed(text) => text.trim_matches(is_padding).into(),
            Cow::Owned(text) => text.trim_matches(is_padding).to_owned().into(),
        };
        let class = match &*text {
            "" => Class::Empty,
            text if Cell::is_value(text) => Class::Number,
            text if Cell::word(text).is_some() => Class::Missing,
            _ => Class::Text,
        };
        let quoting = field.quoting;
        Self {
            text,
            class,
            quoting,
        }
    }
}

pub(super) struct Record<'a> {
    pub(super) start: usize,
    /// The start of the line after it.
    pub(super) end: usize,
    pub(super) entries: Vec<Entry<'a>>,
}

impl<'a> Record<'a> {
    pub(super) fn at(text: &'a [u8], start: usize, dialect: Dialect, charset: Charset) -> Self {
        let mut end = start;
        let entries = (dialect.fields(text, start))
            .inspect(|field| end = field.end)
            .map(|field| Entry::new(text, &field, dialect, charset))
            .collect();
        let end = past(text, line_end(text, end));
        Self {
            start,
            end,
            entries,
        }
    }

    pub(super) fn class(&self, column: usize) -> Class {
        (self.entries.get(column)).map_or(Class::Empty, |entry| entry.class)
    }

    pub(super) fn count(&self, class: Class) -> usize {
        self.entries.iter().filter(|e| e.class == class).count()
    }

    pub(super) fn filled(&self) -> usize {
        self.entries.len() - self.count(Class::Empty)
    }

    pub(super) fn has_number(&self) -> bool {
        self.entries.iter().any(|e| e.class == Class::Number)
    }

    /// Its fields, less the empty ones at the end.
    pub(super) fn reach(&self) -> usize {
        (self.entries.iter().rposition(|e| e.class != Class::Empty)).map_or(0, |last| last + 1)
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.entries
            .iter()
            .map(|e| unguarded(&e.text).into())
            .collect()
    }
}

/// Whether the line that starts with `text` begins with a spreadsheet's error, such as `#N/A`.
pub(super) fn is_spreadsheet_error(text: &[u8]) -> bool {
    let errors = [
        "#N/A", "#DIV/0", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#NA,",
    ];
    let text = &text[skip_padding(text, 0)..];
    errors.iter().any(|e| text.starts_with(e.as_bytes()))
}

/// The records of `head` from `start` on, without blank ones and comments.
pub(super) fn records(
    head: &Head,
    start: usize,
    dialect: Dialect,
) -> impl Iterator<Item = Record<'_>> {
    let (text, mut at) = (&head.text[..], start);
    std::iter::from_fn(move || {
        while at < text.len() {
            if is_remark(&text[at..]) && !is_spreadsheet_error(&text[at..]) {
                at = past(text, line_end(text, at));
                continue;
            }
            let record = Record::at(text, at, dialect, head.charset);
            at = record.end;
            let cut = !head.complete && record.entries.last()?.quoting == Quoting::Unclosed;
            if record.filled() > 0 && !cut {
                return Some(record);
            }
        }
        None
    })
}

/// The commonest number of fields in `records`, and how often it occurs. Of two as common, that of
/// a record with no text, which is no title, and then the first.
pub(super) fn commonest<'a>(
    records: impl Iterator<Item = &'a Record<'a>>,
) -> Option<(usize, usize)> {
    let mut tally = BTreeMap::new();
    for record in records {
        let votes = (0, false, Reverse(record.start));
        let (count, numeric, _) = tally.entry(record.entries.len()).or_insert(votes);
        *count += 1;
        *numeric |= record.count(Class::Text) == 0;
    }
    let (width, (count, ..)) = tally.into_iter().max_by_key(|&(_, votes)| votes)?;
    Some((width, count))
}
