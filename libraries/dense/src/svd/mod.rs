//! A = U diag(s) Vᵀ: full, thin, or its top k terms; and the routines that follow from it.
//!
//! Every method takes a matrix that is not wide. For a wide one it takes the transpose, and U and V
//! are swapped.

mod complete;
pub(crate) mod crowd;
pub mod direct;
mod dispatch;
mod finish;
mod leverage;
mod pinv;
mod randomized;
mod rank;
mod request;
pub(crate) mod residual;
pub(crate) mod signs;
mod streamed;
mod tall;
mod whole;

use alchemist_sdk::ndarray::{Axis, aview1};
use alchemist_sdk::{Array, ArrayMut, Job, Layout, Result, Routine};

pub use self::rank::default_cutoff;
use self::request::Request;
use crate::krylov::{Linear, Random, Space, orthogonal};
use crate::matrix;
use crate::native::{Scalar, threads};
use crate::operand::{self, Operand, overflow};

pub fn routines() -> Vec<Routine> {
    let help = "The thin factorisation a = u @ diag(s) @ vt, or its top k terms. s descends.";
    let svd = Routine::new("svd", help, |job| run(job, "svd", &Request::read(job)?));
    let svd = svd
        .pure()
        .parameter(operand::parameter().sparse().takes_transposed());
    let help = "The singular values s of a, descending.";
    let values = Routine::new("svdvals", help, |job| run(job, "svdvals", &Request::VALUES));
    vec![
        request::parameters()
            .into_iter()
            .fold(svd, Routine::parameter),
        values
            .pure()
            .parameter(operand::parameter().takes_transposed()),
        pinv::routine(),
        rank::routine(),
        leverage::routine(),
    ]
}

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

fn run(job: &Job, routine: &str, request: &Request) -> Result<()> {
    threads::set(job.threads());
    let a: Array = job.argument("a")?;
    operand::shape(routine, &a)?;
    in_real_type!(a => decompose(job, &a, request))
}

fn decompose<T: Scalar>(job: &Job, argument: &Array, request: &Request) -> Result<()> {
    let Svd { mut u, s, mut v } = terms::<T>(argument, request)?;
    if request.is_full {
        u = u.map(complete::to_square).transpose()?;
        v = v.map(complete::to_square).transpose()?;
    }
    if let Some(v) = &mut v {
        signs::normalise(v, u.as_mut())?;
    }
    if let Some(u) = u {
        output_rows("u", u, argument)?;
    }
    let values = aview1(&s).insert_axis(Axis(1));
    job.output("s", &matrix::replicated(job, &[s.len()], values)?)?;
    v.map_or(Ok(()), |v| job.output("vt", &transposed(v)?))
}

/// Outputs an array that has a row for each of the matrix that `argument` stands for.
fn output_rows<T>(name: &str, array: ArrayMut<T>, argument: &Array) -> Result<()> {
    match argument.is_transposed() {
        true => argument.job().output(name, &array.freeze()),
        false => argument
            .job()
            .output_rows_of(name, &array.freeze(), argument),
    }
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

/// Collective.
fn transposed<T: Scalar>(v: ArrayMut<'_, T>) -> Result<Array<'_, T>> {
    v.freeze().convert(Layout::rows()).transposed(true).shared()
}

/// Collective. The terms of a matrix, with the vectors that `request` asks for and no more. Their
/// signs are as they fall.
fn terms<'j, T: Scalar>(argument: &'j Array<'j>, request: &Request) -> Result<Svd<'j, T>> {
    let (job, (m, n)) = (argument.job(), operand::shape("svd", argument)?);
    let (k, flagged) = (request.terms(m, n)?, argument.is_transposed());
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
