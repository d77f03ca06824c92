//! The LU factors of an equilibrated square matrix, which `solve`, `inv` and `det` share.
//!
//! 2n³/3 flops. They are the factors of Sᵀ, since a copy of that takes no transposing.

use alchemist_dense::cyclic;
use alchemist_dense::native::square::{Stage, lapack, scalapack};
use alchemist_dense::native::{Scalar, threads};
use alchemist_sdk::ndarray::{Axis, aview_mut1};
use alchemist_sdk::{ArrayMut, Error, Result};

use super::argument::Square;
use super::equilibration::Equilibration;
use super::place::Place;
use super::{condition, lu, survey};

/// Growth of the entries, over n, that only rare matrices such as Wilkinson's reach. The factors of
/// their transposes do not grow.
const MOST_GROWTH: f64 = 8.0;
/// The factor by which rival scales must improve a poor condition. With none, a singular matrix
/// would get two chances to pass for regular.
const LEAST_IMPROVEMENT: f64 = 16.0;

pub struct Factors<'j, T> {
    pub scales: Equilibration,
    pub pivots: Vec<i64>,
    place: Place,
    lu: ArrayMut<'j, T>,
    /// Whether they are of Sᵀ, and not of S.
    transposed: bool,
    /// The largest magnitude in U, over that in S.
    growth: f64,
}

impl<'j, T: Scalar> Factors<'j, T> {
    /// Collective. Refuses NaN and infinity.
    pub fn of(a: &Square<'j>, place: Place, stage: Stage) -> Result<Self> {
        let mut first = Self::attempt(a, place, stage, true)?;
        if !first.scales.is_rival {
            return Ok(first);
        }
        let epsilon: f64 = T::epsilon().into();
        let of_rival = first.reciprocal_condition(stage)?;
        if of_rival >= epsilon.sqrt() {
            return Ok(first);
        }
        // There may be room for only one at a time.
        drop(first);
        let mut second = Self::attempt(a, place, stage, false)?;
        if of_rival < LEAST_IMPROVEMENT * second.reciprocal_condition(stage)?.max(epsilon) {
            return Ok(second);
        }
        drop(second);
        Self::attempt(a, place, stage, true)
    }

    /// Collective. With one choice of scales.
    fn attempt(a: &Square<'j>, place: Place, stage: Stage, allow_rival: bool) -> Result<Self> {
        let (mut lu, mut transposed) = (a.copy(place.layout(), true)?, true);
        let scales = Equilibration::of(a, &mut lu, allow_rival)?;
        let mut pivots = lu::eliminate(&mut lu, place, stage)?;
        let mut largest: f64 = survey::largest::<T>(&mut lu, true)?.into();
        if largest > MOST_GROWTH * a.n as f64 * scales.largest {
            drop(lu);
            (lu, transposed) = (a.copy(place.layout(), false)?, false);
            scales.apply(&mut lu, false)?;
            pivots = lu::eliminate(&mut lu, place, stage)?;
            largest = survey::largest::<T>(&mut lu, true)?.into();
            if largest.is_infinite() {
                return Err(Error::numerical(format!(
                    "the LU factors of this matrix grow beyond {}; use lstsq or qr",
                    T::DTYPE
                )));
            }
        }
        Ok(Self {
            growth: largest / scales.largest,
            scales,
            pivots,
            place,
            lu,
            transposed,
        })
    }

    /// Collective. The diagonal of U.
    pub fn diagonal(&self) -> Result<Vec<T>> {
        cyclic::diagonal(&self.lu)
    }

    /// Collective. An estimate for S, in the ∞-norm.
    fn reciprocal_condition(&mut self, stage: Stage) -> Result<f64> {
        Ok(match self.diagonal()? {
            diagonal if diagonal.is_empty() => 1.0,
            diagonal if diagonal.contains(&T::zero()) => 0.0,
            _ => 1.0 / (self.scales.norm * self.norm_of_inverse(stage)?),
        })
    }

