//! The routines `svd` and `svdvals`, and those that follow from them.

mod complete;
mod leverage;
mod options;
mod pinv;
mod rank;

use alchemist_dense::native::{Scalar, threads};
use alchemist_dense::svd::{self, Request, Svd};
use alchemist_dense::{in_real_type, operand, signs};
use alchemist_sdk::{Array, Job, Result, Routine};

use crate::output;

pub fn routines() -> [Routine; 5] {
    let help = "The thin factorisation a = u @ diag(s) @ vt, or its top k terms. s descends.";
    let svd = Routine::new("svd", help, |job| run(job, "svd", options::read(job)?));
    let svd = (svd.pure()).parameter(operand::parameter().sparse().takes_transposed());
    let help = "The singular values s of a, descending.";
    let values = Routine::new("svdvals", help, |job| {
        run(job, "svdvals", (Request::VALUES, false))
    });
    [
        (options::parameters().into_iter()).fold(svd, Routine::parameter),
        (values.pure()).parameter(operand::parameter().takes_transposed()),
        pinv::routine(),
        rank::routine(),
        leverage::routine(),
    ]
}

fn run(job: &Job, routine: &str, (request, is_full): (Request, bool)) -> Result<()> {
    threads::set(job.threads());
    let a: Array = job.argument("a")?;
    operand::shape(routine, &a)?;
    in_real_type!(a => decompose(job, &a, &request, is_full))
}

fn decompose<T: Scalar>(job: &Job, a: &Array, request: &Request, is_full: bool) -> Result<()> {
    let Svd { mut u, s, mut v } = svd::terms::<T>(a, request)?;
    if is_full {
        u = u.map(complete::to_square).transpose()?;
        v = v.map(complete::to_square).transpose()?;
    }
    if let Some(v) = &mut v {
        signs::normalise(v, u.as_mut())?;
    }
    if let Some(u) = u {
        output::rows("u", &u.freeze(), a)?;
    }
    output::vector(job, "s", &s)?;
    v.map_or(Ok(()), |v| job.output("vt", &svd::transposed(v)?))
}
