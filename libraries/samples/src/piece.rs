//! Consecutive samples that lie within one panel of each array of a sweep.

use alchemist_dense::sparse;
use alchemist_sdk::ndarray::{ArrayView2, Axis};
use alchemist_sdk::{Csr, Panel, Part, Real, Result, SparsePanel};

/// Some samples. Dense ones are row-major, with no gaps.
#[derive(Clone, Copy)]
pub enum Rows<'a, T> {
    Dense(ArrayView2<'a, T>),
    Sparse(Csr<'a, T>),
}

impl<'a, T: Copy> Rows<'a, T> {
    pub fn count(self) -> usize {
        match self {
            Self::Dense(rows) => rows.nrows(),
            Self::Sparse(rows) => rows.rows(),
        }
    }

    /// All that are stored, row after row.
    #[inline(always)]
    pub fn values(self) -> &'a [T] {
        match self {
            Self::Dense(rows) => rows.to_slice().expect("row-major"),
            Self::Sparse(rows) => &rows.values[rows.entries()],
        }
    }

    /// The same, for a shorter time, which ndarray's views do not give by themselves.
    pub(crate) fn reborrow<'b>(self) -> Rows<'b, T>
    where
        'a: 'b,
    {
        match self {
            Self::Dense(rows) => Rows::Dense(rows.reborrow()),
            Self::Sparse(rows) => Rows::Sparse(rows),
        }
    }

    /// The work of reading them, and about their size in elements.
    pub(crate) fn size(self) -> usize {
        match self {
            Self::Dense(rows) => rows.len().max(rows.nrows()),
            Self::Sparse(rows) => 2 * sparse::weight(rows),
        }
    }

    /// The fewest rows that have this `size`, which is not 0, or else all.
    pub(crate) fn count_for(self, size: usize) -> usize {
        match self {
            Self::Dense(rows) => size.div_ceil(rows.ncols().max(1)).min(rows.nrows()),
            Self::Sparse(mut rows) => sparse::cut(&mut rows, size / 2).rows(),
        }
    }

    pub fn only(self, i: usize) -> Self {
        self.split_at(i).1.split_at(1).0
    }

    pub(crate) fn split_at(self, count: usize) -> (Self, Self) {
        match self {
            Self::Dense(rows) => {
                let (front, rest) = rows.split_at(Axis(0), count);
                (Self::Dense(front), Self::Dense(rest))
            }
            Self::Sparse(rows) => (
                Self::Sparse(rows.slice(0..count)),
                Self::Sparse(rows.slice(count..rows.rows())),
            ),
        }
    }
}

/// A panel of either storage.
pub(crate) enum Pinned<'a, T> {
    Dense(Panel<'a, T>),
    Sparse(SparsePanel<'a, T>),
}

impl<'a, T: Real> Pinned<'a, T> {
    pub fn at(x: &'a Part<T>, local_row: usize) -> Result<Self> {
        match x.is_sparse() {
            true => x.sparse_panel(local_row).map(Self::Sparse),
            false => x.panel(local_row).map(Self::Dense),
        }
    }

    pub fn rows(&self) -> Rows<'_, T> {
        match self {
            Self::Dense(panel) => Rows::Dense(panel.view()),
            Self::Sparse(panel) => Rows::Sparse(panel.view()),
        }
    }
}

/// Each slice has as many values for each row, which may be none.
pub(crate) struct Piece<'a, T, U> {
    pub rows: Rows<'a, T>,
    pub first: usize,
    pub position: usize,
    pub weights: &'a [f64],
    pub beside: &'a [f64],
    pub output: &'a mut [U],
}

impl<T: Copy, U> Piece<'_, T, U> {
    /// Cuts off the first `count` rows.
    pub fn take(&mut self, count: usize) -> Self {
        let all = self.rows.count();
        let share = |length: usize| length / all * count;
        let (rows, weights, beside, output);
        (rows, self.rows) = self.rows.split_at(count);
        (weights, self.weights) = self.weights.split_at(share(self.weights.len()));
        (beside, self.beside) = self.beside.split_at(share(self.beside.len()));
        let whole = std::mem::take(&mut self.output);
        (output, self.output) = whole.split_at_mut(share(whole.len()));
        let (first, position) = (self.first, self.position);
        (self.first, self.position) = (first + count, position + count);
        Self {
            rows,
            first,
            position,
            weights,
            beside,
            output,
        }
    }
}
