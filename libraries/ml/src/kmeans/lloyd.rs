//! Lloyd's iteration. Each takes one pass over the samples, and one reduction of k × n.

use std::ops::Range;

use alchemist_sdk::{ArrayMut, Buffer, Real, Result};

use super::points::Point;
use super::search::Data;

/// A cluster that gives away all but this much of its weight is left with rounding errors alone.
const RESIDUE: f64 = 1e-12;

/// The iteration also stops once no label changes. These are squares of the centres' moves.
#[derive(Clone, Copy)]
pub enum Stop {
    Total(f64),
    Each(f64),
}

pub struct Rules {
    pub max_iter: usize,
    pub stop: Stop,
    /// Whether an empty cluster takes the sample that is farthest from its centre.
    pub relocates: bool,
}

pub struct Outcome {
    pub iterations: usize,
    pub converged: bool,
}

/// How far `done` of `all` steps go through a range of progress.
pub fn part(progress: &Range<f64>, done: usize, all: usize) -> f64 {
    progress.start + (progress.end - progress.start) * done as f64 / all as f64
}

impl<'j, T: Real> Data<'_, 'j, T> {
    /// Collective.
    pub fn labels(&self) -> Result<ArrayMut<'j, i64>> {
        self.samples.zeros(&[])
    }

    /// Collective. Moves `centres`. It leaves in `labels` those of the last iteration.
    pub fn lloyd(
        &self,
        centres: &mut [f64],
        labels: &mut ArrayMut<'j, i64>,
        rules: &Rules,
        progress: Range<f64>,
    ) -> Result<Outcome> {
        let (job, n) = (self.samples.job(), self.space.features);
        let k = centres.len() / n;
        let mut outcome = Outcome {
            iterations: 0,
            converged: false,
        };
        while outcome.iterations < rules.max_iter && !outcome.converged {
            job.progress(part(&progress, outcome.iterations, rules.max_iter));
            let old = &*centres;
            let mut tally = self.search(old, labels, k * n + k + 1, |found, label, tally| {
                let (c, (sums, rest)) = (found.centre, tally.split_at_mut(k * n));
                (found.point).add_to(&mut sums[c * n..][..n], found.weight, &old[c * n..][..n]);
                rest[c] += found.weight;
                rest[k] += f64::from(label[0] != c as i64 && found.weight > 0.0);
                label[0] = c as i64;
            })?;
            let (sums, rest) = tally.split_at_mut(k * n);
            let (changed, weights) = (rest[k], &mut rest[..k]);
            if rules.relocates && weights.contains(&0.0) {
                self.relocate(centres, sums, weights)?;
            }
            let (mut total, mut most) = (0.0, 0.0);
            let clusters = centres.chunks_mut(n).zip(sums.chunks_mut(n)).zip(&*weights);
            for ((centre, mean), &weight) in clusters.filter(|(_, weight)| **weight > 0.0) {
                let from = |x: f64| if self.samples.is_sparse() { 0.0 } else { x };
                (mean.iter_mut().zip(&*centre))
                    .for_each(|(sum, &x)| *sum = from(x) + *sum / weight);
                let moved = self.space.move_centre(centre, mean);
                (total, most) = (total + moved, moved.max(most));
            }
            let is_still = match rules.stop {
                Stop::Total(tol) => total <= tol,
                Stop::Each(tol) => most <= tol,
            };
            // One rank decides, in case they round differently.
            let mut converged = [u8::from(
                is_still || (outcome.iterations > 0 && changed == 0.0),
            )];
            job.broadcast(0, &mut converged)?;
            outcome = Outcome {
                iterations: outcome.iterations + 1,
                converged: converged == [1],
            };
        }
        Ok(outcome)
    }

    /// Collective. Moves the samples that are farthest from their centres into the empty clusters.
    fn relocate(&self, centres: &[f64], sums: &mut [f64], weights: &mut [f64]) -> Result<()> {
        let (n, mut state) = (self.space.features, self.state()?);
        self.search(centres, &mut state, 0, |found, state, _| {
            (state[0], state[1]) = (found.squared_distance(), found.centre as f64);
        })?;
        let empty: Vec<usize> = (0..weights.len()).filter(|&c| weights[c] == 0.0).collect();
        let key = |_, weight: f64, distance: f64| if weight > 0.0 { distance } else { 0.0 };
        let picks = self.top(&mut state, empty.len(), &key)?;
        let (points, zeros) = (self.points_of(&picks)?, self.samples.job().buffer(n)?);
        for ((&to, &[.., weight, from]), point) in empty.iter().zip(&picks).zip(points.chunks(n)) {
            for (c, weight) in [(from as usize, -weight), (to, weight)] {
                let centre = if self.samples.is_sparse() {
                    &zeros
                } else {
                    &centres[c * n..][..n]
                };
                Point::Dense(point).add_to(&mut sums[c * n..][..n], weight, centre);
                let left = weights[c] + weight;
                weights[c] = if left > RESIDUE * weights[c] {
                    left
                } else {
                    0.0
                };
            }
        }
        Ok(())
    }

    /// Collective. Sets `labels`. Gives the number of samples in each cluster, and then the
    /// weighted sum of their squared distances.
    pub fn assign(
        &self,
        centres: &[f64],
        labels: &mut ArrayMut<'j, i64>,
    ) -> Result<Buffer<'j, f64>> {
        let k = centres.len() / self.space.features;
        self.search(centres, labels, k + 1, |found, label, tally| {
            label[0] = found.centre as i64;
            tally[found.centre] += 1.0;
            tally[k] += found.weight * found.squared_distance();
        })
    }
}
