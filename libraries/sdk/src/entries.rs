//! Making sparse arrays: row by row, or from entries in any order.

use std::ptr;

use alchemist_abi as abi;
use ndarray::aview1;

use crate::array::{Appender, Array, Part};
use crate::element::Element;
use crate::error::{Error, Result, signed};
use crate::job::{Job, callback, sized};
use crate::layout::Layout;
use crate::sparse::{Csr, Indices};

/// A sparse matrix to which each rank adds its own rows. See [`Job::sparse_appender`].
pub struct SparseAppender<'j, T>(Part<'j, T>);

impl<'j, T: Element> SparseAppender<'j, T> {
    /// Adds a copy of `rows` to this rank's part, as one panel; a few megabytes are best. A row may
    /// be unsorted, and entries that share a place are added up.
    pub fn append(&mut self, rows: Csr<T>) -> Result<()> {
        let (indices, index_bytes, count) = match rows.indices {
            Indices::Narrow(indices) => (indices.as_ptr().cast(), 4, indices.len()),
            Indices::Wide(indices) => (indices.as_ptr().cast(), 8, indices.len()),
        };
        if rows.starts.is_empty() || count != rows.values.len() {
            let message = "sparse rows need a start more than rows, and an index for each value";
            return Err(Error::library(message));
        }
        let panel = sized!(alchemist_panel {
            data: rows.values.as_ptr().cast_mut().cast(),
            rows: signed(rows.rows())?,
            entries: signed(count)?,
            starts: rows.starts.as_ptr().cast(),
            indices,
            index_bytes,
        });
        // SAFETY: the array is live, and the panel's three parts are as long as it says.
        Error::check(unsafe { callback!(self.0.job, append_sparse, self.0.raw, &panel) })
    }

    /// Collective. The matrix, with its rows in rank order. They are evened out if the ranks'
    /// shares of the entries are very unequal.
    pub fn finish(self, columns: usize) -> Result<Array<'j, T>> {
        self.settle(columns, ptr::null())
    }

    /// Collective. The matrix of [`Job::sparse_appender_of`], whose rows take the places, positions
    /// and keys of `other`'s. Each rank must have added as many as it holds of that.
    pub fn finish_as<U>(self, other: &Part<U>) -> Result<Array<'j, T>> {
        self.settle(self.0.info().columns, other.raw)
    }

    fn settle(&self, columns: usize, rows_of: *const abi::alchemist_array) -> Result<Array<'j, T>> {
        let (job, raw, columns) = (self.0.job, self.0.raw, signed(columns)?);
        // SAFETY: the arrays are live, and the result is a new one of this one's element type.
        unsafe { job.made(|result| callback!(job, with_columns, raw, columns, rows_of, result)) }
            .map(Array::from)
    }
}

/// The entries of a sparse matrix, of which any rank may hold any. See [`Job::entries`].
pub struct Entries<'j, T> {
    rows: Appender<'j, i64>,
    columns: Appender<'j, i64>,
    values: Appender<'j, T>,
}

impl<'j, T: Element> Entries<'j, T> {
    /// Adds a copy of some entries on this rank; ten thousand or more at a time are best.
    pub fn extend(&mut self, rows: &[i64], columns: &[i64], values: &[T]) -> Result<()> {
        if [rows.len(), columns.len()] != [values.len(); 2] {
            return Err(Error::library(
                "each entry needs a row, a column and a value",
            ));
        }
        append(&mut self.rows, rows)?;
        append(&mut self.columns, columns)?;
        append(&mut self.values, values)
    }

    /// Collective. As [`Job::from_entries`].
    pub fn finish(self, shape: [usize; 2]) -> Result<Array<'j, T>> {
        let (rows, columns) = (self.rows.freeze()?, self.columns.freeze()?);
        let values = self.values.freeze()?;
        values.job.from_entries(&rows, &columns, &values, shape)
    }
}

fn append<T: Element>(list: &mut Appender<T>, items: &[T]) -> Result<()> {
    let mut panel = list.append(items.len())?;
    panel.view_mut().column_mut(0).assign(&aview1(items));
    Ok(())
}

impl Job {
    /// Collective. Makes a sparse matrix with no rows yet.
    pub fn sparse_appender<T: Element>(&self) -> Result<SparseAppender<'_, T>> {
        self.sparse_appender_of(i64::MAX as usize)
    }

    /// Collective. The same, where the number of columns is known, which saves a copy.
    pub fn sparse_appender_of<T: Element>(&self, columns: usize) -> Result<SparseAppender<'_, T>> {
        let mut layout = Layout::of_kind(abi::ALCHEMIST_APPENDED);
        layout.raw.storage = abi::ALCHEMIST_SPARSE;
        Ok(SparseAppender(self.zeros(&[0, columns], layout)?.0))
    }

    /// Collective. Makes an empty list of entries.
    pub fn entries<T: Element>(&self) -> Result<Entries<'_, T>> {
        Ok(Entries {
            rows: self.appender(&[])?,
            columns: self.appender(&[])?,
            values: self.appender(&[])?,
        })
    }

    /// Collective. The sparse matrix whose entries three vectors list, in any order. Those that
    /// share a place are added up, and one outside `shape` is an input error. `rows` and `columns`
    /// must hold `i64`.
    pub fn from_entries<I, T>(
        &self,
        rows: &Array<I>,
        columns: &Array<I>,
        values: &Array<T>,
        shape: [usize; 2],
    ) -> Result<Array<'_, T>> {
        let (i, j, x) = (rows.raw, columns.raw, values.raw);
        let shape = [signed(shape[0])?, signed(shape[1])?];
        // SAFETY: the arrays are live, and the result is a new one of the values' element type.
        unsafe {
            self.made(|result| callback!(self, from_entries, i, j, x, shape.as_ptr(), result))
        }
        .map(Array::from)
    }
}
