//! The norms of matrices that come from their singular values.

use alchemist_dense::matrix::{self, Matrix};
use alchemist_dense::native::Scalar;
use alchemist_dense::native::lapack::{self, SvdDriver};
use alchemist_dense::norm::no_least;
use alchemist_dense::{operand, rows, sparse, svd};
use alchemist_sdk::ndarray::{ArrayViewD, Axis, IxDyn, indices};
use alchemist_sdk::{Array, Error, Job, Layout, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Singular {
    Largest,
    Least,
    Sum,
}

impl Singular {
    /// From values that descend.
    fn of<T: Scalar>(self, s: &[T]) -> f64 {
        match self {
            Self::Largest => s.first().map_or(0.0, |&value| value.into()),
            Self::Least => s.last().map_or(0.0, |&value| value.into()),
            Self::Sum => s.iter().rev().fold(0.0, |sum, &value| sum + value.into()),
        }
    }
}

/// Collective. The norms of the matrices along `axes`, which ascend and stay with length 1. Refuses
/// NaN and infinity.
pub fn along<'j, T: Scalar>(
    argument: &'j Array<'j>,
    axes: [usize; 2],
    kind: Singular,
) -> Result<Array<'j, f64>> {
    let (job, info) = (argument.job(), argument.info());
    if kind == Singular::Least && axes.iter().any(|&axis| info.shape[axis] == 0) {
        return Err(no_least());
    }
    if kind != Singular::Largest || info.shape.len() > 2 {
        sparse::require_dense_room::<T, _>(argument, "this norm", "use another ord")?;
    }
    if info.shape.len() > 2 {
        return of_each_row::<T>(argument, axes, kind);
    }
    let mut norm = Matrix::zeros(job, (1, 1))?;
    norm.values[0] = of_matrix::<T>(argument, kind)?;
    matrix::replicated(job, &[1, 1], norm.view())?
        .convert(Layout::rows())
        .shared()
}

/// Collective.
fn of_matrix<'j, T: Scalar>(argument: &'j Array<'j>, kind: Singular) -> Result<f64> {
    let info = argument.info();
    if info.stored_rows == 0 || info.columns == 0 {
        return Ok(0.0);
    }
    if kind == Singular::Largest {
        return Ok(svd::largest::<T>(argument)?.into());
    }
    let mut s = svd::values::<T>(argument)?;
    if s.len() < info.rows.min(info.columns) {
        // Absent rows add values of zero.
        s.push(T::zero());
    }
    Ok(kind.of(&s))
}

/// Collective. For a stack of matrices, each of which lies within a row.
fn of_each_row<'j, T: Scalar>(
    argument: &Array<'j>,
    axes: [usize; 2],
    kind: Singular,
) -> Result<Array<'j, f64>> {
    if axes[0] == 0 {
        return Err(Error::input(
            "the norms 2, -2 and \"nuc\" of a stack of matrices cannot take axis 0 as one of the \
             matrices' two; move the axis of the stack to the front before sending the array",
        ));
    }
    let (job, a) = (
        argument.job(),
        argument.convert(Layout::rows()).shared::<T>()?,
    );
    let shape = &a.info().shape;
    if !rows::are_finite(&a)? {
        let act = "take the singular values of an array";
        return Err(operand::name_first_bad_value::<T>(argument, act)?);
    }
    let mut kept = shape.clone();
    axes.iter().for_each(|&axis| kept[axis] = 1);
    let mut norms = job.zeros::<f64>(&kept, Layout::rows_of(&a))?;
    let (m, n) = (shape[axes[0]], shape[axes[1]]);
    if m * n > 0 {
        let flops = 4.0 * a.info().stored_rows as f64 * (a.info().columns * m.min(n)) as f64;
        job.note("SVD by LAPACK, of each matrix", flops);
        let mut stack = Stack {
            copy: Matrix::zeros(job, (m.max(n), m.min(n)))?,
            s: vec![T::zero(); m.min(n)],
        };
        rows::zip_mut(&a, &mut norms, |rows, mut norms| {
            for (row, norms) in rows.rows().into_iter().zip(norms.rows_mut()) {
                let row = row
                    .into_shape_with_order(IxDyn(&shape[1..]))
                    .expect("row-major");
                for (index, norm) in indices(&kept[1..]).into_iter().zip(norms) {
                    job.check_cancelled()?;
                    let mut matrix = row.view();
                    for axis in (0..row.ndim())
                        .rev()
                        .filter(|axis| !axes.contains(&(axis + 1)))
                    {
                        matrix.index_axis_inplace(Axis(axis), index[axis]);
                    }
                    *norm = kind.of(stack.values(job, matrix)?);
                }
            }
            Ok(())
        })?;
    }
    Ok(norms.freeze())
}

/// Workspace for the matrices of a stack.
struct Stack<'j, T> {
    copy: Matrix<'j, T>,
    s: Vec<T>,
}

impl<T: Scalar> Stack<'_, T> {
    fn values(&mut self, job: &Job, matrix: ArrayViewD<T>) -> Result<&[T]> {
        let wide = matrix.shape()[0] < matrix.shape()[1];
        (self.copy.view_mut()).assign(&if wide { matrix.t() } else { matrix.view() });
        let driver = SvdDriver::QrIteration;
        if !lapack::svd(job, driver, self.copy.view_mut(), &mut self.s, None)? {
            return Err(Error::numerical(
                "the SVD of a matrix in the stack did not converge",
            ));
        }
        self.s.iter_mut().for_each(|value| *value = value.abs());
        Ok(&self.s)
    }
}
