//! Principal components, by the truncated SVD of rows that are centred as they are read. No
//! covariance matrix is formed, so there may be any number of columns,
//! and small variances keep their accuracy.

use alchemist_dense::krylov::{Centre, Linear};
use alchemist_dense::native::{Scalar, threads};
use alchemist_dense::operand::{self, Operand};
use alchemist_dense::{in_real_type, svd};
use alchemist_sdk::{Array, Error, Job, Parameter, Real, Result, Routine};

use crate::observations;
use alchemist_samples::{Deviations, Extremes, Rule, Shifted, output};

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
    let k = (usize::try_from(k).ok().filter(|k| (1..=n).contains(k))).ok_or_else(|| {
        Error::input(format!(
            "k is {k}, but must be from 1 to {n} for a matrix of {m} × {n}"
        ))
    })?;
    in_real_type!(a => analyse(job, &a, k))
}

/// Deviations, in units that are the same for all columns.
struct Centring<'a> {
    deviations: Rule<'a>,
    factors: &'a [f64],
}

impl<T: Real> Centre<T> for Centring<'_> {
    fn write(&self, first: usize, row: &[T], to: &mut [T]) {
        let deviations = self.deviations.of(first, row);
        for ((to, deviation), factor) in to.iter_mut().zip(deviations).zip(&self.factors[first..]) {
            *to = T::of(deviation * factor);
        }
    }
}

fn analyse<T: Scalar>(job: &Job, argument: &Array, k: usize) -> Result<()> {
    let a = observations::of::<T>("pca", argument, 2)?;
    let (m, n) = (a.count(), a.features());
    let extremes = Extremes::of(&a)?;
    if !extremes
        .min
        .iter()
        .chain(&*extremes.max)
        .all(|x| x.is_finite())
    {
        return Err(operand::name_first_bad_value::<T>(argument)?);
    }
    let deviations = Deviations::from_mean(&a, &extremes)?;
    drop(extremes);
    // One scale for all, which brings the widest spread near 1: a deviation or a singular value may
    // be out of the type's range where the components and the ratios are not.
    let spread = |j: usize| (deviations.squares[j] / m as f64).sqrt() / deviations.scale[j];
    let scale = operand::unit_scale((0..n).map(spread).fold(0.0, f64::max));
    let mut factors = job.buffer::<f64>(n)?;
    for j in (0..n).filter(|&j| deviations.squares[j] > 0.0) {
        factors[j] = scale / deviations.scale[j];
    }
    let centring = Centring {
        deviations: deviations.rule(),
        factors: &factors,
    };
    let (s, components) = if a.is_sparse() {
        let Shifted { stored, shift } = Shifted::<T>::of(&a.x, &deviations, |j| factors[j])?;
        svd::leading(&Linear::shifted(&Operand::computed(stored), &shift), k)?
    } else {
        svd::leading(&Linear::centred(&Operand::computed(a.x), &centring), k)?
    };

    let norms = (0..n).map(|j| deviations.squares[j].sqrt() * factors[j]);
    let total = norms.fold(0.0, f64::hypot);
    let ratio = |s: f64| {
        if total == 0.0 {
            0.0
        } else {
            (s / total).powi(2)
        }
    };
    job.output("components", &components)?;
    output(job, "variance", &[k], |i| {
        T::of(s[i].into().powi(2) / (m - 1) as f64 / scale / scale)
    })?;
    output(job, "variance_ratio", &[k], |i| T::of(ratio(s[i].into())))
}
