//! Parquet's decimals, as floats.

/// The float nearest to `digits` × 10^-`scale`.
pub fn decimal(digits: i128, scale: i32) -> f64 {
    // Both are exact floats then, so their quotient is rounded once.
    if digits.unsigned_abs() < 1 << f64::MANTISSA_DIGITS && (0..=22).contains(&scale) {
        return digits as f64 / 10_u128.pow(scale as u32) as f64;
    }
    format!("{digits}e{}", -i64::from(scale))
        .parse()
        .unwrap_or(f64::NAN)
}

/// The same for digits in two's complement, the most significant byte first.
pub fn wide_decimal(bytes: &[u8], scale: i32) -> f64 {
    let sign = bytes
        .first()
        .map_or(0, |&first| i128::from(first as i8 >> 7));
    let exact = bytes.iter().try_fold(sign, |digits, &byte| {
        Some(digits.checked_mul(256)? + i128::from(byte))
    });
    exact.map_or_else(
        || {
            bytes.iter().fold(sign as f64, |digits, &byte| {
                digits * 256.0 + f64::from(byte)
            }) / 10_f64.powi(scale)
        },
        |digits| decimal(digits, scale),
    )
}
