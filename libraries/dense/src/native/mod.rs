//! Checked wrappers of BLAS, LAPACK and ScaLAPACK.
//!
//! They take views and arrays, check every shape and every narrowing to 32 bits, and allocate
//! workspace within the budget, so that no argument reaches an abort. Those that factor a matrix
//! need it finite. This module depends on nothing else in the crate.

pub mod blas;
mod diagnosis;
mod fortran;
mod kernel;
pub mod lapack;
pub mod scalapack;
pub mod square;
mod symbols;
pub mod threads;

use alchemist_sdk::ndarray::{ArrayRef2, Axis};
use alchemist_sdk::{Error, Real, Result};

pub use self::diagnosis::diagnose;

/// A type that the native libraries compute in.
pub trait Scalar: Real + symbols::Symbols + square::Symbols {}
impl Scalar for f32 {}
impl Scalar for f64 {}

/// Narrows a size to Fortran's integer.
fn int(size: usize) -> Result<i32> {
    i32::try_from(size).map_err(|_| {
        Error::memory(format!(
            "a size of {size} on one worker is beyond the 32 bits of BLAS; add workers"
        ))
    })
}

/// The leading dimension of `a`, if Fortran can take it as it is.
fn leading<T>(a: &ArrayRef2<T>) -> Option<usize> {
    let (rows, columns) = a.dim();
    if a.is_empty() {
        return Some(rows.max(1));
    }
    let step = usize::try_from(a.stride_of(Axis(1))).ok();
    let step = if columns == 1 { Some(rows) } else { step };
    step.filter(|&step| step >= rows && (rows == 1 || a.stride_of(Axis(0)) == 1))
}

/// The rows, columns and leading dimension of a column-major matrix.
fn dimensions<T>(a: &ArrayRef2<T>) -> Result<[i32; 3]> {
    let leading = leading(a).expect("the matrix is column-major");
    Ok([int(a.nrows())?, int(a.ncols())?, int(leading)?])
}

/// Whether a routine succeeded, from its `info`. The wrappers rule out a wrong argument.
fn succeeded(routine: &str, info: i32) -> bool {
    assert!(info >= 0, "{routine} refused its argument {}", -info);
    info == 0
}
