//! Walks over this rank's rows of an array, whatever its panels. Every walk can be cancelled.

use std::ops::Range;

use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2, Axis, s};
use alchemist_sdk::{ArrayMut, Job, Part, Real, Result};

use crate::budget;

/// The most rows that a walk gives at once, which bounds the work between two chances to cancel.
pub(crate) const STRIDE: usize = 2048;
/// Rows that go through several steps together, so that they are read from memory once.
pub const IN_CACHE: usize = 256;

/// Calls `visit` on all local rows in order, some at a time, with the local number of the first.
pub fn walk<T: Real>(
    a: &Part<T>,
    visit: impl FnMut(usize, ArrayView2<T>) -> Result<()>,
) -> Result<()> {
    walk_range(a, 0..a.info().local_rows, visit)
}

/// As `walk`, for writing.
pub fn walk_mut<T: Real>(
    a: &mut ArrayMut<T>,
    visit: impl FnMut(usize, ArrayViewMut2<T>) -> Result<()>,
) -> Result<()> {
    walk_range_mut(a, 0..a.info().local_rows, visit)
}

/// Shows `visit` all local panels in order, as many at a time as have `elements` and may be pinned
/// together. Each comes with the local number of its first row.
pub(crate) fn in_batches<T: Real>(
    a: &Part<T>,
    elements: usize,
    mut visit: impl FnMut(&[(usize, ArrayView2<T>)]) -> Result<()>,
) -> Result<()> {
    let (mut row, end) = (0, a.info().local_rows);
    let most = elements.min(budget::pinned::<T>(a.job()));
    while row < end {
        a.job().check_cancelled()?;
        let (mut batch, first) = (Vec::new(), row);
        while row < end && (row - first) * a.info().columns < most {
            let panel = a.panel(row)?;
            let rows = panel.view().nrows();
            batch.push((row, panel));
            row += rows;
        }
        let views = batch.iter().map(|(row, panel)| (*row, panel.view()));
        visit(&views.collect::<Vec<_>>())?;
    }
    Ok(())
}

/// As `walk`, for two arrays whose rows lie in the same places.
pub fn zip<T: Real>(
    a: &Part<T>,
    b: &Part<T>,
    mut visit: impl FnMut(ArrayView2<T>, ArrayView2<T>) -> Result<()>,
) -> Result<()> {
    walk(a, |start, a| {
        walk_range(b, start..start + a.nrows(), |at, b| {
            visit(a.slice(s![at - start..at - start + b.nrows(), ..]), b)
        })
    })
}

/// As `zip`, for writing to the second.
pub fn zip_mut<T: Real, U: Real>(
    a: &Part<T>,
    b: &mut ArrayMut<U>,
    mut visit: impl FnMut(ArrayView2<T>, ArrayViewMut2<U>) -> Result<()>,
) -> Result<()> {
    walk(a, |start, a| {
        walk_range_mut(b, start..start + a.nrows(), |at, b| {
            visit(a.slice(s![at - start..at - start + b.nrows(), ..]), b)
        })
    })
}

/// Fills `target` with the local rows from `start` on.
pub fn read<T: Real>(a: &Part<T>, start: usize, mut target: ArrayViewMut2<T>) -> Result<()> {
    walk_range(a, start..start + target.nrows(), |at, rows| {
        let place = s![at - start..at - start + rows.nrows(), ..];
        copy(rows, target.slice_mut(place));
        Ok(())
    })
}

/// As `read`, from arrays that stand side by side, with their rows in the same places.
pub(crate) fn read_side_by_side<T: Real>(
    parts: &[&Part<T>],
    start: usize,
    mut target: ArrayViewMut2<T>,
) -> Result<()> {
    for part in parts {
        let columns;
        (columns, target) = target.split_at(Axis(1), part.info().columns);
        read(part, start, columns)?;
    }
    Ok(())
}

/// Overwrites the local rows from `start` on with `source`.
pub fn write<T: Real>(a: &mut ArrayMut<T>, start: usize, source: ArrayView2<T>) -> Result<()> {
    walk_range_mut(a, start..start + source.nrows(), |at, rows| {
        let place = s![at - start..at - start + rows.nrows(), ..];
        copy(source.slice(place), rows);
        Ok(())
    })
}

/// Collective. Whether `a` is free of NaN and infinity.
pub fn are_finite<T: Real>(a: &Part<T>) -> Result<bool> {
    let mut finite = true;
    walk(a, |_, rows| {
        finite &= rows.fold(true, |finite, x| finite & x.is_finite());
        Ok(())
    })?;
    a.job().all(finite)
}

/// Multiplies each column of `a` by its factor.
pub fn scale_columns<T: Real>(mut a: ArrayViewMut2<T>, factors: &[T]) {
    a *= &alchemist_sdk::ndarray::aview1(factors);
}

/// Copies in tiles, which stay in the cache when one side is row-major and the other is not.
fn copy<T: Real>(source: ArrayView2<T>, mut target: ArrayViewMut2<T>) {
    const TILE: usize = 64;
    for start in (0..source.nrows()).step_by(TILE) {
        let tile = s![start..source.nrows().min(start + TILE), ..];
        target.slice_mut(tile).assign(&source.slice(tile));
    }
}

/// Has `step` take some rows from the front of those that are left, and say how many, until none is.
pub(crate) fn consume(
    job: &Job,
    mut rows: Range<usize>,
    mut step: impl FnMut(Range<usize>) -> Result<usize>,
) -> Result<()> {
    while !rows.is_empty() {
        job.check_cancelled()?;
        rows.start += step(rows.clone())?;
    }
    Ok(())
}

fn walk_range<T: Real>(
    a: &Part<T>,
    rows: Range<usize>,
    mut visit: impl FnMut(usize, ArrayView2<T>) -> Result<()>,
) -> Result<()> {
    consume(a.job(), rows, |left| {
        let panel = a.panel(left.start)?;
        let count = panel.view().nrows().min(left.len()).min(STRIDE);
        visit(left.start, panel.view().slice(s![..count, ..])).map(|()| count)
    })
}

fn walk_range_mut<T: Real>(
    a: &mut ArrayMut<T>,
    rows: Range<usize>,
    mut visit: impl FnMut(usize, ArrayViewMut2<T>) -> Result<()>,
) -> Result<()> {
    consume(a.job(), rows, |left| {
        let mut panel = a.panel_mut(left.start)?;
        let view = panel.view_mut();
        let count = view.nrows().min(left.len()).min(STRIDE);
        visit(left.start, view.slice_move(s![..count, ..])).map(|()| count)
    })
}
