//! Reads coordinate files into a sparse array, and array files into a dense one.

use alchemist_formats::text::mtx::{Field, Header};
use alchemist_formats::text::{self as formats, Head, Value};
use alchemist_sdk::{Array, Element, Job, Result};
use serde::{Deserialize, Serialize};

use crate::dense::Dense;
use crate::destinations::Destinations;
use crate::exchange;
use crate::pick::Indices;
use crate::request::Request;
use crate::sorter::Sorter;
use crate::text::reader::{Pass, Reader};
use crate::text::source::Files;

/// A matrix with fewer entries than one in this many rows may well have a damaged header.
const EMPTIEST: usize = 1024;

/// What one file's header says.
#[derive(Clone, Copy, Deserialize, Serialize)]
struct Declared {
    sparse: bool,
    integer: bool,
    shape: [usize; 2],
    entries: usize,
}

/// The files' matrices, one below the other.
struct Stack<'a> {
    files: &'a Files<'a>,
    parts: Vec<Declared>,
    /// Each file's first row.
    offsets: Vec<usize>,
    rows: Indices,
    columns: Indices,
}

/// Collective.
pub fn read(job: &Job, request: &Request) -> Result<()> {
    let files = Files::new(job, request)?;
    let stack = Stack::new(&files)?;
    let plan = |head: &Head| Header::new(head, &files.options).map(Some);
    let mut reader = Reader::new(&files, &plan);
    let array = match (
        stack.parts[0].sparse,
        stack.parts.iter().all(|part| part.integer),
    ) {
        (true, true) => stack.sparse::<i64>(&mut reader)?.untyped(),
        (true, false) => stack.sparse::<f64>(&mut reader)?.untyped(),
        (false, true) => stack.dense::<i64>(&reader)?.untyped(),
        (false, false) => stack.dense::<f64>(&reader)?.untyped(),
    };
    files.output_matrix("array", &array)
}

impl<'a> Stack<'a> {
    /// Collective.
    fn new(files: &'a Files<'a>) -> Result<Self> {
        let numbers: Vec<usize> = (0..files.lengths.len()).collect();
        let parts = exchange::map(files.job, &numbers, |&file| {
            let Header {
                sparse,
                field,
                shape,
                entries,
                ..
            } = files.head(file, |head| Header::new(head, &files.options))?;
            Ok(Declared {
                sparse,
                integer: field == Field::Integer,
                shape,
                entries,
            })
        })?;
        let (mut offsets, mut rows, first) = (Vec::new(), 0usize, parts[0]);
        for (file, part) in parts.iter().enumerate() {
            let refuse = |message: String| Err(files.fault(file, &formats::Error::new(message)));
            if part.shape[1] != first.shape[1] {
                let (ours, theirs) = (part.shape[1], first.shape[1]);
                return refuse(format!(
                    "it has {ours} columns, but the first file has {theirs}"
                ));
            } else if part.sparse != first.sparse {
                return refuse("coordinate and array files cannot be read together".into());
            }
            offsets.push(rows);
            rows = rows.saturating_add(part.shape[0]);
            if i64::try_from(rows).is_err() {
                return refuse("the files claim more rows than can be counted".into());
            }
        }
        Ok(Self {
            rows: files.request.rows.resolve(rows, "row")?,
            columns: (files.request.column_positions()?).resolve(first.shape[1], "column")?,
            files,
            parts,
            offsets,
        })
    }

    /// Collective.
    fn sparse<T: Element + Value>(&self, reader: &mut Reader<Header>) -> Result<Array<'a, T>> {
        self.refuse_absurd_rows()?;
        let [rows, columns] = [&self.rows, &self.columns].map(Destinations::new);
        let (shape, declared) = (
            [self.rows.len(), self.columns.len()],
            self.parts.iter().map(|part| part.entries).sum(),
        );
        let mut sorter = Sorter::new(self.files.job, shape, declared)?;
        let parse = |header: &Header, block: &[u8], _: Option<&[usize]>| {
            let entries = header.entries::<T>(block)?;
            Ok((entries.count, entries))
        };
        let pass = reader.pass(parse, |file, entries| {
            let places = entries.rows.into_iter().zip(entries.columns);
            for ((row, column), value) in places.zip(entries.values) {
                for row in rows.of(self.offsets[file] + row as usize) {
                    (columns.of(column as usize))
                        .try_for_each(|column| sorter.push(row, column, value))?;
                }
            }
            Ok(())
        })?;
        let Pass::Done(spans) = pass else {
            unreachable!("Matrix Market has no quotes, and nothing is guessed");
        };
        let mut counts = vec![0; self.parts.len()];
        spans.iter().for_each(|span| counts[span.file] += span.rows);
        (counts.into_iter().enumerate())
            .try_for_each(|(file, count)| self.check_count(file, count))?;
        sorter.finish()
    }

    /// Collective. A file runs down the columns, so every rank passes over all of it and keeps its
    /// own rows. That takes the time of one rank, and no memory but the array's.
    fn dense<T: Element + Value>(&self, reader: &Reader<Header>) -> Result<Array<'a, T>> {
        let width = self.columns.len();
        let mut array = Dense::new(self.files.job, &[self.rows.len(), width], 0)?;
        let (start, columns) = (array.start()?, Destinations::new(&self.columns));
        array.fill(|mut window| {
            let positions = start + window.rows.start..start + window.rows.end;
            let rows = Destinations::new(&self.rows.part(positions, 0));
            self.each_value(reader, |row, column, value| {
                for row in rows.of(row) {
                    for column in columns.of(column) {
                        window.sheet.at(row * width)[column] = value;
                    }
                }
            })
        })?;
        Ok(array.freeze())
    }

    /// Shows `put` each value of array files, with its row and column.
    fn each_value<T: Value>(
        &self,
        reader: &Reader<Header>,
        mut put: impl FnMut(usize, usize, T),
    ) -> Result<()> {
        let parse = |header: &Header, block: &[u8], _: Option<&[usize]>| {
            let values = header.values::<T>(block)?;
            Ok((values.len(), values))
        };
        for (file, offset) in self.offsets.iter().enumerate() {
            let header = (self.files).head(file, |head| Header::new(head, &self.files.options))?;
            let mut places = header.places();
            let count = reader.read_whole(file, parse, |_, values: Vec<T>| {
                for (value, (row, column)) in values.into_iter().zip(&mut places) {
                    if let Some(image) = header.mirror(value) {
                        put(offset + column, row, image);
                    }
                    put(offset + row, column, value);
                }
                Ok(())
            })?;
            self.check_count(file, count)?;
        }
        Ok(())
    }

    fn check_count(&self, file: usize, found: usize) -> Result<()> {
        Header::check_count(self.parts[file].entries, found).map_err(|e| self.files.fault(file, &e))
    }

    /// Collective. Even an empty row takes 8 bytes.
    fn refuse_absurd_rows(&self) -> Result<()> {
        let mut free = [self.files.job.array_room() as f64];
        self.files.job.sum(&mut free)?;
        let absurd = |part: &Declared| part.shape[0] / EMPTIEST > part.entries;
        match self.parts.iter().position(absurd) {
            Some(file) if 8.0 * self.rows.len() as f64 > free[0] => {
                let Declared {
                    shape: [rows, _],
                    entries,
                    ..
                } = self.parts[file];
                let message = format!(
                    "the header claims {rows} rows for {entries} entries, more than the workers' \
                     memory can hold; is it damaged?"
                );
                Err(self.files.fault(file, &formats::Error::new(message)))
            }
            _ => Ok(()),
        }
    }
}
