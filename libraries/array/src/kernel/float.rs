//! Element-wise arithmetic on floats. Each result has the same bits as NumPy's.

use std::f64::consts::PI;

use super::elementwise::Kernel;
use super::loops::{scalar_kernel, vector_kernel};
use super::number::Float;

pub fn find<T: Float>(op: &str) -> Option<Kernel> {
    Some(match op {
        "add" => vector_kernel!(|a: T, b| -> T { a + b }),
        "subtract" => vector_kernel!(|a: T, b| -> T { a - b }),
        "multiply" => vector_kernel!(|a: T, b| -> T { a * b }),
        "divide" => vector_kernel!(|a: T, b| -> T { a / b }),
        "floor_divide" => scalar_kernel!(T, floor_divide),
        "remainder" => scalar_kernel!(T, remainder),
        "fmod" => scalar_kernel!(T, |a, b| a % b),
        "fmax" => vector_kernel!(|a: T, b| -> T { if (a > b) | b.is_nan() { a } else { b } }),
        "fmin" => vector_kernel!(|a: T, b| -> T { if (a < b) | b.is_nan() { a } else { b } }),
        "copysign" => vector_kernel!(|a: T, b| -> T { a.copysign(b) }),
        "nextafter" => scalar_kernel!(T, T::next_after),
        "heaviside" => scalar_kernel!(T, heaviside),
        "positive" | "conjugate" => Kernel::cast(T::DTYPE, T::DTYPE),
        "negative" => vector_kernel!(|x: T| -> T { -x }),
        "absolute" | "fabs" => vector_kernel!(|x: T| -> T { x.abs() }),
        "sign" => vector_kernel!(|x: T| -> T { sign(x) }),
        "square" => vector_kernel!(|x: T| -> T { x * x }),
        "sqrt" => vector_kernel!(|x: T| -> T { x.sqrt() }),
        "reciprocal" => vector_kernel!(|x: T| -> T { x.recip() }),
        "floor" => vector_kernel!(|x: T| -> T { x.floor() }),
        "ceil" => vector_kernel!(|x: T| -> T { x.ceil() }),
        "trunc" => vector_kernel!(|x: T| -> T { x.trunc() }),
        "rint" => vector_kernel!(|x: T| -> T { x.rint() }),
        "deg2rad" => vector_kernel!(|x: T| -> T { x * (T::of(PI) / T::of(180.0)) }),
        "rad2deg" => vector_kernel!(|x: T| -> T { x * (T::of(180.0) / T::of(PI)) }),
        "isinf" => vector_kernel!(|x: T| -> u8 { x.is_infinite().into() }),
        "isfinite" => vector_kernel!(|x: T| -> u8 { x.is_finite().into() }),
        "signbit" => vector_kernel!(|x: T| -> u8 { x.is_sign_negative().into() }),
        _ => return None,
    })
}

/// Both zeros give +0.
#[inline(always)]
fn sign<T: Float>(x: T) -> T {
    if x.abs() > T::zero() {
        T::one().copysign(x)
    } else {
        x.abs()
    }
}

fn heaviside<T: Float>(x: T, at_zero: T) -> T {
    match x.partial_cmp(&T::zero()) {
        Some(std::cmp::Ordering::Less) => T::zero(),
        Some(std::cmp::Ordering::Equal) => at_zero,
        Some(std::cmp::Ordering::Greater) => T::one(),
        None => x,
    }
}

/// Has the sign of `b`, as in Python.
fn remainder<T: Float>(a: T, b: T) -> T {
    let rest = a % b;
    if rest.is_zero() {
        rest.copysign(b)
    } else if (rest < T::zero()) != (b < T::zero()) {
        rest + b
    } else {
        rest
    }
}

/// The quotient that goes with `remainder`, which `floor(a / b)` is not: 1 // 0.1 is 9.
fn floor_divide<T: Float>(a: T, b: T) -> T {
    if b.is_zero() {
        return a / b;
    }
    let rest = a % b;
    let mut quotient = (a - rest) / b;
    if !rest.is_zero() && (rest < T::zero()) != (b < T::zero()) {
        quotient -= T::one();
    }
    if quotient.is_zero() {
        return T::zero().copysign(a / b);
    }
    // It is an integer but for the rounding of the division.
    let below = quotient.floor();
    if quotient - below > T::of(0.5) {
        below + T::one()
    } else {
        below
    }
}
