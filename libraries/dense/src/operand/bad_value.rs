//! Names the first NaN or infinity of an argument.

use alchemist_sdk::{Array, Error, Layout, Real, Result};

use super::overflow;
use crate::{rows, sparse};

/// What a bad value prevents, in a matrix and in a right side.
pub const FACTOR: &str = "factor a matrix";
pub const SOLVE: &str = "solve for a right side";

/// Collective. The error that one cannot `act` with the first NaN or infinity, in the order of the
/// matrix's own rows.
pub fn name_first_bad_value<T: Real>(argument: &Array, act: &str) -> Result<Error> {
    name_first_value::<T>(argument, act, &|_, _, _| true)
}

/// Collective. The same, for the first NaN or infinity that `is_bad` in its row and column. If there
/// is none, what the caller saw was an overflow.
pub fn name_first_value<T: Real>(
    argument: &Array,
    act: &str,
    is_bad: &dyn Fn(usize, usize, T) -> bool,
) -> Result<Error> {
    const NONE: (usize, usize, bool) = (i64::MAX as usize, 0, false);
    let stored = argument.convert(Layout::rows());
    let stored = stored.sparse(argument.is_sparse()).shared::<T>()?;
    let (job, mut first) = (argument.job(), NONE);
    let mut look = |i: usize, j: usize, x: T| {
        let (i, j) = if argument.is_transposed() {
            (j, i)
        } else {
            (i, j)
        };
        if !x.is_finite() && is_bad(i, j, x) {
            first = first.min((i, j, x.is_nan()));
        }
    };
    if stored.is_sparse() {
        sparse::each_entry(&stored, look)?;
    } else {
        rows::walk(&stored, |start, rows| {
            for (i, row) in rows.rows().into_iter().enumerate() {
                let i = stored.positions(start + i)?.start;
                row.iter().enumerate().for_each(|(j, &x)| look(i, j, x));
            }
            Ok(())
        })?;
    }
    let mut row = [first.0 as i64];
    job.min(&mut row)?;
    if row == [NONE.0 as i64] {
        return Ok(overflow::<T>());
    }
    let mut rest = [i64::MAX];
    if row == [first.0 as i64] {
        rest = [(first.1 as i64).saturating_mul(2) + i64::from(first.2)];
    }
    job.min(&mut rest)?;
    let (row, column, value) = (
        row[0],
        rest[0] / 2,
        ["infinity", "NaN"][rest[0] as usize % 2],
    );
    Ok(Error::input(format!(
        "cannot {act} with {value} at row {row}, column {column}; \
         drop or fill such values first"
    )))
}
