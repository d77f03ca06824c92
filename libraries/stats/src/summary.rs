//! Statistics of each column by itself: three passes over the matrix.

use alchemist_dense::in_real_type;
use alchemist_samples::{Deviations, Extremes, column_sums, output};
use alchemist_sdk::{Array, Job, Real, Result, Routine};

use crate::observations;

pub fn routine() -> Routine {
    let help = "The count of rows, and each column's mean, variance, std, min, max, nonzeros, \
                norm_l1 and norm_l2. The variance divides by count - 1, and is 0 for one row. NaN \
                propagates.";
    Routine::new("summary", help, run)
        .pure()
        .parameter(observations::parameter())
}

fn run(job: &Job) -> Result<()> {
    let a: Array = job.argument("a")?;
    in_real_type!(a => summarise(job, &a))
}

fn summarise<T: Real>(job: &Job, argument: &Array) -> Result<()> {
    let a = observations::of::<T>("summary", argument, 1)?;
    let (count, shape) = (a.count(), a.x.info().shape.get(1..).unwrap_or_default());
    let extremes = Extremes::of(&a)?;
    let deviations = Deviations::from_mean(&a, &extremes)?;
    let scale = &*extremes.scale;
    let sizes = column_sums(&a, |j, x| {
        [
            f64::from(x != 0.0),
            (x * scale[j]).abs(),
            (x * scale[j]).powi(2),
        ]
    })?;
    job.note("corrected two-pass", 12.0 * a.entries());
    let scaled_variance = |j: usize| deviations.squares[j] / (count - 1).max(1) as f64;

    job.output("count", count as i64)?;
    output(job, "mean", shape, |j| deviations.centre(j))?;
    output(job, "variance", shape, |j| {
        scaled_variance(j) / scale[j] / scale[j]
    })?;
    output(job, "std", shape, |j| scaled_variance(j).sqrt() / scale[j])?;
    output(job, "min", shape, |j| extremes.min[j])?;
    output(job, "max", shape, |j| extremes.max[j])?;
    output(job, "nonzeros", shape, |j| sizes[3 * j] as i64)?;
    output(job, "norm_l1", shape, |j| sizes[3 * j + 1] / scale[j])?;
    output(job, "norm_l2", shape, |j| {
        sizes[3 * j + 2].sqrt() / scale[j]
    })
}
