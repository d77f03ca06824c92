//! The truncated SVD as a model: the samples are not centred, but the variances are about the mean.

use alchemist_dense::krylov::Linear;
use alchemist_dense::native::{Scalar, threads};
use alchemist_dense::operand::{overflow, unit_scale};
use alchemist_dense::{in_real_type, svd};
use alchemist_samples::{Deviations, Extremes, Samples, output};
use alchemist_sdk::{Array, Job, Parameter, Result, Routine};

use super::{iteration, iteration_parameters, too_many};
use crate::affine::Affine;
use crate::input;

pub fn routine() -> Routine {
    let help = "The top right singular vectors of x, as the rows of components, with their \
                singular_values, and the variance and variance_ratio of x along each.";
    let routine = Routine::new("truncated_svd", help, |job| {
        threads::set(job.threads());
        let x: Array = job.argument("x")?;
        in_real_type!(x => fit(job, &x))
    });
    let k = Parameter::int(
        "k",
        "How many, up to the number of columns. No more than the rows are found.",
    );
    let parameters = [input::x_parameter(), k]
        .into_iter()
        .chain(iteration_parameters());
    parameters.fold(routine.pure(), Routine::parameter)
}

fn fit<T: Scalar>(job: &Job, x: &Array) -> Result<()> {
    let samples = Samples::<T>::of(x, "find singular vectors")?;
    let (m, n) = (samples.count(), samples.features());
    let k = input::count(job, "k", 1)?.expect("it is required");
    if k > n {
        return Err(too_many(k, n, "features"));
    }
    let (k, iteration) = (k.min(m), iteration(job)?);
    let deviations = Deviations::from_mean(&samples, &Extremes::finite(&samples)?)?;
    let (values, vectors) = svd::leading(&Linear::new(&samples.operand()?), k, iteration)?;
    let components = svd::as_rows(vectors, k)?;

    // σ²/m less the square of the mean score would cancel, so the scores are measured.
    let spreads = || (0..n).map(|j| deviations.spread(j));
    let scale = unit_scale(spreads().fold(0.0, f64::max));
    let total: f64 = spreads().map(|spread| (spread * scale).powi(2)).sum();
    let affine = Affine::projection(&samples, &components, deviations.centres()?, scale)?;
    let map = affine.map();
    let sums = affine.sweep(&samples).sum(2 * k, |step| {
        let (scores, _) = map
            .scores(step.rows, step.scratch)?
            .ok_or_else(overflow::<f64>)?;
        for scores in scores.chunks(k) {
            for ([first, second], score) in step.sum.as_chunks_mut().0.iter_mut().zip(scores) {
                (*first, *second) = (*first + score, *second + score * score);
            }
        }
        Ok(())
    })?;
    let variance =
        |i: usize| (sums[2 * i + 1] / m as f64 - (sums[2 * i] / m as f64).powi(2)).max(0.0);

    job.output("components", &components)?;
    output(job, "singular_values", &[k], |i| values[i].into())?;
    output(job, "variance", &[k], |i| variance(i) / scale / scale)?;
    output(job, "variance_ratio", &[k], |i| {
        if total > 0.0 {
            variance(i) / total
        } else {
            0.0
        }
    })
}
