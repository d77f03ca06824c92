//! Least squares by QR, for any rank and condition.
//!
//! The R of [Z t] is merged from slabs of rows, so there is no copy and no Q: 2mn² flops. What is
//! left is a square problem, which `lstsq` solves.

use alchemist_dense::matrix::{self, Matrix};
use alchemist_dense::native::blas;
use alchemist_dense::operand::Operand;
use alchemist_dense::svd::{self, Svd, Vectors};
use alchemist_dense::{budget, lstsq, qr, rows};
use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2, Axis, s};
use alchemist_sdk::{Array, Job, Layout, Result};

use super::targets::Targets;
use super::{Fit, noise};
use crate::linear::block::view_mut;
use crate::linear::design::Design;
use crate::linear::table::Table;

/// Factoring a piece takes about four times its memory.
const SHARE_OVER_PIECE: usize = 32;

/// Collective. The design's columns have length 1.
pub fn solve(design: &Design, fit: &mut Fit) -> Result<()> {
    let (job, n) = (design.job, design.width() - 1);
    let mut triangle = whole(&triangle(design, fit.targets)?)?;
    // The least norm is meant in the columns' own units.
    rows::scale_columns(triangle.view_mut().slice_move(s![.., ..n]), &design.length);
    let (r, sides) = triangle.view().slice_move(s![..n, ..]).split_at(Axis(1), n);
    for (group, l2) in fit.targets.groups() {
        let sides = sides.slice(s![.., group.clone()]);
        let mut theta = job.buffer(group.len() * (n + 1))?;
        let mut x = view_mut(&mut theta, n + 1).slice_move(s![.., ..n]);
        let (rank, values) = match fit.cutoff {
            Some(cutoff) => truncated(job, r, sides, cutoff, x.view_mut().reversed_axes())?,
            None => least_norm(design, r, sides, l2, x.view_mut().reversed_axes())?,
        };
        rows::scale_columns(x, &design.length);
        fit.record(design, group, &theta);
        if l2 == 0.0 {
            fit.record_spectrum(design.table, rank, &values);
        }
    }
    Ok(())
}

/// Collective. The R of the weighted [Z t], without the constant.
fn triangle<'j>(design: &Design<'_, 'j>, targets: &Targets) -> Result<Array<'j, f64>> {
    let (job, table, n) = (design.job, design.table, design.width() - 1);
    let (size, local) = (n + targets.count(), table.info().local_rows);
    let mut most = [local as i64];
    job.max(&mut most)?;
    let (most, least) = (most[0] as usize, size.div_ceil(job.ranks()));
    let step = (piece_elements(table)? / size)
        .max(qr::PIECE_ASPECT * least)
        .min(most)
        .max(least);
    qr::triangle_of((0..most).step_by(step).map(|start| {
        job.progress(start as f64 / most as f64);
        // Zeros fill what the table does not, and change nothing.
        let mut slab = job.zeros(&[step * job.ranks(), size], Layout::row_blocks(step))?;
        let roots = table.roots(start, step.min(local.saturating_sub(start)))?;
        let mut panel = slab.panel_mut(0)?;
        let own = panel.view_mut().slice_move(s![..roots.len(), ..]);
        let (z, mut t) = own.split_at(Axis(1), n);
        table.write((design.map(), 0), (start, &|i| roots[i]), z)?;
        rows::read(&table.y, start, t.view_mut())?;
        (t.indexed_iter_mut()).for_each(|((i, k), y)| *y = targets.scaled(k, *y) * roots[i]);
        drop(panel);
        Ok(slab.freeze())
    }))
}

/// Collective. The elements of a rank's part of a piece that is to be factored.
pub fn piece_elements(table: &Table) -> Result<usize> {
    let share = table.entries() / table.job.ranks() / SHARE_OVER_PIECE;
    let wanted = share.clamp(budget::ALWAYS_SMALL / 4, budget::ALWAYS_SMALL);
    Ok(wanted.min(budget::room::<f64>(table.job)? / 8))
}

/// Collective. Sets `x`, and gives the rank and the singular values.
fn least_norm(
    design: &Design,
    r: ArrayView2<f64>,
    sides: ArrayView2<f64>,
    l2: f64,
    mut x: ArrayViewMut2<f64>,
) -> Result<(usize, Vec<f64>)> {
    let (job, n) = (design.job, r.ncols());
    let stacked = |top: ArrayView2<f64>| -> Result<Matrix<f64>> {
        let mut stack = Matrix::zeros(job, (if l2 > 0.0 { 2 * n } else { n }, top.ncols()))?;
        stack.view_mut().slice_mut(s![..n, ..]).assign(&top);
        Ok(stack)
    };
    let mut a = stacked(r)?;
    let below = a.view_mut().slice_move(s![n.., ..]).into_diag();
    (below.into_iter().zip(&*design.factor)).for_each(|(to, factor)| *to = l2.sqrt() * factor);
    let (a, b) = (
        spread(job, { a }.view())?,
        spread(job, stacked(sides)?.view())?,
    );
    let solution = lstsq::solve(&a, &b, Some(noise(design.table)))?;
    x.assign(&whole(&solution.x)?.view());
    Ok((solution.rank, solution.s))
}

/// Collective. As `least_norm`, without the singular values of at most `cutoff` times the largest.
fn truncated(
    job: &Job,
    r: ArrayView2<f64>,
    sides: ArrayView2<f64>,
    cutoff: f64,
    x: ArrayViewMut2<f64>,
) -> Result<(usize, Vec<f64>)> {
    let Svd { u, s: values, v } = svd(job, r, Vectors::Both)?;
    let rank = values.partition_point(|&value| value > cutoff * values[0]);
    let [u, v] = [u, v].map(|vectors| vectors.expect("they were asked for").freeze());
    let (u, v) = (whole(&u)?, whole(&v)?);
    let mut along = Matrix::zeros(job, sides.dim())?;
    blas::multiply(u.view().t(), sides, along.view_mut())?;
    for (i, mut row) in along.view_mut().rows_mut().into_iter().enumerate() {
        row.mapv_inplace(|x| if i < rank { x / values[i] } else { 0.0 });
    }
    blas::multiply(v.view(), along.view(), x)?;
    Ok((rank, values))
}

/// Collective. Of a square matrix that every rank holds.
pub fn svd<'j>(job: &'j Job, a: ArrayView2<f64>, vectors: Vectors) -> Result<Svd<'j, f64>> {
    svd::direct::factor(&spread(job, a)?, a.ncols(), vectors)
}

/// Collective. A matrix that every rank holds, in rows.
fn spread<'j>(job: &'j Job, a: ArrayView2<f64>) -> Result<Operand<'j, f64>> {
    let replicated = matrix::replicated(job, &[a.nrows(), a.ncols()], a)?;
    Ok(Operand::computed(
        replicated.convert(Layout::rows()).shared()?,
    ))
}

/// Collective. The reverse.
pub fn whole<'j>(a: &Array<'j, f64>) -> Result<Matrix<'j, f64>> {
    let replicated = a.convert(Layout::replicated()).shared::<f64>()?;
    let panel = replicated.panel(0)?;
    Matrix::copy_of(a.job(), panel.view())
}
