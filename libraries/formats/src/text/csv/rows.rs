//! Tells rows from blank lines and comments, and counts them.

use super::sample::{Class, Record, is_spreadsheet_error};
use super::table::Table;
use crate::text::blocks::{Body, Records};
use crate::text::dialect::Quoting;
use crate::text::error::{Error, Result};
use crate::text::lines::{ends_line, is_remark, line_end, past, skip_padding};
use crate::text::number::Cell;

impl Records for Table {
    fn body(&self) -> &Body {
        &self.body
    }

    fn count(&self, block: &[u8]) -> Result<usize> {
        let (mut count, mut at) = (0, 0);
        while at < block.len() {
            let is_row = self.is_row(block, at);
            count += usize::from(is_row);
            at = past(block, self.pass_over(block, at, is_row)?);
        }
        Ok(count)
    }
}

impl Table {
    /// Whether the record at `start` is neither blank nor a comment.
    #[inline]
    pub(super) fn is_row(&self, text: &[u8], start: usize) -> bool {
        let first = text[start];
        first.is_ascii_alphanumeric() || first == b'-' || self.is_unusual_row(text, start)
    }

    /// The end of a record that is not parsed. Its quotes must not hide the rows below it.
    pub(super) fn pass_over(&self, text: &[u8], start: usize, is_row: bool) -> Result<usize> {
        let end = self.dialect.record_end(text, start, start);
        if end == line_end(text, start) {
            return Ok(end);
        }
        let message = match !is_row && is_remark(&text[start..]) {
            true => Some("a quote in this comment is not closed on its line"),
            false => (self.dialect.fields(text, start)).find_map(|field| field.runaway(text)),
        };
        message.map_or(Ok(end), |message| Err(Error::at(text, start, message)))
    }

    fn is_unusual_row(&self, text: &[u8], start: usize) -> bool {
        let first = &text[skip_padding(text, start)..];
        if ends_line(first, 0) {
            return false;
        }
        if is_remark(first) && !is_spreadsheet_error(first) {
            return self.is_marked_row(&Record::at(text, start, self.dialect, self.charset));
        }
        self.dialect.fields(text, start).any(|field| {
            // This is how pandas writes a missing value that would otherwise be a blank line.
            let lone = self.uses.len() == 1 && field.quoting == Quoting::Whole;
            lone || !field.is_blank(text)
        })
    }

    /// A key, a label or a spreadsheet's error may begin as a comment does.
    fn is_marked_row(&self, record: &Record<'_>) -> bool {
        let first = &*record.entries[0].text;
        let commented_out = self.numeric.first() == Some(&0)
            && Cell::is_value(first.trim_start_matches(['#', '%', ' ']));
        let comment = commented_out || first.starts_with("# ") || first == "#";
        !comment
            && (record.reach()..=record.entries.len()).contains(&self.uses.len())
            && record.count(Class::Number) + record.count(Class::Missing) > 0
    }
}
