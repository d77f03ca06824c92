//! The direct method for a symmetric matrix: T = QᵀAQ is tridiagonal, T = Z diag(w) Zᵀ by divide
//! and conquer, and V = Q Z for the columns that are wanted.
//!
//! 4n³/3 flops for T, at most as many for Z, and 2n²k for V. Inverse iteration or MRRR could find k
//! columns of Z alone, but lose orthogonality where values cluster, and save little beside T.

use alchemist_dense::native::square::{Stage, Tridiagonal, lapack_eigen, scalapack_eigen};
use alchemist_dense::native::{Scalar, threads};
use alchemist_dense::{budget, cyclic, operand, rows, signs};
use alchemist_sdk::ndarray::s;
use alchemist_sdk::{ArrayMut, Error, Job, Result};

use super::argument::Square;
use super::place::{Cost, Method, Place};
use super::survey::{self, Triangle};

/// On two cores, 2000² took 2.9 s with ScaLAPACK and 1.0 s with LAPACK.
const METHOD: Method = Method {
    name: "eigenvectors",
    spread_by: "ScaLAPACK",
    block: cyclic::FACTOR_BLOCK,
    efficiency: 0.35,
    latency: 1e-4,
};
/// The progress once T is found, and once Z is.
const REDUCED: f64 = 0.55;
const DIAGONALISED: f64 = 0.75;
/// The errors that a probe of Z may show, in units of ε√n. A sound one shows a few.
const MOST_ERROR: f64 = 100.0;

/// Collective. Whether `largest` is likely to find its memory, on one rank or on all.
pub fn fits<T>(job: &Job, n: usize) -> Result<bool> {
    let (room, square) = (budget::room::<T>(job)? as f64, (n as f64).powi(2));
    let shared = 4.0 * square / job.ranks() as f64 + (4 * METHOD.block * n) as f64;
    Ok(3.0 * square <= room || (job.ranks() > 1 && shared <= room))
}

/// Collective. The `k` largest values, ascending, and their vectors, in `a.rows()`.
pub fn largest<'j, T: Scalar>(
    a: &Square<'j>,
    triangle: Triangle,
    k: usize,
) -> Result<(Vec<T>, ArrayMut<'j, T>)> {
    let (job, n) = (a.argument.job(), a.n);
    if n == 0 {
        return Ok((Vec::new(), job.zeros(&[0, 0], a.rows())?));
    }
    let (size, square) = (n as f64, n.saturating_mul(n));
    let cost = Cost {
        shape: (n, n),
        flops: size * size * (8.0 / 3.0 * size + 2.0 * k as f64),
        moved: n.saturating_mul(n + k),
        held_alone: square
            .saturating_mul(2)
            .saturating_add(lapack_eigen::workspace(n)),
    };
    let place = Place::choose::<T>(job, &METHOD, &cost)?;
    let (mut work, most) = survey::copy_triangle::<T>(a, place, triangle, Triangle::Lower)?;
    // The largest values of A are the first of −A, whose vectors are a corner of Z.
    let mut scale = if k < n { -T::one() } else { T::one() };
    if !operand::safe_range().contains(&most) {
        scale *= operand::unit_scale(most);
    }
    if scale != T::one() {
        cyclic::update(&mut work, |_, _, x| *x *= scale)?;
    }
    let (mut values, v) = match place {
        Place::Solo => by_lapack(work, k, cost.flops)?,
        Place::Spread(_) => by_scalapack(work, k, place)?,
    };
    // Adding zero turns −0 into 0.
    values.iter_mut().for_each(|w| *w = *w / scale + T::zero());
    if values.iter().any(|w| !w.is_finite()) {
        return Err(operand::overflow::<T>());
    }
    let mut v = v.freeze().convert(a.rows()).writable::<T>()?;
    if k < n {
        values.reverse();
        rows::walk_mut(&mut v, |_, mut rows| {
            for row in rows.rows_mut() {
                row.into_slice().expect("row-major").reverse();
            }
            Ok(())
        })?;
    }
    signs::normalise(&mut v, None)?;
    Ok((values, v))
}

