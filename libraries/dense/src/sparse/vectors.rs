//! Products of a sparse matrix with a dense one in rows, whose columns are the vectors.
//!
//! Those along the sparse matrix's rows stay where they are. Those along its columns pass whole
//! through every rank, as many at a time as fit: one sum over the ranks of each of their elements.

use std::ops::Range;

use alchemist_sdk::ndarray::s;
use alchemist_sdk::{ArrayMut, Part, Real, Result};

use super::{Sums, Thin, each_run};
use crate::matrix::Matrix;
use crate::{budget, rows};

/// The elements of whole vectors that a rank takes freely, if the matrix's share is smaller.
const LEAN_ELEMENTS: usize = 4 * budget::ALWAYS_SMALL;

impl<T: Real> Thin<'_, '_, T> {
    /// Collective. Y ← Y + A X. The rows of `y` lie where A's do, and `x` may have absent ones.
    pub fn times(self, x: &Part<T>, y: &mut ArrayMut<T>) -> Result<()> {
        let (job, n) = (x.job(), self.stored.info().columns);
        for group in self.groups(x.info().columns, size_of::<T>())? {
            let mut whole = Matrix::zeros(job, (group.len(), n))?;
            rows::walk(x, |start, rows| {
                each_run(x, start..start + rows.nrows(), |run, first| {
                    let from = rows.slice(s![run.start - start..run.end - start, group.clone()]);
                    let to = whole.view_mut().reversed_axes();
                    to.slice_move(s![first..first + run.len(), ..])
                        .assign(&from);
                    Ok(())
                })
            })?;
            job.sum(&mut whole.values)?;
            let mut start = 0;
            for panel in y.panels_mut() {
                let mut panel = panel?;
                let y = panel.view_mut().slice_move(s![.., group.clone()]);
                let count = y.nrows();
                self.multiply(start, &whole.values, y)?;
                start += count;
            }
        }
        Ok(())
    }

    /// Collective. X ← AᵀY. The rows of `y` lie where A's do, and each rank has one range of `x`.
    pub fn transposed_times(self, y: &Part<T>, x: &mut ArrayMut<T>) -> Result<()> {
        let (job, n) = (y.job(), self.stored.info().columns);
        let own = (x.info().local_rows > 0).then(|| x.positions(0));
        let first = own.transpose()?.map_or(0, |positions| positions.start);
        for group in self.groups(y.info().columns, size_of::<T>() + 2 * size_of::<f64>())? {
            let mut whole = Matrix::<T>::zeros(job, (group.len(), n))?;
            let (mut sums, mut start) = (Sums::new(self.stored, group.len())?, 0);
            for panel in y.panels() {
                let panel = panel?;
                self.add_transposed(start, panel.view().slice(s![.., group.clone()]), &mut sums)?;
                start += panel.view().nrows();
            }
            self.finish(&mut sums, &mut whole.values)?;
            rows::walk_mut(x, |start, to| {
                let from = s![.., first + start..first + start + to.nrows()];
                (to.slice_move(s![.., group.clone()])).assign(&whole.view().slice(from).t());
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Collective. Cuts so many `vectors` into even groups, if each element takes so many `bytes`.
    fn groups(self, vectors: usize, bytes: usize) -> Result<Vec<Range<usize>>> {
        let (job, info) = (self.stored.job(), self.stored.info());
        let lean = LEAN_ELEMENTS.max(info.entries.unwrap_or(0) / job.ranks());
        let elements = lean.min(budget::room::<u8>(job)? / 2 / bytes);
        let count = vectors.div_ceil((elements / info.columns.max(1)).max(1));
        let group = |i: usize| i * vectors / count..(i + 1) * vectors / count;
        Ok((0..count).map(group).collect())
    }
}
