//! Where the rows of an array lie.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::rc::Rc;

use alchemist_dense::sparse::each_run;
use alchemist_sdk::{Array, Dtype, Job, Layout, Result};

use super::keys;
use crate::program::Slice;

/// The server's row map, as far as this rank knows it.
pub struct Frame<'j> {
    /// Any array with that map.
    pub handle: Rc<Array<'j>>,
    /// The positions of this rank's rows.
    pub runs: Vec<Range<usize>>,
    /// The local row at which each run starts.
    firsts: Vec<usize>,
    /// Every rank's runs, unless rows are absent: then they may be too many.
    pub everyones: Option<Vec<Vec<Range<usize>>>>,
    /// Equal for frames that place every row alike.
    pub class: u64,
}

/// The positions of a rank's rows, for any thread.
#[derive(Clone, Copy)]
pub struct Positions<'a> {
    runs: &'a [Range<usize>],
    firsts: &'a [usize],
}

impl Positions<'_> {
    /// Of the local rows from this one on.
    pub fn from(self, local_row: usize) -> impl Iterator<Item = usize> + Clone {
        let at = (self.firsts.partition_point(|&first| first <= local_row)).saturating_sub(1);
        let runs = self.runs[at..].iter().zip(&self.firsts[at..]);
        runs.flat_map(move |(run, &first)| run.start + local_row.saturating_sub(first)..run.end)
    }
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl<'j> Frame<'j> {
    /// Collective.
    pub fn of(handle: Rc<Array<'j>>) -> Result<Self> {
        let (info, mut runs, mut firsts) = (handle.info(), Vec::new(), Vec::new());
        each_run(&handle, 0..info.local_rows, |rows, position| {
            firsts.push(rows.start);
            runs.push(position..position + rows.len());
            Ok(())
        })?;
        let is_full = info.stored_rows == info.rows;
        let ends = runs.iter().flat_map(|run| [run.start, run.end]);
        let told: Vec<i64> = match is_full {
            true => ends.map(|end| end as i64).collect(),
            false => vec![digest(&runs) as i64],
        };
        let told = handle.job().gather(&told)?;
        let told: Vec<&[i64]> = told.iter().map(|words| &words[..]).collect();
        let run = |ends: &[i64]| ends[0] as usize..ends[1] as usize;
        let everyones = told.iter().map(|ends| ends.chunks(2).map(run).collect());
        Ok(Self {
            everyones: is_full.then(|| everyones.collect()),
            class: digest((info.rows, &told)),
            handle,
            runs,
            firsts,
        })
    }

    /// Collective. One range of rows a rank.
    pub fn even(job: &'j Job, rows: usize) -> Result<Self> {
        let handle = job.untyped_zeros(Dtype::Bool, &[rows, 0], Layout::rows())?;
        Self::of(handle.freeze().into())
    }

    /// Collective. A frame for some of these rows, with their keys and with none absent. They stay
    /// on their ranks if the server can express that, which is when the ranks are in order.
    pub fn sliced(&self, rows: Slice) -> Result<Self> {
        let job = self.handle.job();
        let Some(everyones) = &self.everyones else {
            return Self::even(job, rows.count);
        };
        // Arrays of no columns carry the map along, and with it which send it came from.
        let empty = job.untyped_zeros(Dtype::Bool, &[self.rows(), 0], self.layout())?;
        let mut handle = empty.freeze().reshape(&[rows.count, 0])?;
        let taken = everyones.iter().flatten().map(|run| rows.within(run));
        if (taken.filter(|places| !places.is_empty())).is_sorted_by_key(|places| places.start) {
            let own = self.runs.iter().map(|run| rows.within(run).len()).sum();
            handle = handle.convert(Layout::row_blocks(own)).untyped()?;
        }
        let mut frame = Self::of(handle.into())?;
        if let Some(keyed) = keys::take(self, rows, &frame)? {
            frame.handle = keyed.into();
        }
        Ok(frame)
    }

    pub fn layout(&self) -> Layout<'_> {
        Layout::rows_of(&self.handle)
    }

    pub fn positions(&self) -> Positions<'_> {
        let (runs, firsts) = (&self.runs, &self.firsts);
        Positions { runs, firsts }
    }

    pub fn rows(&self) -> usize {
        self.handle.info().rows
    }

    pub fn stored_rows(&self) -> usize {
        self.handle.info().stored_rows
    }

    pub fn is_full(&self) -> bool {
        self.everyones.is_some()
    }

    /// This rank's positions among `rows`, as runs, each with its first local row.
    pub fn among(&self, rows: Range<usize>) -> impl Iterator<Item = (Range<usize>, usize)> {
        let skipped = self.runs.partition_point(|run| run.end <= rows.start);
        let runs = self.runs[skipped..].iter().zip(&self.firsts[skipped..]);
        runs.map_while(move |(run, first)| {
            let own = run.start.max(rows.start)..run.end.min(rows.end);
            let local = first + own.start - run.start;
            (!own.is_empty()).then_some((own, local))
        })
    }

    /// Collective. The place in `rows` of the first that is absent, or their count.
    pub fn first_absent(&self, rows: Slice) -> Result<usize> {
        let mut place = 0;
        loop {
            let mut end = place;
            while end < rows.count {
                let row = rows.at(end);
                let at = self.runs.partition_point(|run| run.end <= row);
                match self.runs.get(at).filter(|run| run.contains(&row)) {
                    Some(run) => end = rows.within(run).end,
                    None => break,
                }
            }
            let mut furthest = [end as i64];
            self.handle.job().max(&mut furthest)?;
            if furthest[0] as usize == place {
                return Ok(place);
            }
            place = furthest[0] as usize;
        }
    }

    /// Collective. Whether every row that `other` stores is stored here too.
    pub fn covers(&self, other: &Self) -> Result<bool> {
        if self.is_full() || self.class == other.class {
            return Ok(true);
        }
        let job = self.handle.job();
        let mut marks = job.zeros::<u8>(&[other.rows()], other.layout())?;
        for panel in marks.panels_mut() {
            panel?.view_mut().fill(1);
        }
        let marks = marks.freeze().convert(self.layout()).shared::<u8>()?;
        let mut count = [0];
        for panel in marks.panels() {
            count[0] += (panel?.view().iter().map(|&mark| i64::from(mark))).sum::<i64>();
        }
        job.sum(&mut count)?;
        Ok(count[0] as usize == other.stored_rows())
    }
}
