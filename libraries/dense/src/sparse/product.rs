//! C = A B for two sparse matrices, row by row (Gustavson, 1978). The rows of A stay where they are.
//!
//! 2 flops for each pair of entries that meet. Every rank receives all of B: at once if that takes
//! a small part of its memory, and else in slabs, whose products are added.

use alchemist_sdk::{Array, Csr, NewRows, Part, Real, Result};

use super::build::{add, panel_weight};
use super::slab::{MOST_BYTES, Slab, SlabView};
use super::sums::WORK_FOR_A_THREAD;
use super::walk::walk;
use crate::{budget, together};

/// The fewest entries that a rank gives to a slab, however little memory is free.
const LEAST_QUOTA: usize = 1 << 10;

/// Collective. C has the positions and keys of A's rows.
pub fn multiply<'j, T: Real>(a: &Part<'j, T>, b: &Part<T>) -> Result<Array<'j, T>> {
    let (job, mut unsent) = (a.job(), 0..b.info().local_rows);
    let (mut sum, mut pairs) = (None::<Array<T>>, [0.0]);
    loop {
        let quota = budget::room::<u8>(job)? / 2 / MOST_BYTES / job.ranks();
        let slab = Slab::next(b, &mut unsent, quota.max(LEAST_QUOTA))?;
        let term = times_slab(a, slab.view(), b.info().columns, &mut pairs[0])?;
        drop(slab);
        let c = match sum.take() {
            Some(before) => add(&before, T::one(), &term)?,
            None => term,
        };
        if job.all(unsent.is_empty())? {
            job.sum(&mut pairs)?;
            job.note("sparse product by rows", 2.0 * pairs[0]);
            return Ok(c);
        }
        sum = Some(c);
    }
}

/// Collective. Counts this rank's multiplications in `pairs`.
fn times_slab<'j, T: Real>(
    a: &Part<'j, T>,
    b: SlabView<T>,
    columns: usize,
    pairs: &mut f64,
) -> Result<Array<'j, T>> {
    let (job, most) = (a.job(), panel_weight(a.job()));
    let mut c = job.sparse_appender_of(columns)?;
    let mut lanes: Vec<(Table, NewRows<T>)> =
        (0..job.threads()).map(|_| Default::default()).collect();
    walk(a, |start, mut rest| {
        let end = start + rest.rows();
        while rest.rows() > 0 {
            job.check_cancelled()?;
            job.progress((end - rest.rows()) as f64 / a.info().local_rows as f64);
            // Each thread gets rows whose result is sure to be of moderate size.
            let mut shares = Vec::new();
            while shares.len() < lanes.len() && rest.rows() > 0 {
                let (mut count, mut weight, mut work) = (0, 0, 0);
                while count < rest.rows() && weight < most && work < WORK_FOR_A_THREAD {
                    let terms = terms(rest, count, b);
                    (count, weight, work) =
                        (count + 1, weight + 1 + terms.min(columns), work + terms);
                }
                *pairs += work as f64;
                shares.push(rest.slice(0..count));
                rest = rest.slice(count..rest.rows());
            }
            together::share(
                shares.into_iter().zip(&mut lanes),
                |(rows, (table, new))| {
                    for i in 0..rows.rows() {
                        table.open(terms(rows, i, b), columns);
                        for (k, x) in rows.row(i) {
                            b.row(k)
                                .for_each(|(j, y)| table.add(j, x.into() * y.into()));
                        }
                        new.push(table.drain().map(|(j, sum)| (j, T::of(sum))));
                    }
                    Ok(())
                },
            )?;
            (lanes.iter_mut()).try_for_each(|(_, new)| new.flush_at(0, &mut c))?;
        }
        Ok(())
    })?;
    c.finish_as(a)
}

/// The multiplications for row `i` of A.
fn terms<T: Real>(a: Csr<T>, i: usize, b: SlabView<T>) -> usize {
    a.row(i).map(|(k, _)| b.row(k).len()).sum()
}

/// The sums of one row of C, by column. Its size follows the row's, however wide C is.
#[derive(Default)]
struct Table {
    /// A column plus 1, or 0 in a free slot, and its sum.
    slots: Vec<(usize, f64)>,
    /// The column and the slot of each sum.
    used: Vec<(usize, usize)>,
    mask: usize,
    /// Whether each column has its own slot.
    is_direct: bool,
}

impl Table {
    /// Prepares for a row of so many `terms`, which leave it at most half full.
    fn open(&mut self, terms: usize, columns: usize) {
        let size = (2 * terms).min(columns).next_power_of_two();
        if self.slots.len() < size {
            self.slots.resize(size, (0, 0.0));
        }
        (self.mask, self.is_direct) = (size - 1, size >= columns);
    }

    #[inline]
    fn add(&mut self, column: usize, term: f64) {
        let mut at = match self.is_direct {
            true => column,
            false => column.wrapping_mul(0x9e37_79b9_7f4a_7c15).swap_bytes() & self.mask,
        };
        while self.slots[at].0 != column + 1 {
            if self.slots[at].0 == 0 {
                self.slots[at].0 = column + 1;
                self.used.push((column, at));
            } else {
                at = (at + 1) & self.mask;
            }
        }
        self.slots[at].1 += term;
    }

    /// The sums in order of column. It is empty once all have been taken.
    fn drain(&mut self) -> impl Iterator<Item = (usize, f64)> {
        self.used.sort_unstable_by_key(|&(column, _)| column);
        (self.used.drain(..)).map(|(column, at)| (column, std::mem::take(&mut self.slots[at]).1))
    }
}
