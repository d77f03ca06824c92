//! A sparse matrix without its empty rows and columns.
//!
//! An iteration's vectors are dense, so its time and memory follow the sides of the matrix. Where
//! most of a side is empty, it runs on the rest, and its vectors are then spread out among zeros.

use alchemist_sdk::{Array, Part, Real, Result};

use super::kept::{Kept, LEAST_SIDE};
use super::{each_run, walk};
use crate::budget;

/// With more entries than this for each row and column, the vectors are the lesser part of the work.
const MOST_ENTRIES: usize = 4;
/// The bytes of an entry in a list, and in the copy.
const ENTRY_BYTES: usize = 24 + 16;

/// What is kept, besides the rows and columns that have entries.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    /// So many empty ones on each side, whose vectors serve for values of zero.
    Spare(usize),
    /// The same, and the two sides alike.
    Symmetric(usize),
    /// The same for the columns, and every row.
    Rows(usize),
}

pub struct Compact<'j, T> {
    pub matrix: Array<'j, T>,
    pub rows: Kept<'j>,
    pub columns: Kept<'j>,
}

impl<'j, T: Real> Compact<'j, T> {
    /// Collective. For a matrix with no absent rows. `None` unless it is sparse, and this at least
    /// halves a side.
    pub fn of(a: &Part<'j, T>, keep: Keep) -> Result<Option<Self>> {
        let (job, m, n) = (a.job(), a.info().rows, a.info().columns);
        let sides = m.saturating_add(n);
        let is_thin = |&entries: &usize| sides >= LEAST_SIDE && entries / MOST_ENTRIES <= sides;
        let Some(entries) = a.info().entries.filter(is_thin) else {
            return Ok(None);
        };
        let spare = match keep {
            Keep::Spare(spare) | Keep::Symmetric(spare) => [spare; 2],
            Keep::Rows(spare) => [m, spare],
        };
        let listed = sides.saturating_mul(job.ranks()).min(2 * entries) + spare[0] + spare[1];
        if ENTRY_BYTES * entries / job.ranks() + 8 * listed > budget::room::<u8>(job)? / 2 {
            return Ok(None);
        }
        let (rows, columns) = if let Keep::Symmetric(spare) = keep {
            let both = Kept::of(a, (n, spare), |i, j| [i, j])?;
            (both.clone(), both)
        } else {
            let rows = Kept::of(a, (m, spare[0]), |i, _| [i])?;
            (rows, Kept::of(a, (n, spare[1]), |_, j| [j])?)
        };
        let shape = [rows.count(), columns.count()];
        if 2 * shape[0] > m && 2 * shape[1] > n {
            return Ok(None);
        }
        let mut list = job.entries()?;
        walk(a, |start, panel| {
            let (mut i, mut j) = (Vec::new(), Vec::new());
            each_run(a, start..start + panel.rows(), |run, first| {
                for (row, position) in run.zip(first..) {
                    for (column, _) in panel.row(row - start) {
                        i.extend(rows.number(position).map(|number| number as i64));
                        j.extend(columns.number(column).map(|number| number as i64));
                    }
                }
                Ok(())
            })?;
            list.extend(&i, &j, &panel.values[panel.entries()])
        })?;
        let matrix = list.finish(shape)?;
        Ok(Some(Self {
            matrix,
            rows,
            columns,
        }))
    }
}
