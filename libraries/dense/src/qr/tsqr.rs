//! Tall A = Q R by TSQR (Demmel, Grigori, Hoemmen and Langou, 2012), for any rank and condition.
//!
//! Each slab of rows gets a Householder QR. Their Rs, stacked, are a shorter matrix, which is
//! factored in the same way on fewer ranks, until one slab is left. 2mn² flops for R and 4mn² more
//! for Q; about log₂ P levels, in each of which a rank receives about 2n² elements.

use std::ops::Range;

use alchemist_sdk::ndarray::{Axis, s};
use alchemist_sdk::{Array, ArrayMut, Job, Layout, Part, Result};

use super::Qr;
use crate::matrix::{self, Matrix};
use crate::native::{Scalar, lapack};
use crate::operand::{Operand, overflow};
use crate::{budget, rows};

/// A slab has from 4 to 32 rows for each column, and the stack is as many times shorter than A.
/// Within that range, the slab and the stack are of one size, at which they take least memory.
const SLAB_ASPECTS: (usize, usize) = (4, 32);
/// A thin slab has at least this many rows, to be worth LAPACK's overhead for a call.
const LEAST_SLAB_ROWS: usize = 1024;

/// Collective. Factors matrices that stand side by side, with their rows in the same places.
/// Refuses NaN and infinity.
pub fn factor<'j, T: Scalar>(parts: &[&Operand<'j, T>], with_q: bool) -> Result<Qr<'j, T>> {
    let mut scales = Vec::new();
    for part in parts {
        scales.extend_from_slice(&part.column_scales()?);
    }
    let parts: Vec<&Part<T>> = parts.iter().map(|part| &****part).collect();
    let (m, n) = (parts[0].info().rows as f64, scales.len() as f64);
    let flops = m * n * n * if with_q { 6.0 } else { 2.0 };
    parts[0].job().note("QR by TSQR", flops);
    let Qr { q, r } = level(&parts, Some(&scales), with_q)?;
    let mut r = r.convert(Layout::replicated()).writable::<T>()?;
    let inverses: Vec<T> = scales.iter().map(|scale| scale.recip()).collect();
    rows::scale_columns(r.panel_mut(0)?.view_mut(), &inverses);
    if !r.panel(0)?.view().iter().all(|x| x.is_finite()) {
        return Err(overflow::<T>());
    }
    Ok(Qr { q, r: r.freeze() })
}

/// Collective. Factors `parts`, with their columns multiplied by `scales`. R is left on one rank.
fn level<'j, T: Scalar>(
    parts: &[&Part<'j, T>],
    scales: Option<&[T]>,
    with_q: bool,
) -> Result<Qr<'j, T>> {
    let (a, job, slabs) = (parts[0], parts[0].job(), Slabs::of(parts));
    let n = slabs.columns;
    let mut totals = [slabs.iter().count() as i64, slabs.stack_rows() as i64];
    job.sum(&mut totals)?;
    let (is_last, stack_rows) = (totals[0] == 1, totals[1] as usize);
    // Stacks lie like arrays of no columns, and so in panels, which can spill.
    let in_shares = |own| job.zeros::<T>(&[stack_rows, 0], Layout::row_blocks(own));
    let as_made = in_shares(slabs.stack_rows())?;

    let mut q = with_q
        .then(|| job.zeros(&[a.info().rows, n], Layout::rows_of(a)))
        .transpose()?;
    let mut stack = job.zeros(&[stack_rows, n], Layout::rows_of(&as_made))?;
    let factors = slabs.reduce(parts, scales, q.as_mut(), &mut stack)?;
    let above = if is_last {
        make_diagonal_non_negative(stack, with_q)?
    } else {
        let gathered = in_shares(share_of_stack(job, stack_rows, n))?;
        let moved = stack
            .freeze()
            .convert(Layout::rows_of(&gathered))
            .shared::<T>()?;
        level(&[&moved], None, with_q)?
    };
    if let (Some(q), Some(above)) = (&mut q, above.q) {
        let above = above
            .freeze()
            .convert(Layout::rows_of(&as_made))
            .shared::<T>()?;
        slabs.expand(q, &factors, &above)?;
    }
    Ok(Qr { q, r: above.r })
}

/// This rank's rows of a stack, which goes to as few ranks as can hold 2n rows each.
fn share_of_stack(job: &Job, rows: usize, n: usize) -> usize {
    let holders = rows.div_ceil(2 * n).min(job.ranks());
    match job.rank() < holders {
        true => rows / holders + usize::from(job.rank() < rows % holders),
        false => 0,
    }
}

