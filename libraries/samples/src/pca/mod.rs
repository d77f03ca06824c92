//! Principal components: the right singular vectors of samples that are centred as they are read.
//!
//! Few columns go through the Gram matrix, in one pass. That squares the condition number, so if a
//! wanted component is faint, or the columns are many or sparse, the truncated SVD runs instead.

mod gram;
mod keep;
mod measure;
mod singular;

use alchemist_dense::krylov::{Random, Space, orthogonal};
use alchemist_dense::native::Scalar;
use alchemist_dense::operand::unit_scale;
use alchemist_dense::svd;
use alchemist_sdk::{Array, ArrayMut, Buffer, Dtype, Real, Result};

pub use self::keep::Keep;
use crate::{Deviations, Extremes, Samples};

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Auto,
    /// For dense samples, the Gram matrix, whatever accuracy that costs.
    Gram,
    Svd,
}

pub struct Request<'a> {
    pub keep: Keep,
    pub method: Method,
    /// The relative residual at which an iteration stops. Zero is full accuracy.
    pub tol: f64,
    pub seed: u64,
    /// What each column's deviations are multiplied by.
    pub column_weights: Option<&'a [f64]>,
}

impl Request<'_> {
    pub fn new(keep: Keep) -> Self {
        Self {
            keep,
            method: Method::Auto,
            tol: 0.0,
            seed: 0,
            column_weights: None,
        }
    }
}

pub struct Principal<'j, T> {
    /// One in each row.
    pub components: Array<'j, T>,
    pub deviations: Deviations<'j>,
    /// The singular values of the kept components, in `units`.
    values: Vec<f64>,
    units: Units<'j>,
}

/// One scale for all columns, which brings the widest spread near 1: a deviation or a singular value
/// may be out of the type's range where the components and the ratios are not.
struct Units<'j> {
    scale: f64,
    /// What takes each column's `Deviations` there. It is 0 if they are constant or missing.
    factors: Buffer<'j, f64>,
    /// The sum of all their squares.
    total: f64,
    shape: (usize, usize),
}

/// Singular values in `Units`, and at least as many vectors, as columns.
type Terms<'j, T> = (Vec<f64>, ArrayMut<'j, T>);

impl<'j, T: Scalar> Principal<'j, T> {
    /// Collective. For at least two samples, which have no weights. Each column must be finite, or
    /// else be NaN throughout and skipped by `extremes`.
    pub fn of(samples: &Samples<'j, T>, extremes: Extremes, request: &Request) -> Result<Self> {
        let (deviations, gram) = match gram::suits(samples, request)? {
            true => Deviations::with_gram(samples, &extremes).map(|(d, gram)| (d, Some(gram)))?,
            false => (Deviations::from_mean(samples, &extremes)?, None),
        };
        drop(extremes);
        let units = Units::of(samples, &deviations, request.column_weights)?;
        let terms = gram.map(|gram| gram::terms(samples.job(), gram, &units, request));
        let terms = terms.transpose()?.flatten();
        let is_rough = terms.is_none() && T::DTYPE == Dtype::Float32;
        let (mut values, mut vectors) = match terms {
            Some(terms) => terms,
            None => singular::terms(samples, &deviations, &units, request)?,
        };
        if values
            .last()
            .is_some_and(|&last| last <= T::epsilon().into().sqrt() * values[0])
        {
            vectors = off_missing_columns(vectors, &deviations.weight)?;
        }
        let components = svd::as_rows(vectors, values.len())?;
        if is_rough {
            values = measure::values(samples, deviations.rule(), &units.factors, &components)?;
        }
        Ok(Self {
            components,
            deviations,
            values,
            units,
        })
    }

    /// How many were kept.
    pub fn count(&self) -> usize {
        self.values.len()
    }

    pub fn singular_value(&self, i: usize) -> f64 {
        self.values[i] / self.units.scale
    }

    pub fn variance(&self, i: usize) -> f64 {
        self.units.variance(self.values[i].powi(2))
    }

    pub fn total_variance(&self) -> f64 {
        self.units.variance(self.units.total)
    }

    /// A component's part of the total variance, or 0 if there is none.
    pub fn ratio(&self, i: usize) -> f64 {
        match self.units.total {
            0.0 => 0.0,
            total => self.values[i].powi(2) / total,
        }
    }
}

/// Collective. A vector of no variance may point anywhere, so it is turned away from the columns
/// that have no `weight`.
fn off_missing_columns<'j, T: Scalar>(
    vectors: ArrayMut<'j, T>,
    weight: &[f64],
) -> Result<ArrayMut<'j, T>> {
    if !weight.contains(&0.0) {
        return Ok(vectors);
    }
    let space = Space::even(vectors.job(), weight.len())?;
    let mut vectors = vectors.freeze().convert(space.layout()).writable()?;
    let (is_missing, random) = (|j: &usize| weight[*j] == 0.0, &mut Random::new(0));
    // One that the first round wipes out is replaced at random, and needs a second.
    for _ in 0..2 {
        for (first, positions) in space.runs() {
            for j in positions.clone().filter(is_missing) {
                let mut panel = vectors.panel_mut(first + j - positions.start)?;
                panel.view_mut().row_mut(0).fill(T::zero());
            }
        }
        orthogonal::orthonormalise(&space, &mut vectors, 0, random)?;
    }
    Ok(vectors)
}

impl<'j> Units<'j> {
    fn of<T: Real>(
        samples: &Samples<'j, T>,
        deviations: &Deviations,
        weights: Option<&[f64]>,
    ) -> Result<Self> {
        let n = samples.features();
        let weight = |j: usize| weights.map_or(1.0, |weights| weights[j]);
        let varying = || (0..n).filter(|&j| deviations.squares[j] > 0.0);
        let spreads = varying().map(|j| deviations.spread(j) * weight(j));
        let scale = unit_scale(spreads.fold(0.0, f64::max));
        let (mut factors, mut total) = (samples.job().buffer::<f64>(n)?, 0.0);
        for j in varying() {
            factors[j] = scale / deviations.scale[j] * weight(j);
            total += deviations.squares[j] * factors[j] * factors[j];
        }
        Ok(Self {
            scale,
            factors,
            total,
            shape: (samples.count(), n),
        })
    }

    /// From a sum of squares.
    fn variance(&self, squares: f64) -> f64 {
        squares / (self.shape.0 - 1) as f64 / self.scale / self.scale
    }
}
