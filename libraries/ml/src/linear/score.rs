//! How well predictions meet their targets, in one pass over both.

use alchemist_samples::{Samples, Sweep};
use alchemist_sdk::{Array, Error, Job, Parameter, Result, Routine};

use super::moments;
use crate::input;

pub fn routine() -> Routine {
    let help = "The weighted r2 and accuracy of some predictions, each averaged over the columns. \
                The r2 of a constant column is 1 if it is met exactly, and else 0. That of one \
                row is NaN.";
    (Routine::new("score", help, run).pure())
        .parameter(Parameter::array("predicted", "Absent rows are left out."))
        .parameter(Parameter::array("y", "What should have been predicted."))
        .parameter(input::weights_parameter())
}

fn run(job: &Job) -> Result<()> {
    let predicted: Array = job.argument("predicted")?;
    let samples = Samples::<f64>::of_any_shape(&predicted, "score")?;
    let samples = samples.weighted(job.argument("weights")?)?;
    let (y, p) = (
        samples.paired(&job.argument("y")?, "y")?,
        samples.features(),
    );
    if y.info().columns != p || p == 0 || samples.count() == 0 || samples.is_sparse() {
        return Err(Error::input(format!(
            "cannot score predictions of shape {:?} against a y of shape {:?}; they must be \
             alike, dense and not empty",
            predicted.info().shape,
            y.info().shape
        )));
    }
    let (moments, total) = (
        moments::of_targets(&y, samples.weights.as_ref())?,
        samples.total_weight,
    );
    // The squared errors of each column, in its deviations; and last the weight that is right.
    let sums = Sweep::over(&samples).beside(&y).sum(p + 1, |step| {
        for (at, (x, y)) in step.rows.values().iter().zip(step.beside).enumerate() {
            let (weight, (_, spread)) = (step.weight(at / p), moments[at % p]);
            if x == y {
                step.sum[p] += weight;
            } else if weight > 0.0 {
                step.sum[at % p] += weight / total * ((x - y) / spread).powi(2);
            }
        }
        Ok(())
    })?;
    let unexplained = |(&sum, &(_, spread)): (&f64, &(f64, f64))| match spread {
        0.0 => sum.min(1.0),
        _ => sum,
    };
    let unexplained: f64 = sums.iter().zip(&moments).map(unexplained).sum();
    let r2 = match samples.count() {
        1 => f64::NAN,
        _ => 1.0 - unexplained / p as f64,
    };
    job.output("r2", r2)?;
    job.output("accuracy", sums[p] / total / p as f64)
}
