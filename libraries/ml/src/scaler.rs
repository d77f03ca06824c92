//! The moments of columns, and standardising by them. NaN is a missing value, and stays one.

use alchemist_dense::{in_real_type, sparse};
use alchemist_samples::{Deviations, Extremes, Samples, Sweep, output};
use alchemist_sdk::{Array, Error, Job, Parameter, Real, Result, Routine};

use crate::input;

pub fn routines() -> [Routine; 2] {
    let help = "The weight, mean and std of the values in each column of x that are not NaN. The \
                variance divides by the weight.";
    let moments = Routine::new("moments", help, |job| {
        let x: Array = job.argument("x")?;
        in_real_type!(x => measure(job, &x))
    });
    let earlier = "The weight, mean and std of earlier samples, as three rows, to go on from.";
    let moments = (moments.parameter(input::x_parameter()))
        .parameter(input::weights_parameter())
        .parameter(Parameter::array("earlier", earlier).optional());
    let help = "y = (x - centre) / scale, with the type, the storage and the keys of x.";
    let standardise = Routine::new("standardise", help, |job| {
        let x: Array = job.argument("x")?;
        in_real_type!(x => standardise(job, &x))
    });
    let standardise = (standardise.parameter(input::x_parameter()))
        .parameter(Parameter::array("centre", "For each column. Not if x is sparse.").optional())
        .parameter(Parameter::array("scale", "For each column.").optional())
        .parameter(Parameter::bool("inverse", "If true, y = x * scale + centre.").optional());
    [moments, standardise].map(|routine| routine.pure().any_ranks())
}

fn measure<T: Real>(job: &Job, x: &Array) -> Result<()> {
    let samples = Samples::<T>::of(x, "standardise")?.weighted(job.argument("weights")?)?;
    let n = samples.features();
    let earlier = input::small(job, "earlier", &[3, n])?;
    let deviations = Deviations::from_mean(&samples, &Extremes::skipping_nan(&samples)?)?;
    job.note("corrected two-pass", 8.0 * samples.entries());
    let moments = |j: usize| {
        let own = [
            deviations.weight[j],
            deviations.centre(j),
            deviations.spread(j),
        ];
        (earlier.as_ref()).map_or(own, |all| merged([0, 1, 2].map(|i| all[i * n + j]), own))
    };
    for (i, name) in ["weight", "mean", "std"].into_iter().enumerate() {
        output(job, name, &[n], |j| moments(j)[i])?;
    }
    Ok(())
}

/// The weight, mean and standard deviation of two sets together.
fn merged(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    if a[0] == 0.0 || b[0] == 0.0 {
        return if a[0] == 0.0 { b } else { a };
    }
    let (weight, gap) = (a[0] + b[0], b[1] - a[1]);
    let (p, q) = (a[0] / weight, b[0] / weight);
    let within = (p.sqrt() * a[2]).hypot(q.sqrt() * b[2]);
    [weight, a[1] + q * gap, within.hypot((p * q).sqrt() * gap)]
}

fn standardise<T: Real>(job: &Job, x: &Array) -> Result<()> {
    let samples = Samples::<T>::of(x, "standardise")?;
    let n = samples.features();
    let given = |name: &str, otherwise: f64| match input::small(job, name, &[n])? {
        Some(values) => Ok::<_, Error>(values),
        None => job.buffer(n).map(|mut values| {
            values.fill(otherwise);
            values
        }),
    };
    if samples.is_sparse() && job.argument::<Option<Array>>("centre")?.is_some() {
        return Err(Error::input(
            "cannot centre a sparse matrix, which would make it dense; pass with_mean=False",
        ));
    }
    let (centre, scale) = (given("centre", 0.0)?, given("scale", 1.0)?);
    let (centre, scale) = (&*centre, &*scale);
    let is_inverse = input::flag(job, "inverse")?;
    let rule = move |x: T, centre: f64, scale: f64| match is_inverse {
        true => T::of(x.into() * scale + centre),
        false => T::of((x.into() - centre) / scale),
    };
    samples.refuse_infinity()?;
    if samples.is_sparse() {
        let y = sparse::map_entries(&samples.x, |_, j, x| rule(x, 0.0, scale[j]))?;
        return samples.output_frozen("y", &y);
    }
    let mut y = samples.zeros::<T>(&[n])?;
    let sweep = Sweep::over(&samples).writing(&mut y).reporting(0.0..1.0);
    sweep.run(|step| {
        for (row, to) in step.rows.values().chunks(n).zip(step.output.chunks_mut(n)) {
            for ((to, &x), (&centre, &scale)) in
                to.iter_mut().zip(row).zip(centre.iter().zip(scale))
            {
                *to = rule(x, centre, scale);
            }
        }
        Ok(())
    })?;
    samples.output("y", y)
}
