//! One pass over this rank's samples, dense or sparse, on its threads.
//!
//! Only a batch of panels is pinned at a time, so the arrays may be spilled. Each thread takes
//! consecutive rows of a batch and calls BLAS alone.

use std::ops::Range;

use alchemist_dense::long_sum::{LongSum, PLAIN_ROWS};
use alchemist_dense::{budget, together};
use alchemist_sdk::{ArrayMut, Buffer, Element, Panel, Part, Real, Result};

use crate::piece::{Piece, Pinned, Rows};
use crate::samples::{LEAST_FOR_A_THREAD, Samples};

/// Elements that a thread takes between two chances to cancel, unless their effort is above
/// `ORDINARY_EFFORT`: up to some tens of milliseconds.
const ELEMENTS_FOR_A_THREAD: usize = 1 << 23;
const ORDINARY_EFFORT: usize = 256;
/// Sparse rows touch few of the sums, so those are compensated only after this many entries each.
const PLAIN_ENTRIES: usize = 32;

/// Some samples, and what belongs with them. Slices of an array are row-major, or else empty.
pub struct Step<'a, T, U = f64> {
    pub rows: Rows<'a, T>,
    /// The local number of the first row.
    pub first: usize,
    /// Its number among all the samples. The others follow it.
    pub position: usize,
    pub weights: Option<&'a [f64]>,
    pub beside: &'a [f64],
    pub output: &'a mut [U],
    /// This thread's own, as its last step left it.
    pub scratch: &'a mut [f64],
    /// To which these rows' terms are to be added.
    pub sum: &'a mut [f64],
}

impl<T: Copy, U> Step<'_, T, U> {
    pub fn count(&self) -> usize {
        self.rows.count()
    }

    #[inline(always)]
    pub fn weight(&self, i: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[i])
    }
}

/// The arrays of a pass. Their rows lie in the same places.
#[must_use]
pub struct Sweep<'a, 'j, T, U = f64> {
    samples: &'a Samples<'j, T>,
    beside: Option<&'a Part<'a, f64>>,
    output: Option<&'a mut ArrayMut<'j, U>>,
    height: usize,
    scratch: usize,
    effort: usize,
    progress: Option<Range<f64>>,
}

impl<'a, 'j, T: Real> Sweep<'a, 'j, T> {
    pub fn over(samples: &'a Samples<'j, T>) -> Self {
        Self {
            samples,
            beside: None,
            output: None,
            height: samples.height(),
            scratch: 0,
            effort: 1,
            progress: None,
        }
    }

    /// With an array to read and write.
    pub fn writing<U>(self, output: &'a mut ArrayMut<'j, U>) -> Sweep<'a, 'j, T, U> {
        Sweep {
            samples: self.samples,
            beside: self.beside,
            output: Some(output),
            height: self.height,
            scratch: self.scratch,
            effort: self.effort,
            progress: self.progress,
        }
    }
}

impl<'a, 'j, T: Real, U: Element> Sweep<'a, 'j, T, U> {
    /// With another array to read.
    pub fn beside(mut self, other: &'a Part<'a, f64>) -> Self {
        self.beside = Some(other);
        self
    }

    /// With at most so many `rows` in a step.
    pub fn height(mut self, rows: usize) -> Self {
        self.height = rows.max(1);
        self
    }

    /// With scratch of this `length` for each thread of `run` and `sum`.
    pub fn scratch(mut self, length: usize) -> Self {
        self.scratch = length;
        self
    }

    /// For work of so many `multiplications` an element, which must still hear a cancellation.
    pub fn effort(mut self, multiplications: usize) -> Self {
        self.effort = multiplications;
        self
    }

    /// Reports progress over this range.
    pub fn reporting(mut self, range: Range<f64>) -> Self {
        self.progress = Some(range);
        self
    }

    /// Calls `work` on all local samples, some at a time.
    pub fn run(self, work: impl Fn(Step<T, U>) -> Result<()> + Sync) -> Result<()> {
        self.local_sum(0, &work).map(drop)
    }

