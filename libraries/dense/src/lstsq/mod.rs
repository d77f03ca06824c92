//! The X of least norm among those that minimise ‖A X − B‖.
//!
//! A QR factorisation reduces an A that is not wide to its R, and B to QᵀB. What is left is kept
//! transposed, so that each column of A is a row on one rank.

mod columns;
pub mod lsmr;
mod minimum_norm;
mod pivot;
pub mod sparse;
mod substitute;

use alchemist_sdk::{Array, Layout, Result};

use self::columns::Columns;
use crate::Region;
use crate::native::Scalar;
use crate::native::blas::Half;
use crate::operand::Operand;
use crate::qr::{self, Projection};

pub struct Solution<'j, T> {
    /// In any layout.
    pub x: Array<'j, T>,
    pub rank: usize,
    pub s: Vec<T>,
}

/// Collective. For an `a` that is not empty.
pub fn solve<'j, T: Scalar>(
    a: &Operand<'j, T>,
    b: &Operand<'j, T>,
    rcond: Option<f64>,
) -> Result<Solution<'j, T>> {
    let (job, (m, n), p) = (a.job(), a.shape(), b.shape().1);
    let (columns, c) = if m >= n {
        let Projection { r, c } = qr::project(a, b)?;
        (Columns::of(&{ r }, m)?, c)
    } else {
        // This refuses NaN and infinity.
        a.largest(Region::Whole)?;
        (Columns::of(a, m)?, b.convert(Layout::rows()).shared()?)
    };
    let s = columns.singular_values()?;
    let rank = columns.rank(&s, rcond)?;
    let x = if rank.count == 0 || p == 0 {
        job.zeros(&[n, p], Layout::rows())?.freeze()
    } else if rank.count == n {
        substitute::solve_transposed(columns.as_rows(), Half::Lower, &c, columns.lift())?
    } else {
        minimum_norm::solve(columns, rank, &c)?
    };
    let rank = rank.count;
    Ok(Solution { x, rank, s })
}