/// Collective. Factors a triangle that one rank holds as D R, where D is a diagonal of signs.
fn make_diagonal_non_negative<T: Scalar>(mut r: ArrayMut<T>, with_q: bool) -> Result<Qr<T>> {
    let mut d = r.job().zeros(&r.info().shape, Layout::rows_of(&r))?;
    let mut signs = Vec::new();
    rows::walk_mut(&mut r, |start, mut rows| {
        for (i, mut row) in (start..).zip(rows.rows_mut()) {
            let sign = row[i].signum();
            row.slice_mut(s![i..]).map_inplace(|x| *x *= sign);
            signs.push(sign);
        }
        Ok(())
    })?;
    rows::walk_mut(&mut d, |start, mut rows| {
        (0..rows.nrows()).for_each(|i| rows[(i, start + i)] = signs[start + i]);
        Ok(())
    })?;
    let (q, r) = (with_q.then_some(d), r.freeze());
    Ok(Qr { q, r })
}

/// How this rank's rows are cut into slabs.
struct Slabs<'j> {
    job: &'j Job,
    rows: usize,
    columns: usize,
    height: usize,
}

/// One slab's local rows, and those of its R in the stack.
struct Slab {
    rows: Range<usize>,
    stacked: Range<usize>,
}

impl<'j> Slabs<'j> {
    fn of<T>(parts: &[&Part<'j, T>]) -> Self {
        let (job, rows) = (parts[0].job(), parts[0].info().local_rows);
        let columns: usize = parts.iter().map(|part| part.info().columns).sum();
        // `expand` holds two slabs.
        let affordable = budget::own_room::<T>(job) / (4 * columns * columns);
        let aspect = (rows / columns)
            .isqrt()
            .min(affordable)
            .clamp(SLAB_ASPECTS.0, SLAB_ASPECTS.1);
        let height = (aspect * columns).max(LEAST_SLAB_ROWS).min(rows.max(1));
        Self {
            job,
            rows,
            columns,
            height,
        }
    }

    fn iter(&self) -> impl Iterator<Item = Slab> {
        (0..self.rows)
            .step_by(self.height)
            .enumerate()
            .map(|(number, start)| {
                let (rows, first) = (
                    start..self.rows.min(start + self.height),
                    number * self.columns,
                );
                let stacked = first..first + rows.len().min(self.columns);
                Slab { rows, stacked }
            })
    }

    fn stack_rows(&self) -> usize {
        self.iter().last().map_or(0, |slab| slab.stacked.end)
    }

    /// Factors each slab, and stacks the Rs. The reflectors go to `q`, and their block factors,
    /// side by side, to the result.
    fn reduce<T: Scalar>(
        &self,
        parts: &[&Part<T>],
        scales: Option<&[T]>,
        mut q: Option<&mut ArrayMut<T>>,
        stack: &mut ArrayMut<T>,
    ) -> Result<Matrix<'j, T>> {
        let mut scratch = Matrix::zeros(self.job, (self.height, self.columns))?;
        let (block, _) = lapack::block_factors_shape(scratch.view().dim());
        let kept = if q.is_some() {
            self.stack_rows()
        } else {
            self.columns
        };
        let mut factors = Matrix::zeros(self.job, (block, kept))?;
        for Slab { rows, stacked } in self.iter() {
            let mut slab = scratch.reshaped((rows.len(), self.columns));
            rows::read_side_by_side(parts, rows.start, slab.view_mut())?;
            if let Some(scales) = scales {
                rows::scale_columns(slab.view_mut(), scales);
            }
            let (block, _) = lapack::block_factors_shape(slab.dim());
            let first = if q.is_some() { stacked.start } else { 0 };
            let t = (factors.view_mut()).slice_move(s![..block, first..first + stacked.len()]);
            lapack::householder(self.job, slab.view_mut(), t)?;
            if let Some(q) = &mut q {
                rows::write(q, rows.start, slab.view())?;
            }
            let (mut r, _) = slab.split_at(Axis(0), stacked.len());
            matrix::keep_upper(r.view_mut());
            rows::write(stack, stacked.start, r.view())?;
            if scales.is_some() {
                let share = if q.is_some() { 1.0 / 3.0 } else { 1.0 };
                self.job
                    .progress(share * rows.end as f64 / self.rows as f64);
            }
        }
        Ok(factors)
    }

    /// Replaces each slab's reflectors in `q` by their product with its rows of the stack's Q.
    fn expand<T: Scalar>(
        &self,
        q: &mut ArrayMut<T>,
        factors: &Matrix<T>,
        above: &Array<T>,
    ) -> Result<()> {
        let mut reflectors = Matrix::zeros(self.job, (self.height, self.columns))?;
        let mut product = Matrix::zeros(self.job, (self.height, self.columns))?;
        for Slab { rows, stacked } in self.iter() {
            let shape = (rows.len(), self.columns);
            let (mut v, mut c) = (reflectors.reshaped(shape), product.reshaped(shape));
            rows::read(q, rows.start, v.view_mut())?;
            c.fill(T::zero());
            rows::read(above, stacked.start, c.slice_mut(s![..stacked.len(), ..]))?;
            let (block, _) = lapack::block_factors_shape(shape);
            let t = factors.view().slice_move(s![..block, stacked]);
            lapack::apply_q(self.job, v.view(), t, c.view_mut())?;
            rows::write(q, rows.start, c.view())?;
        }
        Ok(())
    }
}
