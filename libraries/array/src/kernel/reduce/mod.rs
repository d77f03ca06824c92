//! Reductions, as summaries of elements that can be merged in any order.
//!
//! The caller owns the states, as plain words, so they count against its memory budget and can
//! travel between ranks.

mod extreme;
mod feed;
mod moments;
mod product;
mod sum;
mod walk;

use std::slice;

use alchemist_dense::vectorised;
use alchemist_sdk::{Dtype, Element, Result};

use super::block::{Block, BlockMut};
use super::number::{Float, Number, by_dtype};
use extreme::{Extreme, Place, Truth};
use moments::{Mean, Variance};
use product::Product;
use sum::{Sum, Wrapping, short_sums};
use walk::{LANES, Run, STRIP, Single, Strip, Walk};

/// The elements of a run that are summarised at once. Each lane then adds 16 in the plain way, as
/// in NumPy's pairwise sum.
const RUN_PIECE: usize = 16 * LANES;

/// What a reduction knows of some elements of one cell.
///
/// # Safety
/// It is `repr(C)`, and made only of `i64`s and `f64`s.
unsafe trait Summary: Copy {
    type Element: Number;
    type Output: Element;

    /// That of no elements.
    const EMPTY: Self;

    /// By its number, that of each cell of `walk`, whose elements are at positions from `first`.
    fn of<const N: usize>(walk: impl Walk<Self::Element, N>, first: u64) -> impl Fn(usize) -> Self;

    /// That of `count` zeros, at least one, from position `first`.
    fn of_zeros(_count: u64, first: u64) -> Self {
        Self::of(Single(Self::Element::default()), first)(0)
    }

    fn merge(self, other: Self) -> Self;

    fn finish(self, correction: f64) -> Result<Self::Output>;
}

/// The loops of one reduction on one element type. A cell's state is `words()` consecutive words.
#[derive(Clone, Copy)]
pub struct Reducer {
    result: Dtype,
    words: usize,
    correction: f64,
    clear: fn(&mut [i64]),
    /// Overwrites one state with that of a run, whose first position is given.
    of_run: fn(&mut [i64], Block, u64),
    /// Overwrites `STRIP` states with those of a `Strip` of so many rows, so far apart.
    of_strip: fn(&mut [i64], Block, usize, usize, u64),
    /// If there is a quicker way to `reduce` runs of at most `SHORT` elements.
    of_short_runs: Option<fn(Block, usize, BlockMut)>,
    feed_zeros: fn(&mut [i64], u64, u64),
    feed_entries: fn(&mut [i64], Block, &[i64], &[i64]),
    merge: fn(&mut [i64], &[i64]),
    finish: fn(&[i64], f64, BlockMut) -> Result<()>,
}

impl Reducer {
    /// `None` if there is no such reduction of that type. A variance divides by the count less
    /// `correction`.
    pub fn find(kind: &str, dtype: Dtype, skip_nan: bool, correction: f64) -> Option<Self> {
        let found = match (kind, dtype, skip_nan) {
            ("all", ..) => by_dtype!(dtype, T => Self::new::<Truth<T, true>>()),
            ("any", ..) => by_dtype!(dtype, T => Self::new::<Truth<T, false>>()),
            (_, Dtype::Float64, false) => Self::of_floats::<f64, false>(kind)?,
            (_, Dtype::Float64, true) => Self::of_floats::<f64, true>(kind)?,
            (_, Dtype::Float32, false) => Self::of_floats::<f32, false>(kind)?,
            (_, Dtype::Float32, true) => Self::of_floats::<f32, true>(kind)?,
            ("sum", Dtype::Int64, _) => Self::new::<Wrapping<false>>(),
            ("prod", Dtype::Int64, _) => Self::new::<Wrapping<true>>(),
            (_, Dtype::Int64, _) => Self::of_ordered::<i64, false>(kind)?,
            _ => Self::of_ordered::<u8, false>(kind)?,
        };
        Some(Self {
            correction,
            ..found
        })
    }

    fn of_floats<T: Float, const SKIP: bool>(kind: &str) -> Option<Self> {
        match kind {
            "sum" => Some(Self {
                of_short_runs: (!SKIP).then_some(short_sums::<T>),
                ..Self::new::<Sum<T, SKIP>>()
            }),
            "prod" => Some(Self::new::<Product<T, SKIP>>()),
            "mean" => Some(Self::new::<Mean<T, SKIP>>()),
            "var" => Some(Self::new::<Variance<T, SKIP>>()),
            _ => Self::of_ordered::<T, SKIP>(kind),
        }
    }

