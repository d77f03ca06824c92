//! Builds this rank's rows of a sparse result, an entry at a time.

use alchemist_sdk::{Array, Csr, Element, Indices, Job, Part, Result, SparseAppender};

/// Rows plus entries in a panel: a few megabytes, or less under a small budget.
const PANEL_WEIGHT: usize = 1 << 18;

pub struct Builder<'j, T> {
    appender: SparseAppender<'j, T>,
    weight: usize,
    starts: Vec<usize>,
    columns: Vec<u64>,
    values: Vec<T>,
}

impl<'j, T: Element> Builder<'j, T> {
    /// Collective.
    pub fn new(job: &'j Job, columns: usize) -> Result<Self> {
        Ok(Self {
            appender: job.sparse_appender_of(columns)?,
            weight: PANEL_WEIGHT.min(job.panel_bytes() / 16),
            starts: vec![0],
            columns: Vec::new(),
            values: Vec::new(),
        })
    }

    /// A row's entries may come in any order.
    #[inline]
    pub fn push(&mut self, column: usize, value: T) {
        self.columns.push(column as u64);
        self.values.push(value);
    }

    pub fn end_row(&mut self) -> Result<()> {
        self.starts.push(self.values.len());
        match self.starts.len() + self.values.len() < self.weight {
            true => Ok(()),
            false => self.flush(),
        }
    }

    /// Collective. The array of this `shape`, on the rows of `other`.
    pub fn finish<U>(mut self, other: &Part<U>, shape: &[usize]) -> Result<Array<'j, T>> {
        self.flush()?;
        self.appender.finish_as(other)?.reshape(shape)
    }

    fn flush(&mut self) -> Result<()> {
        if self.starts.len() > 1 {
            self.appender.append(Csr {
                starts: &self.starts,
                indices: Indices::Wide(&self.columns),
                values: &self.values,
            })?;
        }
        self.starts.truncate(1);
        self.columns.clear();
        self.values.clear();
        Ok(())
    }
}
