//! C = A B by SUMMA on a grid of P × 1, with the rows of all three where they lie.
//!
//! 2mkn flops, and no redistribution. Each rank receives the kn(P − 1)/P elements of B that it
//! lacks, a slab at a time, and multiplies each by the columns of A at those rows' positions.

use std::ops::Range;

use alchemist_sdk::ndarray::{ArrayViewMut2, s};
use alchemist_sdk::{Array, ArrayMut, Layout, Part, Result};

use super::{Product, slabs};
use crate::native::Scalar;
use crate::{budget, rows};

/// Collective. A transposed A must have no absent rows.
pub(super) fn run<'j, T: Scalar>(product: &Product<'j>) -> Result<Array<'j, T>> {
    let Product { a, b, .. } = *product;
    let left = a.array.convert(Layout::rows()).stored_rows(!a.transposed);
    let left = left.transposed(a.transposed).shared::<T>()?;
    // Absent rows are filled in, since NaN times their zeros is NaN.
    let layout = match b.array.info().stored_rows < b.array.info().rows {
        true => Layout::row_blocks(0),
        false => Layout::rows(),
    };
    let right = b.array.convert(layout).transposed(b.transposed);
    left.job().note("product by SUMMA in rows", product.flops());
    Ok(multiply(&left, &*right.shared::<T>()?, &product.shape)?.freeze())
}

/// Collective. A B, in `shape`, on the rows of `a`. No row of `b` is absent.
pub(super) fn multiply<'j, T: Scalar>(
    a: &Part<'j, T>,
    b: &Part<T>,
    shape: &[usize],
) -> Result<ArrayMut<'j, T>> {
    let (job, (k, n)) = (a.job(), (b.info().rows, b.info().columns));
    let mut c = job.zeros(shape, Layout::rows_of(a))?;
    let mut counts = vec![0; 2 * job.ranks()];
    counts[job.rank()] = a.info().local_rows as i64;
    counts[job.ranks() + job.rank()] = b.info().local_rows as i64;
    job.sum(&mut counts)?;
    let (of_a, of_b) = counts.split_at(job.ranks());
    let breadth = n + of_a.iter().fold(0, |most, &rows| most.max(rows as usize));
    let depth = slabs::depth(breadth, k, job.ranks(), budget::room::<T>(job)?);

    let steps: Vec<(usize, Range<usize>)> = (of_b.iter().enumerate())
        .flat_map(|(owner, &rows)| cut(rows as usize, depth).map(move |rows| (owner, rows)))
        .collect();
    let depths: Vec<usize> = steps.iter().map(|(_, rows)| rows.len()).collect();
    slabs::accumulate(&mut c, &depths, |step, a_slab, mut b_slab| {
        let (owner, rows) = steps[step].clone();
        let mut columns = vec![0; rows.len()];
        if owner == job.rank() {
            rows::read(b, rows.start, b_slab.view_mut())?;
            columns = positions(b, rows)?;
        }
        job.broadcast(owner, &mut columns)?;
        job.broadcast(owner, b_slab.as_slice_mut().expect("a slab has no gaps"))?;
        gather_columns(a, &columns, a_slab)
    })?;
    Ok(c)
}

/// As few ranges of nearly one length, at most `depth`, as cover so many `rows`.
fn cut(rows: usize, depth: usize) -> impl Iterator<Item = Range<usize>> {
    let count = rows.div_ceil(depth);
    (0..count).map(move |i| i * rows / count..(i + 1) * rows / count)
}

/// Where some local `rows` of `a` are in the whole of it.
pub(super) fn positions<T: Scalar>(a: &Part<T>, rows: Range<usize>) -> Result<Vec<i64>> {
    let mut found = Vec::with_capacity(rows.len());
    while found.len() < rows.len() {
        let run = a.positions(rows.start + found.len())?;
        found.extend(run.take(rows.len() - found.len()).map(|row| row as i64));
    }
    Ok(found)
}

/// Fills `slab` with those `columns` of the local rows of `a`.
pub(super) fn gather_columns<T: Scalar>(
    a: &Part<T>,
    columns: &[i64],
    mut slab: ArrayViewMut2<T>,
) -> Result<()> {
    let runs: Vec<_> = columns
        .chunk_by(|column, next| column + 1 == *next)
        .collect();
    rows::walk(a, |start, rows| {
        let mut at = 0;
        for run in &runs {
            let from = rows.slice(s![.., run[0] as usize..run[0] as usize + run.len()]);
            (slab.slice_mut(s![start..start + rows.nrows(), at..at + run.len()])).assign(&from);
            at += run.len();
        }
        Ok(())
    })
}
