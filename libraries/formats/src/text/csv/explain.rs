//! Says what is wrong with a row, and what to do about it.

use super::sample::{Entry, Record};
use super::table::Table;
use crate::text::dialect::{Delimiter, Field};
use crate::text::error::Error;
use crate::text::notation::Unreadable;

impl Table {
    /// Why a field of the row at `start` is no value.
    pub(super) fn explain(
        &self,
        why: Unreadable,
        text: &[u8],
        start: usize,
        field: &Field,
        column: usize,
    ) -> String {
        let entry = Entry::new(text, field, self.dialect, self.charset);
        let row = Record::at(text, start, self.dialect, self.charset);
        let advice = match why {
            Unreadable::Text if self.numeric.binary_search(&column).is_err() => {
                "; pass the column as id if it holds keys, or choose the others with columns (or \
                 pass delimiter, if the row is split wrongly)"
            }
            Unreadable::Text if !row.has_number() => {
                "; if the line holds names, units or a note, leave it out with skip_rows or rows"
            }
            _ => "",
        };
        why.explain(&entry.text) + advice
    }

    pub(super) fn ragged(&self, text: &[u8], start: usize) -> Error {
        let row = Record::at(text, start, self.dialect, self.charset);
        let wanted = self.uses.len();
        let found = row.reach().max(row.entries.len().min(wanted));
        let (parted, commas) = match self.dialect.delimiter {
            Delimiter::Spaces => ("spaces".into(), false),
            Delimiter::Byte(byte) => (format!("{:?}", char::from(byte)), byte == b','),
        };
        let whose = match self.choice.names {
            Some(_) => "the header has",
            None => "the other rows have",
        };
        let plural = if found == 1 { "" } else { "s" };
        let decimal = if commas { ", decimal" } else { "" };
        let message = format!(
            "the row has {found} field{plural}, but {whose} {wanted} (parted by {parted}); mend it, \
             or pass delimiter{decimal}, skip_rows or rows"
        );
        Error::at(text, start, message).in_column(found.min(wanted))
    }
}
