//! Where rows lie: the layouts that the routines need, for their inputs and their results.
//!
//! A layout is given as an array with no columns. Arrays made on its rows are cut into panels, and
//! so can spill, unlike those in `Layout::row_blocks`.

use std::ops::Range;

use alchemist_dense::sparse::each_run;
use alchemist_sdk::{Array, Element, Job, Layout, Part, Result};

/// Collective. Even shares of `rows` rows, in rank order and with no keys. If the order of `a`'s
/// rows is an accident of a send from Spark, then so is theirs.
pub fn even<'j, T>(a: &Part<'j, T>, rows: usize) -> Result<Array<'j, u8>> {
    let old = a.info().rows;
    let same = a.job().zeros::<u8>(&[old, 0], Layout::rows_of(a))?.freeze();
    // Only a new number of rows gives a new layout.
    match rows == old {
        true => same.reshape(&[rows + 1, 0])?.reshape(&[rows, 0]),
        false => same.reshape(&[rows, 0]),
    }
}

/// Collective. Rows in rank order, of which this rank has `local_rows`.
pub fn blocks(job: &Job, local_rows: usize) -> Result<Array<'_, u8>> {
    let rows = gather(job, &[local_rows as i64])?.concat();
    let shape = [rows.iter().sum::<i64>() as usize, 0];
    Ok(job.zeros(&shape, Layout::row_blocks(local_rows))?.freeze())
}

/// Collective. `a` as it is stored, with its element type fixed.
pub fn as_stored<'j, T: Element>(a: &Array<'j>) -> Result<Array<'j, T>> {
    a.convert(Layout::rows()).sparse(a.is_sparse()).shared()
}

/// Collective. `a`, dense, on the rows of `other`.
pub fn onto<'j, T: Element, A, B>(a: &Array<'j, A>, other: &Part<B>) -> Result<Array<'j, T>> {
    a.convert(Layout::rows_of(other)).shared()
}

pub fn is_whole<T>(a: &Part<T>) -> bool {
    a.info().stored_rows == a.info().rows
}

/// Collective. `a`, dense and with no row absent. It keeps its keys.
pub fn whole<'j, T: Element>(a: &Array<'j>) -> Result<Array<'j, T>> {
    match is_whole(a) {
        true => a.convert(Layout::rows()).shared(),
        false => onto(a, &*even(a, a.info().rows)?),
    }
}

/// Collective. `a`, dense and with no row absent, and with one range of rows on each rank, in rank
/// order. It loses its keys if it must move.
pub fn in_rank_order<'j, T: Element>(a: &Array<'j>) -> Result<Array<'j, T>> {
    let (job, rows) = (a.job(), a.info().local_rows);
    let counts = gather(job, &[rows as i64])?.concat();
    let first = counts[..job.rank()].iter().sum::<i64>() as usize;
    let in_place = rows == 0 || range(a)? == (first..first + rows);
    match job.all(in_place && is_whole(a) && !a.is_sparse())? {
        true => a.convert(Layout::rows()).shared(),
        false => onto(a, &*even(a, a.info().rows)?),
    }
}

/// The positions of this rank's first run of rows, which in rank order is all of them.
pub fn range<T>(a: &Part<T>) -> Result<Range<usize>> {
    match a.info().local_rows {
        0 => Ok(0..0),
        _ => a.positions(0),
    }
}

/// Local rows with consecutive positions.
#[derive(PartialEq)]
pub struct Run {
    pub local_row: usize,
    pub positions: Range<usize>,
}

/// All of this rank's rows, ascending.
pub fn runs<T>(a: &Part<T>) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    each_run(a, 0..a.info().local_rows, |rows, first| {
        runs.push(Run {
            local_row: rows.start,
            positions: first..first + rows.len(),
        });
        Ok(())
    })?;
    Ok(runs)
}

/// Collective. Every rank's few `values`, in rank order.
pub fn gather(job: &Job, values: &[i64]) -> Result<Vec<Vec<i64>>> {
    Ok((job.gather(values)?.iter().map(|own| own.to_vec())).collect())
}
