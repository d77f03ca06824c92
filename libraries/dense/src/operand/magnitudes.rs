//! How large some values are.

use alchemist_sdk::Real;

/// Sums and maxima that are kept apart, so that the compiler may put them in vector registers.
const LANES: usize = 8;

/// |x|, or infinity for NaN, so that a maximum shows it.
#[inline(always)]
pub fn magnitude<T: Real>(x: T) -> T {
    if x.is_nan() { T::infinity() } else { x.abs() }
}

/// The largest magnitude among `values`, which is infinite if any is NaN, and the sum of all.
pub fn magnitudes<T: Real>(values: &[T]) -> (T, T) {
    let (mut most, mut sums) = ([T::zero(); LANES], [T::zero(); LANES]);
    let mut take = |chunk: &[T]| {
        for ((most, sum), x) in most.iter_mut().zip(&mut sums).zip(chunk) {
            *most = if x.abs() > *most { x.abs() } else { *most };
            *sum += x.abs();
        }
    };
    let (chunks, rest) = values.as_chunks::<LANES>();
    chunks.iter().for_each(|chunk| take(chunk));
    take(rest);
    let sum = sums.into_iter().fold(T::zero(), |sum, x| sum + x);
    match sum.is_nan() {
        true => (T::infinity(), T::infinity()),
        false => (most.into_iter().fold(T::zero(), T::max), sum),
    }
}
