//! A = V diag(w) Vᵀ, for a symmetric A of which one triangle is read: all of it, or the k terms
//! with the largest values.

use alchemist_sdk::ndarray::{Axis, aview1};
use alchemist_sdk::{Error, Job, Parameter, Result, Routine};

use super::argument::{self, Square};
use super::spectrum;
use super::survey::Triangle;
use crate::native::Scalar;
use crate::{krylov, matrix, sparse};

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
    if let Some(k) = k.filter(|k| !(1..=n as i64).contains(k)) {
        return Err(Error::input(format!(
            "k is {k}, but must be from 1 to {n} for a matrix of {n} × {n}"
        )));
    }
    in_real_type!(a.argument => decompose(job, &a, triangle, k.map_or(n, |k| k as usize)))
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
    let values = aview1(&values).insert_axis(Axis(1));
    job.output("eigenvalues", &matrix::replicated(job, &[k], values)?)?;
    a.output_rows("eigenvectors", &vectors.freeze())
}