/// Collective. The `k` least values of the `a` on rank 0, and their vectors.
fn by_lapack<'j, T: Scalar>(
    mut a: ArrayMut<'j, T>,
    k: usize,
    flops: f64,
) -> Result<(Vec<T>, ArrayMut<'j, T>)> {
    let (job, n) = (a.job(), a.info().rows);
    let (mut z, mut values) = (
        job.zeros(&[n, n], Place::Solo.layout())?,
        vec![T::zero(); k],
    );
    threads::alone(job, flops, || {
        let (mut a, mut z) = (a.panel_mut(0)?, z.panel_mut(0)?);
        let t = lapack_eigen::reduce(a.view_mut(), Stage::new(job, 0.0, REDUCED))?;
        let all = lapack_eigen::diagonalise(job, &t, z.view_mut())?.ok_or_else(unconverged)?;
        values.copy_from_slice(&all[..k]);
        let wanted = z.view_mut().slice_move(s![.., ..k]);
        lapack_eigen::apply_q(
            a.view_mut().view(),
            &t,
            wanted,
            Stage::new(job, DIAGONALISED, 1.0),
        )
    })?;
    drop(a);
    job.broadcast(0, &mut values)?;
    Ok((values, cyclic::corner(z, [n, k], cyclic::SOLO)?))
}

/// Collective. The `k` least values of the `a` at `place`, and their vectors.
fn by_scalapack<'j, T: Scalar>(
    mut a: ArrayMut<'j, T>,
    k: usize,
    place: Place,
) -> Result<(Vec<T>, ArrayMut<'j, T>)> {
    let (job, n) = (a.job(), a.info().rows);
    // Before the long reduction, so that a lack of memory for it shows at once.
    let mut z = job.zeros(&[n, n], place.layout())?;
    let t = scalapack_eigen::reduce(&mut a, Stage::new(job, 0.0, REDUCED))?;
    let mut values = scalapack_eigen::diagonalise(&t, &mut z)?;
    if !passes_probe(&t, &values, &mut z)? {
        return Err(unconverged());
    }
    values.truncate(k);
    let mut v = cyclic::corner(z, [n, k], place.grid())?;
    scalapack_eigen::apply_q(&mut a, &t, &mut v, Stage::new(job, DIAGONALISED, 1.0))?;
    Ok((values, v))
}

/// Collective. Whether ZᵀZ x = x and T Z x = Z diag(w) x, for an x of random signs. One wrong
/// column shows in them, at the cost of two passes over Z.
fn passes_probe<T: Scalar>(t: &Tridiagonal<T>, w: &[T], z: &mut ArrayMut<T>) -> Result<bool> {
    let (job, n, mut random) = (z.job(), w.len(), fastrand::Rng::with_seed(0));
    let x: Vec<f64> = (0..n).map(|_| [1.0, -1.0][random.usize(..2)]).collect();
    let (mut products, mut back) = (vec![0.0; 2 * n], vec![0.0; n]);
    cyclic::update(z, |i, j, z| {
        products[i] += (*z).into() * x[j];
        products[n + i] += (*z).into() * x[j] * w[j].into();
    })?;
    job.sum(&mut products)?;
    let (y, expected) = products.split_at(n);
    cyclic::update(z, |i, j, z| back[j] += (*z).into() * y[i])?;
    job.sum(&mut back)?;

    let most = MOST_ERROR * T::epsilon().into() * (n as f64).sqrt();
    let most_residual = most * operand::magnitudes(w).0.into();
    Ok((0..n).all(|i| {
        let before = (i.checked_sub(1)).map_or(0.0, |i| t.beside[i].into() * y[i]);
        let after = y.get(i + 1).map_or(0.0, |y| t.beside[i].into() * y);
        let residual = before + t.diagonal[i].into() * y[i] + after - expected[i];
        residual.abs() <= most_residual && (back[i] - x[i]).abs() <= most
    }))
}

fn unconverged() -> Error {
    Error::numerical(
        "the eigenvectors did not converge; check the BLAS library with `alchemist doctor`",
    )
}
