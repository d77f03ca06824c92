//! A = U diag(s) Vᵀ: thin, or its top k terms.
//!
//! Every method takes a matrix that is not wide. For a wide one it takes the transpose, and U and V
//! are swapped.

pub mod direct;
mod dispatch;
mod finish;
mod randomized;
mod request;
mod residual;
mod streamed;
mod tall;
mod whole;

use alchemist_sdk::{Array, ArrayMut, Layout, Real, Result};

pub use self::request::{Method, Request};
use crate::krylov::{Linear, Random, Space, orthogonal};
use crate::native::Scalar;
use crate::operand::{self, Operand, overflow};
use crate::signs;

/// Which singular vectors are needed. A method may give more.
#[derive(Clone, Copy, PartialEq)]
pub enum Vectors {
    None,
    Right,
    Both,
}

impl Vectors {
    /// What is needed of the transpose, if `transposed`.
    fn of_transpose(self, transposed: bool) -> Self {
        match self {
            Self::Right if transposed => Self::Both,
            same => same,
        }
    }
}

/// Some leading terms. U and V are in rows.
pub struct Svd<'j, T> {
    pub u: Option<ArrayMut<'j, T>>,
    pub s: Vec<T>,
    pub v: Option<ArrayMut<'j, T>>,
}

impl<T: Scalar> Svd<'_, T> {
    /// From the factors of A times `scale`, those of A.
    fn unscaled(mut self, scale: T) -> Result<Self> {
        self.s.iter_mut().for_each(|value| *value /= scale);
        match self.s.iter().all(|value| value.is_finite()) {
            true => Ok(self),
            false => Err(overflow::<T>()),
        }
    }

    /// Those of the transpose, if `transposed`.
    fn of_transpose(mut self, transposed: bool) -> Self {
        if transposed {
            std::mem::swap(&mut self.u, &mut self.v);
        }
        self
    }
}

/// The cut-off for an m × n matrix, as a fraction of its largest singular value. NumPy's, which
/// grows as max(m, n), would pass 1 for a tall matrix in `f32`.
pub fn default_cutoff<T: Real>(m: usize, n: usize) -> f64 {
    (10.0 * m.min(n) as f64).max((m.max(n) as f64).sqrt()) * T::epsilon().into()
}

/// Collective. All the singular values of a matrix, descending.
pub fn values<T: Scalar>(argument: &Array) -> Result<Vec<T>> {
    Ok(terms(argument, &Request::VALUES)?.s)
}

/// Collective. The largest singular value of a matrix that is not empty.
pub fn largest<T: Scalar>(argument: &Array) -> Result<T> {
    Ok(terms(argument, &Request::top(1, Vectors::None))?.s[0])
}

/// Collective. The top `k` singular values of a matrix that is not empty, and their right vectors.
/// `k` may be as large as its number of columns. An iteration starts from `seed`, and stops at `tol`.
pub fn leading<'j, T: Scalar>(
    a: &Linear<'_, 'j, T>,
    k: usize,
    (tol, seed): (f64, u64),
) -> Result<(Vec<T>, ArrayMut<'j, T>)> {
    let (m, n) = a.shape();
    let mut request = Request::top(k.min(m) as i64, Vectors::Right);
    (request.tol, request.seed) = (Some(tol), seed);
    let Svd { mut s, v, .. } = dispatch::factor(a, k.min(m), request.vectors, &request)?;
    let mut v = v.expect("V was asked for");
    if k > m {
        let space = Space::even(a.job(), n)?;
        let found = { v }.freeze().convert(space.layout()).shared::<T>()?;
        v = space.resized(&found, k)?;
        orthogonal::complete(&space, &mut v, m, &mut Random::new(0))?;
        s.resize(k, T::zero());
    }
    Ok((s, v))
}

/// Collective. The first `k` columns of `v`, as rows, and with their signs settled.
pub fn as_rows<T: Scalar>(mut v: ArrayMut<'_, T>, k: usize) -> Result<Array<'_, T>> {
    if k < v.info().columns {
        let space = Space::even(v.job(), v.info().rows)?;
        let all = { v }.freeze().convert(space.layout()).shared::<T>()?;
        v = space.resized(&all, k)?;
    }
    signs::normalise(&mut v, None)?;
    transposed(v)
}

/// Collective. The columns of `v`, as rows.
pub fn transposed<T: Scalar>(v: ArrayMut<'_, T>) -> Result<Array<'_, T>> {
    v.freeze().convert(Layout::rows()).transposed(true).shared()
}

/// Collective. The terms of a matrix, with the vectors that `request` asks for and no more. Their
/// signs are as they fall.
pub fn terms<'j, T: Scalar>(argument: &'j Array<'j>, request: &Request) -> Result<Svd<'j, T>> {
    let (job, (m, n)) = (argument.job(), operand::shape("svd", argument)?);
    let (all, flagged) = (m.min(n), argument.is_transposed());
    let k = (request.k).map_or(Ok(all), |k| operand::terms(k, all, (m, n)))?;
    let Svd { u, s, v } = if k == 0 {
        let empty = |rows| job.zeros::<T>(&[rows, 0], Layout::rows()).map(Some);
        let (u, s, v) = (empty(m)?, Vec::new(), empty(n)?);
        Svd { u, s, v }
    } else {
        let stored = Operand::of_argument(argument, flagged)?;
        let vectors = request.vectors.of_transpose(flagged);
        dispatch::factor(&Linear::new(&stored), k, vectors, request)?.of_transpose(flagged)
    };
    Ok(Svd {
        u: u.filter(|_| request.vectors == Vectors::Both),
        s,
        v: v.filter(|_| request.vectors != Vectors::None),
    })
}
