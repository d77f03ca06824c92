//! Parses a block of entries.

use super::header::{Field, Header, Symmetry};
use crate::text::blocks::{Body, Records};
use crate::text::error::{Error, Result};
use crate::text::lines::{data_lines, digits, ends_line, ends_word, skip_padding};
use crate::text::number::{Cell, Value};

/// Entries of a sparse matrix, counted from 0, with the mirror images that the file implies.
#[derive(Debug, Default, PartialEq)]
pub struct Entries<T> {
    /// How many the file wrote.
    pub count: usize,
    /// Each entry's row.
    pub rows: Vec<i64>,
    /// Each entry's column.
    pub columns: Vec<i64>,
    /// Each entry's value.
    pub values: Vec<T>,
}

impl<T> Entries<T> {
    fn push(&mut self, row: usize, column: usize, value: T) {
        self.rows.push(row as i64);
        self.columns.push(column as i64);
        self.values.push(value);
    }
}

impl Records for Header {
    fn body(&self) -> &Body {
        &self.body
    }

    fn count(&self, block: &[u8]) -> Result<usize> {
        Ok(data_lines(block).count())
    }
}

impl Header {
    /// The entries in a block of a sparse file.
    pub fn entries<T: Value>(&self, block: &[u8]) -> Result<Entries<T>> {
        let mut entries = Entries::default();
        let one = T::of(Cell::Integer(1)).unwrap_or_default();
        for start in data_lines(block) {
            let (row, end) = self.index(block, start, 0)?;
            let (column, end) = self.index(block, skip_padding(block, end), 1)?;
            let (value, end) = match self.field {
                Field::Pattern => (one, end),
                _ => self.value(block, skip_padding(block, end), 2)?,
            };
            self.check_end(block, end, 2 + usize::from(self.field != Field::Pattern))?;
            entries.count += 1;
            entries.push(row, column, value);
            match self.mirror(value) {
                Some(image) if row != column => entries.push(column, row, image),
                Some(_) if self.symmetry == Symmetry::Skew && value != T::default() => {
                    let message = "a skew-symmetric matrix has only zeros on its diagonal";
                    return Err(Error::at(block, start, message));
                }
                _ => {}
            }
        }
        Ok(entries)
    }

    /// The values in a block of a dense file.
    pub fn values<T: Value>(&self, block: &[u8]) -> Result<Vec<T>> {
        let value = |start| {
            let (value, end) = self.value(block, start, 0)?;
            self.check_end(block, end, 1).map(|()| value)
        };
        data_lines(block).map(value).collect()
    }

    /// What `value` implies across the diagonal.
    pub fn mirror<T: Value>(&self, value: T) -> Option<T> {
        match self.symmetry {
            Symmetry::General => None,
            Symmetry::Symmetric => Some(value),
            Symmetry::Skew => value.negated(),
        }
    }

    #[inline]
    fn index(&self, text: &[u8], at: usize, axis: usize) -> Result<(usize, usize)> {
        let (noun, length) = (["row", "column"][axis], self.shape[axis]);
        let flaw = |message| Error::at(text, at, message).in_column(axis);
        let (index, end) = match digits(text, at) {
            Some((index, end)) if ends_word(text, end) => (index as i128, end),
            _ => (self
                .words
                .value::<i64>(text, at)
                .map(|(index, end)| (index.into(), end)))
            .map_err(flaw)?,
        };
        match (1..=length as i128).contains(&index) {
            true => Ok((index as usize - 1, end)),
            false => Err(flaw(format!(
                "{noun} {index} is outside the matrix, whose {noun}s run from 1 to {length}"
            ))),
        }
    }

    #[inline]
    fn value<T: Value>(&self, text: &[u8], at: usize, column: usize) -> Result<(T, usize)> {
        let flaw = |message| Error::at(text, at, message).in_column(column);
        let (value, end): (T, _) = self.words.value(text, at).map_err(flaw)?;
        match self.symmetry == Symmetry::Skew && value.negated().is_none() {
            true => Err(flaw("this value's negative does not fit in 64 bits".into())),
            false => Ok((value, end)),
        }
    }

    #[inline]
    fn check_end(&self, text: &[u8], end: usize, fields: usize) -> Result<()> {
        let at = skip_padding(text, end);
        if ends_line(text, at) || matches!(text[at], b'%' | b'#') {
            return Ok(());
        }
        let extra = self.words.shown(text, at);
        let message =
            format!("{extra} is one field more than the {fields} that the banner implies");
        Err(Error::at(text, at, message).in_column(fields))
    }
}
