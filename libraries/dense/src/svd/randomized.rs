//! The top k terms, approximately, by randomized subspace iteration (Halko, Martinsson and Tropp,
//! 2011, algorithms 4.4 and 5.1).
//!
//! A round is two passes over M with k + 10 vectors. The error of σⱼ's vectors shrinks by about
//! (σₖ₊₁₁/σⱼ)² in each, so it is small only where the singular values fall quickly.

use alchemist_sdk::ndarray::Zip;
use alchemist_sdk::{Part, Result};

use super::{Svd, finish};
use crate::krylov::{Random, Upright, orthogonal};
use crate::native::Scalar;
use crate::operand::allowance;
use crate::rows;

/// Vectors beyond the k that are wanted, as the paper advises.
const OVERSAMPLING: usize = 10;
/// The rounds when no tolerance is given.
const ROUNDS: usize = 5;
/// With a tolerance, the rounds after which Lanczos would have been faster by far.
const MOST_ROUNDS: usize = 20;

/// Collective. `None` if it is too slow to reach `tol`.
pub fn factor<'j, T: Scalar>(
    a: &Upright<'_, 'j, T>,
    k: usize,
    tol: Option<f64>,
    random: &mut Random,
) -> Result<Option<Svd<'j, T>>> {
    a.matrix.make_safe()?;
    let (job, width) = (a.job(), (k + OVERSAMPLING).min(a.shape().1));
    let mut basis = a.short().zeros(width)?;
    orthogonal::complete(a.short(), &mut basis, 0, random)?;
    let rounds = tol.map_or(ROUNDS, |_| MOST_ROUNDS);
    for round in 0..rounds {
        job.note(
            "SVD by random projection (approximate)",
            2.0 * a.flops(width),
        );
        job.progress(round as f64 / rounds as f64);
        let Svd { u, s, v } = finish::within(a, basis, random)?;
        let (u, v) = u.zip(v).expect("it gives both sides");
        basis = a.transposed_times(&u)?;
        drop(u);
        if let Some(tol) = tol
            && has_converged(&basis, &v, &s[..k], tol)?
        {
            return finish::within(a, a.short().resized(&v, k)?, random).map(Some);
        }
        orthogonal::orthonormalise(a.short(), &mut basis, 0, random)?;
    }
    let last = || finish::within(a, a.short().resized(&basis, k)?, random);
    tol.is_none().then(last).transpose()
}

/// Collective. Whether ‖Mᵀu − σv‖ ≤ `tol` σ, or is of the size of rounding, for each of `s`.
fn has_converged<T: Scalar>(product: &Part<T>, v: &Part<T>, s: &[T], tol: f64) -> Result<bool> {
    let mut squares = vec![0.0; s.len()];
    rows::zip(product, v, |product, v| {
        for (j, (sum, &value)) in squares.iter_mut().zip(s).enumerate() {
            let pairs = Zip::from(product.column(j)).and(v.column(j));
            pairs.for_each(|&x, &v| *sum += (x - value * v).into().powi(2));
        }
        Ok(())
    })?;
    v.job().sum(&mut squares)?;
    let rounding = allowance::<T>(1) * s[0].into();
    let is_small = |(square, &value): (&f64, &T)| square.sqrt() <= rounding.max(tol * value.into());
    Ok(squares.iter().zip(s).all(is_small))
}
