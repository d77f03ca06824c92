//! The parameters and outputs that the models have in common.

use alchemist_sdk::{Array, Buffer, Dtype, Error, Job, Layout, Parameter, Result};

pub fn x_parameter() -> Parameter {
    let help = "A row for each sample, and a column for each feature. Absent rows are left out.";
    let dtypes = [Dtype::Float64, Dtype::Float32];
    Parameter::array("x", help).dtypes(&dtypes).sparse()
}

pub fn weights_parameter() -> Parameter {
    Parameter::array("weights", "One for each row of x, at least 0.").optional()
}

/// The optional integer argument `name`, which must be at least `least`.
pub fn count(job: &Job, name: &str, least: usize) -> Result<Option<usize>> {
    let checked = |value: i64| {
        (usize::try_from(value).ok().filter(|&value| value >= least))
            .ok_or_else(|| Error::input(format!("{name} is {value}, but must be at least {least}")))
    };
    job.argument::<Option<i64>>(name)?.map(checked).transpose()
}

/// An optional argument, which is false if it is left out.
pub fn flag(job: &Job, name: &str) -> Result<bool> {
    Ok(job.argument::<Option<bool>>(name)?.unwrap_or(false))
}

/// An optional argument that is finite and not negative.
pub fn amount(job: &Job, name: &str) -> Result<Option<f64>> {
    let value = job.argument::<Option<f64>>(name)?;
    value.map(|value| checked(name, value)).transpose()
}

/// A list of such.
pub fn amounts(job: &Job, name: &str) -> Result<Vec<f64>> {
    let values = job.list::<f64>(name)?.into_iter();
    values.map(|value| checked(name, value)).collect()
}

fn checked(name: &str, value: f64) -> Result<f64> {
    match value.is_finite() && value >= 0.0 {
        true => Ok(value),
        false => Err(Error::input(format!(
            "{name} is {value}, but must be finite and at least 0"
        ))),
    }
}

/// The optional argument `seed`, by default 0.
pub fn seed(job: &Job) -> Result<u64> {
    Ok(job
        .argument::<Option<i64>>("seed")?
        .unwrap_or(0)
        .cast_unsigned())
}

/// Collective. The values of `array`, on every rank and in row-major order. It must have `shape`.
pub fn whole<'j, T>(array: &Array<'j, T>, name: &str, shape: &[usize]) -> Result<Buffer<'j, f64>> {
    if array.info().shape != shape {
        return Err(Error::input(format!(
            "{name} has shape {:?}, but must have {shape:?}",
            array.info().shape
        )));
    }
    let copy = array.convert(Layout::replicated()).shared::<f64>()?;
    let mut values = array.job().buffer(shape.iter().product())?;
    values.copy_from_slice(copy.panel(0)?.view().to_slice().expect("row-major"));
    Ok(values)
}

/// Collective. As `whole`, for the optional argument `name`.
pub fn small<'j>(job: &'j Job, name: &str, shape: &[usize]) -> Result<Option<Buffer<'j, f64>>> {
    let argument: Option<Array> = job.argument(name)?;
    argument.map(|array| whole(&array, name, shape)).transpose()
}

/// Collective. Outputs an array of `values`, which are row-major and the same on every rank.
pub fn output(job: &Job, name: &str, shape: &[usize], values: &[f64]) -> Result<()> {
    alchemist_samples::output(job, name, shape, |i| values[i])
}
