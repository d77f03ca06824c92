//! The arguments of a factorisation.

use alchemist_sdk::{Array, Dtype, Error, Parameter, Result};

/// The parameter `a` of a factorisation.
pub fn parameter() -> Parameter {
    Parameter::array(
        "a",
        "A matrix with no NaN or infinity. Absent rows are left out.",
    )
    .dtypes(&[Dtype::Float64, Dtype::Float32])
}

/// The rows and columns that a factorisation of `argument` sees.
pub fn shape(routine: &str, argument: &Array) -> Result<(usize, usize)> {
    let info = argument.info();
    match (info.shape.len(), argument.is_transposed()) {
        (2, false) => Ok((info.stored_rows, info.columns)),
        (2, true) => Ok((info.columns, info.rows)),
        (ndim, _) => {
            let advice = match ndim {
                ..2 => "reshape it",
                _ => "stacks of matrices are not supported, so call it on each",
            };
            Err(Error::input(format!(
                "{routine} needs a matrix, with 2 dimensions, but this array has {ndim}; {advice}"
            )))
        }
    }
}

/// The argument `k`, which asks for up to `most` terms of an m × n matrix.
pub fn terms(k: i64, most: usize, (m, n): (usize, usize)) -> Result<usize> {
    (usize::try_from(k).ok().filter(|k| (1..=most).contains(k))).ok_or_else(|| {
        Error::input(format!(
            "k is {k}, but must be from 1 to {most} for a matrix of {m} × {n}"
        ))
    })
}
