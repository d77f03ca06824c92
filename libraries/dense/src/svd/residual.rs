//! Checks of an SVD whose method cannot vouch for it. Each costs one pass over A.

use alchemist_sdk::ndarray::aview1;
use alchemist_sdk::{Part, Result};

use super::Svd;
use crate::krylov::Upright;
use crate::matmul::tall;
use crate::matrix::{self, Matrix};
use crate::native::Scalar;
use crate::operand::allowance;
use crate::rows;

/// Random combinations of the terms that are checked, in place of each term.
const PROBES: usize = 1;

/// Collective. Whether MᵀU = V diag(s), to rounding or to `tol`. True if there are no vectors.
pub fn is_small<T: Scalar>(a: &Upright<T>, svd: &Svd<T>, tol: f64) -> Result<bool> {
    let (job, Some(u), Some(v)) = (a.job(), &svd.u, &svd.v) else {
        return Ok(true);
    };
    let mut probes = Matrix::<T>::zeros(job, (svd.s.len(), PROBES))?;
    matrix::randomise(probes.view_mut(), &mut fastrand::Rng::with_seed(0));
    let bound = (allowance::<T>(a.shape().1) + 4.0 * tol) * matrix::norm(probes.view());
    let left = a.transposed_times(&*tall::multiply(u, probes.view())?)?;
    rows::scale_columns(probes.view_mut().reversed_axes(), &svd.s);
    let right = tall::multiply(v, probes.view())?;
    let (largest, mut squares) = (svd.s[0].into().max(f64::MIN_POSITIVE), [0.0]);
    rows::zip(&left, &right, |left, right| {
        let errors = left
            .iter()
            .zip(right)
            .map(|(&x, &y)| (x - y).into() / largest);
        squares[0] += errors.map(|error| error * error).sum::<f64>();
        Ok(())
    })?;
    job.sum(&mut squares)?;
    Ok(squares[0].sqrt() <= bound)
}

/// Collective. Whether `s` descends, and has the Frobenius norm of `a`, as all its singular values
/// must. The squares of a's elements must not overflow.
pub fn values_add_up<T: Scalar>(a: &Part<T>, s: &[T]) -> Result<bool> {
    let mut squares = [0.0];
    rows::walk(a, |_, rows| {
        let of_row = |row| aview1(row).fold(0.0, |sum, &x: &T| sum + x.into() * x.into());
        let rows = rows.as_slice().expect("row-major").chunks(s.len());
        squares[0] += rows.map(of_row).sum::<f64>();
        Ok(())
    })?;
    a.job().sum(&mut squares)?;
    let norm = squares[0].sqrt();
    let adds_up = (matrix::norm(s) - norm).abs() <= allowance::<T>(s.len()) * norm;
    a.job().all(adds_up && s.is_sorted_by(|x, y| x >= y))
}