    /// Collective. Fails if the reciprocal condition is below ε, or if growth would take half the
    /// digits of a solution.
    pub fn require_regular(&mut self, stage: Stage) -> Result<()> {
        let usual = MOST_GROWTH * self.pivots.len() as f64;
        if self.growth > usual.max(T::epsilon().sqrt().recip().into()) {
            return Err(Error::numerical(format!(
                "the LU factors of this matrix grow by {:.1e}, which would spoil the result in {}; \
                 use lstsq or pinv",
                self.growth,
                T::DTYPE
            )));
        }
        let reciprocal = self.reciprocal_condition(stage)?;
        if reciprocal >= T::epsilon().into() {
            return Ok(());
        }
        Err(Error::numerical(format!(
            "the matrix is singular in {}: its reciprocal condition is about {reciprocal:.1e}; \
             use lstsq or pinv",
            T::DTYPE
        )))
    }

    /// Collective. B ← S⁻¹B, for a `b` at the same place.
    pub fn solve(&mut self, b: &mut ArrayMut<T>, stage: Stage) -> Result<()> {
        let (n, columns) = (b.info().rows as f64, b.info().columns as f64);
        match self.place {
            _ if n * columns == 0.0 => Ok(()),
            Place::Solo => threads::alone(stage.job, 2.0 * n * n * columns, || {
                let (lu, mut b) = (self.lu.panel(0)?, b.panel_mut(0)?);
                lapack::solve(
                    (lu.view(), &self.pivots),
                    self.transposed,
                    b.view_mut(),
                    stage,
                )
            }),
            Place::Spread(_) => {
                scalapack::solve((&mut self.lu, &self.pivots), self.transposed, b, stage)
            }
        }
    }

    /// Collective. A⁻¹, or its transpose, and whether it is the transpose.
    pub fn into_inverse(mut self, stage: Stage<'j>) -> Result<(ArrayMut<'j, T>, bool)> {
        let (job, n) = (stage.job, self.pivots.len());
        let (mut inverse, transposed) = match self.place {
            Place::Solo if n == 0 => (self.lu, false),
            Place::Solo => {
                threads::alone(job, (n as f64).powi(3), || {
                    lapack::invert(job, self.lu.panel_mut(0)?.view_mut(), &self.pivots)
                })?;
                (self.lu, self.transposed)
            }
            // `p?getri` would save a quarter of the flops, but cannot be cancelled.
            Place::Spread(_) => {
                let mut inverse = job.zeros(&[n, n], self.place.layout())?;
                cyclic::update(&mut inverse, |i, j, x| *x = T::of(f64::from(i == j)))?;
                self.solve(&mut inverse, stage)?;
                (inverse, false)
            }
        };
        // A⁻¹ = C S⁻¹ R, which is scaled as Aᵀ is.
        self.scales.apply(&mut inverse, !transposed)?;
        Ok((inverse, transposed))
    }

    /// Collective. An estimate of ‖S⁻¹‖∞, which is ‖S⁻ᵀ‖₁.
    fn norm_of_inverse(&mut self, stage: Stage) -> Result<f64> {
        let (job, n, flip) = (stage.job, self.pivots.len(), !self.transposed);
        if let Place::Spread(_) = self.place {
            let mut b = job.zeros(&[n, 1], self.place.layout())?;
            return condition::estimate_norm(n, |x, transposed| {
                cyclic::update(&mut b, |i, _, entry| *entry = x[i])?;
                scalapack::solve(
                    (&mut self.lu, &self.pivots),
                    transposed != flip,
                    &mut b,
                    stage,
                )?;
                x.fill(T::zero());
                cyclic::update(&mut b, |i, _, entry| x[i] = *entry)?;
                job.sum(x)
            });
        }
        let mut norm = [0.0];
        if job.rank() == 0 {
            let lu = self.lu.panel(0)?;
            norm[0] = condition::estimate_norm(n, |x, transposed| {
                let x = aview_mut1(x).insert_axis(Axis(1));
                lapack::solve((lu.view(), &self.pivots), transposed != flip, x, stage)
            })?;
        }
        job.broadcast(0, &mut norm)?;
        Ok(norm[0])
    }
}
