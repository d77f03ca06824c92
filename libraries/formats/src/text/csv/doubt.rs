//! Refuses a first row that could as well be a header, and the reverse.

use super::header::Survey;
use super::sample::{Class, Record};
use crate::text::dialect::{Delimiter, Quoting};
use crate::text::error::{Error, Result, excerpt};
use crate::text::notation::is_written_number;

const YEARS: std::ops::RangeInclusive<i64> = 1800..=2200;

impl<'a> Survey<'a> {
    /// Whether the numbers of a record look like labels, and unlike the rows below.
    pub(super) fn has_numbers_for_names(&self, index: usize) -> bool {
        let (first, rows) = (&self.records[index], &self.records[index + 1..]);
        let entries =
            |record: &'a Record<'a>| self.numeric.iter().filter_map(|&c| record.entries.get(c));
        let integers = |record: &'a Record<'a>| -> Option<Vec<i64>> {
            entries(record)
                .map(|entry| entry.text.parse().ok())
                .collect()
        };
        let below = || {
            rows.iter()
                .flat_map(entries)
                .filter(|e| e.class == Class::Number)
        };
        if below().next().is_none() {
            return false;
        }
        if entries(first).all(|e| e.quoting == Quoting::Whole && e.class == Class::Number)
            && below().all(|e| e.quoting == Quoting::None)
        {
            return true;
        }
        let Some(names) = integers(first).filter(|names| names.is_sorted_by(|a, b| a < b)) else {
            return false;
        };
        let counts = names.iter().zip(0..).all(|(&name, index)| name == index);
        let years = names.len() > 1 && names.iter().all(|name| YEARS.contains(name));
        let fractions = below().all(|e| e.text.parse::<i64>().is_err());
        let no_years = below().all(|e| !e.text.parse().is_ok_and(|n: i64| YEARS.contains(&n)));
        // A matrix of consecutive or evenly spaced numbers also begins 0, 1, 2.
        let even = |row: Vec<i64>| {
            row.windows(3)
                .all(|w| i128::from(w[0]) + i128::from(w[2]) == 2 * i128::from(w[1]))
        };
        let pattern = integers(&rows[0]).is_some_and(even);
        (years && no_years)
            || (counts && names.len() > 2 && !pattern)
            || (counts && fractions && (names.len() > 1 || rows.len() > 2))
            || (fractions && names.len() > 2 && rows.len() > 2)
    }

    pub(super) fn refuse_doubtful_first_row(&self, index: usize) -> Result<()> {
        let first = &self.records[index];
        let text = self
            .numeric
            .iter()
            .find(|&&c| first.class(c) == Class::Text);
        if let Some(&column) = text
            && first.entries.len() == self.width
        {
            return Err(self.bad_first_field(first, column));
        }
        match self.has_numbers_for_names(index) {
            true => Err(self.head.error(
                first.start,
                "these numbers may be the names of the columns; pass header=True if they are, or \
                 header=False if they are data",
            )),
            false => Ok(()),
        }
    }

    /// One bad number would make a header of the first row, if the table has one column of them.
    pub(super) fn refuse_damaged_number(&self, names: &Record<'_>) -> Result<()> {
        let &[column] = &self.numeric[..] else {
            return Ok(());
        };
        let name = &names.entries[column].text;
        let digits = name.chars().filter(char::is_ascii_digit).count();
        let word = name.starts_with(char::is_alphabetic) && !name.contains(['.', ',']);
        match 2 * digits >= name.chars().count().min(6) && !word {
            true => Err(self.bad_first_field(names, column)),
            false => Ok(()),
        }
    }

    fn bad_first_field(&self, first: &Record<'_>, column: usize) -> Error {
        let message = format!(
            "{} is not a number, so this line is either a header or a row with a bad value; pass \
             header=True if it names the columns, or skip_rows={} to leave it out",
            excerpt(&first.entries[column].text),
            self.head.line(first.start),
        );
        self.head.error(first.start, message).in_column(column)
    }

    /// One name above pairs such as `1,5` is a column with decimal commas, or a title above two.
    pub(super) fn refuse_column_of_decimal_commas(&self, title: usize) -> Result<()> {
        let (title, rows) = (&self.records[title], &self.records[title + 1..]);
        let is_fraction = |row: &Record<'_>| match &row.entries[..] {
            [left, right] => is_written_number(&format!("{},{}", left.text, right.text)),
            entries => entries.len() == 1,
        };
        let commas = self.dialect.delimiter == Delimiter::Byte(b',') && self.width == 2;
        match commas && title.entries.len() == 1 && rows.iter().all(is_fraction) {
            true => Err(self.head.error(
                title.start,
                format!(
                    "this line has one field and the rows have two; pass decimal=\",\" if they are \
                     numbers with a decimal comma, or skip_rows={} if it is a title",
                    self.head.line(title.start)
                ),
            )),
            false => Ok(()),
        }
    }
}
