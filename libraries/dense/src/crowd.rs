//! Finds values that lie so close together that LAPACK's divide and conquer is inaccurate.

/// It may merge values that differ by this many ε times the largest. That is the tolerance of
/// OpenBLAS 0.3.34, and eight times that of 0.3.33.
const MERGED: f64 = 32.0;
/// Along a run of such values the errors add up, to 250ε in a run of 700. Shorter runs are safe.
const LEAST_RUN: usize = 8;

/// The places in the descending `values` where a crowd starts, unless it is negligible.
pub fn starts<T: Copy + Into<f64>>(values: &[T], epsilon: f64) -> impl Iterator<Item = usize> {
    let at = move |i: usize| -> f64 { values[i].into() };
    (0..values.len().saturating_sub(LEAST_RUN - 1)).filter(move |&i| {
        let gap = MERGED * epsilon * at(0);
        at(i) > gap && at(i) - at(i + LEAST_RUN - 1) < LEAST_RUN as f64 * gap
    })
}
