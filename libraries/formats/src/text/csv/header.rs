//! Tells a table's title, its header and its first row apart.
//!
//! A line is passed over only if it cannot be a row of data. One that might be is left to the
//! parser, or refused here, so that no row is lost without a word.

use super::sample::{Class, Record, commonest, is_spreadsheet_error};
use super::select::alike;
use crate::text::dialect::{Delimiter, Dialect, Quoting};
use crate::text::error::Result;
use crate::text::head::Head;
use crate::text::lines::{is_remark, line_end, lines, past, skip_padding};

/// Records among which a header is sought.
const TOP: usize = 100;

/// What lies above the data.
pub(super) struct Top {
    pub(super) names: Option<Vec<String>>,
    /// Where the rows begin in the head.
    pub(super) start: usize,
}

/// A table's first records, and what they show of its columns.
pub(super) struct Survey<'a> {
    pub(super) head: &'a Head,
    start: usize,
    pub(super) dialect: Dialect,
    pub(super) records: &'a [Record<'a>],
    /// Fields in a typical row.
    pub(super) width: usize,
    /// The columns that hold mostly numbers.
    pub(super) numeric: Vec<usize>,
}

impl<'a> Survey<'a> {
    pub(super) fn new(
        head: &'a Head,
        start: usize,
        dialect: Dialect,
        records: &'a [Record<'a>],
    ) -> Self {
        let data = || records.iter().filter(|record| record.has_number());
        let width = (commonest(data()).map(|(width, _)| width))
            .or(records.last().map(|last| last.entries.len()))
            .unwrap_or(0);
        let rows: Vec<&Record<'_>> = data().filter(|r| r.entries.len() == width).collect();
        let count = |column, class| rows.iter().filter(|r| r.class(column) == class).count();
        let numeric = (0..width)
            .filter(|&column| count(column, Class::Number) >= count(column, Class::Text).max(1))
            .collect();
        Self {
            head,
            start,
            dialect,
            records,
            width,
            numeric,
        }
    }

    /// Finds the header. It must hold the `wanted` names, if there are any.
    pub(super) fn top(&self, header: Option<bool>, wanted: &[&str]) -> Result<Top> {
        if header == Some(false) {
            return Ok(self.headless(0));
        }
        if let Some(top) = self.holding(wanted) {
            return Ok(top);
        }
        if let Some(index) = self.names_below_titles() {
            if header.is_none() {
                self.refuse_damaged_number(&self.records[index])?;
            }
            return Ok(self.header(index));
        }
        let titles = self
            .records
            .iter()
            .take(TOP)
            .take_while(|r| self.is_title(r))
            .count();
        if let Some(last) = titles.checked_sub(1) {
            if self.is_irregular_header(last) {
                return Ok(self.header(last));
            }
            self.refuse_column_of_decimal_commas(last)?;
        }
        let Some(first) = self.records.get(titles) else {
            return Ok(self.headless(titles));
        };
        if header == Some(true) {
            let commented = self
                .comments()
                .last()
                .filter(|_| !self.has_numbers_for_names(titles));
            return Ok(
                commented.map_or_else(|| self.header(titles), |names| self.commented(&names))
            );
        }
        if self.is_from_pandas(first) {
            return Ok(self.header(titles));
        }
        self.refuse_doubtful_first_row(titles)?;
        Ok(self.headless(titles))
    }

    fn header(&self, index: usize) -> Top {
        let mut names = self.records[index].names();
        if self.has_row_names(index) {
            names.insert(0, String::new());
        }
        Top {
            names: Some(names),
            start: self.records[index].end,
        }
    }

    fn headless(&self, titles: usize) -> Top {
        let start = (self.records[..titles].last()).map_or(self.start, |title| title.end);
        Top { names: None, start }
    }

    fn commented(&self, names: &Record<'_>) -> Top {
        Top {
            names: Some(names.names()),
            start: names.end,
        }
    }

    /// The comments above the first record that have a name for each column, as NumPy's `savetxt`
    /// writes its header. Each comes with its mark, which may be part of a name, and without.
    fn comments(&self) -> impl Iterator<Item = Record<'a>> {
        let text = &self.head.text[..self.records.first().map_or(0, |first| first.start)];
        (lines(text).filter(|line| is_remark(&text[line.start..])))
            .map(|line| (skip_padding(text, line.start), line.end))
            .filter(|(mark, end)| mark < end)
            .flat_map(move |(mark, end)| {
                let line = &text[..past(text, end)];
                [mark, mark + 1].map(|at| Record::at(line, at, self.dialect, self.head.charset))
            })
            .filter(|names| names.entries.len() == self.width && names.count(Class::Text) > 0)
    }

    /// The first line that has all of the `wanted` names.
    fn holding(&self, wanted: &[&str]) -> Option<Top> {
        let holds = |record: &Record<'_>| {
            let has = |name: &&str| record.entries.iter().any(|e| alike(&e.text, name));
            !wanted.is_empty() && wanted.iter().all(has)
        };
        // Nothing below the first row of data is a header.
        let rows = self.records.iter().take(TOP).position(|r| self.is_row(r));
        let candidates = &self.records[..rows.map_or(self.records.len().min(TOP), |row| row + 1)];
        let spans = |record: &Record<'_>| record.reach() + 1 >= self.width && record.filled() > 1;
        let real = (candidates
            .iter()
            .position(|record| holds(record) && spans(record)))
        .or_else(|| candidates.iter().position(holds));
        (real.map(|index| self.header(index))).or_else(|| {
            self.comments()
                .find(holds)
                .map(|names| self.commented(&names))
        })
    }

    /// Whether `record` has a number in most of the columns that have numbers, or begins with one.
    fn is_row(&self, record: &Record<'_>) -> bool {
        let numbers = (self.numeric.iter()).filter(|&&c| record.class(c) == Class::Number);
        record.entries.len() == self.width
            && (record.class(0) == Class::Number || 2 * numbers.count() > self.numeric.len())
    }

    /// The first record with a name above every column of numbers, if only titles are above it.
    fn names_below_titles(&self) -> Option<usize> {
        let is_names = |record: &Record<'_>| {
            let named = |&column: &usize| match record.class(column) {
                Class::Text => true,
                // Such as Na for sodium, among other names.
                Class::Missing => self.misplaced(record) > self.numeric.len() / 2,
                Class::Empty => column == 0 && self.numeric.len() > 1,
                Class::Number => false,
            };
            (self.numeric.iter().all(named) && record.count(Class::Text) > 0)
                && record.reach() <= self.width
                && record.entries.len() + usize::from(self.width > 2) >= self.width
                && !is_spreadsheet_error(&self.head.text[record.start..])
        };
        let mut index = self.records.iter().take(TOP).position(is_names)?;
        // A title can have as many fields as the table, and is then known by the gap below it.
        while let Some([title, next]) = self.records.get(index..index + 2)
            && is_names(next)
            && (title.filled() < next.filled() || self.has_gap(title, next))
        {
            index += 1;
        }
        let names = &self.records[index];
        let is_above = |record: &Record<'_>| {
            let opens_with_text = (record.entries.iter().find(|e| e.class != Class::Empty))
                .is_some_and(|first| first.class == Class::Text);
            let narrower = record.filled() < names.filled() || record.entries.len() != self.width;
            (opens_with_text && (narrower || !record.has_number()))
                || (record.entries.len() == 1 && self.width > 1)
        };
        self.records[..index].iter().all(is_above).then_some(index)
    }

    /// How many of the columns of numbers have text in `record`.
    fn misplaced(&self, record: &Record<'_>) -> usize {
        (self.numeric.iter())
            .filter(|&&column| record.class(column) == Class::Text)
            .count()
    }

    fn has_gap(&self, upper: &Record<'_>, lower: &Record<'_>) -> bool {
        upper.end < lower.start && line_end(&self.head.text, upper.end) < lower.start
    }

    /// Whether `record` is mostly text, and could not be a row with one bad field.
    fn is_title(&self, record: &Record<'_>) -> bool {
        let (texts, numbers) = (record.count(Class::Text), record.count(Class::Number));
        let misplaced = self.misplaced(record) > 0;
        let sentence = misplaced && self.dialect.delimiter == Delimiter::Spaces;
        match record.entries.len() == self.width {
            false => {
                texts > numbers && record.class(0) == Class::Text && (numbers == 0 || sentence)
            }
            true => {
                numbers == 0 && record.count(Class::Missing) == 0 && self.width > 2 && misplaced
            }
        }
    }

    /// Whether the last title is a header after all, with names missing or too many. The parser
    /// will say if the rows do not fit it.
    fn is_irregular_header(&self, index: usize) -> bool {
        let record = &self.records[index];
        let sentence = self.dialect.delimiter == Delimiter::Spaces && !self.has_row_names(index);
        record.filled() > 1 && !record.has_number() && !sentence
    }

    /// R's `write.table` begins each row with a quoted name, and leaves it out of the header.
    fn has_row_names(&self, header: usize) -> bool {
        let quoted = |record: &Record<'_>| record.entries[0].quoting == Quoting::Whole;
        self.records[header].entries.len() + 1 == self.width
            && self.records[header..].iter().all(quoted)
    }

    /// pandas calls the columns of a matrix 0, 1, 2…, and gives its index no name.
    fn is_from_pandas(&self, first: &Record<'_>) -> bool {
        let mut names = first.entries.iter().skip(1).enumerate();
        (first.class(0) == Class::Empty && first.entries.len() > 1)
            && names.all(|(index, entry)| entry.text == index.to_string())
            && (self.records.iter().filter(|r| r.class(0) == Class::Empty)).count() == 1
    }
}
