//! A sparse matrix without its empty rows and columns.
//!
//! An iteration's vectors are dense, so its time and memory follow the sides of the matrix. Where
//! most of a side is empty, it runs on the rest, and its vectors are then spread out among zeros.

use alchemist_sdk::{Array, ArrayMut, Buffer, Job, Layout, Part, Real, Result};

use super::build::{NewRows, panel_weight};
use super::{Thin, each_entry, each_run, walk};
use crate::budget;

/// With more entries than this for each row and column, the vectors are the lesser part of the work.
const MOST_ENTRIES: usize = 4;
/// Sides that add up to less than this cost nothing worth saving.
const LEAST_SIDES: usize = 1 << 12;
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
        let is_thin = |&entries: &usize| sides >= LEAST_SIDES && entries / MOST_ENTRIES <= sides;
        let Some(entries) = a.info().entries.filter(is_thin) else {
            return Ok(None);
        };
        let bytes = ENTRY_BYTES * entries / job.ranks() + 8 * sides.min(2 * entries);
        if sides.saturating_add(bytes) > budget::room::<u8>(job)? / 2 {
            return Ok(None);
        }
        let mut used = job.buffer::<u8>(sides)?;
        let (rows, columns) = used.split_at_mut(m);
        each_entry(a, |i, j, _| (rows[i], columns[j]) = (1, 1))?;
        let (Keep::Spare(spare) | Keep::Symmetric(spare) | Keep::Rows(spare)) = keep;
        match keep {
            Keep::Spare(_) => {}
            Keep::Rows(_) => rows.fill(1),
            Keep::Symmetric(_) => {
                (rows.iter_mut().zip(columns)).for_each(|(x, y)| (*x, *y) = (*x | *y, *x | *y));
            }
        }
        job.max(&mut used)?;
        let (rows, columns) = used.split_at_mut(m);
        let (rows, columns) = (Kept::of(job, rows, spare)?, Kept::of(job, columns, spare)?);
        let shape = [rows.0.len(), columns.0.len()];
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

/// The positions along one side that are kept, ascending.
pub struct Kept<'j>(Buffer<'j, i64>);

impl<'j> Kept<'j> {
    fn of(job: &'j Job, used: &mut [u8], spare: usize) -> Result<Self> {
        (used.iter_mut().filter(|used| **used == 0).take(spare)).for_each(|used| *used = 1);
        let positions = || (0..used.len()).filter(|&position| used[position] != 0);
        let mut kept = job.buffer(positions().count())?;
        (kept.iter_mut().zip(positions())).for_each(|(to, position)| *to = position as i64);
        Ok(Self(kept))
    }

    fn number(&self, position: usize) -> Option<usize> {
        self.0.binary_search(&(position as i64)).ok()
    }

    /// The elements of a whole vector that are kept.
    pub fn pick(&self, job: &'j Job, whole: &[f64]) -> Result<Buffer<'j, f64>> {
        let mut picked = job.buffer(self.0.len())?;
        (picked.iter_mut().zip(&*self.0)).for_each(|(to, &at)| *to = whole[at as usize]);
        Ok(picked)
    }

    /// Collective. The vectors of `length` that have the rows of `x` where they were kept from.
    pub fn spread<T: Real>(
        &self,
        job: &'j Job,
        x: &Part<T>,
        (length, layout): (usize, Layout),
    ) -> Result<ArrayMut<'j, T>> {
        let mut whole = job.zeros(&[length, x.info().columns], layout)?;
        let mut selection = job.sparse_appender_of(self.0.len())?;
        let (mut new, most) = (NewRows::default(), panel_weight(job));
        each_run(&whole, 0..whole.info().local_rows, |run, first| {
            (first..first + run.len()).try_for_each(|position| {
                new.push(self.number(position).map(|number| (number, T::one())));
                new.flush_at(most, &mut selection)
            })
        })?;
        new.flush_at(0, &mut selection)?;
        Thin::new(&*selection.finish_as(&whole)?).times(x, &mut whole)?;
        Ok(whole)
    }
}
