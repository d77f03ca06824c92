//! Least and greatest elements, their places, and `all` and `any`.

use std::marker::PhantomData;

use alchemist_sdk::{Error, Result};

use super::Summary;
use super::walk::Walk;
use crate::kernel::number::Number;

/// The position of the extreme of no elements.
const NOWHERE: i64 = i64::MAX;

/// The least or greatest element. NaN beats every number, or with `SKIP` loses to every one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Extreme<T, const MAX: bool, const SKIP: bool> {
    bits: i64,
    /// That of its first occurrence in a `Place`. Otherwise that of any element.
    position: i64,
    element: PhantomData<T>,
}

impl<T: Number, const MAX: bool, const SKIP: bool> Extreme<T, MAX, SKIP> {
    /// Whether `x` is strictly better than `best`.
    #[inline(always)]
    fn beats(x: T, best: T) -> bool {
        let (winner, loser) = if SKIP { (best, x) } else { (x, best) };
        (if MAX { x > best } else { x < best }) | (winner.is_missing() & !loser.is_missing())
    }

    #[inline(always)]
    fn values<const N: usize>(walk: impl Walk<T, N>) -> [T; N] {
        let worst = match (SKIP, MAX) {
            // All ones is a NaN, and only floats skip.
            (true, _) => T::from_word(-1),
            (false, true) => T::LOWEST,
            (false, false) => T::HIGHEST,
        };
        let better = |best: T, x: T| {
            let by_nan = if SKIP {
                best.is_missing()
            } else {
                x.is_missing()
            };
            let by_order = if MAX { x > best } else { x < best };
            if by_order | by_nan { x } else { best }
        };
        walk.fold(worst, |best, x, _, _| better(best, x.canonical()), better)
    }

    #[inline(always)]
    fn new(value: T, position: u64) -> Self {
        Self {
            bits: value.to_word(),
            position: position as i64,
            element: PhantomData,
        }
    }

    #[inline(always)]
    fn value(self) -> T {
        T::from_word(self.bits)
    }

    #[cold]
    fn of_nothing() -> Error {
        Error::input(format!(
            "an axis of length 0 has no {}; check the size first",
            if MAX { "maximum" } else { "minimum" }
        ))
    }
}

// SAFETY: it is two integers.
unsafe impl<T: Number, const MAX: bool, const SKIP: bool> Summary for Extreme<T, MAX, SKIP> {
    type Element = T;
    type Output = T;

    const EMPTY: Self = Self {
        bits: 0,
        position: NOWHERE,
        element: PhantomData,
    };

    #[inline(always)]
    fn of<const N: usize>(walk: impl Walk<T, N>, first: u64) -> impl Fn(usize) -> Self {
        let values = Self::values(walk);
        move |cell| Self::new(values[cell], first)
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        let (early, late) = if self.position <= other.position {
            (self, other)
        } else {
            (other, self)
        };
        let wins = (late.position != NOWHERE) & Self::beats(late.value(), early.value());
        if wins { late } else { early }
    }

    #[inline(always)]
    fn finish(self, _: f64) -> Result<T> {
        match self.position {
            NOWHERE => Err(Self::of_nothing()),
            _ => Ok(self.value()),
        }
    }
}

/// Where an `Extreme` first occurs.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Place<T, const MAX: bool, const SKIP: bool>(Extreme<T, MAX, SKIP>);

// SAFETY: it is an `Extreme`.
unsafe impl<T: Number, const MAX: bool, const SKIP: bool> Summary for Place<T, MAX, SKIP> {
    type Element = T;
    type Output = i64;

    const EMPTY: Self = Self(Extreme::EMPTY);

    #[inline(always)]
    fn of<const N: usize>(walk: impl Walk<T, N>, first: u64) -> impl Fn(usize) -> Self {
        let values = Extreme::<T, MAX, SKIP>::values(walk);
        let earliest = |earliest: u32, x: T, cell: usize, index: u32| {
            let found = (x.canonical() == values[cell]) | (!SKIP & x.is_missing());
            earliest.min(if found { index } else { u32::MAX })
        };
        let indices = walk.fold(u32::MAX, earliest, u32::min);
        move |cell| Self(Extreme::new(values[cell], first + u64::from(indices[cell])))
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        Self(self.0.merge(other.0))
    }

    #[inline(always)]
    fn finish(self, correction: f64) -> Result<i64> {
        if self.0.finish(correction)?.is_missing() && SKIP {
            return Err(Error::input(
                "all-NaN slice encountered: it has no extreme to find; mask it or fill it first",
            ));
        }
        Ok(self.0.position)
    }
}

/// Whether `all` or `any` has met an element that decides it: a false one, or a true one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Truth<T, const ALL: bool>(i64, PhantomData<T>);

// SAFETY: it is one integer.
unsafe impl<T: Number, const ALL: bool> Summary for Truth<T, ALL> {
    type Element = T;
    type Output = u8;

    const EMPTY: Self = Self(0, PhantomData);

    #[inline(always)]
    fn of<const N: usize>(walk: impl Walk<T, N>, _: u64) -> impl Fn(usize) -> Self {
        let step = |met: u8, x: T, _, _| met | u8::from(x.is_true() != ALL);
        let met = walk.fold(0, step, |a, b| a | b);
        move |cell| Self(met[cell].into(), PhantomData)
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        Self(self.0 | other.0, PhantomData)
    }

    #[inline(always)]
    fn finish(self, _: f64) -> Result<u8> {
        Ok(u8::from((self.0 != 0) != ALL))
    }
}
