//! Sums of floats, and sums and products of integers.

use std::marker::PhantomData;

use alchemist_sdk::Result;

use super::Summary;
use super::walk::Walk;
use crate::kernel::block::{Block, BlockMut};
use crate::kernel::loops::map;
use crate::kernel::number::Float;

/// The longest runs that `short_sums` takes.
pub const SHORT: usize = 4;

/// A sum with what its additions lost to rounding, so that its error does not grow with their number.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Compensated {
    sum: f64,
    lost: f64,
}

impl Compensated {
    #[inline(always)]
    pub const fn new(sum: f64) -> Self {
        Self { sum, lost: 0.0 }
    }

    /// Knuth's TwoSum.
    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        let sum = self.sum + other.sum;
        let taken = sum - self.sum;
        let lost = (self.sum - (sum - taken)) + (other.sum - taken);
        Self {
            sum,
            lost: self.lost + (other.lost + lost),
        }
    }

    #[inline(always)]
    pub fn value(self) -> f64 {
        // An infinite term makes the loss NaN.
        self.sum
            + if self.lost.is_finite() {
                self.lost
            } else {
                0.0
            }
    }
}

/// For each cell, the sum of `term(element, cell)` in float64. `SKIP` leaves out elements that are NaN.
#[inline(always)]
pub fn total<T: Float, const SKIP: bool, const N: usize>(
    walk: impl Walk<T, N>,
    term: impl Fn(f64, usize) -> f64,
) -> [f64; N] {
    walk.fold(
        0.0,
        #[inline(always)]
        |sum, x: T, cell, _| {
            let (x, term) = (x.into(), term(x.into(), cell));
            sum + if SKIP && f64::is_nan(x) { 0.0 } else { term }
        },
        |a, b| a + b,
    )
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sum<T, const SKIP: bool>(pub Compensated, PhantomData<T>);

// SAFETY: it is two floats.
unsafe impl<T: Float, const SKIP: bool> Summary for Sum<T, SKIP> {
    type Element = T;
    type Output = T;

    const EMPTY: Self = Self(Compensated::new(0.0), PhantomData);

    #[inline(always)]
    fn of<const N: usize>(walk: impl Walk<T, N>, _: u64) -> impl Fn(usize) -> Self {
        let sums = total::<T, SKIP, N>(walk, |x, _| x);
        move |cell| Self(Compensated::new(sums[cell]), PhantomData)
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        Self(self.0.plus(other.0), PhantomData)
    }

    #[inline(always)]
    fn finish(self, _: f64) -> Result<T> {
        Ok(T::of(self.0.value()))
    }
}

/// The sum of each run of `length` elements, such as a point's coordinates. With no states to
/// write, it is several times as fast as `Sum`.
pub fn short_sums<T: Float>(block: Block, length: usize, out: BlockMut) {
    fn sums<T: Float, const LENGTH: usize>(values: &[T], out: &mut [T]) {
        map(values.as_chunks::<LENGTH>().0, out, |run| {
            T::of(run.iter().fold(0.0, |sum, &x| sum + x.into()))
        })
    }
    let by_length: [_; SHORT] = [sums::<T, 1>, sums::<T, 2>, sums::<T, 3>, sums::<T, 4>];
    by_length[length - 1](block.values(), out.values())
}

/// A sum or product of integers, modulo 2⁶⁴.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Wrapping<const PRODUCT: bool>(i64);

// SAFETY: it is one integer.
unsafe impl<const PRODUCT: bool> Summary for Wrapping<PRODUCT> {
    type Element = i64;
    type Output = i64;

    const EMPTY: Self = Self(PRODUCT as i64);

    #[inline(always)]
    fn of<const N: usize>(walk: impl Walk<i64, N>, _: u64) -> impl Fn(usize) -> Self {
        let step = |so_far: Self, x, _, _| so_far.merge(Self(x));
        let cells = walk.fold(Self::EMPTY, step, Self::merge);
        move |cell| cells[cell]
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        Self(match PRODUCT {
            true => self.0.wrapping_mul(other.0),
            false => self.0.wrapping_add(other.0),
        })
    }

    #[inline(always)]
    fn finish(self, _: f64) -> Result<i64> {
        Ok(self.0)
    }
}
