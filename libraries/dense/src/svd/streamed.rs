//! The top k terms of a tall M with few columns, without Q and without a copy.
//!
//! V comes from the SVD of the R in M = Q R, and U from M V. A matrix that is not stored as M is
//! read in bounded pieces, whose Rs are merged.

use alchemist_sdk::ndarray::s;
use alchemist_sdk::{Array, Layout, Result};

use super::direct::LEAST_ASPECT;
use super::{Svd, Vectors, direct, finish};
use crate::krylov::{Random, Upright};
use crate::native::Scalar;
use crate::operand::Operand;
use crate::qr::PIECE_ASPECT;
use crate::{budget, qr, rows};

/// The n × n matrices that a rank holds at once: those of a tall QR, and of a merger.
const SQUARES_HELD: usize = 16;

/// Collective. Whether M is tall, and every rank may hold R.
pub fn fits<T: Scalar>(a: &Upright<T>) -> Result<bool> {
    let ((m, n), ranks) = (a.shape(), a.job().ranks());
    let is_small = n * n <= budget::ALWAYS_SMALL.max(a.matrix.entries() / ranks);
    Ok(m >= LEAST_ASPECT * n && is_small && SQUARES_HELD * n * n <= budget::room::<T>(a.job())?)
}

/// Collective.
pub fn factor<'j, T: Scalar>(
    a: &Upright<'_, 'j, T>,
    k: usize,
    vectors: Vectors,
    random: &mut Random,
) -> Result<Svd<'j, T>> {
    let r = match a.matrix.is_plain() && !a.is_transposed() {
        true => qr::tall(a.matrix.stored(), false)?.r,
        false => triangle_of_pieces(a)?,
    };
    let r = Operand::computed({ r }.convert(Layout::rows()).shared::<T>()?);
    if vectors != Vectors::Both {
        return direct::factor(&r, k, vectors);
    }
    let v = direct::factor(&r, k, Vectors::Right)?.v;
    let v = v.expect("V was asked for").freeze();
    let v = v.convert(Layout::replicated()).shared::<T>()?;
    let (whole, mut basis) = (v.panel(0)?, a.short().zeros(k)?);
    rows::walk_mut(&mut basis, |start, rows| {
        a.short().take((0, whole.view()), (start, rows));
        Ok(())
    })?;
    finish::within(a, basis, random)
}

/// Collective. R, replicated.
fn triangle_of_pieces<'j, T: Scalar>(a: &Upright<'_, 'j, T>) -> Result<Array<'j, T>> {
    let (job, (m, n), matrix) = (a.job(), a.shape(), a.matrix);
    matrix.make_safe()?;
    let local = matrix.stored().info().local_rows;
    let mut most = [local as i64];
    job.max(&mut most)?;
    // Pieces are cut along the stored columns, or along each rank's own rows.
    let (length, breadth, least) = match a.is_transposed() {
        true => (m, most[0] as usize, PIECE_ASPECT * n),
        false => (
            most[0] as usize,
            n,
            (PIECE_ASPECT * n).div_ceil(job.ranks()),
        ),
    };
    let elements = (2 * budget::ALWAYS_SMALL).min(budget::room::<T>(job)? / 8);
    let step = (elements / breadth).min(length).max(least);
    qr::triangle_of((0..length).step_by(step).map(|start| {
        job.progress(start as f64 / length as f64);
        // Zeros fill what the matrix does not, and change nothing.
        if a.is_transposed() {
            let mut strip = a.short().zeros(step)?;
            rows::walk_mut(&mut strip, |row, to| {
                matrix.read((row, start), to.slice_move(s![.., ..step.min(m - start)]))
            })?;
            let strip = strip.freeze();
            strip.convert(Layout::rows()).transposed(true).shared()
        } else {
            let mut slab = job.zeros(&[step * job.ranks(), n], Layout::row_blocks(step))?;
            let own = s![..step.min(local.saturating_sub(start)), ..];
            matrix.read((start, 0), slab.panel_mut(0)?.view_mut().slice_move(own))?;
            Ok(slab.freeze())
        }
    }))
}
