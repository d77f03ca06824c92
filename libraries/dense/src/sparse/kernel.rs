//! Products of some sparse rows with a few vectors, which are the columns of a row-major matrix.
//!
//! Each entry reaches to a random row of that matrix, so the work is bound by the cache. The
//! vectors go in groups whose sums stay in registers.

use std::array;

use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2};
use alchemist_sdk::{Csr, Index, Indices, Real};

use crate::Region;

/// Entries of a row that are added in the plain way. The sums of such runs are then added.
const PLAIN_ENTRIES: usize = 1024;
/// How far the cache is filled in advance. That saved a fifth of a pass, at 32 entries or at 64.
const AHEAD: usize = 32;

/// Runs `$body` on each `$row`, with its number `$i`, whichever size the indices have.
macro_rules! each_row {
    ($a:expr, |$i:ident, $row:ident| $body:expr) => {
        match $a.rows.indices {
            Indices::Narrow(indices) => $a.each(indices).for_each(|($i, $row)| $body),
            Indices::Wide(indices) => $a.each(indices).for_each(|($i, $row)| $body),
        }
    };
}

/// Runs `$body` on groups that cover `$width` vectors: `$count` of them, from the one `$at`.
macro_rules! each_group {
    ($width:expr, |$at:ident, $count:ident| $body:expr) => {{
        let mut $at = 0;
        each_group!($width, $at, $count, $body, 8 4 2 1)
    }};
    ($width:expr, $at:ident, $count:ident, $body:expr, $($size:literal)*) => {{$(
        while $width - $at >= $size {
            const $count: usize = $size;
            $body;
            $at += $size;
        }
    )*}};
}

/// Rows whose values are multiplied by `scale` as they are read.
#[derive(Clone, Copy)]
pub struct Scaled<'a, T> {
    pub rows: Csr<'a, T>,
    pub scale: f64,
}

impl<'a, T: Real> Scaled<'a, T> {
    /// Y ← Y + A X − 1 offsetsᵀ.
    pub fn multiply<X: Real>(self, x: &[X], offsets: &[f64], mut y: ArrayViewMut2<X>) {
        let width = offsets.len();
        each_row!(self, |i, row| each_group!(width, |at, W| {
            let sums = row.dot::<X, W>(x, width, at);
            (0..W).for_each(|l| y[(i, at + l)] += X::of(sums[l] - offsets[at + l]));
        }));
    }

    /// Y ← Y + AᵀW. Y has one row more, which gets the sum of W's rows.
    pub fn add_transposed<X: Real>(self, w: ArrayView2<X>, y: &mut [f64]) {
        let width = w.ncols();
        let (y, totals) = y.split_at_mut(y.len() - width);
        each_row!(self, |i, row| each_group!(width, |at, W| {
            let w: [f64; W] = array::from_fn(|l| w[(i, at + l)].into());
            row.spread::<W, false>(w, y, width, at);
            (0..W).for_each(|l| totals[at + l] += w[l]);
        }));
    }

    /// As `add_transposed`, for W = A X − 1 offsetsᵀ. `both` has Y and X side by side, so that an
    /// entry finds its rows of the two in one line of the cache.
    pub fn add_gram<const W: usize>(self, offsets: [f64; W], both: &mut [f64]) {
        let (both, last) = both.split_at_mut(both.len() - 2 * W);
        each_row!(self, |_i, row| {
            let sums = row.dot::<f64, W>(both, 2 * W, W);
            let w: [f64; W] = array::from_fn(|l| sums[l] - offsets[l]);
            row.spread::<W, true>(w, both, 2 * W, 0);
            (0..W).for_each(|l| last[l] += w[l]);
        });
    }

    /// These rows' terms of Y ← Y + S X, where S is symmetric and has the triangle `region`. The
    /// rows have consecutive positions from `first`, and `both` is as above.
    pub fn add_symmetric<const W: usize>(self, (first, region): (usize, Region), both: &mut [f64]) {
        each_row!(self, |i, row| {
            let i = first + i;
            let (below, above) = (row.before(i), row.before(i + 1));
            let (read, mirrored) = match region {
                Region::Upper => (row.tail(below), row.tail(above)),
                _ => (row.head(above), row.head(below)),
            };
            let sums = read.dot::<f64, W>(both, 2 * W, W);
            let own = &mut both[2 * W * i..][..2 * W];
            (0..W).for_each(|l| own[l] += sums[l]);
            mirrored.spread::<W, true>(array::from_fn(|l| own[W + l]), both, 2 * W, 0);
        });
    }

