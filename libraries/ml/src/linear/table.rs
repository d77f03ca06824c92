//! The samples and their labels, with the samples' element type put away.

use alchemist_dense::rows;
use alchemist_dense::sparse::Kept;
use alchemist_samples::{Rows, Samples, Step, Sweep};
use alchemist_sdk::ndarray::{ArrayViewMut2, s};
use alchemist_sdk::{Array, Buffer, Dtype, Error, Info, Job, Real, Result};

use super::block::{Block, Map, view_mut};
use super::moments::Moments;
use super::request::Convention;

enum Typed<'j> {
    Single(Samples<'j, f32>),
    Double(Samples<'j, f64>),
}

/// Evaluates `$body` on the samples of either type. `$block` makes a `Block` of their rows.
macro_rules! typed {
    ($table:expr, |$samples:ident $(, $block:ident)?| $body:expr) => {
        match &$table.samples {
            Typed::Single($samples) => {
                $(use Block::Single as $block;)?
                $body
            }
            Typed::Double($samples) => {
                $(use Block::Double as $block;)?
                $body
            }
        }
    };
}

pub struct Table<'j> {
    pub job: &'j Job,
    samples: Typed<'j>,
    /// On the samples' rows.
    pub y: Array<'j, f64>,
    pub total_weight: f64,
    /// Takes a population's deviation to the convention's.
    pub correction: f64,
    /// Of the argument. If it is sparse and most are empty, the samples have only those `kept`.
    pub features: usize,
    kept: Option<Kept<'j>>,
}

/// What belongs with the rows of a `Block`.
#[derive(Clone, Copy)]
pub struct Beside<'a> {
    pub count: usize,
    /// The number of the first on this rank, and among all.
    pub first: usize,
    pub position: usize,
    /// Row-major.
    pub y: &'a [f64],
    weights: Option<&'a [f64]>,
    total_weight: f64,
}

impl Beside<'_> {
    /// The part of the total weight that row i has.
    pub fn share(&self, i: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[i]) / self.total_weight
    }
}

/// The most rows in a block, the scratch of a thread, the length of the sum, and the
/// multiplications for a row.
pub struct Sizes {
    pub height: usize,
    pub scratch: usize,
    pub sum: usize,
    pub effort: usize,
}

/// Adds a block's terms to a sum, which comes after the scratch.
pub type Terms<'a> = dyn Fn(&Block, Beside, &mut [f64], &mut [f64]) -> Result<()> + Sync + 'a;

impl<'j> Table<'j> {
    /// Collective. Of `x` and the arguments `y` and `weights`.
    pub fn read(job: &'j Job, x: &'j Array<'j>, convention: Convention) -> Result<Self> {
        let mut kept = None;
        let (samples, y, total_weight) = match x.info().dtype {
            Dtype::Float32 => read(x, &mut kept, Typed::Single)?,
            _ => read(x, &mut kept, Typed::Double)?,
        };
        if y.info().columns == 0 || y.info().shape.len() > 2 {
            return Err(Error::input(format!(
                "y has shape {:?}, but must be a vector, or have a column for each target",
                y.info().shape
            )));
        }
        let mut table = Self {
            job,
            samples,
            y,
            total_weight,
            correction: 1.0,
            features: x.info().columns,
            kept,
        };
        if convention == Convention::Spark {
            let mut squares = [0.0];
            table.each_label(|weight, _| squares[0] += (weight / total_weight).powi(2))?;
            job.sum(&mut squares)?;
            table.correction = (1.0 - squares[0]).max(f64::EPSILON).sqrt().recip();
        }
        Ok(table)
    }

    /// The samples' column for one of the `features`.
    pub fn column(&self, feature: usize) -> Option<usize> {
        (self.kept.as_ref()).map_or(Some(feature), |kept| kept.number(feature))
    }

    /// Of the samples.
    pub fn info(&self) -> &Info {
        typed!(self, |samples| samples.x.info())
    }

    pub fn shape(&self) -> (usize, usize) {
        (self.info().rows, self.info().columns)
    }

    pub fn is_sparse(&self) -> bool {
        self.info().entries.is_some()
    }

    /// The numbers that a pass reads, over all ranks.
    pub fn entries(&self) -> usize {
        let (m, n) = self.shape();
        self.info().entries.unwrap_or_else(|| m * n)
    }

    /// Those of a typical row, and at least one.
    pub fn row_entries(&self) -> usize {
        (self.entries() / self.info().rows).max(1)
    }

