//! The argument of a statistic.

use alchemist_samples::Samples;
use alchemist_sdk::{Array, Dtype, Error, Parameter, Real, Result};

pub fn parameter() -> Parameter {
    Parameter::array(
        "a",
        "One row for each observation, and one column for each variable.",
    )
    .dtypes(&[Dtype::Float64, Dtype::Float32])
    .sparse()
}

/// Collective. The stored rows of `argument`, of which `routine` needs at least `least`.
pub fn of<'j, T: Real>(
    routine: &str,
    argument: &'j Array<'j>,
    least: usize,
) -> Result<Samples<'j, T>> {
    let count = argument.info().stored_rows;
    if count < least {
        let rows = if least == 1 { "row" } else { "rows" };
        return Err(Error::input(format!(
            "{routine} needs at least {least} {rows}, but the array has {count}"
        )));
    }
    // Only `pca` refuses a value.
    Samples::of_any_shape(argument, "find principal components")
}
