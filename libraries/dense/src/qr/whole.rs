//! A = Q R by Householder's method on the whole matrix, for any shape: with LAPACK on one rank if
//! it is small, and else with ScaLAPACK.
//!
//! 2mn² − 2n³/3 flops for R when m ≥ n, and as many again for Q. ScaLAPACK sends a few messages for
//! each column.

use alchemist_sdk::ndarray::{ArrayViewMut2, Axis, s};
use alchemist_sdk::{Job, Layout, Result};

use super::Qr;
use crate::matrix::Matrix;
use crate::native::{Scalar, lapack, scalapack, threads};
use crate::operand::{Operand, overflow};
use crate::{budget, cyclic};

/// The most elements that are gathered on one rank: 5792², or 256 MiB of `f64`.
const MOST_GATHERED: usize = 1 << 25;
/// Reflectors that one rank applies at once. With LAPACK's own 32, the update is bound by memory.
const REFLECTOR_BLOCK: usize = 128;

/// Collective. Whether one rank has room for an m × n matrix and its factors, and is the faster.
pub fn suits_one_rank<T>(job: &Job, (m, n): (usize, usize), with_q: bool) -> Result<bool> {
    let (k, one_host) = (m.min(n), job.solo_threads() >= job.ranks() * job.threads());
    let small = m * n <= budget::ALWAYS_SMALL || (one_host && m * n <= MOST_GATHERED);
    let factors = usize::from(with_q) * m * k + k * n;
    let needed = m * n + factors + factors / job.ranks() + 2 * k.min(REFLECTOR_BLOCK) * n;
    let fits = needed <= budget::room::<T>(job)?;
    job.all(fits && (small || job.ranks() == 1))
}

/// Collective. Factors an `a` that is not empty. Refuses NaN and infinity.
pub fn factor<'j, T: Scalar>(a: &Operand<'j, T>, with_q: bool) -> Result<Qr<'j, T>> {
    let (job, (m, n)) = (a.job(), a.shape());
    let (k, solo) = (m.min(n), suits_one_rank::<T>(job, (m, n), with_q)?);
    let (method, grid) = match solo {
        true => ("QR by LAPACK", cyclic::SOLO),
        false => ("QR by ScaLAPACK", cyclic::factor_grid(job.ranks(), m, n)),
    };
    let reduction = |long: usize| 2.0 * (k as f64).powi(2) * (long as f64 - k as f64 / 3.0);
    let flops = reduction(m.max(n)) + if with_q { reduction(m) } else { 0.0 };
    job.note(method, flops);
    let in_all = k as f64 * (n + usize::from(with_q) * m) as f64 + m as f64 * n as f64;
    budget::require::<T>(job, method, (m, n), in_all)?;
    let layout = Layout::block_cyclic(grid);

    let scales = a.column_scales()?;
    let mut work = a.convert(layout).writable::<T>()?;
    cyclic::update(&mut work, |_, j, x| *x *= scales[j])?;
    let mut q = with_q.then(|| job.zeros(&[m, k], layout)).transpose()?;
    if let Some(q) = &mut q {
        cyclic::update(q, |i, j, x| *x = T::of(f64::from(i == j)))?;
    }
    if solo {
        threads::alone(job, flops, || {
            let mut q = q.as_mut().map(|q| q.panel_mut(0)).transpose()?;
            let q = q.as_mut().map(|q| q.view_mut());
            factor_alone(job, work.panel_mut(0)?.view_mut(), q)
        })?;
    } else {
        scalapack::qr(&mut work, q.as_mut())?;
    }

    let mut r = cyclic::corner(work, [k, n], grid)?;
    let mut signs = job.buffer::<T>(k)?;
    cyclic::update(&mut r, |i, j, x| {
        if i == j {
            signs[i] = x.signum();
        }
    })?;
    job.sum(&mut signs)?;
    let mut finite = true;
    cyclic::update(&mut r, |i, j, x| {
        *x = if i <= j {
            *x * signs[i] / scales[j]
        } else {
            T::zero()
        };
        finite &= x.is_finite();
    })?;
    if !finite {
        return Err(overflow::<T>());
    }
    if let Some(q) = &mut q {
        cyclic::update(q, |_, j, x| *x *= signs[j])?;
    }
    Ok(Qr { q, r: r.freeze() })
}

/// Leaves R in the upper triangle of `a`, and turns `q` from columns of the identity into Q. It
/// goes a block at a time, so that it can be cancelled.
fn factor_alone<T: Scalar>(
    job: &Job,
    mut a: ArrayViewMut2<T>,
    q: Option<ArrayViewMut2<T>>,
) -> Result<()> {
    let (k, passes) = (
        a.nrows().min(a.ncols()),
        if q.is_some() { 2.0 } else { 1.0 },
    );
    let mut factors = Matrix::zeros(job, (REFLECTOR_BLOCK.min(k), k))?;
    let steps = (0..k).step_by(REFLECTOR_BLOCK);
    let steps = steps.map(|start| (start, REFLECTOR_BLOCK.min(k - start)));
    for (start, width) in steps.clone() {
        job.check_cancelled()?;
        job.progress(start as f64 / k as f64 / passes);
        let (mut v, rest) = a.slice_mut(s![start.., start..]).split_at(Axis(1), width);
        let mut t = (factors.view_mut()).slice_move(s![..width, start..start + width]);
        lapack::householder(job, v.view_mut(), t.view_mut())?;
        lapack::apply_q_transposed(job, v.view(), t.view(), rest)?;
    }
    let Some(mut q) = q else { return Ok(()) };
    for (start, width) in steps.rev() {
        job.check_cancelled()?;
        job.progress(1.0 - (start + width) as f64 / k as f64 / passes);
        let v = a.slice(s![start.., start..start + width]);
        let t = factors.view().slice_move(s![..width, start..start + width]);
        lapack::apply_q(job, v, t, q.slice_mut(s![start.., start..]))?;
    }
    Ok(())
}
