//! A matrix or its transpose, whichever is not wide, and its products with distributed vectors.
//!
//! Vectors along the stored rows stay where they are. Those along the columns pass through every
//! rank, a bounded tile at a time: one sum over the ranks of each of their elements.

use std::ops::Range;

use alchemist_sdk::{ArrayMut, Job, Part, Result};

use super::{Linear, Space};
use crate::long_sum::LongSum;
use crate::matrix::Matrix;
use crate::native::Scalar;
use crate::{budget, ranges, rows};

/// M, which maps short vectors to long ones.
pub struct Upright<'a, 'j, T> {
    pub matrix: &'a Linear<'a, 'j, T>,
    along_rows: Space<'j, T>,
    along_columns: Space<'j, T>,
    /// The most elements of a tile.
    tile: usize,
}

impl<'a, 'j, T: Scalar> Upright<'a, 'j, T> {
    /// Collective.
    pub fn new(matrix: &'a Linear<'a, 'j, T>) -> Result<Self> {
        Ok(Self {
            matrix,
            along_rows: Space::of(matrix.stored())?,
            along_columns: Space::even(matrix.job(), matrix.shape().1)?,
            tile: budget::ALWAYS_SMALL.min(budget::room::<T>(matrix.job())? / 16),
        })
    }

    pub fn job(&self) -> &'j Job {
        self.matrix.job()
    }

    /// Whether M is the transpose of the matrix.
    pub fn is_transposed(&self) -> bool {
        self.along_rows.length() < self.along_columns.length()
    }

    pub fn shape(&self) -> (usize, usize) {
        (self.long().length(), self.short().length())
    }

    pub fn short(&self) -> &Space<'j, T> {
        [&self.along_columns, &self.along_rows][usize::from(self.is_transposed())]
    }

    pub fn long(&self) -> &Space<'j, T> {
        [&self.along_rows, &self.along_columns][usize::from(self.is_transposed())]
    }

    /// The flops of a product with so many `vectors`.
    pub fn flops(&self, vectors: usize) -> f64 {
        2.0 * self.matrix.entries() as f64 * vectors as f64
    }

    /// Collective. M X.
    pub fn times(&self, x: &Part<T>) -> Result<ArrayMut<'j, T>> {
        match self.is_transposed() {
            true => self.onto_columns(x),
            false => self.onto_rows(x),
        }
    }

    /// Collective. Mᵀ Y.
    pub fn transposed_times(&self, y: &Part<T>) -> Result<ArrayMut<'j, T>> {
        match self.is_transposed() {
            true => self.onto_rows(y),
            false => self.onto_columns(y),
        }
    }

    /// The columns of the matrix in strips, each of which gives a tile with so many `vectors`.
    pub(super) fn strips(&self, vectors: usize) -> impl Iterator<Item = Range<usize>> + use<T> {
        ranges(self.matrix.shape().1, self.tile / vectors)
    }

    fn onto_rows(&self, x: &Part<T>) -> Result<ArrayMut<'j, T>> {
        let vectors = x.info().columns;
        let mut y = self.along_rows.zeros(vectors)?;
        if let Some(thin) = self.matrix.thin() {
            return thin.times(x, &mut y).map(|()| y);
        }
        for strip in self.strips(vectors) {
            let mut tile = Matrix::zeros(self.job(), (vectors, strip.len()))?;
            rows::walk(x, |start, x| {
                let window = (strip.start, tile.view_mut().reversed_axes());
                self.along_columns.place((start, x), window);
                Ok(())
            })?;
            self.job().sum(&mut tile.values)?;
            rows::walk_mut(&mut y, |start, y| {
                (self.matrix).multiply((start, strip.start), tile.view().t(), y)
            })?;
        }
        Ok(y)
    }

    fn onto_columns(&self, y: &Part<T>) -> Result<ArrayMut<'j, T>> {
        let vectors = y.info().columns;
        let mut x = self.along_columns.zeros(vectors)?;
        if let Some(thin) = self.matrix.thin() {
            return thin.transposed_times(y, &mut x).map(|()| x);
        }
        for strip in self.strips(vectors) {
            let mut tile = LongSum::new(self.job(), (vectors, strip.len()))?;
            rows::walk(y, |start, y| {
                let term = tile.term(y.nrows())?.reversed_axes();
                (self.matrix).multiply_transposed((start, strip.start), y, term)
            })?;
            let tile = tile.finish()?;
            rows::walk_mut(&mut x, |start, x| {
                let window = (strip.start, tile.view().reversed_axes());
                (self.along_columns).take(window, (start, x));
                Ok(())
            })?;
        }
        Ok(x)
    }
}
