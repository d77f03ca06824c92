//! A = RᵀR on a grid of ranks, a block of R's rows at a time.
//!
//! This is the right-looking method of `p?potrf`, with products of whole blocks in place of the
//! PBLAS, which gain nothing from a wide one. On a grid of p × q, each rank receives about
//! n²(1/p + 1/q)/2 elements, in two broadcasts and an all-gather for each block.

use std::ops::Range;

use alchemist_dense::cyclic::local;
use alchemist_dense::matrix::Matrix;
use alchemist_dense::native::square::{eliminated, lapack, steps};
use alchemist_dense::native::{Scalar, blas};
use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2, s};
use alchemist_sdk::{ArrayMut, Cyclic, Result, Team};

/// Collective. Replaces the upper triangle of `a` by R. It stops at the first pivot that is not
/// positive, and leaves a zero in its place.
pub fn factor<T: Scalar>(a: &mut ArrayMut<T>) -> Result<()> {
    let (job, info) = (a.job(), a.info().clone());
    let grid @ [down, across] = info.cyclic.expect("the grid has every rank");
    let (n, block) = (info.rows, down.block);
    let (grid_row, grid_column) = (job.split(down.place)?, job.split(across.place)?);
    // The step's rows of R, in the columns that have the numbers of this rank's columns and rows.
    let mut by_columns = Matrix::zeros(job, (block, info.local_columns))?;
    let mut by_rows = Matrix::zeros(job, (block, info.local_rows))?;
    let mut packet = Matrix::zeros(job, (block, info.local_rows.max(block)))?;
    let mut panel = a.panel_mut(0)?;
    let mut a = panel.view_mut();

    for step in steps(n, block) {
        job.progress(eliminated(step.start, n));
        let (rows, columns) = (local(down, &step), local(across, &step));
        let mut definite = true;
        if !rows.is_empty() && !columns.is_empty() {
            let mut corner = a.slice_mut(s![rows.clone(), columns.clone()]);
            definite = lapack::cholesky_block(corner.view_mut())?;
            packet.reshaped(corner.dim()).assign(&corner);
        }
        if !job.all(definite)? || step.end == n {
            break;
        }

        let corner = &mut packet.values[..rows.len() * block];
        broadcast(&grid_row, across, step.start, corner)?;
        if !rows.is_empty() {
            let mut right = a.slice_mut(s![rows, columns.end..]);
            let corner = packet.reshaped((block, block));
            blas::divide_by_upper(right.view_mut().reversed_axes(), corner.view())?;
            copy(
                right.view(),
                by_columns.view_mut().slice_move(s![.., columns.end..]),
            );
        }
        let right = &mut by_columns.values[block * columns.end..];
        broadcast(&grid_column, down, step.start, right)?;

        // A block that this row of the grid needs lies with the member that has its columns.
        let mut blocks: Vec<_> = steps(n, block)
            .filter(|later| later.start >= step.end && down.owner(later.start) == down.place)
            .collect();
        blocks.sort_by_key(|later| across.owner(later.start));
        let (mut lengths, mut end) = (vec![0; across.places], 0);
        for later in &blocks {
            let (owner, length) = (across.owner(later.start), block * later.len());
            if owner == across.place {
                let own = &by_columns.values[span(across, later)];
                packet.values[end..][..length].copy_from_slice(own);
            }
            lengths[owner] += length;
            end += length;
        }
        grid_row.gather_all(&lengths, &mut packet.values[..end])?;
        let mut rest = &packet.values[..end];
        for later in &blocks {
            let values;
            (values, rest) = rest.split_at(block * later.len());
            by_rows.values[span(down, later)].copy_from_slice(values);
        }

        let update = Update {
            grid,
            by_rows: by_rows.view(),
            by_columns: by_columns.view(),
        };
        update.triangle(&mut a, step.end..n)?;
    }
    Ok(())
}

/// Collective. Sends `values` along an `axis` of the grid, from the place that holds `index`.
fn broadcast<T: Scalar>(team: &Team, axis: Cyclic, index: usize, values: &mut [T]) -> Result<()> {
    match axis.places {
        1 => Ok(()),
        _ => team.broadcast(axis.owner(index), values),
    }
}

/// Where the local columns among `indices` lie in a matrix that is one block high.
fn span(axis: Cyclic, indices: &Range<usize>) -> Range<usize> {
    let columns = local(axis, indices);
    columns.start * axis.block..columns.end * axis.block
}

/// A column at a time, since each is contiguous.
fn copy<T: Scalar>(from: ArrayView2<T>, mut to: ArrayViewMut2<T>) {
    for (mut to, from) in to.columns_mut().into_iter().zip(from.columns()) {
        to.assign(&from);
    }
}

/// A ← A − BᵀB, for a block B of R's rows.
struct Update<'a, T> {
    grid: [Cyclic; 2],
    by_rows: ArrayView2<'a, T>,
    by_columns: ArrayView2<'a, T>,
}

impl<T: Scalar> Update<'_, T> {
    /// Updates the local part of the upper triangle on `indices`, which start with a block. Halving
    /// it puts most of the work in a few large products.
    fn triangle(&self, a: &mut ArrayViewMut2<T>, indices: Range<usize>) -> Result<()> {
        let [down, across] = self.grid;
        let (rows, columns) = (local(down, &indices), local(across, &indices));
        if rows.is_empty() || columns.is_empty() {
            return Ok(());
        }
        if indices.len() <= down.block {
            let b = self.by_columns.slice(s![.., columns.clone()]);
            return lapack::subtract_gram(b, a.slice_mut(s![rows, columns]));
        }
        let middle = indices.start + indices.len().div_ceil(down.block) / 2 * down.block;
        let (rows, columns) = (
            rows.start..down.local(middle),
            across.local(middle)..columns.end,
        );
        let left = self.by_rows.slice(s![.., rows.clone()]);
        let right = self.by_columns.slice(s![.., columns.clone()]);
        let corner = a.slice_mut(s![rows, columns]);
        if !corner.is_empty() {
            blas::gemm(-T::one(), left.t(), right, T::one(), corner)?;
        }
        self.triangle(a, indices.start..middle)?;
        self.triangle(a, middle..indices.end)
    }
}
