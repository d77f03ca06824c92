//! The 1-norm of a matrix that is known only by its products (Hager, 1984; Higham, 1988).
//!
//! The estimate is a lower bound, and nearly always within a factor of 3. It takes about five
//! products. LAPACK's `gecon` does the same with solves that guard against overflow and are several
//! times slower; here overflow is an answer. Ranks that get the same products take the same steps.

use alchemist_dense::operand::magnitudes;
use alchemist_sdk::{Real, Result};

const MOST_ROUNDS: usize = 4;

/// Estimates ‖B‖₁ for an n × n B that is not empty. `apply` replaces x by B x, or with true by Bᵀx.
pub fn estimate_norm<T: Real>(
    n: usize,
    mut apply: impl FnMut(&mut [T], bool) -> Result<()>,
) -> Result<f64> {
    let mut product = |transposed, entry: &dyn Fn(usize) -> f64| -> Result<(Vec<T>, f64)> {
        let mut x: Vec<T> = (0..n).map(|i| T::of(entry(i))).collect();
        apply(&mut x, transposed)?;
        let norm = magnitudes(&x).1.into();
        Ok((x, norm))
    };
    let (mut y, mut estimate) = product(false, &|_| 1.0 / n as f64)?;
    let (mut signs, mut column) = (Vec::new(), None);
    for _ in 0..MOST_ROUNDS {
        let next: Vec<f64> = y.iter().map(|&y| y.into().signum()).collect();
        if next == signs || estimate.is_infinite() {
            break;
        }
        signs = next;
        // The column of B along which the norm grows fastest.
        let (slopes, _) = product(true, &|i| signs[i])?;
        let steepest = magnitudes(&slopes).0;
        if steepest.is_infinite() {
            return Ok(f64::INFINITY);
        }
        if column.is_some_and(|j: usize| slopes[j].abs() == steepest) {
            break;
        }
        column = slopes.iter().position(|slope| slope.abs() == steepest);
        let (next, norm) = product(false, &|i| f64::from(Some(i) == column))?;
        if norm <= estimate {
            break;
        }
        (y, estimate) = (next, norm);
    }
    // A vector that few matrices can hide from as well as from those.
    let wave = |i: usize| [1.0, -1.0][i % 2] * (1.0 + i as f64 / (n.max(2) - 1) as f64);
    Ok(estimate.max(product(false, &wave)?.1 / (1.5 * n as f64)))
}
