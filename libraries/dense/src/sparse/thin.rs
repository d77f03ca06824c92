//! Products of this rank's rows of a sparse matrix with a few vectors, on all its threads.
//!
//! Vectors along the columns are whole on every rank, as the columns of a row-major matrix. A
//! product costs 2 flops an entry for each.

use std::array;

use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2, Axis, s};
use alchemist_sdk::{Csr, Part, Real, Result};

use super::kernel::Scaled;
use super::sums::{Sums, WORK_FOR_A_THREAD};
use super::walk::{each_run, in_shares, walk_range};
use crate::{Region, together};

/// Vectors in a block of Lanczos. Two share each reach into the cache, and so cost little more than
/// one, which could never tell that a value is repeated.
pub const BLOCK: usize = 2;

/// The matrix `scale` A − 1 `shift`ᵀ, for a sparse A.
#[derive(Clone, Copy)]
pub struct Thin<'a, 'j, T> {
    pub stored: &'a Part<'j, T>,
    pub scale: f64,
    pub shift: Option<&'a [f64]>,
}

impl<'a, 'j, T: Real> Thin<'a, 'j, T> {
    pub fn new(stored: &'a Part<'j, T>) -> Self {
        Self {
            stored,
            scale: 1.0,
            shift: None,
        }
    }

    /// Y ← Y + B X, where B is the local rows from `start` on.
    pub fn multiply<X: Real>(self, start: usize, x: &[X], y: ArrayViewMut2<X>) -> Result<()> {
        let (rows, width, scale) = (start..start + y.nrows(), y.ncols(), self.scale);
        let (offsets, mut rest) = (self.offsets(x, width), Some(y));
        let threads = self.stored.job().threads();
        let each = WORK_FOR_A_THREAD.div_ceil(width.max(1));
        in_shares(self.stored, rows, (threads, each), |shares| {
            let shares = shares.into_iter().map(|share| {
                let parts = rest.take().map(|y| y.split_at(Axis(0), share.rows.len()));
                let own;
                (own, rest) = parts.unzip();
                (share, own.expect("the rest is always put back"))
            });
            together::share(shares, |(share, mut y)| {
                for (at, rows) in share.pieces {
                    let y = y.slice_mut(s![at - share.rows.start.., ..]);
                    Scaled { rows, scale }.multiply(x, &offsets, y);
                }
                Ok(())
            })
        })
    }

    /// Adds Bᵀ W to `sums`, where B is the local rows from `start` on.
    pub fn add_transposed<X: Real>(
        self,
        start: usize,
        w: ArrayView2<X>,
        sums: &mut Sums<T>,
    ) -> Result<()> {
        let scale = self.scale;
        sums.add(start..start + w.nrows(), |at, rows, y| {
            Scaled { rows, scale }.add_transposed(w.slice(s![at - start.., ..]), y);
        })
    }

    /// Collective. Sets `whole` to what all ranks have added to `sums`, and clears those.
    pub fn finish<X: Real>(self, sums: &mut Sums<T>, whole: &mut [X]) -> Result<()> {
        sums.finish(self.shift, whole)
    }

    /// Collective. X ← Aᵀ(A X), for a block, with paired `sums`.
    pub fn apply_gram(self, x: &mut [T], sums: &mut Sums<T>) -> Result<()> {
        let (offsets, scale) = (self.offsets(x, BLOCK), self.scale);
        let offsets: [f64; BLOCK] = array::from_fn(|l| offsets[l]);
        sums.load(x);
        sums.add(0..self.stored.info().local_rows, |_, rows, both| {
            Scaled { rows, scale }.add_gram(offsets, both);
        })?;
        self.finish(sums, x)
    }

    /// Collective. The same for X ← S X, where S is symmetric and has the triangle `region` of A.
    pub fn apply_symmetric(self, region: Region, x: &mut [T], sums: &mut Sums<T>) -> Result<()> {
        let (a, scale) = (self.stored, self.scale);
        sums.load(x);
        each_run(a, 0..a.info().local_rows, |run, first| {
            sums.add(run.clone(), |at, rows, both| {
                let place = (first + (at - run.start), region);
                Scaled { rows, scale }.add_symmetric::<BLOCK>(place, both);
            })
        })?;
        self.finish(sums, x)
    }

    /// Sets `to` to the block whose corner is at a local row and a column.
    pub fn read(self, (start, first): (usize, usize), mut to: ArrayViewMut2<T>) -> Result<()> {
        let shift = |j: usize| self.shift.map_or(0.0, |shift| shift[j]);
        let columns = first..first + to.ncols();
        walk_range(
            self.stored,
            start..start + to.nrows(),
            |at, rows: Csr<T>| {
                for i in 0..rows.rows() {
                    let mut to = to.row_mut(at - start + i);
                    (to.iter_mut().zip(first..)).for_each(|(to, j)| *to = T::of(0.0 - shift(j)));
                    for (j, value) in rows.row(i).filter(|(j, _)| columns.contains(j)) {
                        to[j - first] = T::of(value.into() * self.scale - shift(j));
                    }
                }
                Ok(())
            },
        )
    }

    /// Xᵀ `shift`.
    fn offsets<X: Real>(self, x: &[X], width: usize) -> Vec<f64> {
        let mut offsets = vec![0.0; width];
        for (row, shift) in x.chunks(width.max(1)).zip(self.shift.unwrap_or_default()) {
            (offsets.iter_mut().zip(row)).for_each(|(sum, &x)| *sum += shift * x.into());
        }
        offsets
    }
}
