//! Scaling by powers of two that are kept as exponents, so that they may lie beyond a float's range.

use alchemist_sdk::Real;

const BIAS: i64 = 1023;
const MANTISSA_BITS: u32 = 52;
/// It stands for the exponent of zero: below that of any number, also after some additions.
pub const OF_ZERO: i64 = -(1 << 40);

/// ⌊log₂|x|⌋, for a finite `x`.
pub fn of<T: Real>(x: T) -> i64 {
    let bits = x.into().abs().to_bits();
    match bits >> MANTISSA_BITS {
        0 if bits == 0 => OF_ZERO,
        0 => i64::from(bits.ilog2()) - i64::from(MANTISSA_BITS) + 1 - BIAS,
        biased => biased as i64 - BIAS,
    }
}

/// The shift that takes a largest value, of this exponent, into [1, 2). None does that to zero.
pub fn to_unit(largest: i64) -> i64 {
    if largest < OF_ZERO / 2 { 0 } else { -largest }
}

/// x · 2ᵉ. It overflows or underflows only if the result does.
pub fn shifted<T: Real>(x: T, e: i64) -> T {
    let power = |e: i64| f64::from_bits(((e + BIAS) as u64) << MANTISSA_BITS);
    if (1 - BIAS..BIAS).contains(&e) {
        return T::of(x.into() * power(e));
    }
    // Three factors reach from the least number to beyond the greatest.
    let e = e.clamp(-3 * (BIAS - 3), 3 * (BIAS - 3));
    T::of(x.into() * power(e / 3) * power(e / 3) * power(e - e / 3 * 2))
}
