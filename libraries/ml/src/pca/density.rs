//! Probabilistic PCA (Tipping and Bishop, 1999): a normal density with its own variance along each
//! component, and that of the noise along all other directions.

use std::f64::consts::TAU;

use alchemist_dense::in_real_type;
use alchemist_dense::native::{Scalar, blas, threads};
use alchemist_dense::operand::overflow;
use alchemist_samples::pca::Principal;
use alchemist_samples::{Extremes, Rows, Samples};
use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2};
use alchemist_sdk::{Array, Error, Job, Parameter, Real, Result, Routine};

use crate::affine::{Affine, Map};
use crate::input;

pub fn routine() -> Routine {
    let help = "The log_density of each row of x under probabilistic PCA, and their mean.";
    let routine = Routine::new("pca_density", help, |job| {
        threads::set(job.threads());
        let x: Array = job.argument("x")?;
        in_real_type!(x => run(job, &x))
    });
    let parameters = [
        input::x_parameter(),
        Parameter::array("components", "Orthonormal rows."),
        Parameter::array("centre", "The mean."),
        Parameter::array("variance", "Along each component."),
        Parameter::float("noise_variance", "Along each other direction."),
    ];
    parameters
        .into_iter()
        .fold(routine.pure(), Routine::parameter)
}

fn run<T: Real>(job: &Job, x: &Array) -> Result<()> {
    let samples = Samples::<T>::of(x, "apply a model")?;
    let (components, n): (Array, _) = (job.argument("components")?, samples.features());
    let k = components.info().rows;
    let centre = input::whole(&job.argument::<Array>("centre")?, "centre", &[n])?;
    let affine = Affine::projection(&samples, &components, centre, 1.0)?;
    let variance = input::whole(&job.argument::<Array>("variance")?, "variance", &[k])?;
    let (variance, noise) = (&*variance, job.argument::<f64>("noise_variance")?);
    let noise = if k < n { noise } else { 1.0 };
    if !variance.iter().chain([&noise]).all(|&x| x > 0.0) {
        return Err(Error::numerical(
            "the model has no variance in some direction, so it has no density; lower n_components",
        ));
    }
    let logarithms = variance.iter().map(|x| x.ln()).sum::<f64>();
    let constant = n as f64 * TAU.ln() + logarithms + n.saturating_sub(k) as f64 * noise.ln();

    Extremes::finite(&samples)?;
    let (mut y, map) = (samples.zeros::<T>(&[])?, affine.map());
    let sweep = affine.sweep(&samples).writing(&mut y).reporting(0.0..1.0);
    let total = sweep.sum(1, |step| {
        project(map, step.rows, step.scratch, |i, scores, residual| {
            let along: f64 = scores.iter().zip(variance).map(|(t, v)| t * t / v).sum();
            let density = -(constant + along + residual / noise) / 2.0;
            step.output[i] = T::of(density);
            step.sum[0] += density;
        })
    })?;
    samples.output("log_density", y)?;
    job.output("mean", total[0] / samples.count() as f64)
}

/// Collective. The mean variance along the components that were not kept.
pub fn noise_variance<T: Scalar>(samples: &Samples<T>, found: &Principal<T>) -> Result<f64> {
    let (m, n, k) = (samples.count(), samples.features(), found.count());
    if k >= m.min(n) {
        return Ok(0.0);
    }
    let others = (m.min(n) - k) as f64;
    let rest = 1.0 - (0..k).map(|i| found.ratio(i)).sum::<f64>();
    if samples.is_sparse() || rest >= T::epsilon().into().cbrt() {
        return Ok(rest.max(0.0) * found.total_variance() / others);
    }
    // That difference has lost a third of its digits, so the residuals are measured.
    let centre = found.deviations.centres()?;
    let affine = Affine::projection(samples, &found.components, centre, 1.0)?;
    let map = affine.map();
    let total = affine.sweep(samples).sum(1, |step| {
        project(map, step.rows, step.scratch, |_, _, residual| {
            step.sum[0] += residual
        })
    })?;
    Ok(total[0] / (m - 1) as f64 / others)
}

/// Shows each of these finite rows: its number, its scores, and its squared distance from the span
/// of the components.
fn project<T: Real>(
    map: Map,
    rows: Rows<T>,
    scratch: &mut [f64],
    mut visit: impl FnMut(usize, &[f64], f64),
) -> Result<()> {
    let ((n, k), count) = (map.matrix.dim(), rows.count());
    let (scores, centred) = map.scores(rows, scratch)?.ok_or_else(overflow::<f64>)?;
    let squares = |values: &[f64]| values.iter().map(|x| x * x).sum::<f64>();
    if let Rows::Sparse(rows) = rows {
        let centre = squares(map.centre);
        for i in 0..count {
            let (mut stored, mut covered) = (0.0, 0.0);
            for (j, x) in rows.row(i) {
                stored += (x.into() - map.centre[j]).powi(2);
                covered += map.centre[j].powi(2);
            }
            let scores = &scores[i * k..][..k];
            let residual = stored + (centre - covered) - squares(scores);
            visit(i, scores, if k < n { residual.max(0.0) } else { 0.0 });
        }
        return Ok(());
    }
    let t = ArrayView2::from_shape((count, k), &*scores).expect("it has this size");
    let rest = ArrayViewMut2::from_shape((count, n), &mut *centred).expect("it has this size");
    blas::gemm(-1.0, t, map.matrix.t(), 1.0, rest)?;
    for (i, rest) in centred.chunks(n).enumerate() {
        visit(
            i,
            &scores[i * k..][..k],
            if k < n { squares(rest) } else { 0.0 },
        );
    }
    Ok(())
}
