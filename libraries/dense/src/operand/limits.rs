//! The range and the rounding of a type, and staying within them.

use std::ops::RangeInclusive;

use alchemist_sdk::{Error, Real};

/// The rounding error that a sound result may have, relative to σ₁, for n columns.
pub(crate) fn allowance<T: Real>(n: usize) -> f64 {
    100.0 * T::epsilon().into() * (n as f64).sqrt()
}

/// Magnitudes whose squares can be summed over any matrix, and still hold ε⁴ of themselves.
pub fn safe_range<T: Real>() -> RangeInclusive<T> {
    let epsilon = T::epsilon();
    T::min_positive_value().sqrt() / epsilon / epsilon..=T::max_value().sqrt() * epsilon
}

/// The error for a factor that is too large for its type.
pub fn overflow<T: Real>() -> Error {
    Error::numerical(format!(
        "the result is too large for {}; scale the matrix down",
        T::DTYPE
    ))
}

/// The error for an inverse or a solution that is too large for its type.
pub fn inverse_overflow<T: Real>() -> Error {
    Error::numerical(format!(
        "the result is too large for {}; scale the matrix up",
        T::DTYPE
    ))
}

/// A power of two that takes `largest` near 1. Its inverse is a normal number too.
pub fn unit_scale<T: Real>(largest: T) -> T {
    if largest == T::zero() {
        return T::one();
    }
    let limit = -T::min_positive_value().into().log2().round();
    let exponent = largest.into().log2().floor().clamp(-limit, limit);
    T::of(0.5f64.powi(exponent as i32))
}
