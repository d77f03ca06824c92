//! Sums along the columns of a sparse matrix. Any row may add to any of them, so each thread has
//! its own.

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
    /// For each thread, its recent terms, and then its total unless the sums are short.
    lanes: Buffer<'j, f64>,
    /// The weight of each thread's recent terms.
    recent: Vec<usize>,
    period: usize,
}

impl<'a, 'j, T: Real> Sums<'a, 'j, T> {
    /// Zeros. A thread gets sums only if it has more entries than that to add, and there is room.
    pub fn new(a: &'a Part<'j, T>, width: usize) -> Result<Self> {
        let (job, info) = (a.job(), a.info());
        let period = LEAST_PLAIN_ENTRIES.max(info.columns.saturating_mul(PLAIN_ENTRIES));
        let parts = 1 + usize::from(info.local_entries + info.local_rows >= period);
        let lane = (info.columns + 1).saturating_mul(parts * width);
        let fitting = budget::own_room::<f64>(job) / 2 / lane;
        let threads = (info.local_entries / (info.columns + 1)).min(fitting);
        let threads = threads.clamp(1, job.threads());
        Ok(Self {
            a,
            width,
            lanes: job.buffer(threads * lane)?,
            recent: vec![0; threads],
            period,
        })
    }

    /// Has `work` add the terms of some local `rows`, a piece at a time, on several threads. It gets
    /// the local number of the piece's first row.
    pub(super) fn add(
        &mut self,
        rows: Range<usize>,
        work: impl Fn(usize, Csr<T>, &mut [f64]) + Sync,
    ) -> Result<()> {
        let (length, period, threads) = (self.length(), self.period, self.recent.len());
        let lane = self.lanes.len() / threads;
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
                            compensate(total, recent);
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
        let (length, width) = (self.length(), self.width);
        let (sums, others) = self.lanes.split_at_mut(length);
        for other in others.chunks_mut(length) {
            (sums.iter_mut().zip(other)).for_each(|(sum, term)| *sum += std::mem::take(term));
        }
        let (rows, last) = sums.split_at_mut(length - width);
        for (row, shift) in rows.chunks_mut(width).zip(shift.unwrap_or_default()) {
            (row.iter_mut().zip(&*last)).for_each(|(sum, total)| *sum -= shift * total);
        }
        (whole.iter_mut().zip(rows)).for_each(|(to, sum)| *to = X::of(std::mem::take(sum)));
        last.fill(0.0);
        self.recent.fill(0);
        self.a.job().sum(whole)
    }

    fn length(&self) -> usize {
        (self.a.info().columns + 1) * self.width
    }
}
