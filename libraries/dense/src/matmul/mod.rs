//! C = A B, with the shapes of `numpy.matmul`.

pub(crate) mod inner;
mod method;
mod slabs;
mod sparse;
mod summa_grid;
mod summa_rows;
pub(crate) mod tall;
mod unpaired;
mod wide;

use alchemist_sdk::{Array, ArrayMut, Error, Job, Layout, Part, Result};

use self::method::Method;
use crate::native::Scalar;
use crate::{budget, matrix};

/// An array that stands for itself or for its transpose.
#[derive(Clone, Copy)]
struct Factor<'a> {
    array: &'a Array<'a>,
    transposed: bool,
}

impl<'a> Factor<'a> {
    fn new(array: &'a Array<'a>) -> Result<Self> {
        match array.info().shape.len() {
            ndim @ (1 | 2) => Ok(Self {
                array,
                transposed: ndim == 2 && array.is_transposed(),
            }),
            ndim => Err(Error::input(format!(
                "matmul needs matrices or vectors, but an array has {ndim} dimensions; reshape it"
            ))),
        }
    }

    fn t(self) -> Self {
        let transposed = !self.transposed;
        Self { transposed, ..self }
    }

    fn shape(self) -> Vec<usize> {
        let mut shape = self.array.info().shape.clone();
        if self.transposed {
            shape.reverse();
        }
        shape
    }
}

/// The product of an m × k matrix by a k × n one. A vector is a matrix of one column.
pub struct Product<'a> {
    a: Factor<'a>,
    b: Factor<'a>,
    /// Absent rows of A are not counted.
    m: usize,
    k: usize,
    n: usize,
    /// Of the result.
    shape: Vec<usize>,
}

impl<'a> Product<'a> {
    /// Of two arguments, if their shapes suit.
    pub fn of(a: &'a Array<'a>, b: &'a Array<'a>) -> Result<Self> {
        Self::new(Factor::new(a)?, Factor::new(b)?)
    }

    /// The argument whose stored rows the result has, if either's.
    pub fn source_of_rows(&self) -> Option<&'a Array<'a>> {
        (!self.a.transposed).then_some(self.a.array)
    }

    fn new(a: Factor<'a>, b: Factor<'a>) -> Result<Self> {
        let (left, right) = (a.shape(), b.shape());
        let (k, other) = (left[left.len() - 1], right[0]);
        if k != other {
            let show = |shape: &[usize]| match shape {
                [rows, columns] => format!("{rows} × {columns}"),
                _ => format!("a vector of {}", shape[0]),
            };
            return Err(Error::input(format!(
                "cannot multiply {} by {}: the inner sizes differ ({k} and {other})",
                show(&left),
                show(&right)
            )));
        }
        // xᵀB is stored as a column, which is Bᵀx.
        let (a, b) = if left.len() == 1 { (b.t(), a) } else { (a, b) };
        let (of_a, of_b) = (a.array.info(), b.array.info());
        let m = if a.transposed {
            of_a.columns
        } else {
            of_a.stored_rows
        };
        let n = if b.transposed {
            of_b.rows
        } else {
            of_b.columns
        };
        let shape = [m, n][..left.len() + right.len() - 2].to_vec();
        Ok(Self {
            a,
            b,
            m,
            k,
            n,
            shape,
        })
    }

    fn flops(&self) -> f64 {
        // Absent rows along the inner index are left out.
        let a = self.a.array.info();
        2.0 * a.stored_rows as f64 * a.columns as f64 * self.n as f64
    }
}

/// Collective. AᵀA, in whichever layout its method leaves it.
pub fn gram<'j, T: Scalar>(a: &'j Array<'j>) -> Result<Array<'j, T>> {
    let a = Factor::new(a)?;
    compute(a.array.job(), &Product::new(a.t(), a)?)
}

/// Collective. A Bᵀ, in whichever layout its method leaves it.
pub fn times_transposed<'j, T: Scalar>(a: &'j Array<'j>, b: &'j Array<'j>) -> Result<Array<'j, T>> {
    compute(
        a.job(),
        &Product::new(Factor::new(a)?, Factor::new(b)?.t())?,
    )
}

/// Collective. Whether every rank may hold the Gram matrix of an m × n matrix, and its sum.
pub fn gram_is_small<T>(job: &Job, m: usize, n: usize) -> Result<bool> {
    let (share, size) = (
        m as f64 * n as f64 / job.ranks() as f64,
        n as f64 * n as f64,
    );
    let room = budget::room::<T>(job)? as f64;
    Ok(size <= share.max(budget::ALWAYS_SMALL as f64) && 3.0 * size <= room)
}

/// Collective. The result, in whichever layout its method leaves it.
pub fn compute<'j, T: Scalar>(job: &'j Job, product: &Product<'j>) -> Result<Array<'j, T>> {
    let Product { a, b, m, k, n, .. } = *product;
    if a.transposed && !b.transposed {
        a.array.check_paired(b.array)?;
    }
    let is_empty = m == 0 || k == 0 || n == 0;
    if (a.is_sparse() && b.is_sparse()) || !is_empty && (a.is_sparse() || b.is_sparse()) {
        return sparse::run(product);
    }
    if is_empty {
        return Ok(job.zeros(&product.shape, Layout::rows())?.freeze());
    }
    match Method::pick::<T>(job, product)? {
        Method::Tall => tall::run(product),
        Method::Inner => inner::run(product),
        Method::Rows => summa_rows::run(product),
        Method::Grid => summa_grid::run(product),
    }
}

/// Collective. A B on the rows of `a`, for matrices in rows, none of them absent.
pub fn of_rows<'j, T: Scalar>(a: &Part<'j, T>, b: &Array<T>) -> Result<ArrayMut<'j, T>> {
    let (job, shape) = (a.job(), [a.info().rows, b.info().columns]);
    if method::may_be_copied::<T>(job, b.info(), a.info())? {
        let b = b.convert(Layout::replicated()).shared::<T>()?;
        return tall::multiply(a, b.panel(0)?.view());
    }
    summa_rows::multiply(a, b, &shape)
}

/// Collective. AᵀB, in any layout, for an `a` in any layout and a `b` in rows, none of them absent.
pub(crate) fn transposed_by<'j, T: Scalar>(a: Array<'j, T>, b: &Array<T>) -> Result<Array<'j, T>> {
    let (job, shape) = (a.job(), [a.info().columns, b.info().columns]);
    let share = (b.info().rows * shape[1] / job.ranks()).max(budget::ALWAYS_SMALL);
    if shape[0] * shape[1] <= share.min(budget::room::<T>(job)? / 4) {
        let c = inner::multiply(&*{ a }.convert(Layout::rows_of(b)).shared::<T>()?, b)?;
        return matrix::replicated(job, &shape, c.view());
    }
    let a = { a }
        .convert(Layout::rows())
        .transposed(true)
        .shared::<T>()?;
    Ok(of_rows(&a, b)?.freeze())
}
