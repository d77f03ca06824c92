//! Reading chosen rows of one stored column, a batch at a time.

use parquet::data_type::ByteArray;
use parquet::errors::Result;

use super::decoder::{self, Batch, Boxed, Chunk};
use super::file::{ParquetFile, damaged};
use super::schema::Leaf;
use crate::pick::Run;
use crate::value::Value;

/// One row of a batch.
pub struct Record<'a, T> {
    pub is_null: bool,
    /// The items that are not null.
    pub values: &'a [T],
    /// One for each item, if any is null.
    definitions: &'a [i16],
    defined: i16,
}

impl<'a, T> Record<'a, T> {
    pub fn of(value: &'a T) -> Self {
        Self {
            is_null: false,
            values: std::slice::from_ref(value),
            definitions: &[],
            defined: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.values.len().max(self.definitions.len())
    }

    pub fn items(&self) -> impl Iterator<Item = Option<&T>> {
        let mut values = self.values.iter();
        (0..self.len()).map(move |i| {
            self.definitions
                .get(i)
                .is_none_or(|&depth| depth == self.defined)
                .then(|| values.next())?
        })
    }
}

/// One leaf of one row group, from its start onwards.
pub struct Cursor<T> {
    decoder: Boxed<T>,
    pub batch: Batch<T>,
    rows: usize,
    /// The row that the decoder is at.
    next: usize,
    /// The depth of a value, and for a list that of a place for one.
    defined: i16,
    listed: Option<i16>,
}

impl<T: Value> Cursor<T> {
    pub fn numbers(file: &ParquetFile, group: usize, leaf: Leaf) -> Result<Self> {
        Self::new(file, group, leaf, |chunk| {
            decoder::numbers(chunk, leaf.element)
        })
    }
}

impl Cursor<ByteArray> {
    pub fn texts(file: &ParquetFile, group: usize, leaf: Leaf) -> Result<Self> {
        Self::new(file, group, leaf, |chunk| Ok(decoder::texts(chunk)))
    }
}

impl<T: Clone + Default + 'static> Cursor<T> {
    fn new(
        file: &ParquetFile,
        group: usize,
        leaf: Leaf,
        decoder: impl FnOnce(Chunk) -> Result<Boxed<T>>,
    ) -> Result<Self> {
        let column = (file.metadata.file_metadata().schema_descr()).column(leaf.index);
        let listed = (column.max_rep_level() > 0).then(|| column.repeated_ancestor_def_level());
        let defined = column.max_def_level();
        let decoder = decoder((column, file.pages(group, leaf.index)?))?;
        Ok(Self {
            decoder,
            batch: Batch::default(),
            rows: 0,
            next: 0,
            defined,
            listed,
        })
    }

    /// Makes the batch the rows of `runs`. They ascend from past the last batch, and may repeat.
    pub fn read(&mut self, runs: &[Run]) -> Result<()> {
        let Batch {
            values,
            definitions,
            repetitions,
        } = &mut self.batch;
        values.clear();
        definitions.clear();
        repetitions.clear();
        self.rows = 0;
        for run in runs {
            let is_repeat = run.source < self.next;
            if is_repeat {
                self.repeat_last();
            }
            let (gap, count) = (
                run.source.saturating_sub(self.next),
                run.length - usize::from(is_repeat),
            );
            if self.decoder.skip(gap)? < gap || self.decoder.read(count, &mut self.batch)? < count {
                return Err(damaged("it has fewer rows than its row group"));
            }
            (self.next, self.rows) = (run.source + run.length, self.rows + run.length);
        }
        Ok(())
    }

    fn repeat_last(&mut self) {
        let Batch {
            values,
            definitions,
            repetitions,
        } = &mut self.batch;
        let places = repetitions
            .iter()
            .rev()
            .take_while(|&&level| level != 0)
            .count()
            + 1;
        let last = &definitions[definitions.len().saturating_sub(places)..];
        let count = places - last.iter().filter(|&&depth| depth != self.defined).count();
        values.extend_from_within(values.len() - count..);
        for levels in [definitions, repetitions] {
            levels.extend_from_within(levels.len().saturating_sub(places)..);
        }
    }

    /// Whether every row of the batch has `width` values, and no null.
    pub fn is_full(&self, width: usize) -> bool {
        let Batch {
            values,
            definitions,
            repetitions,
        } = &self.batch;
        values.len() == self.rows * width
            && (definitions.is_empty() || definitions.len() == values.len())
            && repetitions
                .iter()
                .step_by(width.max(1))
                .all(|&level| level == 0)
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'_, T>> {
        let Batch {
            values,
            definitions,
            repetitions,
        } = &self.batch;
        let (mut values, mut place, defined) = (&values[..], 0, self.defined);
        (0..self.rows).map(move |_| {
            let later = repetitions.get(place + 1..).unwrap_or_default();
            let places = 1 + later
                .iter()
                .position(|&level| level == 0)
                .unwrap_or(later.len());
            let depths = definitions.get(place..place + places).unwrap_or_default();
            let count = places - depths.iter().filter(|&&depth| depth != defined).count();
            place += places;
            let depth = depths.first().copied().unwrap_or(defined);
            let has_items = depth >= self.listed.unwrap_or(defined);
            Record {
                is_null: depth < self.listed.map_or(defined, |listed| listed - 1),
                values: values
                    .split_off(..count)
                    .expect("the levels count the values"),
                definitions: if has_items && count < places {
                    depths
                } else {
                    &[]
                },
                defined,
            }
        })
    }
}
