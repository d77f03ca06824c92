//! Reading chosen rows of one column of the table, whatever leaves it is made of.

use std::fmt::Display;
use std::ops::Range;

use alchemist_sdk::{Error, Result};

use super::file::{ParquetFile, guarded};
use super::leaf::{Cursor, Record};
use super::row::{Row, vector};
use super::schema::{Constant, Content, Field};
use crate::fault;
use crate::pick::{Indices, Run};
use crate::value::Value;

/// A column of one row group, for messages.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub file: &'a ParquetFile<'a>,
    pub group: usize,
    pub field: &'a Field,
}

impl Place<'_> {
    pub fn guarded<T>(self, work: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
        let (name, group) = (&self.field.name, self.group);
        let message =
            |cause| format!("column '{name}' of row group {group} cannot be read: {cause}");
        guarded(work).map_err(|cause| fault::at(self.file.path, message(cause)))
    }

    /// `row` counts from the start of the row group.
    pub fn fault(self, row: usize, message: impl Display) -> Error {
        let row = row + self.file.group_rows().take(self.group).sum::<usize>();
        fault::at(
            self.file.path,
            format!("row {row} of column '{}' {message}", self.field.name),
        )
    }
}

/// Cuts `rows`, which ascend, into batches of about `size`, but never between repeats of a row.
/// Each comes as its positions and its runs.
pub fn batches(rows: &Indices, size: usize) -> impl Iterator<Item = (Range<usize>, Vec<Run>)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let last = (start < rows.len()).then(|| (start + size.max(1)).min(rows.len()) - 1)?;
        let positions = start..rows.count_below(rows.get(last) + 1);
        start = positions.end;
        Some((positions.clone(), rows.each_run(positions).collect()))
    })
}

enum Cursors<T> {
    Plain(Cursor<T>),
    /// The values, and the form, size and indices.
    Vector(Cursor<T>, Box<[Cursor<i64>; 3]>),
    /// A partition's value.
    Constant(Option<T>),
}

pub struct Column<'a, T> {
    pub place: Place<'a>,
    cursors: Cursors<T>,
    /// The batch as a matrix, where it is not stored as one.
    spread: Vec<T>,
    is_spread: bool,
}

impl<'a, T: Value> Column<'a, T> {
    pub fn open(place: Place<'a>) -> Result<Self> {
        let (file, group) = (place.file, place.group);
        let cursors = place.guarded(|| {
            Ok(match place.field.content {
                Content::Single(leaf) | Content::List(leaf) => {
                    Cursors::Plain(Cursor::numbers(file, group, leaf)?)
                }
                Content::Vector(leaves) => {
                    let [form, size, indices] = [leaves.form, leaves.size, leaves.indices]
                        .map(|leaf| Cursor::numbers(file, group, leaf));
                    Cursors::Vector(
                        Cursor::numbers(file, group, leaves.values)?,
                        Box::new([form?, size?, indices?]),
                    )
                }
                Content::Partition(Constant::Integer(integer)) => {
                    Cursors::Constant(Some(T::of_integer(integer)))
                }
                Content::Partition(Constant::Float(float)) => {
                    Cursors::Constant(Some(T::of_float(float)))
                }
                Content::Partition(Constant::Null) => Cursors::Constant(None),
                Content::Other(what) => {
                    return Err(super::file::damaged(format!("it holds {what}")));
                }
            })
        })?;
        Ok(Self {
            place,
            cursors,
            spread: Vec::new(),
            is_spread: false,
        })
    }

    /// Reads the next batch.
    pub fn read(&mut self, runs: &[Run]) -> Result<()> {
        self.place.guarded(|| match &mut self.cursors {
            Cursors::Plain(values) => values.read(runs),
            Cursors::Vector(values, parts) => parts
                .iter_mut()
                .try_for_each(|part| part.read(runs))
                .and_then(|()| values.read(runs)),
            Cursors::Constant(_) => Ok(()),
        })
    }

    /// Shows `see` each row of the batch, which `runs` gave. All must have `width`, if it is known.
    pub fn each_row(
        &self,
        runs: &[Run],
        width: Option<usize>,
        mut see: impl FnMut(Row<T>),
    ) -> Result<()> {
        let numbers = runs
            .iter()
            .flat_map(|run| run.source..run.source + run.length);
        let mut show = |(row, number): (Option<Row<T>>, usize)| {
            let row = row.ok_or_else(|| self.place.fault(number, "is not a valid vector"))?;
            if let (Some(found), Some(width)) = (row.width(), width)
                && found != width
            {
                return Err(self.place.fault(
                    number,
                    format!("has {found} values, but earlier rows have {width}"),
                ));
            }
            see(row);
            Ok(())
        };
        match &self.cursors {
            Cursors::Plain(values) => {
                let rows = values.records().map(|record| {
                    Some(if record.is_null {
                        Row::Null
                    } else {
                        Row::Dense(record)
                    })
                });
                rows.zip(numbers).try_for_each(&mut show)
            }
            Cursors::Vector(values, parts) => {
                let [form, size, indices] = parts.each_ref().map(Cursor::records);
                let rows = (form.zip(size).zip(indices).zip(values.records())).map(
                    |(((form, size), indices), values)| {
                        vector(form.values, size.values, indices.values, values)
                    },
                );
                rows.zip(numbers).try_for_each(&mut show)
            }
            Cursors::Constant(value) => {
                let row = || {
                    Some(
                        value
                            .as_ref()
                            .map_or(Row::Null, |value| Row::Dense(Record::of(value))),
                    )
                };
                numbers
                    .map(|number| (row(), number))
                    .try_for_each(&mut show)
            }
        }
    }

    /// Reads the next batch for [`Column::matrix`]. Gives whether it has a null that `T` cannot mark.
    pub fn read_matrix(&mut self, runs: &[Run], width: usize) -> Result<bool> {
        self.read(runs)?;
        self.is_spread = !match &self.cursors {
            Cursors::Plain(values) => values.is_full(width),
            Cursors::Vector(values, parts) => {
                values.is_full(width) && parts[0].batch.values.iter().all(|&form| form == 1)
            }
            Cursors::Constant(_) => false,
        };
        if !self.is_spread {
            return Ok(false);
        }
        let (mut spread, mut has_nulls) = (std::mem::take(&mut self.spread), false);
        let mut missing = || {
            has_nulls = true;
            T::MISSING.unwrap_or_default()
        };
        spread.clear();
        self.each_row(runs, Some(width), |row| match row {
            Row::Null => spread.extend((0..width).map(|_| missing())),
            Row::Dense(record) => spread.extend(
                record
                    .items()
                    .map(|item| item.copied().unwrap_or_else(&mut missing)),
            ),
            Row::Sparse {
                indices, values, ..
            } => {
                let start = spread.len();
                spread.resize(start + width, T::default());
                (indices.iter().zip(values))
                    .for_each(|(&index, &value)| spread[start + index as usize] = value);
            }
        })?;
        self.spread = spread;
        Ok(has_nulls && T::MISSING.is_none())
    }

    /// The batch's rows, end to end.
    pub fn matrix(&self) -> &[T] {
        match &self.cursors {
            Cursors::Plain(values) | Cursors::Vector(values, _) if !self.is_spread => {
                &values.batch.values
            }
            _ => &self.spread,
        }
    }
}
