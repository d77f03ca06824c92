//! Empirical orthogonal functions: the principal components of a field's weighted anomalies.

use alchemist_dense::native::{Scalar, threads};
use alchemist_dense::{in_real_type, operand};
use alchemist_samples::pca::{Keep, Principal, Request};
use alchemist_samples::{Extremes, Samples};
use alchemist_sdk::{Array, Error, Job, Parameter, Result, Routine};

use super::{report, require_two, too_many};
use crate::input;

const ACT: &str = "find EOFs";

pub fn routine() -> Routine {
    let help = "As pca, for x of shape (time, ...). Cells that are always NaN are left out: their \
                mean is NaN, and their components 0.";
    let routine = Routine::new("eof", help, |job| {
        threads::set(job.threads());
        let x: Array = job.argument("x")?;
        in_real_type!(x => fit(job, &x))
    });
    let weights = "What multiplies the anomalies of each cell, in row-major order.";
    let parameters = [
        input::x_parameter(),
        Parameter::int("k", "How many."),
        Parameter::array("weights", weights).optional(),
    ];
    parameters
        .into_iter()
        .fold(routine.pure(), Routine::parameter)
}

fn fit<T: Scalar>(job: &Job, x: &Array) -> Result<()> {
    let samples = Samples::<T>::of_any_shape(x, ACT)?;
    let (m, n) = (samples.count(), samples.features());
    require_two(m)?;
    let k = input::count(job, "k", 1)?.expect("it is required");
    let weights = input::small(job, "weights", &[n])?;
    let extremes = Extremes::skipping_nan(&samples)?;
    let present = || (0..n).filter(|&j| extremes.weight[j] > 0.0);
    if let Some(j) = present().find(|&j| extremes.weight[j] < m as f64) {
        return Err(Error::input(format!(
            "the cell {} is missing (NaN) at {} of the {m} times, and only cells that are always \
             missing are left out: {}",
            cell(j, x),
            m as f64 - extremes.weight[j],
            operand::name_first_value::<T>(x, ACT, &|_, column, _| column == j)?,
        )));
    }
    if let Some(weights) = &weights
        && let Some(j) = present().find(|&j| !(0.0..f64::INFINITY).contains(&weights[j]))
    {
        return Err(Error::input(format!(
            "the weight of the cell {} is {}, but weights must be finite and not negative",
            cell(j, x),
            weights[j]
        )));
    }
    for (most, things) in [(m, "times"), (present().count(), "cells that have values")] {
        if k > most {
            return Err(too_many(k, most, things));
        }
    }
    let request = Request {
        column_weights: weights.as_deref(),
        ..Request::new(Keep::Count(k))
    };
    report(&samples, &Principal::of(&samples, extremes, &request)?)
}

/// The index in the field of a column.
fn cell(mut column: usize, field: &Array) -> String {
    let mut index = Vec::new();
    for length in field.info().shape[1..].iter().rev() {
        index.insert(0, (column % length).to_string());
        column /= length;
    }
    format!("({})", index.join(", "))
}
