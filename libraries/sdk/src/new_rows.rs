//! Collecting sparse rows until they are enough for a panel.

use crate::element::{Element, Real};
use crate::entries::SparseAppender;
use crate::error::Result;
use crate::job::Job;
use crate::sparse::{Csr, Indices};

/// Rows on their way to a [`SparseAppender`]. Any thread may fill them.
pub struct NewRows<T> {
    starts: Vec<usize>,
    columns: Vec<u64>,
    values: Vec<T>,
}

impl<T> Default for NewRows<T> {
    fn default() -> Self {
        Self {
            starts: vec![0],
            columns: Vec::new(),
            values: Vec::new(),
        }
    }
}

impl<T: Element> NewRows<T> {
    /// Adds an entry to the present row. It is quickest if the columns ascend.
    #[inline]
    pub fn entry(&mut self, column: usize, value: T) {
        self.columns.push(column as u64);
        self.values.push(value);
    }

    /// Ends the present row, which may be empty.
    #[inline]
    pub fn end_row(&mut self) {
        self.starts.push(self.values.len());
    }

    /// Moves the rows that have ended to `matrix`, as a panel, if they and their entries number
    /// `weight`. Pass [`Job::panel_weight`] as they come, and 0 after the last.
    pub fn flush_at(&mut self, weight: usize, matrix: &mut SparseAppender<T>) -> Result<()> {
        let rows = self.starts.len() - 1;
        let entries = self.starts[rows];
        if rows == 0 || rows + entries < weight {
            return Ok(());
        }
        matrix.append(Csr {
            starts: &self.starts,
            indices: Indices::Wide(&self.columns[..entries]),
            values: &self.values[..entries],
        })?;
        self.starts.truncate(1);
        self.columns.drain(..entries);
        self.values.drain(..entries);
        Ok(())
    }
}

impl<T: Real> NewRows<T> {
    /// Adds a whole row, without its zeros.
    pub fn push(&mut self, row: impl IntoIterator<Item = (usize, T)>) {
        for (column, value) in row.into_iter().filter(|(_, value)| !value.is_zero()) {
            self.entry(column, value);
        }
        self.end_row();
    }
}

impl Job {
    /// How many rows and entries make a sparse panel: a few megabytes, or less on a small budget.
    pub fn panel_weight(&self) -> usize {
        (self.panel_bytes() / 16).clamp(1, 1 << 18)
    }
}
