//! Element-wise arithmetic on integers and bools. As in NumPy, overflow wraps, and division by zero
//! gives zero.

use alchemist_sdk::{Dtype, Error, Result};

use super::block::{Block, BlockMut};
use super::elementwise::Kernel;
use super::loops::{map, scalar_kernel, vector_kernel, zip_calling};
use super::number::Number;

pub fn find(op: &str) -> Option<Kernel> {
    Some(match op {
        "add" => vector_kernel!(|a: i64, b| -> i64 { a.wrapping_add(b) }),
        "subtract" => vector_kernel!(|a: i64, b| -> i64 { a.wrapping_sub(b) }),
        "multiply" => vector_kernel!(|a: i64, b| -> i64 { a.wrapping_mul(b) }),
        "floor_divide" => scalar_kernel!(i64, floor_divide),
        "remainder" => scalar_kernel!(i64, remainder),
        "fmod" => scalar_kernel!(i64, |a, b| a.checked_rem(b).unwrap_or(0)),
        "power" => Kernel::new::<i64>(2, power),
        "gcd" => scalar_kernel!(i64, |a, b| gcd(a, b) as i64),
        "lcm" => scalar_kernel!(i64, lcm),
        "bitwise_and" => vector_kernel!(|a: i64, b| -> i64 { a & b }),
        "bitwise_or" => vector_kernel!(|a: i64, b| -> i64 { a | b }),
        "bitwise_xor" => vector_kernel!(|a: i64, b| -> i64 { a ^ b }),
        // A negative count is a large one, and those shift every bit out.
        "left_shift" => {
            vector_kernel!(|a: i64, b| -> i64 { if (b as u64) < 64 { a << b } else { 0 } })
        }
        "right_shift" => vector_kernel!(|a: i64, b| -> i64 { a >> (b as u64).min(63) }),
        "invert" => vector_kernel!(|x: i64| -> i64 { !x }),
        "negative" => vector_kernel!(|x: i64| -> i64 { x.wrapping_neg() }),
        "absolute" => vector_kernel!(|x: i64| -> i64 { x.wrapping_abs() }),
        "sign" => vector_kernel!(|x: i64| -> i64 { x.signum() }),
        "square" => vector_kernel!(|x: i64| -> i64 { x.wrapping_mul(x) }),
        // NumPy divides as floats, and casts the infinity.
        "reciprocal" => {
            vector_kernel!(|x: i64| -> i64 { 1_i64.checked_div(x).unwrap_or(i64::MIN) })
        }
        "positive" | "conjugate" => Kernel::cast(Dtype::Int64, Dtype::Int64),
        _ => return find_trivial(op, Dtype::Int64),
    })
}

pub fn find_for_bool(op: &str) -> Option<Kernel> {
    let same_as = |op| Kernel::find(op, Dtype::Bool);
    match op {
        "add" | "bitwise_or" => same_as("logical_or"),
        "multiply" | "bitwise_and" => same_as("logical_and"),
        "bitwise_xor" => same_as("logical_xor"),
        "invert" => same_as("logical_not"),
        "absolute" => Some(Kernel::cast(Dtype::Bool, Dtype::Bool)),
        _ => find_trivial(op, Dtype::Bool),
    }
}

/// The operations that are simple on a type with no fractions, infinities or NaN.
fn find_trivial(op: &str, dtype: Dtype) -> Option<Kernel> {
    fn constant<const VALUE: u8>(_: &[Block], out: BlockMut) -> Result<()> {
        out.values().fill(VALUE);
        Ok(())
    }
    match op {
        "floor" | "ceil" | "trunc" => Some(Kernel::cast(dtype, dtype)),
        "fmax" => Kernel::find("maximum", dtype),
        "fmin" => Kernel::find("minimum", dtype),
        "isinf" => Some(Kernel::new::<u8>(1, constant::<0>)),
        "isfinite" => Some(Kernel::new::<u8>(1, constant::<1>)),
        _ => None,
    }
}

fn floor_divide(a: i64, b: i64) -> i64 {
    if b == 0 {
        return 0;
    }
    let rest = a.wrapping_rem(b);
    a.wrapping_div(b) - i64::from(rest.is_true() & ((rest ^ b) < 0))
}

/// Has the sign of `b`.
fn remainder(a: i64, b: i64) -> i64 {
    let rest = a.checked_rem(b).unwrap_or(0);
    rest + b * i64::from(rest.is_true() & ((rest ^ b) < 0))
}

fn power(operands: &[Block], out: BlockMut) -> Result<()> {
    let exponents = operands[1].values::<i64>();
    if let Some(negative) = exponents.iter().find(|&&exponent| exponent < 0) {
        return Err(Error::input(format!(
            "integers to negative integer powers are not allowed, and an exponent is {negative}; \
             make the base or the exponent a float"
        )));
    }
    if operands[1].is_scalar() && exponents[0] == 2 {
        map(operands[0].values(), out.values(), |x: i64| {
            x.wrapping_mul(x)
        });
        return Ok(());
    }
    // `wrapping_pow` takes an exponent of only 32 bits.
    zip_calling::<i64>(operands, out, |mut base, mut exponent| {
        let mut result = 1_i64;
        while exponent > 0 {
            if exponent & 1 == 1 {
                result = result.wrapping_mul(base);
            }
            (base, exponent) = (base.wrapping_mul(base), exponent >> 1);
        }
        result
    });
    Ok(())
}

fn gcd(a: i64, b: i64) -> u64 {
    let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

fn lcm(a: i64, b: i64) -> i64 {
    let part = a.unsigned_abs().checked_div(gcd(a, b)).unwrap_or(0);
    part.wrapping_mul(b.unsigned_abs()) as i64
}
