//! Statistics of each column by itself: four passes over the matrix.

use alchemist_dense::in_real_type;
use alchemist_sdk::{Array, Job, Layout, Real, Result, Routine};

use crate::columns::{self, Deviations, Extremes};

pub fn routine() -> Routine {
    let help = "The count of rows, and each column's mean, variance, std, min, max, nonzeros, \
                norm_l1 and norm_l2. The variance divides by count - 1, and is 0 for one row. NaN \
                propagates.";
    Routine::new("summary", help, run)
        .pure()
        .parameter(columns::parameter())
}

fn run(job: &Job) -> Result<()> {
    let a: Array = job.argument("a")?;
    in_real_type!(a => summarise(job, &a))
}

fn summarise<T: Real>(job: &Job, argument: &Array) -> Result<()> {
    let a = columns::observations::<T>("summary", argument, 1)?;
    let (count, shape) = (a.info().rows, a.info().shape.get(1..).unwrap_or_default());
    let extremes = Extremes::of(&a)?;
    let deviations = Deviations::from_mean(&a, &extremes)?;
    let scale = &*extremes.scale;
    let sizes = columns::sums(&a, |j, x| {
        [
            f64::from(x != 0.0),
            (x * scale[j]).abs(),
            (x * scale[j]).powi(2),
        ]
    })?;
    let elements = count as f64 * a.info().columns as f64;
    let elements = a.info().entries.map_or(elements, |entries| entries as f64);
    job.note("corrected two-pass", 12.0 * elements);
    let sizes = sizes.view();
    let scaled_variance = |j: usize| deviations.squares[j] / (count - 1).max(1) as f64;

    job.output("count", count as i64)?;
    output(job, "mean", shape, |j| deviations.centre(j))?;
    output(job, "variance", shape, |j| {
        scaled_variance(j) / scale[j] / scale[j]
    })?;
    output(job, "std", shape, |j| scaled_variance(j).sqrt() / scale[j])?;
    output(job, "min", shape, |j| extremes.min[j])?;
    output(job, "max", shape, |j| extremes.max[j])?;
    output(job, "nonzeros", shape, |j| sizes[(0, j)] as i64)?;
    output(job, "norm_l1", shape, |j| sizes[(1, j)] / scale[j])?;
    output(job, "norm_l2", shape, |j| sizes[(2, j)].sqrt() / scale[j])
}

/// Collective. Outputs an array whose elements, in row-major order, every rank can tell.
pub fn output<E: alchemist_sdk::Element>(
    job: &Job,
    name: &str,
    shape: &[usize],
    value: impl Fn(usize) -> E,
) -> Result<()> {
    let mut array = job.zeros(shape, Layout::row_blocks(0))?;
    if array.info().local_rows > 0 {
        let first = array.positions(0)?.start * array.info().columns;
        (array.panel_mut(0)?.view_mut().iter_mut().zip(first..)).for_each(|(to, j)| *to = value(j));
    }
    job.output(name, &array.freeze())
}
