//! The routine `pinv`: V diag(1/s) Uᵀ, over the singular values above a cut-off.
//!
//! The cost of the thin SVD, and of one product: 2mn min(m, n) flops.

use alchemist_dense::native::{Scalar, threads};
use alchemist_dense::operand::{self, inverse_overflow};
use alchemist_dense::svd::{self, Request, Svd};
use alchemist_dense::{in_real_type, matmul, rows};
use alchemist_sdk::{Array, Job, Layout, Parameter, Result, Routine};

use super::rank;

pub fn routine() -> Routine {
    let rcond = "Singular values of at most this much times the largest count as zero. The \
                 default is that of matrix_rank.";
    (Routine::new("pinv", "The Moore-Penrose inverse of a.", run).pure())
        .parameter(operand::parameter().takes_transposed())
        .parameter(Parameter::float("rcond", rcond).optional())
}

fn run(job: &Job) -> Result<()> {
    threads::set(job.threads());
    let a: Array = job.argument("a")?;
    let (shape, rcond) = (operand::shape("pinv", &a)?, rank::cutoff(job, "rcond")?);
    in_real_type!(a => invert(job, &a, shape, rcond))
}

fn invert<T: Scalar>(
    job: &Job,
    argument: &Array,
    (m, n): (usize, usize),
    rcond: Option<f64>,
) -> Result<()> {
    // An absent row needs its column of zeros, or the inverse would not multiply what A gives.
    let has_gaps = !argument.is_transposed() && m < argument.info().rows;
    let filled = has_gaps.then(|| argument.convert(Layout::row_blocks(0)).shared::<T>());
    let filled = filled.transpose()?.map(Array::untyped);
    let Svd { u, s, v } = svd::terms::<T>(filled.as_ref().unwrap_or(argument), &Request::THIN)?;
    let (u, mut v) = u.zip(v).expect("both sides were asked for");

    let largest = s.first().map_or(0.0, |&value| value.into());
    let rank = rank::count_above(
        &s,
        rcond.unwrap_or(svd::default_cutoff::<T>(m, n)) * largest,
    );
    let mut inverses: Vec<T> = s.iter().map(|value| value.recip()).collect();
    inverses[rank..].fill(T::zero());
    if inverses.iter().any(|value| value.is_infinite()) {
        return Err(inverse_overflow::<T>());
    }
    rows::walk_mut(&mut v, |_, rows| {
        rows::scale_columns(rows, &inverses);
        Ok(())
    })?;
    let (u, v) = (u.freeze().untyped(), v.freeze().untyped());
    // The long factor stays where it lies, so only the result moves.
    let inverse = match m > n {
        true => (matmul::times_transposed::<T>(&u, &v)?.convert(Layout::rows()))
            .transposed(true)
            .shared::<T>()?,
        false => matmul::times_transposed::<T>(&v, &u)?,
    };
    match argument.is_transposed() {
        true => job.output_rows_of("inverse", &inverse, argument),
        false => job.output("inverse", &inverse),
    }
}
