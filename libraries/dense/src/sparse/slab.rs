//! Some rows of a sparse matrix, copied to every rank and found by position.

use std::ops::Range;

use alchemist_sdk::{Buffer, Part, Real, Result};

use super::walk::{each_run, walk_range};

/// The bytes of a slab for each of its entries, if each has a row to itself.
pub const MOST_BYTES: usize = 16 + 24 + 16;

pub struct Slab<'j, T> {
    /// For each row that is not empty, ascending: its position, and the range of its entries.
    rows: Buffer<'j, i64>,
    /// The first row in each range of 2^`shift` positions. There are about as many as rows.
    buckets: Buffer<'j, i64>,
    shift: u32,
    columns: Buffer<'j, i64>,
    values: Buffer<'j, T>,
}

impl<'j, T: Real> Slab<'j, T> {
    /// Collective. Takes from the front of each rank's `unsent` rows, until they have `quota`
    /// entries or more.
    pub fn next(b: &Part<'j, T>, unsent: &mut Range<usize>, quota: usize) -> Result<Self> {
        let (job, first) = (b.job(), unsent.start);
        let mut sizes = vec![[0i64; 2]; job.ranks()];
        let [rows, entries] = &mut sizes[job.rank()];
        while unsent.start < unsent.end && (*entries as usize) < quota {
            let panel = b.sparse_panel(unsent.start)?;
            for ends in panel.view().starts.windows(2) {
                if *entries as usize >= quota {
                    break;
                }
                *rows += i64::from(ends[0] < ends[1]);
                *entries += (ends[1] - ends[0]) as i64;
                unsent.start += 1;
            }
        }
        job.sum(sizes.as_flattened_mut())?;
        let before = |rank: usize, i: usize| sizes[..rank].iter().map(|n| n[i] as usize).sum();
        let [rows, entries]: [usize; 2] = [0, 1].map(|i| before(job.ranks(), i));
        let (length, most) = (b.info().rows, rows.max(1));
        let shift = length.div_ceil(most).max(1).ilog2();
        let mut slab = Self {
            rows: job.buffer(3 * rows)?,
            buckets: job.buffer((length >> shift) + 2)?,
            shift,
            columns: job.buffer(entries)?,
            values: job.buffer(entries)?,
        };
        slab.fill(
            b,
            first..unsent.start,
            [0, 1].map(|i| before(job.rank(), i)),
        )?;
        for rank in 0..job.ranks() {
            let [rows, entries] = [0, 1].map(|i| before(rank, i)..before(rank + 1, i));
            job.broadcast(rank, &mut slab.rows[3 * rows.start..3 * rows.end])?;
            job.broadcast(rank, &mut slab.columns[entries.clone()])?;
            job.broadcast(rank, &mut slab.values[entries])?;
        }
        let rows = slab.rows.as_chunks_mut::<3>().0;
        rows.sort_unstable();
        (rows.iter()).for_each(|row| slab.buckets[(row[0] as usize >> shift) + 1] += 1);
        (1..slab.buckets.len()).for_each(|i| slab.buckets[i] += slab.buckets[i - 1]);
        Ok(slab)
    }

    /// Writes some local rows, from the given row and entry on.
    fn fill(
        &mut self,
        b: &Part<T>,
        own: Range<usize>,
        [mut row, mut entry]: [usize; 2],
    ) -> Result<()> {
        walk_range(b, own, |start, rows| {
            each_run(b, start..start + rows.rows(), |run, first| {
                for (i, position) in run.zip(first..) {
                    let before = entry;
                    for (column, value) in rows.row(i - start) {
                        (self.columns[entry], self.values[entry]) = (column as i64, value);
                        entry += 1;
                    }
                    if entry > before {
                        self.rows.as_chunks_mut().0[row] =
                            [position, before, entry].map(|n| n as i64);
                        row += 1;
                    }
                }
                Ok(())
            })
        })
    }

    pub fn view(&self) -> SlabView<'_, T> {
        SlabView {
            rows: self.rows.as_chunks().0,
            buckets: &self.buckets,
            shift: self.shift,
            columns: &self.columns,
            values: &self.values,
        }
    }
}

/// A [`Slab`] in a form that threads can share.
#[derive(Clone, Copy)]
pub struct SlabView<'a, T> {
    rows: &'a [[i64; 3]],
    buckets: &'a [i64],
    shift: u32,
    columns: &'a [i64],
    values: &'a [T],
}

impl<T: Copy> SlabView<'_, T> {
    /// The columns and values of a row. There are none unless the slab has it.
    pub fn row(self, position: usize) -> impl ExactSizeIterator<Item = (usize, T)> {
        let ends = &self.buckets[position >> self.shift..];
        let rows = &self.rows[ends[0] as usize..ends[1] as usize];
        let found = rows.binary_search_by_key(&(position as i64), |row| row[0]);
        let entries = found.map_or(0..0, |i| rows[i][1] as usize..rows[i][2] as usize);
        let pairs = self.columns[entries.clone()]
            .iter()
            .zip(&self.values[entries]);
        pairs.map(|(&column, &value)| (column as usize, value))
    }
}