    #[inline(always)]
    fn each<I>(self, indices: &'a [I]) -> impl Iterator<Item = (usize, Row<'a, I, T>)> {
        (0..self.rows.rows()).map(move |i| {
            let (start, end) = (self.rows.starts[i], self.rows.starts[i + 1]);
            let own = &indices[start..end];
            let row = Row {
                indices: own,
                values: &self.rows.values[start..end],
                ahead: indices.get(start + AHEAD..end + AHEAD).unwrap_or(own),
                scale: self.scale,
            };
            (i, row)
        })
    }
}

#[derive(Clone, Copy)]
struct Row<'a, I, T> {
    indices: &'a [I],
    values: &'a [T],
    /// The columns of as many later entries, of this row or another.
    ahead: &'a [I],
    scale: f64,
}

// The loops count for themselves: over zipped iterators, they were half as fast.
impl<I: Index, T: Real> Row<'_, I, T> {
    /// Its products with `W` of the `width` vectors, from the one `at`.
    #[inline(always)]
    fn dot<X: Real, const W: usize>(mut self, x: &[X], width: usize, at: usize) -> [f64; W] {
        let mut total = [0.0; W];
        loop {
            let count = self.values.len().min(PLAIN_ENTRIES);
            let (run, mut sums) = (self.head(count), [0.0; W]);
            for entry in 0..count {
                fetch::<X, W>(x, place(run.ahead[entry], width, at));
                let value = run.values[entry].into() * run.scale;
                let x = &x[place(run.indices[entry], width, at)..][..W];
                (0..W).for_each(|l| sums[l] += value * x[l].into());
            }
            (0..W).for_each(|l| total[l] += sums[l]);
            if count == self.values.len() {
                return total;
            }
            self = self.tail(count);
        }
    }

    /// Adds its multiples by `w` to those vectors, which `dot` may have left in the cache.
    #[inline(always)]
    fn spread<const W: usize, const CACHED: bool>(
        self,
        w: [f64; W],
        y: &mut [f64],
        width: usize,
        at: usize,
    ) {
        let count = self.values.len();
        let run = self.head(count);
        for entry in 0..count {
            if !CACHED {
                fetch::<f64, W>(y, place(run.ahead[entry], width, at));
            }
            let value = run.values[entry].into() * run.scale;
            let y = &mut y[place(run.indices[entry], width, at)..][..W];
            (0..W).for_each(|l| y[l] += value * w[l]);
        }
    }

    /// How many entries lie before `column`.
    fn before(self, column: usize) -> usize {
        self.indices.partition_point(|j| j.get() < column)
    }

    #[inline(always)]
    fn head(self, count: usize) -> Self {
        Self {
            indices: &self.indices[..count],
            values: &self.values[..count],
            ahead: &self.ahead[..count],
            ..self
        }
    }

    #[inline(always)]
    fn tail(self, skipped: usize) -> Self {
        Self {
            indices: &self.indices[skipped..],
            values: &self.values[skipped..],
            ahead: &self.ahead[skipped..],
            ..self
        }
    }
}

/// Starts to bring `W` elements into the cache.
#[inline(always)]
fn fetch<X, const W: usize>(_x: &[X], _first: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, which is only a hint and never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let first = _x.as_ptr().wrapping_add(_first);
        _mm_prefetch::<_MM_HINT_T0>(first.cast());
        if W > 2 {
            _mm_prefetch::<_MM_HINT_T0>(first.wrapping_add(W - 1).cast());
        }
    }
}

/// It cannot overflow, since the vectors are in memory, and a check would slow the loop.
#[inline(always)]
fn place(column: impl Index, width: usize, at: usize) -> usize {
    column.get().wrapping_mul(width).wrapping_add(at)
}
