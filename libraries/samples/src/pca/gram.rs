//! Components as eigenvectors of the Gram matrix: mn² flops, and one reduction of n × n.

use alchemist_dense::matrix::{self, Matrix};
use alchemist_dense::native::{Scalar, lapack, threads};
use alchemist_dense::{budget, matmul};
use alchemist_sdk::ndarray::s;
use alchemist_sdk::{Dtype, Job, Layout, Result};

use super::{Keep, Method, Request, Terms, Units};
use crate::Samples;

/// A singular value σ is in error by about εσ₁²/σ. Down to σ₁ over this, that is within 100εσ₁.
const RANGE: f64 = 32.0;
/// Lanczos takes about 200 + 4k products of 4mn flops, and gets fewer flops a second.
const COLUMNS: usize = 1000;
const COLUMNS_FOR_EACH_KEPT: usize = 16;
/// The n × n matrices held at once: a compensated sum and its copy, or LAPACK's workspace.
const SQUARES_HELD: usize = 4;

/// Collective. Whether to form the Gram matrix.
pub fn suits<T: Scalar>(samples: &Samples<T>, request: &Request) -> Result<bool> {
    let (job, m, n) = (samples.job(), samples.count(), samples.features());
    let k = match request.keep {
        Keep::Count(k) => k,
        _ => n,
    };
    Ok(match request.method {
        _ if samples.is_sparse() => false,
        Method::Auto => {
            n <= m.min(COLUMNS + COLUMNS_FOR_EACH_KEPT * k)
                && matmul::gram_is_small::<f64>(job, m, n)?
                && SQUARES_HELD * n * n <= budget::room::<f64>(job)?
        }
        method => method == Method::Gram,
    })
}

/// Collective. From the Gram matrix of the deviations. `None` if they would not be accurate.
pub fn terms<'j, T: Scalar>(
    job: &'j Job,
    mut gram: Matrix<f64>,
    units: &Units,
    request: &Request,
) -> Result<Option<Terms<'j, T>>> {
    let ((m, n), factors) = (units.shape, &*units.factors);
    job.note("Gram matrix", m as f64 * (n * n) as f64);
    let mut values = vec![0.0; n];
    threads::alone(job, 4.0 * (n as f64).powi(3), || {
        for ((i, j), product) in gram.view_mut().indexed_iter_mut() {
            let is_used = factors[i] > 0.0 && factors[j] > 0.0;
            *product = if is_used {
                *product * factors[i] * factors[j]
            } else {
                0.0
            };
        }
        let ascending = lapack::eigh(job, gram.view_mut())?;
        values = ascending.iter().rev().map(|x| x.max(0.0).sqrt()).collect();
        Ok(())
    })?;
    job.broadcast(0, &mut values)?;
    let k = request.keep.among(&values, units).expect("all are known");
    let faintest = match request.keep {
        Keep::Likeliest => values[n - 1],
        _ => values[k.saturating_sub(1)],
    };
    // Squares in float64 hold all the digits of float32.
    let is_accurate = T::DTYPE == Dtype::Float32 || faintest * RANGE >= values[0];
    if !is_accurate && request.method == Method::Auto {
        return Ok(None);
    }
    job.note("its eigenvectors", 4.0 * (n as f64).powi(3));
    job.broadcast(0, &mut gram.values[(n - k) * n..])?;
    let vectors = matrix::replicated(job, &[n, k], gram.view().slice_move(s![.., n - k..;-1]))?;
    values.truncate(k);
    Ok(Some((values, vectors.convert(Layout::rows()).writable()?)))
}
