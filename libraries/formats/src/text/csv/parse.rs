//! Parses a block of a table's rows.

use super::key::{Keys, integer_key, unguarded};
use super::table::{Table, Use};
use crate::text::dialect::Quoting;
use crate::text::error::{Error, Guess, Stop, excerpt};
use crate::text::lines::{is_padding, line_end, past};
use crate::text::number::{Cell, Value};

/// Parsed rows.
#[derive(Debug, PartialEq)]
pub struct Rows<T> {
    /// How many.
    pub count: usize,
    /// Row after row.
    pub values: Vec<T>,
    /// There are none if the table has no key column.
    pub keys: Keys,
}

impl Table {
    /// The rows of `block`, or those at the ascending positions `wanted`, which may repeat.
    pub fn parse<T: Value>(
        &self,
        block: &[u8],
        wanted: Option<&[usize]>,
        integer_keys: bool,
    ) -> Result<Rows<T>, Stop> {
        let mut rows = Rows {
            count: 0,
            values: Vec::with_capacity(block.len() / 8),
            keys: match integer_keys {
                true => Keys::Integer(Vec::new()),
                false => Keys::Text(Vec::new()),
            },
        };
        let (mut at, mut position) = (0, 0);
        while at < block.len() {
            let is_row = self.is_row(block, at);
            let is_wanted = |done: usize| wanted.is_none_or(|w| w.get(done) == Some(&position));
            let end = if is_row && is_wanted(rows.count) {
                let end = self.row(block, at, &mut rows)?;
                while wanted.is_some() && is_wanted(rows.count) {
                    self.row(block, at, &mut rows)?;
                }
                end
            } else {
                self.pass_over(block, at, is_row)?
            };
            position += usize::from(is_row);
            at = past(block, end);
        }
        Ok(rows)
    }

    /// Adds the row at `start` to `rows`, and gives its end.
    fn row<T: Value>(&self, text: &[u8], start: usize, rows: &mut Rows<T>) -> Result<usize, Stop> {
        let (dialect, first_value) = (self.dialect, rows.values.len());
        let (mut next, mut end) = (Some(dialect.first_field(text, start)), start);
        for (column, &it) in self.uses.iter().enumerate() {
            let Some(at) = next else {
                return Err(self.ragged(text, start).into());
            };
            let number = dialect.skip_blanks(text, at);
            if it == Use::Value
                && let Some((value, length)) = T::quick(&text[number..], self.quick)
                && dialect.ends_field(text, number + length)
            {
                rows.values.push(value);
                end = number + length;
            } else {
                end = self.field(text, (start, at), column, rows)?;
            }
            next = dialect.next_field(text, end);
        }
        while let Some(at) = next {
            let field = dialect.field(text, at);
            if !field.is_blank(text) {
                return Err(self.ragged(text, start).into());
            }
            (end, next) = (field.end, dialect.next_field(text, field.end));
        }
        if let Some(order) = &self.order {
            let parsed = rows.values.len();
            for &place in order {
                rows.values.push(rows.values[first_value + place]);
            }
            rows.values.drain(first_value..parsed);
        }
        rows.count += 1;
        Ok(line_end(text, end))
    }

    /// Handles a field that is no plain number, at `at` in the row at `start`. Gives its end.
    #[inline(never)]
    fn field<T: Value>(
        &self,
        text: &[u8],
        (start, at): (usize, usize),
        column: usize,
        rows: &mut Rows<T>,
    ) -> Result<usize, Stop> {
        let field = self.dialect.field(text, at);
        let flaw = |message: String| {
            let (error, name) = (Error::at(text, at, message), self.name(column));
            let message = match name {
                Some(name) => format!("in {}, {}", excerpt(name), error.message),
                None => error.message,
            };
            Stop::Flaw(Error { message, ..error }.in_column(column))
        };
        let content = &text[field.content.clone()];
        if let Some(message) = field.runaway(text) {
            return Err(flaw(message.into()));
        }
        let it = self.uses[column];
        if it == Use::Vacant && !field.is_blank(text) {
            return Err(flaw(
                "this column has no name and was empty so far; name it in the header".into(),
            ));
        }
        if matches!(it, Use::Key { .. }) {
            self.key(content, field.quoting, &mut rows.keys)
                .map_err(|stop| match stop {
                    Stop::Flaw(error) => flaw(error.message),
                    retry => retry,
                })?;
        }
        if matches!(it, Use::Value | Use::Key { value: true }) {
            let bare = content.trim_ascii();
            let quick = T::quick(bare, self.quick).filter(|&(_, length)| length == bare.len());
            let value = match quick {
                Some((value, _)) => value,
                None => {
                    let cell = Cell::read(&self.charset.lossy(content), self.notation);
                    let cell =
                        cell.map_err(|why| flaw(self.explain(why, text, start, &field, column)))?;
                    T::of(cell).ok_or(Stop::Retry(Guess::NarrowValues))?
                }
            };
            rows.values.push(value);
        }
        Ok(field.end)
    }

    fn key(&self, content: &[u8], quoting: Quoting, keys: &mut Keys) -> Result<(), Stop> {
        let text = self.charset.exact(content).ok_or_else(|| {
            Error::new(
                "this key is not UTF-8; pass the file's encoding, such as encoding=\"cp1251\"",
            )
        })?;
        let text = match quoting {
            Quoting::Whole => self.dialect.unescape(text),
            _ => text.trim_matches(is_padding).to_owned().into(),
        };
        match keys {
            _ if text.is_empty() => {
                let message = "the key is missing; fill it in, or leave the row out with rows";
                return Err(Error::new(message).into());
            }
            Keys::Integer(keys) => {
                keys.push(integer_key(&text).ok_or(Stop::Retry(Guess::IntegerKeys))?)
            }
            Keys::Text(keys) => keys.push(unguarded(&text).into()),
        }
        Ok(())
    }
}