    /// Collective. As `run`, and gives every rank the sum, of `length`, of all the steps' terms.
    pub fn sum(
        self,
        length: usize,
        work: impl Fn(Step<T, U>) -> Result<()> + Sync,
    ) -> Result<Buffer<'j, f64>> {
        Ok(self.local_sum(length, &work)?.finish()?.values)
    }

    fn local_sum(
        self,
        length: usize,
        work: &(dyn Fn(Step<T, U>) -> Result<()> + Sync),
    ) -> Result<LongSum<'j, f64>> {
        let (job, info) = (self.samples.job(), self.samples.x.info());
        let lane = |_| Ok((LongSum::new(job, (length, 1))?, job.buffer(self.scratch)?));
        let count = self.samples.threads(2 * length + self.scratch);
        let mut lanes = (0..count).map(lane).collect::<Result<Vec<_>>>()?;
        let as_rows = |entries: usize| entries * (PLAIN_ROWS / PLAIN_ENTRIES) / length.max(1);
        let all = (info.entries).map_or(info.local_rows, |_| as_rows(info.local_entries));
        let lent = (lanes.iter_mut()).map(|(sum, scratch)| Ok((sum.lend(all)?, &mut **scratch)));
        let mut lent = lent.collect::<Result<Vec<_>>>()?;
        self.each(&mut lent, |(sum, scratch), step| {
            let sum = sum.term(match step.rows {
                Rows::Dense(rows) => rows.nrows(),
                Rows::Sparse(rows) => as_rows(rows.entries().len()).min(rows.rows()),
            });
            work(Step {
                rows: step.rows.reborrow(),
                scratch,
                sum: sum.into_slice_memory_order().expect("it has no gaps"),
                ..step
            })
        })?;
        Ok(LongSum::merged(lanes.into_iter().map(|(sum, _)| sum)))
    }

    /// As `run`, on up to a thread for each of `lanes`, which it alone uses. The same rows go to
    /// the same lanes in each pass, unless the free memory has changed.
    pub fn each<L: Send>(
        mut self,
        lanes: &mut [L],
        work: impl Fn(&mut L, Step<T, U>) -> Result<()> + Sync,
    ) -> Result<()> {
        let work = &work;
        let workers = lanes.iter_mut().map(|lane| {
            let worker: Worker<T, U> = Box::new(move |step| work(lane, step));
            worker
        });
        self.batches(&mut workers.collect::<Vec<_>>())
    }

    fn batches(&mut self, workers: &mut [Worker<T, U>]) -> Result<()> {
        let (job, rows) = (self.samples.job(), self.samples.x.info().local_rows);
        let each = ELEMENTS_FOR_A_THREAD / self.effort.div_ceil(ORDINARY_EFFORT).max(1);
        let size = (workers.len() * each)
            .min(budget::pinned::<f64>(job))
            .max(1);
        let mut start = 0;
        while start < rows {
            job.check_cancelled()?;
            if let Some(range) = &self.progress {
                job.progress(range.start + (range.end - range.start) * start as f64 / rows as f64);
            }
            start = self.batch(start, size, workers)?;
        }
        Ok(())
    }

    /// Works on rows from `start`, of about this `size` and within a panel of the output. Gives
    /// their end.
    fn batch(&mut self, start: usize, size: usize, workers: &mut [Worker<T, U>]) -> Result<usize> {
        let (x, weights) = (&self.samples.x, self.samples.weights.as_deref());
        let panel = self.output.as_mut().map(|array| array.panel_mut(start));
        let mut panel = panel.transpose()?;
        let output = panel.as_mut().map(|panel| panel.view_mut());
        let shape = output.as_ref().map(|output| output.dim());
        let (most, width) = shape.unwrap_or((x.info().local_rows - start, 0));
        let mut output = output.map_or(&mut [][..], |all| all.into_slice().expect("row-major"));

        let (mut pins, mut at, mut pinned, mut total) = (Vec::new(), start, 0, 0);
        while at < start + most && pinned < size {
            let (own, positions) = (Pinned::at(x, at)?, x.positions(at)?);
            let [a, b] = [weights, self.beside].map(|array| array.map(|array| array.panel(at)));
            let others: [Option<Panel<f64>>; 2] = [a.transpose()?, b.transpose()?];
            let views = || others.iter().flatten().map(Panel::view);
            let count = own.rows().count_for(size - pinned).min(positions.len());
            let count = views().fold(count.min(start + most - at), |n, view| n.min(view.nrows()));
            let own_size = own.rows().split_at(count).0.size();
            pinned += own_size + views().map(|view| count * view.ncols()).sum::<usize>();
            pins.push((at, positions.start, count, own, others));
            (at, total) = (at + count, total + own_size);
        }

        let each = (total.div_ceil(workers.len())).max(LEAST_FOR_A_THREAD / self.effort.max(1));
        let (mut shares, mut dealt) = (Vec::<Vec<Piece<T, U>>>::new(), 0);
        for &(first, position, count, ref own, ref others) in &pins {
            let [weights, beside] = others.each_ref().map(|panel| match panel {
                Some(panel) => {
                    &panel.view().to_slice().expect("row-major")[..count * panel.view().ncols()]
                }
                None => &[],
            });
            let mut rest = Piece {
                rows: own.rows().split_at(count).0,
                first,
                position,
                weights,
                beside,
                output: output.split_off_mut(..count * width).expect("it has them"),
            };
            while rest.rows.count() > 0 {
                let piece = rest.take(rest.rows.count_for(each - dealt % each));
                shares.resize_with(dealt / each + 1, Vec::new);
                dealt += piece.rows.size();
                shares.last_mut().expect("there is one").push(piece);
            }
        }

        let shares: Vec<_> = shares.into_iter().zip(workers).collect();
        let height = self.height;
        together::share_blas(x.job(), shares, |(pieces, worker)| {
            (pieces.into_iter()).try_for_each(|piece| in_steps(piece, height, worker))
        })?;
        Ok(at)
    }
}

type Worker<'a, T, U> = Box<dyn FnMut(Step<T, U>) -> Result<()> + Send + 'a>;

fn in_steps<T: Copy, U>(
    mut rest: Piece<T, U>,
    height: usize,
    worker: &mut Worker<T, U>,
) -> Result<()> {
    while rest.rows.count() > 0 {
        let piece = rest.take(height.min(rest.rows.count()));
        worker(Step {
            rows: piece.rows.reborrow(),
            first: piece.first,
            position: piece.position,
            weights: Some(piece.weights).filter(|weights| !weights.is_empty()),
            beside: piece.beside,
            output: piece.output,
            scratch: &mut [],
            sum: &mut [],
        })?;
    }
    Ok(())
}
