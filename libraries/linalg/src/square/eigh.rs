//! A = V diag(w) Vᵀ, for a symmetric A of which one triangle is read: all of it, or the k terms
//! with the largest values.

use alchemist_dense::native::Scalar;
use alchemist_dense::{in_real_type, krylov, operand, sparse};
use alchemist_sdk::{Error, Job, Parameter, Result, Routine};

use super::argument::{self, Square};
use super::spectrum;
use super::survey::Triangle;
use crate::output;

pub fn routine() -> Routine {
    let help = "The eigenvalues of a symmetric a, ascending, and its eigenvectors as columns.";
    let uplo = "The triangle that is read: \"L\" (the default) or \"U\".";
    let k = "How many of the largest eigenvalues. The default is all.";
    Routine::new("eigh", help, run)
        .pure()
        .parameter(argument::parameter().sparse())
        .parameter(Parameter::string("uplo", uplo).optional())
        .parameter(Parameter::int("k", k).optional())
}

fn run(job: &Job) -> Result<()> {
    let a = Square::read(job, "eigh")?;
    let triangle = match job.argument("uplo")? {
        None | Some("L" | "l") => Triangle::Lower,
        Some("U" | "u") => Triangle::Upper,
        Some(uplo) => {
            return Err(Error::input(format!(
                "eigh has no UPLO \"{uplo}\"; use \"L\" or \"U\""
            )));
        }
    };
    let (n, k) = (a.n, job.argument::<Option<i64>>("k")?);
    let k = k.map_or(Ok(n), |k| operand::terms(k, n, (n, n)))?;
    in_real_type!(a.argument => decompose(job, &a, triangle, k))
}

fn decompose<T: Scalar>(job: &Job, a: &Square, triangle: Triangle, k: usize) -> Result<()> {
    let has_way_out = spectrum::fits::<T>(job, a.n)?;
    let found = krylov::eigh::top::<T>(a.matrix(), triangle == Triangle::Upper, k, has_way_out)?;
    let direct = || {
        let task = "eigh with all or most of the eigenvalues";
        sparse::require_dense_room::<T, _>(a.matrix(), task, "ask for fewer with k")?;
        spectrum::largest::<T>(a, triangle, k)
    };
    let (values, vectors) = found.map_or_else(direct, Ok)?;
    output::vector(job, "eigenvalues", &values)?;
    output::rows("eigenvectors", &vectors.freeze(), &a.argument)
}
