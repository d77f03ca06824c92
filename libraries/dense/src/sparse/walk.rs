//! Walks over this rank's rows of a sparse array, whatever its panels. Every walk can be cancelled.

use std::ops::Range;

use alchemist_sdk::{Csr, Part, Real, Result};

use crate::budget;
use crate::rows::consume;

/// Less weight than this takes less time than starting a thread.
const LEAST_FOR_A_THREAD: usize = 1 << 15;

/// Calls `visit` on all local rows in order, a panel at a time, with the local number of the first.
pub fn walk<T: Real>(a: &Part<T>, visit: impl FnMut(usize, Csr<T>) -> Result<()>) -> Result<()> {
    walk_range(a, 0..a.info().local_rows, visit)
}

/// As `walk`, for some of the local rows.
pub fn walk_range<T: Real>(
    a: &Part<T>,
    rows: Range<usize>,
    mut visit: impl FnMut(usize, Csr<T>) -> Result<()>,
) -> Result<()> {
    consume(a.job(), rows, |left| {
        let panel = a.sparse_panel(left.start)?;
        let count = panel.view().rows().min(left.len());
        visit(left.start, panel.view().slice(0..count)).map(|()| count)
    })
}

/// Cuts some local `rows` of an array of either storage into runs of consecutive positions, and
/// shows each: its local rows, and its first position.
pub fn each_run<T>(
    a: &Part<T>,
    mut rows: Range<usize>,
    mut visit: impl FnMut(Range<usize>, usize) -> Result<()>,
) -> Result<()> {
    while !rows.is_empty() {
        let run = a.positions(rows.start)?;
        let end = rows.end.min(rows.start + run.len());
        visit(rows.start..end, run.start)?;
        rows.start = end;
    }
    Ok(())
}

/// Shows each local entry in order: its row's position, its column and its value.
pub fn each_entry<T: Real>(a: &Part<T>, mut visit: impl FnMut(usize, usize, T)) -> Result<()> {
    walk(a, |start, rows| {
        each_run(a, start..start + rows.rows(), |run, first| {
            for (i, position) in run.zip(first..) {
                (rows.row(i - start)).for_each(|(j, value)| visit(position, j, value));
            }
            Ok(())
        })
    })
}

/// The work of reading some rows. An empty row weighs as one entry.
pub fn weight<T: Copy>(rows: Csr<T>) -> usize {
    rows.entries().len() + rows.rows()
}

/// Cuts off the fewest rows that have `wanted` weight, and at least one of the rows, or else all.
pub fn cut<'a, T: Copy>(rows: &mut Csr<'a, T>, wanted: usize) -> Csr<'a, T> {
    let (mut low, mut high) = (1, rows.rows());
    while low < high {
        let middle = low.midpoint(high);
        match weight(rows.slice(0..middle)) < wanted {
            true => low = middle + 1,
            false => high = middle,
        }
    }
    let front = rows.slice(0..high);
    *rows = rows.slice(high..rows.rows());
    front
}

/// Consecutive local rows, for one thread.
pub struct Share<'a, T> {
    pub rows: Range<usize>,
    /// Each lies within a panel, and comes with the local number of its first row.
    pub pieces: Vec<(usize, Csr<'a, T>)>,
    weight: usize,
}

/// Gives `rows` to `visit` in order, as batches of up to `threads` shares of equal weight, which is
/// about `each` at most. Only a batch's panels are pinned, and they fit the free memory.
pub fn in_shares<T: Real>(
    a: &Part<T>,
    mut rows: Range<usize>,
    (threads, each): (usize, usize),
    mut visit: impl FnMut(Vec<Share<T>>) -> Result<()>,
) -> Result<()> {
    let room = budget::own_room::<T>(a.job()) / 16;
    let limit = (threads * each).min(room.max(LEAST_FOR_A_THREAD));
    while !rows.is_empty() {
        a.job().check_cancelled()?;
        let (mut pins, mut total) = (Vec::new(), 0);
        while !rows.is_empty() && total < limit {
            let panel = a.sparse_panel(rows.start)?;
            let mut wanted = panel.view().slice(0..panel.view().rows().min(rows.len()));
            let taken = cut(&mut wanted, limit - total);
            let (first, count) = (rows.start, taken.rows());
            (total, rows.start) = (total + weight(taken), first + count);
            pins.push((first, count, panel));
        }
        let each = total.div_ceil(threads).max(each.min(LEAST_FOR_A_THREAD));
        let mut shares: Vec<Share<T>> = Vec::new();
        for &(mut at, count, ref panel) in &pins {
            let mut rest = panel.view().slice(0..count);
            while rest.rows() > 0 {
                let open = shares.pop_if(|share| share.weight < each);
                let mut share = open.unwrap_or(Share {
                    rows: at..at,
                    pieces: Vec::new(),
                    weight: 0,
                });
                let piece = cut(&mut rest, each - share.weight);
                share.pieces.push((at, piece));
                at += piece.rows();
                (share.rows.end, share.weight) = (at, share.weight + weight(piece));
                shares.push(share);
            }
        }
        visit(shares)?;
    }
    Ok(())
}
