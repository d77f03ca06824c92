//! Means and variances, in one pass over memory.

use std::marker::PhantomData;

use alchemist_sdk::Result;

use super::Summary;
use super::sum::{Compensated, Sum, total};
use super::walk::{Walk, each};
use crate::kernel::number::Float;

#[inline(always)]
fn counts<T: Float, const SKIP: bool, const N: usize>(walk: impl Walk<T, N>) -> [f64; N] {
    match SKIP {
        true => total::<T, true, N>(walk, |_, _| 1.0),
        false => [walk.len() as i64 as f64; N],
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Mean<T, const SKIP: bool> {
    sum: Sum<T, SKIP>,
    count: f64,
}

// SAFETY: it is three floats.
unsafe impl<T: Float, const SKIP: bool> Summary for Mean<T, SKIP> {
    type Element = T;
    type Output = T;

    const EMPTY: Self = Self {
        sum: Sum::EMPTY,
        count: 0.0,
    };

    #[inline(always)]
    fn of<const N: usize>(walk: impl Walk<T, N>, first: u64) -> impl Fn(usize) -> Self {
        let (sums, counts) = (Sum::of(walk, first), counts::<T, SKIP, N>(walk));
        move |cell| Self {
            sum: sums(cell),
            count: counts[cell],
        }
    }

    fn of_zeros(count: u64, _: u64) -> Self {
        Self {
            count: count as f64,
            ..Self::EMPTY
        }
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        Self {
            sum: self.sum.merge(other.sum),
            count: self.count + other.count,
        }
    }

    #[inline(always)]
    fn finish(self, _: f64) -> Result<T> {
        Ok(T::of(self.sum.0.value() / self.count))
    }
}

/// A piece takes two passes in the cache, and pieces merge by the formula of Chan, Golub and LeVeque
/// (1983). The mean is kept as a distance from one of the elements, so a huge one costs no digits.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Variance<T, const SKIP: bool> {
    count: f64,
    origin: f64,
    /// The mean, less `origin`.
    offset: f64,
    /// The sum of the squared distances from the mean.
    squares: Compensated,
    element: PhantomData<T>,
}

// SAFETY: it is five floats.
unsafe impl<T: Float, const SKIP: bool> Summary for Variance<T, SKIP> {
    type Element = T;
    type Output = T;

    const EMPTY: Self = Self {
        count: 0.0,
        origin: 0.0,
        offset: 0.0,
        squares: Compensated::new(0.0),
        element: PhantomData,
    };

    #[inline(always)]
    fn of<const N: usize>(walk: impl Walk<T, N>, _: u64) -> impl Fn(usize) -> Self {
        let known = |a: T, b: T| if a.is_nan() { b } else { a };
        let origins = match SKIP {
            true => walk.fold(T::nan(), |a, x, _, _| known(a, x), known),
            false => walk.heads(),
        };
        let origins: [f64; N] = each(|cell| origins[cell].into());
        let counts = counts::<T, SKIP, N>(walk);
        let sums = total::<T, SKIP, N>(walk, |x, cell| x - origins[cell]);
        let offsets: [f64; N] = each(|cell| sums[cell] / counts[cell]);
        let squares = total::<T, SKIP, N>(walk, |x, cell| {
            let distance = (x - origins[cell]) - offsets[cell];
            distance * distance
        });
        move |cell| Self {
            count: counts[cell],
            origin: origins[cell],
            offset: offsets[cell],
            squares: Compensated::new(squares[cell]),
            element: PhantomData,
        }
    }

    fn of_zeros(count: u64, _: u64) -> Self {
        Self {
            count: count as f64,
            ..Self::EMPTY
        }
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        if self.count == 0.0 || other.count == 0.0 {
            return if self.count == 0.0 { other } else { self };
        }
        let count = self.count + other.count;
        let gap = (other.origin - self.origin) + (other.offset - self.offset);
        let shift = gap * (other.count / count);
        let added = other.squares.value() + gap * shift * self.count;
        Self {
            count,
            offset: self.offset + shift,
            squares: self.squares.plus(Compensated::new(added)),
            ..self
        }
    }

    /// With no degrees of freedom NumPy's `var` divides by zero, and its `nanvar` gives NaN.
    #[inline(always)]
    fn finish(self, correction: f64) -> Result<T> {
        let freedom = (self.count - correction).max(0.0);
        Ok(match SKIP && freedom == 0.0 {
            true => T::nan(),
            false => T::of(self.squares.value() / freedom),
        })
    }
}
