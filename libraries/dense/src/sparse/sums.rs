//! Sums along the columns of a sparse matrix. Any row may add to any of them, so each thread has
//! its own.

use std::mem::take;
use std::ops::Range;

use alchemist_sdk::{Buffer, Csr, Part, Real, Result};

use super::walk::{cut, in_shares, weight};
use crate::long_sum::compensate;
use crate::{budget, together};

/// Entries for each column that are added in the plain way before the sums are compensated. That
/// touches each sum once, so at this spacing it costs a few hundredths of the product.
const PLAIN_ENTRIES: usize = 32;
const LEAST_PLAIN_ENTRIES: usize = 1 << 12;
/// Multiplications that a thread takes between two chances to cancel: some tens of milliseconds.
pub(super) const WORK_FOR_A_THREAD: usize = 1 << 24;

/// A row-major matrix with a row for each column of A, and one more.
pub struct Sums<'a, 'j, T> {
    a: &'a Part<'j, T>,
    width: usize,
    /// The length of a row of recent terms, which may have a row of other vectors beside it.
    stride: usize,
    /// For each thread, its recent terms, and then its total unless the sums are short.
    lanes: Buffer<'j, f64>,
    /// The weight of each thread's recent terms.
    recent: Vec<usize>,
    period: usize,
}

impl<'a, 'j, T: Real> Sums<'a, 'j, T> {
    /// Zeros. A thread gets sums only if it has more entries than that to add, and there is room.
    pub fn new(a: &'a Part<'j, T>, width: usize) -> Result<Self> {
        Self::with(a, [width; 2], PLAIN_ENTRIES)
    }

    /// The same, with room beside the sums for as many vectors, which `load` sets.
    pub fn paired(a: &'a Part<'j, T>, width: usize) -> Result<Self> {
        Self::with(a, [width, 2 * width], PLAIN_ENTRIES)
    }

    /// As `new`, for a caller that adds to few of the sums in a row at a time.
    pub fn seldom_touched(a: &'a Part<'j, T>, width: usize) -> Result<Self> {
        Self::with(a, [width; 2], PLAIN_ENTRIES.max(width))
    }

    fn with(a: &'a Part<'j, T>, [width, stride]: [usize; 2], plain: usize) -> Result<Self> {
        let (job, info) = (a.job(), a.info());
        let period = LEAST_PLAIN_ENTRIES.max(info.columns.saturating_mul(plain));
        let is_long = info.local_entries + info.local_rows >= period;
        let lane = (info.columns + 1).saturating_mul(stride + usize::from(is_long) * width);
        let fitting = budget::own_room::<f64>(job) / 2 / lane;
        let threads = (info.local_entries / (info.columns + 1)).min(fitting);
        let threads = threads.clamp(1, job.threads());
        Ok(Self {
            a,
            width,
            stride,
            lanes: job.buffer(threads * lane)?,
            recent: vec![0; threads],
            period,
        })
    }

    /// Sets the vectors beside `paired` sums.
    pub(super) fn load(&mut self, x: &[T]) {
        let (lane, width) = (self.lanes.len() / self.recent.len(), self.width);
        for lane in self.lanes.chunks_mut(lane) {
            for (row, x) in lane.chunks_mut(self.stride).zip(x.chunks(width)) {
                (row[width..].iter_mut().zip(x)).for_each(|(to, &x)| *to = x.into());
            }
        }
    }

    /// Has `work` add the terms of some local `rows`, a piece at a time, on several threads. It gets
    /// the local number of the piece's first row.
    pub(super) fn add(
        &mut self,
        rows: Range<usize>,
        work: impl Fn(usize, Csr<T>, &mut [f64]) + Sync,
    ) -> Result<()> {
        let (length, period, threads) = (self.length(), self.period, self.recent.len());
        let (lane, width, stride) = (self.lanes.len() / threads, self.width, self.stride);
        let each = WORK_FOR_A_THREAD.div_ceil(self.width);
        in_shares(self.a, rows, (threads, each), |shares| {
            let lanes = self.lanes.chunks_mut(lane).zip(&mut self.recent);
            together::share(shares.into_iter().zip(lanes), |(share, (lane, count))| {
                let (recent, total) = lane.split_at_mut(length);
                for (mut at, mut rest) in share.pieces {
                    while rest.rows() > 0 {
                        let piece = cut(&mut rest, period - *count);
                        work(at, piece, recent);
                        (at, *count) = (at + piece.rows(), *count + weight(piece));
                        if *count >= period {
                            let rows = total.chunks_mut(width).zip(recent.chunks_mut(stride));
                            rows.for_each(|(total, recent)| compensate(total, recent));
                            *count = 0;
                        }
                    }
                }
                Ok(())
            })
        })
    }

    /// Collective. Sets `whole` to the sums over all ranks, less `shift` times their last row, and
    /// starts again from zero.
    pub(super) fn finish<X: Real>(&mut self, shift: Option<&[f64]>, whole: &mut [X]) -> Result<()> {
        let (length, width, stride) = (self.length(), self.width, self.stride);
        let lane = self.lanes.len() / self.recent.len();
        let (first, others) = self.lanes.split_at_mut(lane);
        let (sums, own_total) = first.split_at_mut(length);
        let mut absorb = |terms: &mut [f64], step: usize| {
            for (sums, terms) in sums.chunks_mut(stride).zip(terms.chunks_mut(step)) {
                (sums.iter_mut().zip(&mut terms[..width])).for_each(|(sum, x)| *sum += take(x));
            }
        };
        absorb(own_total, width);
        for (recent, total) in others
            .chunks_mut(lane)
            .map(|lane| lane.split_at_mut(length))
        {
            absorb(recent, stride);
            absorb(total, width);
        }
        let (rows, last) = sums.split_at_mut(length - stride);
        for (row, shift) in rows.chunks_mut(stride).zip(shift.unwrap_or_default()) {
            (row.iter_mut().zip(&last[..width])).for_each(|(sum, total)| *sum -= shift * total);
        }
        for (to, row) in whole.chunks_mut(width).zip(rows.chunks_mut(stride)) {
            (to.iter_mut().zip(row)).for_each(|(to, sum)| *to = X::of(take(sum)));
        }
        last.fill(0.0);
        self.recent.fill(0);
        self.a.job().sum(whole)
    }

    fn length(&self) -> usize {
        (self.a.info().columns + 1) * self.stride
    }
}
