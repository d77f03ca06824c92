//! Least squares for a wide table, with no copy of it and no n × n matrix.
//!
//! Strips of columns give the R of Zᵀ in 2m²n flops, and so ZZᵀ = V S² Vᵀ to the accuracy of an
//! SVD. Then θ = ZᵀV (S² + λ)⁻¹ Vᵀt. For the least norm these seminormal equations are as accurate
//! as QR (Paige, 1973), and a second round makes the residual small too.

use alchemist_dense::matrix::Matrix;
use alchemist_dense::native::blas;
use alchemist_dense::svd::{self, Vectors};
use alchemist_dense::{qr, rows};
use alchemist_sdk::ndarray::s;
use alchemist_sdk::{Array, Layout, Result};

use super::{Fit, noise, tall};
use crate::linear::block::{add_multiple, view, view_mut};
use crate::linear::design::{Design, Margins};

const ROUNDS: usize = 2;

/// Collective.
pub fn solve(mut design: Design, fit: &mut Fit) -> Result<()> {
    let (job, table, targets) = (design.job, design.table, fit.targets);
    let ((m, n), p) = (table.shape(), targets.count());
    // With one unit for all, the penalty is a multiple of the identity.
    let columns = design.length.iter().zip(&*design.factor);
    let unit = columns.fold(f64::MIN_POSITIVE, |most, (length, factor)| {
        most.max(length / factor)
    });
    design.rescale(0.0, |_, factor| unit * factor);
    let lambdas: Vec<f64> =
        (targets.l2.iter().map(|l2| (l2 / unit / unit).min(f64::MAX))).collect();

    let factors = tall::svd(
        job,
        tall::whole(&triangle(&design)?)?.view(),
        Vectors::Right,
    )?;
    let (values, v) = (factors.s, factors.v.expect("V was asked for").freeze());
    let v = tall::whole(&v)?;
    let above = |cutoff: f64| values.partition_point(|&value| value > cutoff * values[0]);
    let rank = above(fit.cutoff.unwrap_or(noise(table)));
    let penalised_rank = above(svd::default_cutoff::<f64>(m, n));

    // θ = Zᵀ `duals`. Those and the `errors` of (ZZᵀ + λ) `duals` = t are row-major, m × p.
    let (mut theta, mut duals) = (job.buffer(p * design.width())?, job.buffer::<f64>(m * p)?);
    let mut along = Matrix::zeros(job, (m, p))?;
    for _ in 0..ROUNDS {
        let residuals = |Margins {
                             beside,
                             values,
                             sum,
                         }: Margins| {
            for (at, (margin, &y)) in values.iter().zip(beside.y).enumerate() {
                let residual = targets.scaled(at % p, y) - margin;
                sum[beside.position * p + at] += beside.share(at / p).sqrt() * residual;
            }
        };
        let mut errors = design
            .product(p, Some(&theta), m * p, false, &residuals)?
            .sum;
        for ((error, dual), lambda) in errors.iter_mut().zip(&*duals).zip(lambdas.iter().cycle()) {
            *error -= lambda * dual;
        }
        blas::multiply(v.view().t(), view(&errors, p), along.view_mut())?;
        for ((i, k), x) in along.view_mut().indexed_iter_mut() {
            let counts = i < if lambdas[k] > 0.0 {
                penalised_rank
            } else {
                rank
            };
            *x = if counts {
                *x / (values[i].powi(2) + lambdas[k])
            } else {
                0.0
            };
        }
        let mut steps = errors;
        blas::multiply(v.view(), along.view(), view_mut(&mut steps, p))?;
        let change = design.product(p, None, 0, true, &|Margins { beside, values, .. }| {
            for (at, to) in values.iter_mut().enumerate() {
                *to = beside.share(at / p).sqrt() * steps[beside.position * p + at];
            }
        })?;
        add_multiple(1.0, &steps, &mut duals);
        add_multiple(1.0, &change.transposed, &mut theta);
    }
    fit.record(&design, 0..p, &theta);
    let raw: Vec<f64> = values.iter().map(|value| value * unit).collect();
    fit.record_spectrum(table, rank, &raw);
    Ok(())
}

/// Collective. The R of the weighted Zᵀ.
fn triangle<'j>(design: &Design<'_, 'j>) -> Result<Array<'j, f64>> {
    let (job, table) = (design.job, design.table);
    let ((m, n), roots) = (table.shape(), table.roots(0, table.info().local_rows)?);
    let step = (tall::piece_elements(table)? / m)
        .max(qr::PIECE_ASPECT * m)
        .min(n);
    qr::triangle_of((0..n).step_by(step).map(|first| {
        job.progress(first as f64 / n as f64);
        // Zeros fill what the table does not, and change nothing.
        let mut strip = job.zeros(&[m, step], Layout::rows_of(&table.y))?;
        rows::walk_mut(&mut strip, |start, to| {
            let to = to.slice_move(s![.., ..step.min(n - first)]);
            table.write((design.map(), first), (start, &|i| roots[start + i]), to)
        })?;
        let strip = strip.freeze();
        strip.convert(Layout::rows()).transposed(true).shared()
    }))
}
