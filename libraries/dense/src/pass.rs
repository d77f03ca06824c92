//! One pass of BLAS calls over this rank's rows, on all its threads.
//!
//! BLAS shares a thin product poorly among threads, and leaves the copies between calls to one. So
//! each thread here takes rows of its own, as a rank would, and calls BLAS alone.

use std::ops::Range;

use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2, Axis, s};
use alchemist_sdk::{ArrayMut, Job, Panel, Part, Real, Result};

use crate::long_sum::LongSum;
use crate::matrix::Matrix;
use crate::{budget, rows, together};

/// Elements that a thread takes between two chances to cancel: some tens of milliseconds.
const ELEMENTS_FOR_A_THREAD: usize = 1 << 22;
/// Fewer elements than this take less time than starting a thread.
const LEAST_FOR_A_THREAD: usize = 1 << 16;
/// The threads' workspace may be this many times smaller than the rank's part of the matrix. Beyond
/// that the matrix is wide, and BLAS's own threads do well.
const PART_OVER_WORKSPACE: usize = 16;

/// Some rows, and what belongs with them.
pub struct Step<'a, T> {
    /// With no columns in a pass that is in place.
    pub rows: ArrayView2<'a, T>,
    pub beside: Option<ArrayView2<'a, T>>,
    pub output: Option<ArrayViewMut2<'a, T>>,
    /// The matrix to which these rows' terms are to be added.
    pub sum: ArrayViewMut2<'a, T>,
}

/// The arrays of a pass. Their rows lie in the same places.
pub struct Pass<'a, 'j, T> {
    job: &'j Job,
    /// Of the local part of the first array.
    shape: (usize, usize),
    inputs: [Option<&'a Part<'a, T>>; 2],
    output: Option<&'a mut ArrayMut<'j, T>>,
    scratch: bool,
    progress: Option<Range<f64>>,
}

/// Rows of each array that lie within one panel.
struct Piece<'a, T> {
    count: usize,
    inputs: [Option<ArrayView2<'a, T>>; 2],
    output: Option<ArrayViewMut2<'a, T>>,
}

impl<'a, 'j, T: Real> Pass<'a, 'j, T> {
    pub fn over(a: &'a Part<'j, T>) -> Self {
        let mut pass = Self::shaped_as(a);
        pass.inputs[0] = Some(a);
        pass
    }

    pub fn in_place(a: &'a mut ArrayMut<'j, T>) -> Self {
        Self::shaped_as(a).writing(Some(a))
    }

    pub fn beside(mut self, b: Option<&'a Part<'a, T>>) -> Self {
        self.inputs[1] = b;
        self
    }

    pub fn writing(self, output: Option<&'a mut ArrayMut<'j, T>>) -> Self {
        Self { output, ..self }
    }

    /// If there is no array to write, a step's output is scratch in the shape of its rows.
    pub fn with_scratch(self) -> Self {
        let scratch = self.output.is_none();
        Self { scratch, ..self }
    }

    /// Reports progress over this range.
    pub fn reporting(self, range: Range<f64>) -> Self {
        let progress = Some(range);
        Self { progress, ..self }
    }

    /// Calls `work` on all local rows, some at a time.
    pub fn run(self, work: impl Fn(Step<T>) -> Result<()> + Sync) -> Result<()> {
        self.local_sum((0, 0), work).map(drop)
    }

