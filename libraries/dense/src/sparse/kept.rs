//! The rows or columns of a sparse matrix that have entries. Finding them takes memory for the
//! entries alone, however long the side is.

use std::rc::Rc;

use alchemist_sdk::{Array, ArrayMut, Buffer, Job, Layout, NewRows, Part, Real, Result};

use super::build::{map_rows_to, panel_weight};
use super::{Thin, each_entry, each_run};

/// A side shorter than this costs nothing worth saving.
pub(super) const LEAST_SIDE: usize = 1 << 12;

/// The positions along one side that are kept, ascending, on every rank.
#[derive(Clone)]
pub struct Kept<'j>(Rc<Buffer<'j, i64>>);

impl<'j> Kept<'j> {
    /// Collective. The `places` that each entry's row and column give on a side of this `length`,
    /// and the first `spare` others.
    pub(super) fn of<T: Real, const N: usize>(
        a: &Part<'j, T>,
        (length, spare): (usize, usize),
        places: impl Fn(usize, usize) -> [usize; N],
    ) -> Result<Self> {
        let job = a.job();
        let (mut listed, mut count) = (job.buffer(N * a.info().local_entries)?, 0);
        each_entry(a, |i, j, _| {
            listed[count..count + N].copy_from_slice(&places(i, j).map(|place| place as i64));
            count += N;
        })?;
        let (own, mut counts) = (distinct(&mut listed), vec![0; job.ranks()]);
        counts[job.rank()] = own.len() as i64;
        job.sum(&mut counts)?;
        let before = |rank: usize| counts[..rank].iter().sum::<i64>() as usize;
        let mut all = job.buffer(before(job.ranks()))?;
        all[before(job.rank())..][..own.len()].copy_from_slice(own);
        drop(listed);
        job.sum(&mut all)?;

        let used = distinct(&mut all);
        let mut kept = job.buffer(used.len() + spare.min(length - used.len()))?;
        let unused = (0..).filter(|position| used.binary_search(position).is_err());
        (kept.iter_mut().zip(used.iter().copied().chain(unused))).for_each(|(to, at)| *to = at);
        kept.sort_unstable();
        Ok(Self(kept.into()))
    }

    /// Collective. The columns that have entries, and an empty one. `None` unless `a` is sparse, and
    /// a rank's share of its columns outnumbers its entries and `others` that `select` is to copy.
    pub fn if_few_columns<T: Real>(a: &Part<'j, T>, others: usize) -> Result<Option<Self>> {
        let (info, share) = (a.info(), a.info().columns / a.job().ranks());
        let are_few = (info.entries).is_some_and(|entries| share > LEAST_SIDE + entries + others);
        (are_few.then(|| Self::of(a, (info.columns, 1), |_, j| [j]))).transpose()
    }

    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    /// Collective. The matrix of these columns of `a`, whose rows stay.
    pub fn select<T: Real>(&self, a: &Part<'j, T>) -> Result<Array<'j, T>> {
        map_rows_to(self.count(), a, a, |row, _, new| {
            new.push((row.row(0)).filter_map(|(j, x)| Some((self.number(j)?, x))));
        })
    }

    /// Where `position` is among those that are kept.
    pub fn number(&self, position: usize) -> Option<usize> {
        self.0.binary_search(&(position as i64)).ok()
    }

    /// The elements of a whole vector that are kept.
    pub(crate) fn pick(&self, job: &'j Job, whole: &[f64]) -> Result<Buffer<'j, f64>> {
        let mut picked = job.buffer(self.0.len())?;
        (picked.iter_mut().zip(self.0.iter())).for_each(|(to, &at)| *to = whole[at as usize]);
        Ok(picked)
    }

    /// Collective. The vectors of `length` that have the rows of `x` where they were kept from.
    pub(crate) fn spread<T: Real>(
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

/// Sorts `values`, and moves one of each to the front.
fn distinct(values: &mut [i64]) -> &[i64] {
    values.sort_unstable();
    let mut count = 0;
    for i in 0..values.len() {
        if values[..count].last() != Some(&values[i]) {
            values[count] = values[i];
            count += 1;
        }
    }
    &values[..count]
}
