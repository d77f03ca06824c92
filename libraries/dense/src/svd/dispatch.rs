//! Picks the method: the one that was asked for, or else the fastest that does not copy the matrix,
//! or else one that does.

use alchemist_sdk::{Layout, Result};

use super::request::{Method, Request};
use super::{Svd, Vectors, direct, finish, randomized, residual, streamed};
use crate::budget;
use crate::krylov::gram::Gram;
use crate::krylov::{Linear, Plan, Random, Upright, lanczos};
use crate::native::Scalar;
use crate::operand::Operand;
use crate::sparse::{Compact, Keep};

/// From this many rows a column, a sparse matrix goes to Lanczos however few its columns are.
const LONG_ASPECT: usize = 4;

/// Collective. The top `k` terms of a matrix that is not empty.
pub fn factor<'j, T: Scalar>(
    a: &Linear<'_, 'j, T>,
    k: usize,
    vectors: Vectors,
    request: &Request,
) -> Result<Svd<'j, T>> {
    let (m, n) = a.shape();
    let keep = a.shift().map_or(Keep::Spare(k), |_| Keep::Rows(k));
    if let Some(compact) = Compact::of(a.stored(), keep)? {
        return of_compact(a, compact, (k, vectors), request);
    }
    let vectors = vectors.of_transpose(m < n);
    let mut svd = None;
    if k < m.min(n) {
        svd = truncated(&Upright::new(a)?, k, vectors, request)?;
    } else if m >= n && vectors != Vectors::Both && !a.is_plain() {
        // With no U to give, even all the terms need no copy.
        let (a, random) = (Upright::new(a)?, &mut Random::new(request.seed));
        let can_stream = can_stream(&a)?;
        svd = (can_stream.then(|| streamed::factor(&a, k, vectors, random))).transpose()?;
    }
    let svd = match svd {
        Some(svd) => svd,
        None => {
            let copy = a.copy()?;
            let dense = copy.as_ref().unwrap_or(a.stored());
            let transpose = (m < n).then(|| dense.transposed()).transpose()?;
            direct::factor(transpose.as_ref().unwrap_or(dense), k, vectors)?
        }
    };
    svd.of_transpose(m < n).unscaled(a.scale())
}

/// Collective. As `factor`, from the part of `a` that is not empty.
fn of_compact<'j, T: Scalar>(
    a: &Linear<'_, 'j, T>,
    Compact {
        matrix,
        rows,
        columns,
    }: Compact<'j, T>,
    (k, vectors): (usize, Vectors),
    request: &Request,
) -> Result<Svd<'j, T>> {
    // Only the whole matrix can name the place of a bad value.
    a.make_safe()?;
    let (job, (m, n), stored) = (a.job(), a.shape(), Operand::computed(matrix));
    let Svd { u, s, v } = match a.shift() {
        Some(shift) => {
            let shift = columns.pick(job, shift)?;
            factor(&Linear::shifted(&stored, &shift), k, vectors, request)?
        }
        None => factor(&Linear::new(&stored), k, vectors, request)?,
    };
    let u = u.filter(|_| vectors == Vectors::Both);
    let u = u.map(|u| rows.spread(job, &u, (m, Layout::rows_of(a.stored()))));
    let u = u.transpose()?;
    let v = v.filter(|_| vectors != Vectors::None);
    let v = v.map(|v| columns.spread(job, &v, (n, Layout::rows())));
    let v = v.transpose()?;
    Ok(Svd { u, s, v })
}

/// Collective. By a method that reads the matrix where it is. `None` if a direct one should run.
fn truncated<'j, T: Scalar>(
    a: &Upright<'_, 'j, T>,
    k: usize,
    vectors: Vectors,
    request: &Request,
) -> Result<Option<Svd<'j, T>>> {
    let (random, n) = (&mut Random::new(request.seed), a.shape().1);
    if request.method == Method::Randomized
        && let Some(svd) = randomized::factor(a, k, request.tol, random)?
    {
        return Ok(Some(svd));
    }
    // The other methods work on every zero of a sparse matrix, too.
    let (m, is_sparse) = (a.shape().0, a.matrix.stored().is_sparse());
    let can_stream = can_stream(a)?;
    let has_way_out = can_stream || direct::fits(a)?;
    let is_long = is_sparse && m >= LONG_ASPECT * n && m.saturating_mul(n) > budget::ALWAYS_SMALL;
    let suits = |plan: &Plan| plan.fits && (is_long || plan.is_faster(n));
    let plan = match Plan::new(a.matrix, a.short(), k)? {
        Some(plan) if !has_way_out => Some(plan),
        Some(plan) if request.method == Method::Lanczos || suits(&plan) => {
            Some(plan.with_way_out(n))
        }
        _ => None,
    };
    if let Some(plan) = plan {
        if let Some(svd) = by_lanczos(a, &plan, request.tol.unwrap_or(0.0), random)? {
            return Ok(Some(svd));
        }
        if !has_way_out {
            return Err(plan.failure("singular values", "raise tol or --memory, or add workers"));
        }
    }
    (can_stream.then(|| streamed::factor(a, k, vectors, random))).transpose()
}

/// Collective. Streaming would take hours over a sparse side that is longer than the memory.
fn can_stream<T: Scalar>(a: &Upright<T>) -> Result<bool> {
    let (job, is_sparse) = (a.job(), a.matrix.stored().is_sparse());
    let is_endless = is_sparse && a.shape().0 / job.ranks() > budget::room::<u8>(job)?;
    Ok(!is_endless && streamed::fits(a)?)
}

/// Collective. `None` if it does not converge, or its residual is too large.
fn by_lanczos<'j, T: Scalar>(
    a: &Upright<'_, 'j, T>,
    plan: &Plan,
    tol: f64,
    random: &mut Random,
) -> Result<Option<Svd<'j, T>>> {
    let mut gram = Gram::new(a, plan)?;
    let Some(found) = lanczos::leading_subspace(&mut gram, plan, tol, random)? else {
        return Ok(None);
    };
    let image = found.weights.map(|weights| gram.image(weights.view()));
    drop(gram);
    let svd = match image.transpose()?.flatten() {
        Some(image) => finish::from_image(a, found.basis, image, random)?,
        None => finish::within(a, found.basis, random)?,
    };
    Ok(residual::is_small(a, &svd, tol)?.then_some(svd))
}
