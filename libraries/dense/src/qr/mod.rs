//! A = Q R, with orthonormal columns in Q, and R upper triangular with a non-negative diagonal.

mod cholesky;
mod pieces;
mod project;
mod tsqr;
pub(crate) mod whole;

use alchemist_sdk::{Array, ArrayMut, Job, Result};

pub use self::pieces::{PIECE_ASPECT, triangle_of};
pub(crate) use self::project::{Projection, project};
use crate::budget;
use crate::native::Scalar;
use crate::operand::Operand;

/// The n × n matrices that a rank holds at once in the tall methods, at most: in TSQR, two factors
/// from its peers, their copy, their Q, and its own.
const SQUARES_HELD: usize = 10;

/// The factors. A tall method leaves Q on the rows of A, and R replicated.
pub struct Qr<'j, T> {
    pub q: Option<ArrayMut<'j, T>>,
    pub r: Array<'j, T>,
}

/// Collective. Factors an `a` that is not empty, by the method that should be fastest.
pub fn factor<'j, T: Scalar>(a: &Operand<'j, T>, with_q: bool) -> Result<Qr<'j, T>> {
    match prefers_tall::<T>(a.job(), a.shape(), with_q)? {
        true => tall(a, with_q),
        false => whole::factor(a, with_q),
    }
}

/// Collective. Near square, the tall methods take more flops, and beat only ScaLAPACK.
fn prefers_tall<T>(job: &Job, (m, n): (usize, usize), with_q: bool) -> Result<bool> {
    let alone = m < 2 * n && whole::suits_one_rank::<T>(job, (m, n), with_q)?;
    Ok(!alone && has_tall_shape::<T>(job, (m, n), with_q)?)
}

/// Collective. Whether every rank may hold R: it is small, or no more than a rank's share of A,
/// and the workspace fits.
pub(crate) fn is_tall<T: Scalar>(a: &Operand<T>, with_q: bool) -> Result<bool> {
    has_tall_shape::<T>(a.job(), a.shape(), with_q)
}

fn has_tall_shape<T>(job: &Job, (m, n): (usize, usize), with_q: bool) -> Result<bool> {
    if m < n || (n * n > budget::ALWAYS_SMALL && m < job.ranks().max(2) * n) {
        return Ok(false);
    }
    // ScaLAPACK needs a copy of A besides Q, so it is no way out unless R is larger than that.
    let (squares, share) = (SQUARES_HELD * n * n, m * n / job.ranks());
    let room = budget::room::<T>(job)?;
    Ok(squares <= share || squares + usize::from(with_q) * share <= room)
}

/// Collective. Factors an `a` that `is_tall` and not empty.
pub(crate) fn tall<'j, T: Scalar>(a: &Operand<'j, T>, with_q: bool) -> Result<Qr<'j, T>> {
    match cholesky::factor(a, with_q)? {
        Some(factors) => Ok(factors),
        None => tsqr::factor(&[a], with_q),
    }
}
