//! Components by the truncated SVD. No covariance matrix is formed, so there may be any number of
//! columns, and small variances keep their accuracy.

use alchemist_dense::krylov::{Centre, Linear};
use alchemist_dense::native::Scalar;
use alchemist_dense::operand::{Operand, safe_range};
use alchemist_dense::svd;
use alchemist_sdk::{Buffer, Real, Result};

use super::{Request, Terms, Units};
use crate::{Deviations, Rule, Samples, Shifted};

/// Sparse samples are read where they are if no mean exceeds the widest spread by more than this.
const MODEST_MEAN: f64 = 4.0;

/// Collective.
pub fn terms<'j, T: Scalar>(
    samples: &Samples<'j, T>,
    deviations: &Deviations,
    units: &Units,
    request: &Request,
) -> Result<Terms<'j, T>> {
    let leading = |a: &Linear<'_, 'j, T>, scale: f64| {
        let mut k = request.keep.first_try(units.shape);
        loop {
            let (values, vectors) = svd::leading(a, k, (request.tol, request.seed))?;
            let mut values: Vec<f64> = values.iter().map(|&s| s.into() * scale).collect();
            if let Some(kept) = request.keep.among(&values, units) {
                values.truncate(kept);
                return Ok((values, vectors));
            }
            k = (4 * k).min(units.shape.0).min(units.shape.1);
        }
    };
    if !samples.is_sparse() {
        let centring = Centring {
            deviations: deviations.rule(),
            factors: &units.factors,
        };
        return leading(&Linear::centred(&samples.operand()?, &centring), 1.0);
    }
    if request.column_weights.is_none()
        && let Some(means) = modest_means::<T>(deviations, units)?
    {
        return leading(&Linear::shifted(&samples.operand()?, &means), units.scale);
    }
    let Shifted { stored, shift } = Shifted::of(&samples.x, deviations, |j| units.factors[j])?;
    leading(&Linear::shifted(&Operand::computed(stored), &shift), 1.0)
}

/// The means, if they can be taken away as a correction of rank one, with no change of scale.
fn modest_means<'j, T: Real>(
    deviations: &Deviations<'j>,
    units: &Units,
) -> Result<Option<Buffer<'j, f64>>> {
    let means = deviations.centres()?;
    let is_modest = |mean: &f64| mean.abs() * units.scale <= MODEST_MEAN;
    let is_safe = units.total > 0.0 && safe_range().contains(&T::of(1.0 / units.scale));
    Ok((is_safe && means.iter().all(is_modest)).then_some(means))
}

/// Deviations, in `Units`.
struct Centring<'a> {
    deviations: Rule<'a>,
    factors: &'a [f64],
}

impl<T: Real> Centre<T> for Centring<'_> {
    fn write(&self, first: usize, row: &[T], to: &mut [T]) {
        let deviations = self.deviations.of(first, row);
        for ((to, deviation), &factor) in to.iter_mut().zip(deviations).zip(&self.factors[first..])
        {
            *to = T::of(if factor == 0.0 {
                0.0
            } else {
                deviation * factor
            });
        }
    }
}
