//! The kinds of result that several routines give.

use alchemist_dense::matrix;
use alchemist_sdk::ndarray::{Axis, aview1};
use alchemist_sdk::{Array, Job, Real, Result};

/// Collective. Outputs `values`, which are the same on every rank.
pub fn vector<T: Real>(job: &Job, name: &str, values: &[T]) -> Result<()> {
    let column = aview1(values).insert_axis(Axis(1));
    job.output(name, &matrix::replicated(job, &[values.len()], column)?)
}

/// Outputs a `result` that has a row for each of the matrix that `argument` stands for, with those
/// rows' positions and keys.
pub fn rows<T>(name: &str, result: &Array<T>, argument: &Array) -> Result<()> {
    match argument.is_transposed() {
        true => result.job().output(name, result),
        false => result.job().output_rows_of(name, result, argument),
    }
}
