//! Products of floats.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ops::Range;

use alchemist_sdk::Result;

use super::Summary;
use super::walk::Walk;
use crate::kernel::number::Float;

unsafe extern "C" {
    safe fn frexp(x: f64, exponent: &mut c_int) -> f64;
    safe fn ldexp(x: f64, exponent: c_int) -> f64;
}

/// The magnitudes of products that have lost no digits.
const NORMAL: Range<f64> = f64::MIN_POSITIVE..f64::INFINITY;

/// `factor` × 2^`exponent`. No partial product overflows, or else one that did would meet another's
/// zero, and the result would be NaN or not by how the elements were split.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Product<T, const SKIP: bool> {
    factor: f64,
    exponent: i64,
    element: PhantomData<T>,
}

impl<T, const SKIP: bool> Product<T, SKIP> {
    #[inline(always)]
    fn times(self, x: f64) -> Self {
        let factor = self.factor * x;
        match NORMAL.contains(&factor.abs()) {
            true => Self { factor, ..self },
            false => self.times_with_scaling(x),
        }
    }

    #[inline(never)]
    fn times_with_scaling(self, x: f64) -> Self {
        if [self.factor, x].iter().any(|&x| x == 0.0 || !x.is_finite()) {
            return Self {
                factor: self.factor * x,
                ..self
            };
        }
        let (mut first, mut second) = (0, 0);
        Self {
            factor: frexp(self.factor, &mut first) * frexp(x, &mut second),
            exponent: self.exponent + i64::from(first + second),
            ..self
        }
    }
}

// SAFETY: it is a float and an integer.
unsafe impl<T: Float, const SKIP: bool> Summary for Product<T, SKIP> {
    type Element = T;
    type Output = T;

    const EMPTY: Self = Self {
        factor: 1.0,
        exponent: 0,
        element: PhantomData,
    };

    // It has no vector form, so one copy is enough.
    #[inline(never)]
    fn of<const N: usize>(walk: impl Walk<T, N>, _: u64) -> impl Fn(usize) -> Self {
        let step = |so_far: Self, x: T, _, _| match SKIP && x.is_nan() {
            true => so_far,
            false => so_far.times(x.into()),
        };
        let cells = walk.fold(Self::EMPTY, step, Self::merge);
        move |cell| cells[cell]
    }

    fn merge(self, other: Self) -> Self {
        let exponent = self.exponent + other.exponent;
        Self { exponent, ..self }.times(other.factor)
    }

    fn finish(self, _: f64) -> Result<T> {
        Ok(T::of(match self.exponent {
            0 => self.factor,
            large => ldexp(self.factor, large.clamp(-10_000, 10_000) as c_int),
        }))
    }
}
