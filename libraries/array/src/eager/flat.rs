//! A rank's part of a dense array as one sequence of elements, whatever its panels.
//!
//! Each walk pins one panel of an array at a time, and can be cancelled.

use std::ops::Range;

use alchemist_dense::together;
use alchemist_sdk::{ArrayMut, Element, Job, Part, Result};

/// Fewer elements than this take less time than starting a thread.
const LEAST_FOR_A_THREAD: usize = 1 << 15;

/// All of this rank's elements.
pub fn all<T>(a: &Part<T>) -> Range<usize> {
    0..a.info().local_rows * a.info().columns
}

/// How many threads should share the work on so many elements.
pub fn threads(job: &Job, elements: usize) -> usize {
    (elements / LEAST_FOR_A_THREAD).clamp(1, job.threads())
}

/// Shows the elements in `range` in pieces, each with the number of its first. A piece ends only
/// where a row or the range does.
pub fn walk<T: Element>(
    a: &Part<T>,
    mut range: Range<usize>,
    visit: &mut dyn FnMut(usize, &[T]) -> Result<()>,
) -> Result<()> {
    let columns = a.info().columns;
    while !range.is_empty() {
        a.job().check_cancelled()?;
        let panel = a.panel(range.start / columns)?;
        let values = &panel.view().to_slice().expect("rows have no gaps")[range.start % columns..];
        let count = values.len().min(range.len());
        visit(range.start, &values[..count])?;
        range.start += count;
    }
    Ok(())
}

/// As `walk`, for writing.
pub fn walk_mut<T: Element>(
    a: &mut ArrayMut<T>,
    mut range: Range<usize>,
    visit: &mut dyn FnMut(usize, &mut [T]) -> Result<()>,
) -> Result<()> {
    let columns = a.info().columns;
    while !range.is_empty() {
        a.job().check_cancelled()?;
        let mut panel = a.panel_mut(range.start / columns)?;
        let values = panel.view_mut().into_slice().expect("rows have no gaps");
        let values = &mut values[range.start % columns..];
        let count = values.len().min(range.len());
        visit(range.start, &mut values[..count])?;
        range.start += count;
    }
    Ok(())
}

/// Fills `target` with the elements from `start` on.
pub fn read<T: Element>(a: &Part<T>, start: usize, target: &mut [T]) -> Result<()> {
    walk(a, start..start + target.len(), &mut |at, values| {
        target[at - start..][..values.len()].copy_from_slice(values);
        Ok(())
    })
}

/// Overwrites the elements from `start` on with `source`.
pub fn write<T: Element>(a: &mut ArrayMut<T>, start: usize, source: &[T]) -> Result<()> {
    walk_mut(a, start..start + source.len(), &mut |at, values| {
        values.copy_from_slice(&source[at - start..][..values.len()]);
        Ok(())
    })
}

/// Shows the same whole rows of two arrays whose rows lie in the same places.
pub fn zip<T: Element, U: Element>(
    a: &Part<T>,
    b: &mut ArrayMut<U>,
    mut visit: impl FnMut(&[T], &mut [U]) -> Result<()>,
) -> Result<()> {
    let (m, n) = (a.info().columns, b.info().columns);
    walk_mut(b, all(b), &mut |at, to| {
        let start = at / n * m;
        walk(a, start..start + to.len() / n * m, &mut |at, from| {
            visit(from, &mut to[(at - start) / m * n..][..from.len() / m * n])
        })
    })
}

/// Shares `work` among the threads. `from` is `lines` equal lines, and so is `to`.
pub fn in_shares<T: Sync, U: Send>(
    job: &Job,
    lines: usize,
    from: &[T],
    to: &mut [U],
    work: &(dyn Fn(&[T], &mut [U]) + Sync),
) -> Result<()> {
    if to.is_empty() {
        return Ok(());
    }
    let each = lines.div_ceil(threads(job, to.len()));
    let (m, n) = (from.len() / lines * each, to.len() / lines * each);
    together::share(from.chunks(m).zip(to.chunks_mut(n)), |(from, to)| {
        work(from, to);
        Ok(())
    })
}

/// Copies one cell. Most are a single element, for which a call would cost more than the copy.
#[inline(always)]
pub fn copy<T: Copy>(from: &[T], to: &mut [T]) {
    match (from, to) {
        ([from], [to]) => *to = *from,
        (from, to) => to.copy_from_slice(from),
    }
}
