//! A = L Lᵀ, for a symmetric positive definite A of which one triangle is read.
//!
//! n³/3 flops. The factor is no larger than the root of A, so no scale needs care.

mod grid;

use alchemist_dense::native::square::{Stage, lapack};
use alchemist_dense::native::{Scalar, threads};
use alchemist_dense::{cyclic, in_real_type};
use alchemist_sdk::{Error, Job, Parameter, Result, Routine};

use super::argument::{self, Square};
use super::place::{Cost, Method, Place};
use super::survey::{self, Triangle};
use crate::output;

/// On two cores, blocks of 256 were a tenth faster than blocks of 128 for 4000², and took 0.50 s
/// against 0.52 s on one rank.
const METHOD: Method = Method {
    name: "Cholesky",
    spread_by: "blocks on a grid",
    block: 256,
    efficiency: 0.95,
    latency: 1e-6,
};

pub fn routine() -> Routine {
    let help = "The lower triangular factor in a = factor @ factor.T, from a's lower triangle.";
    let upper = "Whether to read the upper triangle, and give the upper factor.";
    Routine::new("cholesky", help, run)
        .pure()
        .parameter(argument::parameter())
        .parameter(Parameter::bool("upper", upper).optional())
}

fn run(job: &Job) -> Result<()> {
    let a = Square::read(job, "cholesky")?;
    let triangle = match job.argument("upper")? {
        Some(true) => Triangle::Upper,
        _ => Triangle::Lower,
    };
    in_real_type!(a.argument => factor(job, &a, triangle))
}

fn factor<T: Scalar>(job: &Job, a: &Square, triangle: Triangle) -> Result<()> {
    let n = a.n;
    let cost = Cost {
        shape: (n, n),
        flops: (n as f64).powi(3) / 3.0,
        moved: n.saturating_mul(2 * n),
        held_alone: n.saturating_mul(n + a.local_rows()),
    };
    let place = Place::choose::<T>(job, &METHOD, &cost)?;
    // L in rows is Lᵀ in columns.
    let (mut r, _) = survey::copy_triangle::<T>(a, place, triangle, Triangle::Upper)?;
    match place {
        Place::Solo if n == 0 => {}
        Place::Solo => threads::alone(job, cost.flops, || {
            lapack::cholesky(r.panel_mut(0)?.view_mut(), Stage::new(job, 0.0, 1.0))
        })?,
        Place::Spread(_) => grid::factor(&mut r)?,
    }
    // OpenBLAS goes on past a pivot that overflow has made NaN.
    let diagonal = cyclic::diagonal(&r)?;
    if let Some(row) = diagonal.iter().position(|x| x.is_nan() || *x <= T::zero()) {
        return Err(Error::numerical(format!(
            "the matrix is not positive definite: the pivot of row {row} is not positive; \
             add to the diagonal, or use solve or eigh"
        )));
    }
    let r = r.freeze();
    let factor = r.convert(a.rows()).transposed(triangle == Triangle::Lower);
    output::rows("factor", &factor.shared::<T>()?, &a.argument)
}