    /// Collective. As `run`, and gives every rank the sum, of `shape`, of all the steps' terms.
    pub fn sum(
        self,
        shape: (usize, usize),
        work: impl Fn(Step<T>) -> Result<()> + Sync,
    ) -> Result<Matrix<'j, T>> {
        self.local_sum(shape, work)?.finish()
    }

    fn shaped_as(a: &Part<'j, T>) -> Self {
        Self {
            job: a.job(),
            shape: (a.info().local_rows, a.info().columns),
            inputs: [None; 2],
            output: None,
            scratch: false,
            progress: None,
        }
    }

    fn local_sum(
        mut self,
        shape: (usize, usize),
        work: impl Fn(Step<T>) -> Result<()> + Sync,
    ) -> Result<LongSum<'j, T>> {
        let (job, (rows, columns)) = (self.job, self.shape);
        let height = self.height();
        let scratch = (columns, usize::from(self.scratch) * height);
        let count = self.threads(2 * shape.0 * shape.1 + scratch.0 * scratch.1);
        let lane = |_| Ok((LongSum::new(job, shape)?, Matrix::zeros(job, scratch)?));
        let mut lanes = (0..count).map(lane).collect::<Result<Vec<_>>>()?;

        let batch = count * height.max(ELEMENTS_FOR_A_THREAD / columns.max(1));
        let width: usize = (self.inputs.iter().flatten())
            .map(|a| a.info().columns)
            .sum();
        let batch = batch.min(budget::pinned::<T>(job) / width.max(1)).max(1);
        let mut start = 0;
        while start < rows {
            job.check_cancelled()?;
            if let Some(range) = &self.progress {
                job.progress(range.start + (range.end - range.start) * start as f64 / rows as f64);
            }
            start += self.batch(start..rows.min(start + batch), height, &mut lanes, &work)?;
        }
        Ok(LongSum::merged(lanes.into_iter().map(|(sum, _)| sum)))
    }

    /// The most rows in a step. Scratch takes no more than a small part of the free memory.
    fn height(&self) -> usize {
        let room = budget::own_room::<T>(self.job) / (8 * self.shape.1.max(1));
        let most = if self.scratch { room } else { usize::MAX };
        self.shape.0.min(most).clamp(1, rows::STRIDE)
    }

    /// How many threads take rows, if each needs `workspace` elements.
    fn threads(&self, workspace: usize) -> usize {
        let (threads, elements) = (self.job.threads(), self.shape.0 * self.shape.1);
        let allowed = (elements / PART_OVER_WORKSPACE).max(budget::ALWAYS_SMALL);
        let fits = threads * workspace <= allowed.min(budget::own_room::<T>(self.job) / 2);
        match fits && elements >= threads * LEAST_FOR_A_THREAD {
            true => threads,
            false => 1,
        }
    }

    /// Shares the first of `rows` evenly among the threads: those in one panel of the output.
    /// Gives their number.
    fn batch(
        &mut self,
        mut rows: Range<usize>,
        height: usize,
        lanes: &mut [(LongSum<T>, Matrix<T>)],
        work: &(impl Fn(Step<T>) -> Result<()> + Sync),
    ) -> Result<usize> {
        let output = self
            .output
            .as_mut()
            .map(|array| array.panel_mut(rows.start));
        let mut panel = output.transpose()?;
        let mut output = panel.as_mut().map(|panel| panel.view_mut());
        if let Some(output) = &output {
            rows.end = rows.end.min(rows.start + output.nrows());
        }
        let each = rows.len().div_ceil(lanes.len());

        let (mut pins, mut at) = (Vec::new(), rows.start);
        while at < rows.end {
            let [a, b] = self.inputs.map(|array| array.map(|array| array.panel(at)));
            let panels: [Option<Panel<T>>; 2] = [a.transpose()?, b.transpose()?];
            let (lane, done) = ((at - rows.start) / each, (at - rows.start) % each);
            let ends = panels.iter().flatten().map(|panel| panel.view().nrows());
            let count = ends.fold(height.min(each - done).min(rows.end - at), usize::min);
            pins.push((lane, count, panels));
            at += count;
        }
        let mut shares: Vec<Vec<Piece<T>>> = lanes.iter().map(|_| Vec::new()).collect();
        for &(lane, count, ref panels) in &pins {
            let own;
            (own, output) = output.map(|rest| rest.split_at(Axis(0), count)).unzip();
            let inputs = (panels.each_ref())
                .map(|panel| Some(panel.as_ref()?.view().slice_move(s![..count, ..])));
            shares[lane].push(Piece {
                count,
                inputs,
                output: own,
            });
        }

        let mut tasks = Vec::new();
        for ((sum, scratch), pieces) in lanes.iter_mut().zip(shares) {
            let mut sum = sum.lend(each)?;
            let mut scratch = self.scratch.then(|| scratch.view_mut().reversed_axes());
            tasks.push(move || {
                pieces.into_iter().try_for_each(|piece| {
                    let (count, [rows, beside]) = (piece.count, piece.inputs);
                    let scratch = scratch.as_mut().map(|all| all.slice_mut(s![..count, ..]));
                    let none = || ArrayView2::from_shape((count, 0), &[]).expect("it is empty");
                    let mut output = piece.output;
                    work(Step {
                        rows: rows.unwrap_or_else(none),
                        beside,
                        output: output.as_mut().map(|rows| rows.view_mut()).or(scratch),
                        sum: sum.term(count),
                    })
                })
            });
        }
        together::share_blas(self.job, tasks, |task| task()).map(|()| rows.len())
    }
}
