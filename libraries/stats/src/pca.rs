//! Principal components, as MLlib's matrices give them.

use alchemist_dense::native::{Scalar, threads};
use alchemist_dense::{in_real_type, operand};
use alchemist_samples::pca::{Keep, Principal, Request};
use alchemist_samples::{Extremes, output};
use alchemist_sdk::{Array, Job, Parameter, Result, Routine};

use crate::observations;

pub fn routine() -> Routine {
    let help = "The top k principal components, as rows, with the variance along each and its \
                variance_ratio to the total.";
    let k = Parameter::int("k", "How many, from 1 to the number of columns.");
    Routine::new("pca", help, run)
        .pure()
        .parameter(operand::parameter().sparse())
        .parameter(k)
}

fn run(job: &Job) -> Result<()> {
    threads::set(job.threads());
    let a: Array = job.argument("a")?;
    let ((m, n), k) = (operand::shape("pca", &a)?, job.argument::<i64>("k")?);
    let k = operand::terms(k, n, (m, n))?;
    in_real_type!(a => analyse(job, &a, k))
}

fn analyse<T: Scalar>(job: &Job, argument: &Array, k: usize) -> Result<()> {
    let a = observations::of::<T>("pca", argument, 2)?;
    let found = Principal::of(&a, Extremes::finite(&a)?, &Request::new(Keep::Count(k)))?;
    job.output("components", &found.components)?;
    output(job, "variance", &[k], |i| T::of(found.variance(i)))?;
    output(job, "variance_ratio", &[k], |i| T::of(found.ratio(i)))
}
