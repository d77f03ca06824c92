//! The weighted mean and deviation of each column.

use alchemist_samples::{Deviations, Extremes, Samples};
use alchemist_sdk::{Array, Buffer, Layout, Real, Result};

/// A constant column has its value as its mean, and no spread.
pub struct Moments<'j> {
    pub mean: Buffer<'j, f64>,
    pub spread: Buffer<'j, f64>,
    /// Whether its values all lie on one side of zero, so that a sparse matrix stores them all.
    pub is_full: Vec<bool>,
}

impl<'j> Moments<'j> {
    /// Collective. Refuses NaN and infinity.
    pub fn of<T: Real>(samples: &Samples<'j, T>) -> Result<Self> {
        let (job, n, extremes) = (
            samples.job(),
            samples.features(),
            Extremes::finite(samples)?,
        );
        let deviations = Deviations::from_mean(samples, &extremes)?;
        let (mut mean, mut spread) = (job.buffer(n)?, job.buffer(n)?);
        for j in 0..n {
            (mean[j], spread[j]) = (deviations.centre(j), deviations.spread(j));
        }
        let is_full = |j: usize| extremes.min[j] > 0.0 || extremes.max[j] < 0.0;
        let is_full = (0..n).map(is_full).collect();
        Ok(Self {
            mean,
            spread,
            is_full,
        })
    }
}

/// Collective. The mean and the spread of each column of a `y` that was paired with samples.
pub fn of_targets(y: &Array<f64>, weights: Option<&Array<f64>>) -> Result<Vec<(f64, f64)>> {
    let y = y.convert(Layout::rows()).shared::<f64>()?.untyped();
    let mut samples = Samples::<f64>::of_any_shape(&y, "measure y")?;
    if let Some(weights) = weights {
        samples = samples.with_weights(weights.convert(Layout::rows()).shared()?)?;
    }
    let Moments { mean, spread, .. } = Moments::of(&samples)?;
    Ok(mean.iter().copied().zip(spread.iter().copied()).collect())
}
