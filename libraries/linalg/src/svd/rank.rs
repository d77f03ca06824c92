//! The routine `matrix_rank`, and the cut-off below which a singular value counts as zero.

use alchemist_dense::native::{Scalar, threads};
use alchemist_dense::operand::{self, Operand};
use alchemist_dense::{Region, in_real_type, svd};
use alchemist_sdk::{Array, Error, Job, Parameter, Real, Result, Routine};

/// The optional argument `name`, which is a cut-off.
pub fn cutoff(job: &Job, name: &str) -> Result<Option<f64>> {
    match job.argument::<Option<f64>>(name)? {
        Some(value) if value.is_nan() || value < 0.0 => Err(Error::input(format!(
            "{name} is {value}, but must be at least 0; leave it out for the default"
        ))),
        value => Ok(value),
    }
}

/// How many of the descending `s` are above `cutoff`.
pub fn count_above<T: Real>(s: &[T], cutoff: f64) -> usize {
    s.partition_point(|&value| value.into() > cutoff)
}

pub fn routine() -> Routine {
    let help = "The rank of a: how many of its singular values are above a cut-off. That of a \
                vector is 1 unless it is zero.";
    let rtol = "The cut-off, as a fraction of the largest singular value. The default is \
                max(10 min(m, n), sqrt(max(m, n))) times the type's epsilon.";
    (Routine::new("matrix_rank", help, run).pure())
        .parameter(operand::parameter().takes_transposed())
        .parameter(Parameter::float("tol", "The cut-off.").optional())
        .parameter(Parameter::float("rtol", rtol).optional())
}

fn run(job: &Job) -> Result<()> {
    threads::set(job.threads());
    let a: Array = job.argument("a")?;
    let (tol, rtol) = (cutoff(job, "tol")?, cutoff(job, "rtol")?);
    if tol.is_some() && rtol.is_some() {
        return Err(Error::input(
            "tol and rtol of matrix_rank each set the cut-off; give only one",
        ));
    }
    let rank = in_real_type!(a => rank(&a, tol, rtol))?;
    job.output("rank", rank as i64)
}

fn rank<T: Scalar>(a: &Array, tol: Option<f64>, rtol: Option<f64>) -> Result<usize> {
    if a.info().shape.len() < 2 {
        a.job().note("largest magnitude", 0.0);
        let largest = Operand::<T>::of_argument(a, a.is_transposed())?.largest(Region::Whole)?;
        return Ok(usize::from(largest > T::zero()));
    }
    let (m, n) = operand::shape("matrix_rank", a)?;
    let s = svd::values::<T>(a)?;
    let largest = s.first().map_or(0.0, |&value| value.into());
    let relative = rtol.unwrap_or(svd::default_cutoff::<T>(m, n));
    Ok(count_above(&s, tol.unwrap_or(relative * largest)))
}
