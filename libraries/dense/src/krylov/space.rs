//! How the elements of vectors are spread over the ranks.

use std::ops::Range;

use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2, s};
use alchemist_sdk::{Array, ArrayMut, Job, Layout, Part, Real, Result};

use crate::rows;

/// Vectors are the columns of a matrix in rows, of which each rank holds some.
pub struct Space<'j, T> {
    /// An array with these rows and no columns.
    rows: Array<'j, T>,
    /// The positions of the local rows.
    runs: Vec<Range<usize>>,
}

impl<'j, T: Real> Space<'j, T> {
    /// Collective. Vectors of `length`, in even shares.
    pub fn even(job: &'j Job, length: usize) -> Result<Self> {
        Self::new(job.zeros(&[length, 0], Layout::rows())?.freeze())
    }

    /// Collective. Vectors that lie as the columns of `a` do. None of its rows may be absent.
    pub fn of(a: &Part<'j, T>) -> Result<Self> {
        let rows = a.job().zeros(&[a.info().rows, 0], Layout::rows_of(a))?;
        Self::new(rows.freeze())
    }

    fn new(rows: Array<'j, T>) -> Result<Self> {
        let (mut runs, mut local) = (Vec::new(), 0);
        while local < rows.info().local_rows {
            let run = rows.positions(local)?;
            local += run.len();
            runs.push(run);
        }
        Ok(Self { rows, runs })
    }

    pub(crate) fn job(&self) -> &'j Job {
        self.rows.job()
    }

    pub fn length(&self) -> usize {
        self.rows.info().rows
    }

    pub fn local_length(&self) -> usize {
        self.rows.info().local_rows
    }

    pub fn layout(&self) -> Layout<'_> {
        Layout::rows_of(&self.rows)
    }

    /// Collective.
    pub fn zeros(&self, vectors: usize) -> Result<ArrayMut<'j, T>> {
        self.job().zeros(&[self.length(), vectors], self.layout())
    }

    /// Collective. The first vectors of `x`, and then zeros if it has fewer than `vectors`.
    pub(crate) fn resized(&self, x: &Part<T>, vectors: usize) -> Result<ArrayMut<'j, T>> {
        let (mut resized, both) = (self.zeros(vectors)?, vectors.min(x.info().columns));
        rows::zip_mut(x, &mut resized, |from, mut to| {
            (to.slice_mut(s![.., ..both])).assign(&from.slice(s![.., ..both]));
            Ok(())
        })?;
        Ok(resized)
    }

    /// Each run of local rows with consecutive positions: its first local row, and the positions.
    pub fn runs(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.runs.iter().scan(0, |local, run| {
            *local += run.len();
            Some((*local - run.len(), run.clone()))
        })
    }

    /// Collective. Sets the contiguous `whole` on every rank, from each one's `local` rows.
    pub fn gather(&self, local: ArrayView2<T>, mut whole: ArrayViewMut2<T>) -> Result<()> {
        whole.fill(T::zero());
        self.place((0, local), (0, whole.view_mut()));
        (self.job()).sum(whole.as_slice_memory_order_mut().expect("contiguous"))
    }

    /// Collective. Sets `local` to this rank's rows of the sum of every rank's contiguous `whole`.
    pub(crate) fn scatter_sum(
        &self,
        mut whole: ArrayViewMut2<T>,
        local: ArrayViewMut2<T>,
    ) -> Result<()> {
        (self.job()).sum(whole.as_slice_memory_order_mut().expect("contiguous"))?;
        self.take((0, whole.view()), (0, local));
        Ok(())
    }

    /// Copies what some local rows have in common with a window on the whole vectors. The first
    /// comes with its first local row, and the second with its first position.
    pub(crate) fn place(
        &self,
        local: (usize, ArrayView2<T>),
        mut window: (usize, ArrayViewMut2<T>),
    ) {
        let overlaps = self.overlaps((local.0, local.1.nrows()), (window.0, window.1.nrows()));
        for (from, to) in overlaps {
            (window.1.slice_mut(s![to, ..])).assign(&local.1.slice(s![from, ..]));
        }
    }

    /// The reverse of `place`.
    pub(crate) fn take(
        &self,
        window: (usize, ArrayView2<T>),
        mut local: (usize, ArrayViewMut2<T>),
    ) {
        let overlaps = self.overlaps((local.0, local.1.nrows()), (window.0, window.1.nrows()));
        for (to, from) in overlaps {
            (local.1.slice_mut(s![to, ..])).assign(&window.1.slice(s![from, ..]));
        }
    }

    /// Each argument is a start and a count, and each range is counted from that start.
    fn overlaps(
        &self,
        (start, count): (usize, usize),
        (first, length): (usize, usize),
    ) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        self.runs().filter_map(move |(local, run)| {
            let offset = run.start - local;
            let from = run.start.max(start + offset).max(first);
            let to = run.end.min(start + count + offset).min(first + length);
            let local = || from - offset - start..to - offset - start;
            (from < to).then(|| (local(), from - first..to - first))
        })
    }

    /// Fills `columns` of the local rows, given in pieces, with numbers uniform on (−1, 1).
    pub(crate) fn randomise(
        &self,
        pieces: &mut [ArrayViewMut2<T>],
        columns: Range<usize>,
        random: &mut Random,
    ) {
        let keys: Vec<u64> = columns.clone().map(|_| random.key()).collect();
        let rows = pieces.iter_mut().flat_map(|piece| piece.rows_mut());
        for (mut row, position) in rows.zip(self.runs.iter().cloned().flatten()) {
            for (j, &key) in columns.clone().zip(&keys) {
                let bits = split_mix(key, position as u64).cast_signed();
                row[j] = T::of(bits as f64 / i64::MAX as f64);
            }
        }
    }
}

/// A source of random vectors. An element depends on the seed, the count of vectors drawn and its
/// position, and so not on which rank holds it.
pub struct Random {
    seed: u64,
    drawn: u64,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { seed, drawn: 0 }
    }

    fn key(&mut self) -> u64 {
        self.drawn += 1;
        split_mix(self.seed, self.drawn)
    }
}

/// Any one number of the generator SplitMix64 (Steele, Lea and Flood, 2014).
pub fn split_mix(seed: u64, number: u64) -> u64 {
    let z = seed.wrapping_add(number.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}
