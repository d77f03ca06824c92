//! C = A B for a small C and a wide A, with the rows of both where they lie.
//!
//! 2mkn flops, and one reduction of the mn elements of C. Each rank receives the columns of A that
//! meet its own rows of B, a slab at a time, so no copy of A is held.

use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2, Axis, s};
use alchemist_sdk::{Job, Part, Result};

use super::summa_rows::{gather_columns, positions};
use crate::long_sum::LongSum;
use crate::matrix::Matrix;
use crate::native::{Scalar, blas, threads};
use crate::{budget, together};

/// Elements of a slab for each thread, which stay in the cache between arriving and being used.
const SLAB: usize = 1 << 18;

/// Collective. The stored rows of A B, on every rank. No row of `b` is absent.
pub(super) fn multiply<'j, T: Scalar>(a: &Part<'j, T>, b: &Part<T>) -> Result<Matrix<'j, T>> {
    let (job, m, n) = (a.job(), a.info().stored_rows, b.info().columns);
    let (own_rows, room) = (a.info().local_rows, budget::room::<T>(job)?);
    // A slab has the ranks' rows one after the other, which need not be their order in A.
    let places = job.exchange(&vec![positions(a, 0..own_rows)?; job.ranks()])?;
    let most_sent = places.iter().map(|rows| rows.len()).max().unwrap_or(0) * job.ranks();
    let mut width = [job.threads() as i64];
    job.min(&mut width)?;
    let depth = (SLAB * width[0] as usize).min(room / 8) / most_sent.max(n);
    let depth = depth.clamp(1, b.info().rows);

    // If C is too large for a copy a thread, BLAS's own threads do well.
    let are_cheap = 2 * job.threads() * m * n <= budget::ALWAYS_SMALL.min(room / 4);
    let count = if are_cheap { job.threads() } else { 1 };
    let sums = (0..count).map(|_| LongSum::new(job, (m, n)));
    let mut sums = sums.collect::<Result<Vec<_>>>()?;
    let mut outgoing = job.buffer::<T>(own_rows * depth * job.ranks())?;
    let mut incoming = job.buffer::<T>(m * depth)?;
    let mut done = 0;
    loop {
        let rows = done..b.info().local_rows.min(done + depth);
        let wanted = job.exchange(&vec![&positions(b, rows.clone())?; job.ranks()])?;
        if wanted.iter().all(|columns| columns.is_empty()) {
            break;
        }
        let (mut messages, mut rest) = (Vec::new(), &mut outgoing[..]);
        for columns in &wanted {
            let shape = (own_rows, columns.len());
            let message = rest.split_off_mut(..shape.0 * shape.1).expect("it fits");
            let slab = ArrayViewMut2::from_shape(shape, &mut *message).expect("it fits");
            gather_columns(a, columns, slab)?;
            messages.push(message);
        }
        job.exchange_into(&messages, &mut incoming)?;
        let slab = ArrayView2::from_shape((m, rows.len()), &incoming[..m * rows.len()]);
        let slab = slab.expect("every row of A was sent");
        while done < rows.end {
            let panel = b.panel(done)?;
            let (at, count) = (done - rows.start, panel.view().nrows().min(rows.end - done));
            let right = panel.view().slice_move(s![..count, ..]);
            add_product(job, slab.slice(s![.., at..at + count]), right, &mut sums)?;
            done += count;
        }
    }

    let (total, mut c) = (LongSum::merged(sums).finish()?, Matrix::zeros(job, (m, n))?);
    let places: Vec<i64> = places
        .iter()
        .flat_map(|rows| rows.iter().copied())
        .collect();
    let mut order: Vec<usize> = (0..m).collect();
    order.sort_unstable_by_key(|&row| places[row]);
    for (mut row, from) in c.view_mut().rows_mut().into_iter().zip(order) {
        row.assign(&total.view().row(from));
    }
    Ok(c)
}

/// Adds A B to `sums`: each takes a part of the inner index, on a thread of its own.
fn add_product<T: Scalar>(
    job: &Job,
    a: ArrayView2<T>,
    b: ArrayView2<T>,
    sums: &mut [LongSum<T>],
) -> Result<()> {
    let (each, count) = (b.nrows().div_ceil(sums.len()), sums.len());
    let parts = a
        .axis_chunks_iter(Axis(1), each)
        .zip(b.axis_chunks_iter(Axis(0), each));
    let shares = parts
        .zip(sums)
        .map(|((a, b), sum)| Ok((a, b, sum.term(b.nrows())?)));
    let shares = shares.collect::<Result<Vec<_>>>()?;
    threads::set(job.threads() / count);
    let outcome = together::share(shares, |(a, b, sum)| {
        blas::gemm(T::one(), a, b, T::one(), sum)
    });
    threads::set(job.threads());
    outcome
}
