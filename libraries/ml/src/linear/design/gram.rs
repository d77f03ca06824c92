//! The weighted Gram matrix of Z and the targets: mn² flops in one pass.

use alchemist_dense::matrix::{self, Matrix};
use alchemist_dense::native::blas;
use alchemist_dense::operand::safe_range;
use alchemist_sdk::Result;
use alchemist_sdk::ndarray::{Axis, s};

use super::Design;
use crate::linear::block::{Block, view, view_mut};
use crate::linear::request::Request;
use crate::linear::table::{Beside, Sizes, Table};

/// Rows from which the means are guessed.
const GUESSED_FROM: usize = 64;
/// The sum of squares about a guess may be this many times that about the mean.
const MOST_CANCELLATION: f64 = 8.0;

/// Takes the value of a target, with its number, to the column that stands beside Z.
pub type Target<'a> = dyn Fn(usize, f64) -> f64 + Sync + 'a;

impl<'a, 'j> Design<'a, 'j> {
    /// Rows that BLAS adds to a Gram matrix at once.
    pub const GRAM_HEIGHT: usize = 256;

    /// Collective. Gives `measured`, and its `gram`. Most dense tables need only one pass.
    pub fn with_gram(
        table: &'a Table<'j>,
        request: &'a Request,
        target: &Target,
    ) -> Result<(Self, Matrix<'j, f64>)> {
        if request.intercept && !table.is_sparse() {
            let mut design = Self::plain(table, request)?;
            design.guess_centre()?;
            let mut gram = design.gram(Some(target))?;
            if design.adopt(&mut gram) {
                return Ok((design, gram));
            }
        }
        let design = Self::measured(table, request)?;
        let gram = design.gram(Some(target))?;
        Ok((design, gram))
    }

    /// Collective. The weighted mean of the rows' outer products, with any targets after Z.
    pub fn gram(&self, target: Option<&Target>) -> Result<Matrix<'j, f64>> {
        let (table, map, width) = (self.table, self.map(), self.width());
        let targets = target.map_or(0, |_| table.y.info().columns);
        let size = width + targets;
        let sizes = Sizes {
            height: Self::GRAM_HEIGHT,
            scratch: Self::GRAM_HEIGHT * (size + 1),
            sum: size * size,
            effort: size * size / 2,
        };
        let terms = |block: &Block, beside: Beside, scratch: &mut [f64], sum: &mut [f64]| {
            let (roots, scratch) = scratch.split_at_mut(beside.count);
            (roots.iter_mut().enumerate()).for_each(|(i, root)| *root = beside.share(i).sqrt());
            let rows = &mut scratch[..beside.count * size];
            let z = view_mut(rows, size).slice_move(s![.., ..width - 1]);
            block.write((map, 0), &|i| roots[i], z);
            for (i, (row, root)) in rows.chunks_mut(size).zip(&*roots).enumerate() {
                row[width - 1] = map.scale[width - 1] * root;
                if let Some(target) = target {
                    for (k, to) in row[width..].iter_mut().enumerate() {
                        *to = target(k, beside.y[i * targets + k]) * root;
                    }
                }
            }
            blas::add_gram(view(rows, size), view_mut(sum, size))
        };
        let sum = table.sum(sizes, target.and(Some(0.9)), &terms)?;
        let flops = table.shape().0 as f64 * (size * size) as f64;
        self.job.note("Gram matrix", flops);
        let mut gram = Matrix::copy_of(self.job, view(&sum, size))?;
        matrix::mirror_upper(gram.view_mut());
        Ok(gram)
    }

    /// Collective. Centres on the mean of the first rows of a rank, which for a constant column
    /// is its value to the last bit.
    fn guess_centre(&mut self) -> Result<()> {
        let (job, table, n) = (self.job, self.table, self.centre.len());
        let count = table.info().local_rows.min(GUESSED_FROM);
        let mut owner = [if count > 0 {
            job.rank() as i64
        } else {
            i64::MAX
        }];
        job.min(&mut owner)?;
        if owner == [job.rank() as i64] {
            let mut rows = job.buffer(count * n)?;
            table.write((self.map(), 0), (0, &|_| 1.0), view_mut(&mut rows, n))?;
            for (centre, column) in self.centre.iter_mut().zip(view(&rows, n).columns()) {
                *centre =
                    column[0] + column.fold(0.0, |sum, x| sum + (x - column[0])) / count as f64;
            }
        }
        job.broadcast(owner[0] as usize, &mut self.centre)
    }

    /// Measures the columns by their `gram` about a guess, and brings that into line.
    /// False if it has lost digits, or is not finite.
    fn adopt(&mut self, gram: &mut Matrix<f64>) -> bool {
        let (n, mut gram) = (self.centre.len(), gram.view_mut());
        let means = gram.column(n).to_owned() / gram[(n, n)];
        let mut zeros = Vec::new();
        for j in 0..n {
            let (squares, variance) = (gram[(j, j)], gram[(j, j)] - means[j] * means[j]);
            if squares == 0.0 {
                zeros.push(j);
            } else if !(safe_range().contains(&squares.sqrt())
                && squares <= MOST_CANCELLATION * variance)
            {
                return false;
            }
            self.rest[j] = means[j];
            self.set_spread(j, 0.0, variance.sqrt());
        }
        // Squares of zero may have underflowed, unless the column's own values are far larger.
        // Its products with the other columns would not have.
        let is_constant = |&j: &usize| {
            self.centre[j].abs() > *safe_range().start() || gram.column(j).iter().all(|&x| x == 0.0)
        };
        if !zeros.iter().all(is_constant) {
            return false;
        }
        self.rescale(0.0, |length, _| length);
        let scale = |j: usize| self.scale.get(j).copied().unwrap_or(1.0);
        for (j, mut column) in gram.axis_iter_mut(Axis(1)).enumerate() {
            for (i, x) in column.iter_mut().enumerate() {
                *x = (*x - means[i] * means[j]) * scale(i) * scale(j);
            }
        }
        true
    }
}
