//! Sparse rows of any element type, and making an array of them.

use std::ops::Range;
use std::rc::Rc;

use alchemist_sdk::{Array, Csr, Dtype, Element, Indices, Job, Result};

use crate::kernel::{Block, BlockMut, by_dtype};
use crate::run::frame::Frame;
use crate::run::value::Value;

/// Consecutive local rows.
pub struct Rows {
    pub first: usize,
    pub starts: Vec<usize>,
    pub columns: Vec<u64>,
    pub dtype: Dtype,
    words: Vec<i64>,
}

/// Gives an array's local rows in order, some at a time.
pub type Source<'a> = dyn FnMut(&mut dyn FnMut(&mut Rows) -> Result<()>) -> Result<()> + 'a;

impl Rows {
    pub fn new(dtype: Dtype) -> Self {
        Self {
            first: 0,
            starts: vec![0],
            columns: Vec::new(),
            dtype,
            words: Vec::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn entries(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    pub fn values(&self) -> Block<'_> {
        Block::in_words(&self.words, self.dtype, self.columns.len())
    }

    /// The pattern, and room for a value in each of its places.
    pub fn parts(&mut self) -> (&[usize], &[u64], BlockMut<'_>) {
        let count = self.columns.len();
        if self.words.len() < count {
            self.words.resize(count, 0);
        }
        let values = BlockMut::in_words(&mut self.words, self.dtype, count);
        (&self.starts, &self.columns, values)
    }

    /// Keeps the entries that are not zero, and to whose row and column `place` gives a column.
    fn keep<T: Element + PartialEq>(&mut self, place: impl Fn(usize, u64) -> Option<u64>) {
        let values = BlockMut::in_words(&mut self.words, self.dtype, self.columns.len());
        let (values, mut kept, mut start) = (values.values::<T>(), 0, 0);
        for (row, end) in self.starts[1..].iter_mut().enumerate() {
            for entry in start..*end {
                let column = place(row, self.columns[entry]);
                (self.columns[kept], values[kept]) = (column.unwrap_or(0), values[entry]);
                kept += usize::from(column.is_some() && values[entry] != T::default());
            }
            start = std::mem::replace(end, kept);
        }
        self.columns.truncate(kept);
    }

    /// As `keep`.
    pub fn filter(&mut self, place: &dyn Fn(usize, u64) -> Option<u64>) {
        fn filter<T: Element + PartialEq>(
            rows: &mut Rows,
            place: &dyn Fn(usize, u64) -> Option<u64>,
        ) {
            rows.keep::<T>(place);
        }
        by_dtype!(self.dtype, T => filter::<T>(self, place))
    }

    pub fn drop_zeros(&mut self) {
        fn filter<T: Element + PartialEq>(rows: &mut Rows) {
            if rows.values().values::<T>().contains(&T::default()) {
                rows.keep::<T>(|_, column| Some(column));
            }
        }
        by_dtype!(self.dtype, T => filter::<T>(self))
    }
}

/// Collective. The matrix whose rows `source` gives: on each rank, as many as `frame` has there.
pub fn collect<'j>(
    frame: &Rc<Frame<'j>>,
    dtype: Dtype,
    columns: usize,
    source: &mut Source,
) -> Result<Value<'j>> {
    fn append<'j, T: Element>(
        job: &'j Job,
        frame: &Frame,
        columns: usize,
        source: &mut Source,
    ) -> Result<Array<'j>> {
        let mut appender = job.sparse_appender_of::<T>(columns)?;
        source(&mut |rows| {
            appender.append(Csr {
                starts: &rows.starts,
                indices: Indices::Wide(&rows.columns),
                values: rows.values().values(),
            })
        })?;
        Ok(appender.finish_as(&frame.handle)?.untyped())
    }
    let array = by_dtype!(dtype, T => append::<T>(frame.handle.job(), frame, columns, source))?;
    Ok(Value::in_frame(array, frame))
}
