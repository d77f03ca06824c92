//! R and QᵀB, for A = Q R: all that least squares needs of the factorisation.
//!
//! The R of [A B] is [R QᵀB] in its first n rows, so Q need not be formed.

use std::ops::Range;

use alchemist_sdk::ndarray::s;
use alchemist_sdk::{Array, ArrayMut, Layout, Part, Result};

use super::{Qr, cholesky, prefers_tall, tsqr, whole};
use crate::native::Scalar;
use crate::operand::Operand;
use crate::{Region, matmul, rows};

/// So many right sides may always stand beside A. With more, and more than A has columns, factoring
/// them too would cost more than forming Q, which is then the smaller.
const FEW_SIDES: usize = 16;

/// R, and C = QᵀB, in any layouts.
pub struct Projection<'j, T> {
    pub r: Array<'j, T>,
    pub c: Array<'j, T>,
}

/// Collective. For an `a` that is neither wide nor empty, and a finite `b` whose rows lie in the
/// same places. Refuses NaN and infinity in `a`.
pub fn project<'j, T: Scalar>(a: &Operand<'j, T>, b: &Operand<'j, T>) -> Result<Projection<'j, T>> {
    let (job, (m, n), p) = (a.job(), a.shape(), b.shape().1);
    if p > n.max(FEW_SIDES) {
        let Qr { q, r } = super::factor(a, true)?;
        let c = matmul::transposed_by::<T>(q.expect("Q was asked for").freeze(), b)?;
        return Ok(Projection { r, c });
    }
    let Qr { r: both, .. } = if prefers_tall::<T>(job, (m, n + p), false)? {
        if let Some(projection) = cholesky::project(a, b)? {
            return Ok(projection);
        }
        tsqr::factor(&[a, b], false)?
    } else {
        // This names a bad value by its place in A.
        a.largest(Region::Whole)?;
        let mut both = job.zeros(&[m, n + p], Layout::rows_of(a))?;
        rows::walk_mut(&mut both, |start, rows| {
            rows::read_side_by_side(&[a, b], start, rows)
        })?;
        whole::factor(&Operand::computed(both.freeze()), false)?
    };
    let both = { both }.convert(Layout::row_blocks(0)).shared::<T>()?;
    Ok(Projection {
        r: top(&both, n, 0..n)?.freeze(),
        c: top(&both, n, n..n + p)?.freeze(),
    })
}

/// Collective. Some `columns` of the first `rows` of an `a` in row blocks.
fn top<'j, T: Scalar>(
    a: &Part<'j, T>,
    rows: usize,
    columns: Range<usize>,
) -> Result<ArrayMut<'j, T>> {
    let own = match a.info().local_rows {
        0 => 0,
        all => all.min(rows.saturating_sub(a.positions(0)?.start)),
    };
    let mut top = a
        .job()
        .zeros(&[rows, columns.len()], Layout::row_blocks(own))?;
    (top.panel_mut(0)?.view_mut()).assign(&a.panel(0)?.view().slice(s![..own, columns]));
    Ok(top)
}
