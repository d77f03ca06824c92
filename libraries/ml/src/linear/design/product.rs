//! Z Θ, some function of it, and Zᵀ times that, in one read of the rows: 4 flops an entry for each
//! column of Θ.

use alchemist_sdk::{Buffer, Dtype, Result};

use super::Design;
use crate::linear::block::add_multiple;
use crate::linear::table::{Beside, Sizes};

/// Some rows of Z Θ, which are to be replaced by what Zᵀ multiplies.
pub struct Margins<'a> {
    pub beside: Beside<'a>,
    /// Row-major.
    pub values: &'a mut [f64],
    /// To which the rows may add.
    pub sum: &'a mut [f64],
}

pub struct Products<'j> {
    /// Shaped as θ, if it was asked for.
    pub transposed: Buffer<'j, f64>,
    pub sum: Vec<f64>,
}

impl<'j> Design<'_, 'j> {
    /// Collective. `theta` has `count` rows, and without it the margins are zero. `work` may add to
    /// a sum of so many `terms`.
    pub fn product(
        &self,
        count: usize,
        theta: Option<&[f64]>,
        terms: usize,
        with_transposed: bool,
        work: &(dyn Fn(Margins) + Sync),
    ) -> Result<Products<'j>> {
        let (table, width, n) = (self.table, self.width(), self.width() - 1);
        let raw = theta
            .map(|theta| self.by_column(count, theta))
            .transpose()?;
        let (raw, centre) = (raw.as_ref().map(|raw| raw.split_at(n * count)), self.far());
        let is_copied = centre.is_some() || table.info().dtype == Dtype::Float32;
        let (height, kept) = (table.height(), usize::from(with_transposed) * width * count);
        let sizes = Sizes {
            height,
            scratch: height * (count + usize::from(is_copied && !table.is_sparse()) * n),
            sum: terms + kept,
            effort: 2 * count * table.row_entries(),
        };
        let all = table.sum(sizes, None, &|block, beside, scratch, sum| {
            let (values, scratch) = scratch.split_at_mut(beside.count * count);
            let ((sum, transposed), rows) =
                (sum.split_at_mut(terms), block.centred(centre, scratch));
            match raw {
                None => values.fill(0.0),
                Some((matrix, offsets)) => {
                    (values.iter_mut().zip(offsets.iter().cycle())).for_each(|(to, &x)| *to = x);
                    rows.add_product(count, matrix, values)?;
                }
            }
            work(Margins {
                beside,
                values,
                sum,
            });
            if with_transposed {
                let (matrix, totals) = transposed.split_at_mut(n * count);
                rows.add_transposed(count, values, matrix)?;
                for (k, total) in totals.iter_mut().enumerate() {
                    *total += values[k..].iter().step_by(count).sum::<f64>();
                }
            }
            Ok(())
        })?;

        let (sum, raw) = all.split_at(terms);
        let mut transposed = self.job.buffer(kept)?;
        for (k, row) in transposed.chunks_mut(width).enumerate() {
            let total = raw[n * count + k];
            (0..n)
                .for_each(|j| row[j] = (raw[j * count + k] - self.rest[j] * total) * self.scale[j]);
            row[n] = total * self.scale[n];
        }
        let sum = sum.to_vec();
        Ok(Products { transposed, sum })
    }

    /// The row-major matrix that multiplies rows less their centre, and a last row to add.
    fn by_column(&self, count: usize, theta: &[f64]) -> Result<Buffer<'j, f64>> {
        let (mut raw, width) = (self.job.buffer(theta.len())?, self.width());
        for (k, row) in theta.chunks(width).enumerate() {
            (0..width).for_each(|j| raw[j * count + k] = row[j] * self.scale[j]);
        }
        let (matrix, offsets) = raw.split_at_mut((width - 1) * count);
        for (row, rest) in matrix.chunks(count).zip(&*self.rest) {
            add_multiple(-rest, row, offsets);
        }
        Ok(raw)
    }
}