    /// Rows that stay in the cache.
    pub fn height(&self) -> usize {
        typed!(self, |samples| samples.height()).min(self.info().local_rows)
    }

    pub fn weights(&self) -> Option<&Array<'j, f64>> {
        typed!(self, |samples| samples.weights.as_ref())
    }

    /// Collective. Refuses NaN and infinity.
    pub fn moments(&self) -> Result<Moments<'j>> {
        typed!(self, |samples| Moments::of(samples))
    }

    /// Collective. One pass on all threads, which reports its `progress` up to so much.
    pub fn sum(
        &self,
        sizes: Sizes,
        progress: Option<f64>,
        terms: &Terms,
    ) -> Result<Buffer<'j, f64>> {
        let total_weight = self.total_weight;
        typed!(self, |samples, Of| {
            let mut sweep = Sweep::over(samples).beside(&self.y);
            if let Some(end) = progress {
                sweep = sweep.reporting(0.0..end);
            }
            let sweep = sweep.height(sizes.height).scratch(sizes.scratch);
            let sweep = sweep.effort(sizes.effort.div_ceil(self.row_entries()));
            sweep.sum(sizes.sum, |step| {
                let count = step.count();
                let Step {
                    rows,
                    first,
                    position,
                    weights,
                    beside: y,
                    scratch,
                    sum,
                    ..
                } = step;
                let beside = Beside {
                    count,
                    first,
                    position,
                    y,
                    weights,
                    total_weight,
                };
                terms(&Of(rows), beside, scratch, sum)
            })
        })
    }

    /// Shows the weight and the row of `y` of each local sample, in order.
    pub fn each_label(&self, mut visit: impl FnMut(f64, &[f64])) -> Result<()> {
        let width = self.y.info().columns;
        let mut block = |y: &[f64], weights: Option<&[f64]>| {
            for (i, y) in y.chunks(width).enumerate() {
                visit(weights.map_or(1.0, |weights| weights[i]), y);
            }
            Ok(())
        };
        match self.weights() {
            None => rows::walk(&self.y, |_, y| {
                block(y.to_slice().expect("row-major"), None)
            }),
            Some(weights) => rows::zip(&self.y, weights, |y, weights| {
                block(y.to_slice().expect("row-major"), weights.to_slice())
            }),
        }
    }

    /// The root of the share of the total weight, for `count` local rows from `start` on.
    pub fn roots(&self, start: usize, count: usize) -> Result<Buffer<'j, f64>> {
        let mut roots = self.job.buffer(count)?;
        match self.weights() {
            Some(weights) => rows::read(weights, start, view_mut(&mut roots, 1))?,
            None => roots.fill(1.0),
        }
        (roots.iter_mut()).for_each(|weight| *weight = (*weight / self.total_weight).sqrt());
        Ok(roots)
    }

    /// As `Block::write`, for the local rows from `start` on.
    pub fn write(
        &self,
        columns: (Map, usize),
        (start, factor): (usize, &dyn Fn(usize) -> f64),
        mut to: ArrayViewMut2<f64>,
    ) -> Result<()> {
        let (wanted, mut done) = (to.nrows(), 0);
        while done < wanted {
            self.job.check_cancelled()?;
            let mut write = |block: Block, rows: usize| {
                let count = rows.min(wanted - done);
                let to = to.slice_mut(s![done..done + count, ..]);
                block.write(columns, &|i| factor(done + i), to);
                count
            };
            done += typed!(self, |samples, Of| if self.is_sparse() {
                let panel = samples.x.sparse_panel(start + done)?;
                write(Of(Rows::Sparse(panel.view())), panel.view().rows())
            } else {
                let panel = samples.x.panel(start + done)?;
                write(Of(Rows::Dense(panel.view())), panel.view().nrows())
            });
        }
        Ok(())
    }
}

/// Collective. The samples, their `y` and their total weight.
fn read<'j, T: Real>(
    x: &'j Array<'j>,
    kept: &mut Option<Kept<'j>>,
    typed: fn(Samples<'j, T>) -> Typed<'j>,
) -> Result<(Typed<'j>, Array<'j, f64>, f64)> {
    let (job, samples) = (x.job(), Samples::of(x, "fit a linear model")?);
    let mut samples = samples.weighted(job.argument("weights")?)?;
    let (y, total_weight) = (
        samples.paired(&job.argument("y")?, "y")?,
        samples.total_weight,
    );
    *kept = Kept::if_few_columns(&samples.x, 0)?;
    if let Some(kept) = kept {
        samples.x = kept.select(&samples.x)?;
    }
    Ok((typed(samples), y, total_weight))
}
