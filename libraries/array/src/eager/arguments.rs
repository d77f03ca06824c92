//! Checks of the arguments that the routines have in common.

use alchemist_sdk::{Array, Error, Job, Result};

/// The argument `name`, which must have an axis.
pub fn array<'j>(job: &'j Job, name: &str) -> Result<Array<'j>> {
    let array: Array = job.argument(name)?;
    require(!array.info().shape.is_empty(), || {
        format!("{name} needs at least one dimension; reshape it")
    })?;
    Ok(array)
}

/// The argument `name`, which must be from `least` to `most`. The default is `least`.
pub fn count(job: &Job, name: &str, least: usize, most: usize) -> Result<usize> {
    let given = job.argument::<Option<i64>>(name)?.unwrap_or(least as i64);
    require((least as i64..=most as i64).contains(&given), || {
        format!("{name} must be from {least} to {most} for this array, not {given}")
    })?;
    Ok(given as usize)
}

/// The argument `name`, which is false by default.
pub fn flag(job: &Job, name: &str) -> Result<bool> {
    Ok(job.argument::<Option<bool>>(name)?.unwrap_or(false))
}

pub fn same_type(a: &Array, b: &Array) -> Result<()> {
    let (a, b) = (a.info().dtype, b.info().dtype);
    require(a == b, || {
        format!("the arrays hold {a} and {b}; cast them to one type")
    })
}

/// The product of `lengths`, which must fit in an `i64`.
pub fn size(lengths: &[usize]) -> Result<usize> {
    let product = lengths.iter().fold(1, |n, &m| m.saturating_mul(n));
    require(i64::try_from(product).is_ok(), || {
        format!("the axes {lengths:?} together are beyond 64-bit indices")
    })?;
    Ok(product)
}

pub fn require(condition: bool, message: impl FnOnce() -> String) -> Result<()> {
    match condition {
        true => Ok(()),
        false => Err(Error::input(message())),
    }
}
