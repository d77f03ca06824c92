//! The samples and their labels, with the samples' element type put away.

use alchemist_dense::rows;
use alchemist_samples::{Deviations, Extremes, Rows, Samples, Step, Sweep};
use alchemist_sdk::ndarray::{ArrayViewMut2, s};
use alchemist_sdk::{Array, Buffer, Dtype, Error, Info, Job, Layout, Real, Result};

use super::block::{Block, Map, view_mut};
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

/// The most rows in a block, the scratch of a thread, and the length of the sum.
pub struct Sizes {
    pub height: usize,
    pub scratch: usize,
    pub sum: usize,
}

/// Adds a block's terms to a sum, which comes after the scratch.
pub type Terms<'a> = dyn Fn(&Block, Beside, &mut [f64], &mut [f64]) -> Result<()> + Sync + 'a;

/// Weighted, of each column. A constant one has its value as its mean, and no spread.
pub struct Moments<'j> {
    pub mean: Buffer<'j, f64>,
    pub spread: Buffer<'j, f64>,
    /// Whether its values all lie on one side of zero, so that a sparse matrix stores them all.
    pub is_full: Vec<bool>,
}

impl<'j> Table<'j> {
    /// Collective. Of `x` and the arguments `y` and `weights`.
    pub fn read(job: &'j Job, x: &'j Array<'j>, convention: Convention) -> Result<Self> {
        let (act, weights) = ("fit a linear model", job.argument("weights")?);
        let y: Array = job.argument("y")?;
        let samples = match x.info().dtype {
            Dtype::Float32 => Typed::Single(Samples::of(x, act)?.weighted(weights)?),
            _ => Typed::Double(Samples::of(x, act)?.weighted(weights)?),
        };
        let (y, total_weight) = match &samples {
            Typed::Single(samples) => (samples.paired(&y, "y")?, samples.total_weight),
            Typed::Double(samples) => (samples.paired(&y, "y")?, samples.total_weight),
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
        };
        if convention == Convention::Spark {
            let mut squares = [0.0];
            table.each_label(|weight, _| squares[0] += (weight / total_weight).powi(2))?;
            job.sum(&mut squares)?;
            table.correction = (1.0 - squares[0]).max(f64::EPSILON).sqrt().recip();
        }
        Ok(table)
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

    /// Rows that stay in the cache.
    pub fn height(&self) -> usize {
        typed!(self, |samples| samples.height())
    }

    pub fn weights(&self) -> Option<&Array<'j, f64>> {
        typed!(self, |samples| samples.weights.as_ref())
    }

    /// Collective. Refuses NaN and infinity.
    pub fn moments(&self) -> Result<Moments<'j>> {
        typed!(self, |samples| Moments::of(self.job, samples))
    }

    /// Collective. Of `y`.
    pub fn moments_of_y(&self) -> Result<Moments<'j>> {
        let y = self.y.convert(Layout::rows()).shared::<f64>()?.untyped();
        let mut samples = Samples::<f64>::of_any_shape(&y, "fit a linear model")?;
        if let Some(weights) = self.weights() {
            samples = samples.with_weights(weights.convert(Layout::rows()).shared()?)?;
        }
        Moments::of(self.job, &samples)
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

impl<'j> Moments<'j> {
    /// Collective.
    fn of<T: Real>(job: &'j Job, samples: &Samples<T>) -> Result<Self> {
        let (n, extremes) = (samples.features(), Extremes::finite(samples)?);
        let deviations = Deviations::from_mean(samples, &extremes)?;
        let (mut mean, mut spread) = (job.buffer(n)?, job.buffer(n)?);
        for j in 0..n {
            (mean[j], spread[j]) = (deviations.centre(j), deviations.spread(j));
        }
        let is_full = |j: usize| extremes.min[j] > 0.0 || extremes.max[j] < 0.0;
        let is_full = (0..n).map(is_full).collect();
        Ok(Self {
            mean,
            spread,
            is_full,
        })
    }
}