    fn of_ordered<T: Number, const SKIP: bool>(kind: &str) -> Option<Self> {
        match kind {
            "min" => Some(Self::new::<Extreme<T, false, SKIP>>()),
            "max" => Some(Self::new::<Extreme<T, true, SKIP>>()),
            "argmin" => Some(Self::new::<Place<T, false, SKIP>>()),
            "argmax" => Some(Self::new::<Place<T, true, SKIP>>()),
            _ => None,
        }
    }

    fn new<S: Summary>() -> Self {
        Self {
            result: S::Output::DTYPE,
            words: size_of::<S>() / size_of::<i64>(),
            correction: 0.0,
            clear: |states| typed_mut(states).fill(S::EMPTY),
            of_run: of_run::<S>,
            of_strip: of_strip::<S>,
            of_short_runs: None,
            feed_zeros: |state, count, first| {
                let state = &mut typed_mut::<S>(state)[0];
                *state = state.merge(S::of_zeros(count, first));
            },
            feed_entries: |states, block, cells, positions| {
                let states = typed_mut::<S>(states);
                for ((&x, &cell), &at) in block.values().iter().zip(cells).zip(positions) {
                    let state = &mut states[cell as usize];
                    *state = state.merge(S::of(Single(x), at as u64)(0));
                }
            },
            merge: |states, others| {
                for (state, &other) in typed_mut::<S>(states).iter_mut().zip(typed(others)) {
                    *state = state.merge(other);
                }
            },
            finish: |states, correction, out| {
                for (out, state) in out.values().iter_mut().zip(typed::<S>(states)) {
                    *out = state.finish(correction)?;
                }
                Ok(())
            },
        }
    }

    pub fn result(&self) -> Dtype {
        self.result
    }

    pub fn words(&self) -> usize {
        self.words
    }

    /// Makes every state that of no elements.
    pub fn clear(&self, states: &mut [i64]) {
        (self.clear)(states)
    }

    /// Feeds one cell `count` zeros, of which the first is at position `first`.
    pub fn feed_zeros(&self, state: &mut [i64], count: u64, first: u64) {
        if count > 0 {
            (self.feed_zeros)(state, count, first)
        }
    }

    /// Feeds each element of `block` to its own one of `cells`, at its own one of `positions`.
    pub fn feed_entries(&self, states: &mut [i64], block: Block, cells: &[i64], positions: &[i64]) {
        assert!(cells.len() == block.len() && positions.len() == block.len());
        (self.feed_entries)(states, block, cells, positions)
    }

    /// Cell by cell, `states` take in `others`.
    pub fn merge(&self, states: &mut [i64], others: &[i64]) {
        assert!(states.len() == others.len());
        (self.merge)(states, others)
    }

    /// Fails where NumPy does: for an extreme of nothing, or its place among nothing but NaN.
    pub fn finish(&self, states: &[i64], out: BlockMut) -> Result<()> {
        (self.finish)(&states[..out.len() * self.words], self.correction, out)
    }
}

fn of_run<S: Summary>(state: &mut [i64], block: Block, first: u64) {
    vectorised(
        #[inline(always)]
        move || {
            let mut so_far = S::EMPTY;
            for (index, piece) in block.values().chunks(RUN_PIECE).enumerate() {
                so_far = so_far.merge(S::of(Run(piece), first + (index * RUN_PIECE) as u64)(0));
            }
            typed_mut(state)[0] = so_far;
        },
    )
}

fn of_strip<S: Summary>(states: &mut [i64], block: Block, rows: usize, stride: usize, first: u64) {
    let (strip, states) = (
        Strip::new(block.values(), rows, stride),
        &mut typed_mut(states)[..STRIP],
    );
    vectorised(
        #[inline(always)]
        move || {
            let summary = S::of(strip, first);
            for (cell, state) in states[..STRIP].iter_mut().enumerate() {
                *state = summary(cell);
            }
        },
    )
}

fn typed<S: Summary>(words: &[i64]) -> &[S] {
    // SAFETY: a `Summary` is made of words, and any bits are one.
    unsafe { slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words) / size_of::<S>()) }
}

fn typed_mut<S: Summary>(words: &mut [i64]) -> &mut [S] {
    let len = size_of_val(words) / size_of::<S>();
    // SAFETY: as in `typed`, and a `Summary` has no padding.
    unsafe { slice::from_raw_parts_mut(words.as_mut_ptr().cast(), len) }
}
