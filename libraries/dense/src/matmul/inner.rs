//! C = AᵀB for a small C. Each rank multiplies its own rows, and the results are summed.
//!
//! 2mkn flops, or half for AᵀA, and one reduction of the mn elements of C.

use alchemist_sdk::{Array, Layout, Part, Result};

use super::{Factor, Product, unpaired, wide};
use crate::matrix::{self, Matrix};
use crate::native::{Scalar, blas};
use crate::pass::Pass;
use crate::rows;

/// Collective.
pub(super) fn run<'j, T: Scalar>(product: &Product<'j>) -> Result<Array<'j, T>> {
    let of_b = product.b.array.info();
    if !product.a.transposed && !product.b.transposed && of_b.stored_rows == of_b.rows {
        let a = product.a.array.convert(Layout::rows()).stored_rows(true);
        let b = product.b.array.convert(Layout::rows());
        let (a, b) = (a.shared::<T>()?, b.shared::<T>()?);
        a.job().note("product by a reduction", product.flops());
        return matrix::replicated(a.job(), &product.shape, wide::multiply(&a, &b)?.view());
    }
    // Both sides need the inner index along their rows. One that has it stays where it is.
    let (left, right) = (product.a.t(), product.b);
    let along = |side: Factor<'j>, layout: Layout<'_>, stored_rows| {
        let conversion = side.array.convert(layout).stored_rows(stored_rows);
        conversion.transposed(side.transposed).shared::<T>()
    };
    let (a, b);
    if left.transposed {
        b = along(right, Layout::rows(), false)?;
        a = along(left, Layout::rows_of(&b), true)?;
    } else {
        a = along(left, Layout::rows(), false)?;
        b = along(right, Layout::rows_of(&a), false)?;
    }
    let is_gram = are_one_array(&a, &b)?;
    let flops = product.flops() / if is_gram { 2.0 } else { 1.0 };
    a.job().note("product by a reduction", flops);
    let mut c = if is_gram {
        gram(&a)?
    } else {
        multiply(&a, &b)?
    };
    if left.transposed {
        for i in unpaired::spoiled_columns(left, true, &a, b.info())? {
            c.view_mut().row_mut(i).fill(T::nan());
        }
    } else {
        for j in unpaired::spoiled_columns(right, false, &b, a.info())? {
            c.view_mut().column_mut(j).fill(T::nan());
        }
    }
    matrix::replicated(a.job(), &product.shape, c.view())
}

/// Collective. AᵀB on every rank, for arrays whose rows lie in the same places.
pub fn multiply<'j, T: Scalar>(a: &Part<'j, T>, b: &Part<T>) -> Result<Matrix<'j, T>> {
    let pass = Pass::over(a).beside(Some(b));
    pass.sum((a.info().columns, b.info().columns), |step| {
        let b = step.beside.expect("B was given");
        blas::gemm(T::one(), step.rows.t(), b, T::one(), step.sum)
    })
}

/// Collective. AᵀA on every rank.
pub fn gram<'j, T: Scalar>(a: &Part<'j, T>) -> Result<Matrix<'j, T>> {
    let mut c = Pass::over(a).sum((a.info().columns, a.info().columns), |step| {
        blas::add_gram(step.rows, step.sum.reversed_axes())
    })?;
    matrix::mirror_upper(c.view_mut().reversed_axes());
    Ok(c)
}

/// Collective. Whether the two share all their memory.
fn are_one_array<T: Scalar>(a: &Part<T>, b: &Part<T>) -> Result<bool> {
    let mut same = a.info().columns == b.info().columns;
    rows::zip(a, b, |a, b| {
        same &= a.as_ptr() == b.as_ptr();
        Ok(())
    })?;
    a.job().all(same)
}
