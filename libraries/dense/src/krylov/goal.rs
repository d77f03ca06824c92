//! Decides when a stage of Lanczos has converged, and whether another must follow.

use crate::crowd;

/// A stage locks eigenvalues down to this fraction of its largest, so σ down to 1/16. Their
/// residuals, as singular triplets, are then within 16 `NOISE` εσ₁.
const STAGE_RANGE: f64 = 1.0 / 256.0;
/// A crowd below this fraction is left to a later stage, whose errors are in proportion to it.
const CROWD_RANGE: f64 = 1.0 / 4.0;
/// The estimate of a residual is itself in error by a few ε times the stage's largest eigenvalue.
const NOISE: f64 = 4.0;
/// A singular value below this many εσ₁ cannot be told from zero, and any vector will serve.
const NULL: f64 = 32.0;
/// No copy was missed if the largest eigenvalue that is left has a residual of this fraction of
/// its gap. A random block has far more than that of any eigenvector.
const SETTLED: f64 = 1e-6;

/// What the search is for, and what it has.
pub struct Goal {
    k: usize,
    block: usize,
    tol: f64,
    epsilon: f64,
    /// Whether the eigenvalues are squares. If not, all have errors of ε times the operator's norm.
    is_gram: bool,
    /// The largest magnitude of any Ritz value so far.
    norm: f64,
    /// The eigenvalues of the locked vectors. There are at most k.
    pub locked: Vec<f64>,
}

/// The end of a stage.
#[derive(Debug, PartialEq)]
pub struct Verdict {
    /// How many of its leading Ritz pairs to lock.
    pub converged: usize,
    pub is_final: bool,
}

impl Goal {
    pub fn new(k: usize, block: usize, tol: f64, epsilon: f64, is_gram: bool) -> Self {
        Self {
            k,
            block,
            tol,
            epsilon,
            is_gram,
            norm: 0.0,
            locked: Vec::new(),
        }
    }

    /// Locks more `values`, and lets go of any that are now outside the top k. Gives the moves,
    /// from one place to another, that keep the vectors in step.
    pub fn lock(&mut self, values: &[f64]) -> Vec<(usize, usize)> {
        self.locked.extend(self.possible(values));
        let mut moves = Vec::new();
        while self.locked.len() > self.k {
            let all = 0..self.locked.len();
            let least = all.min_by(|&i, &j| self.locked[i].total_cmp(&self.locked[j]));
            let least = least.expect("k is at least 1");
            self.locked.swap_remove(least);
            moves.push((self.locked.len(), least));
        }
        moves
    }

    /// Rounding may make a square negative.
    fn possible(&self, values: &[f64]) -> Vec<f64> {
        let least = if self.is_gram { 0.0 } else { f64::NEG_INFINITY };
        values.iter().map(|value| value.max(least)).collect()
    }

    /// From a stage's Ritz values, descending, and their residuals: its verdict, if it can end, and
    /// the fraction of the whole search that is done.
    pub fn judge(&mut self, values: &[f64], residuals: &[f64]) -> (Option<Verdict>, f64) {
        let values = &self.possible(values);
        let top = values[0];
        self.norm = self.norm.max(top).max(-values[values.len() - 1]);
        let sigma = self.norm.sqrt();
        let null = (NULL * self.epsilon * sigma).powi(2);
        let noise = |value: f64| match self.is_gram {
            true => (NOISE * self.epsilon * top.max(sigma * value.sqrt())).max(null),
            false => NOISE * self.epsilon * self.norm,
        };

        // A value is wanted if it would be in the top k. A tie goes to the locked one.
        let ahead = |value: f64| {
            self.locked
                .iter()
                .filter(move |&&x| x + noise(x) >= value)
                .count()
        };
        let wanted = (values.iter().enumerate()).take_while(|&(i, &x)| i + ahead(x) < self.k);
        let wanted = wanted.count();
        let (mut taken, mut size) = (wanted, self.norm);
        if self.is_gram && top > null {
            let is_low = |&i: &usize| values[i] < CROWD_RANGE * top;
            let low_crowd = crowd::starts(values, self.epsilon).find(is_low);
            let in_range = values.partition_point(|&value| value >= STAGE_RANGE * top);
            (taken, size) = (wanted.min(low_crowd.unwrap_or(wanted)).min(in_range), top);
        }
        if wanted == 0 {
            let gap = self.locked.iter().copied().fold(f64::INFINITY, f64::min) - top;
            let settled = residuals[0] <= noise(top).max(self.tol * top).max(SETTLED * gap);
            return (
                settled.then_some(Verdict {
                    converged: 0,
                    is_final: true,
                }),
                1.0,
            );
        }

        // The error of a locked vector would pass for a singular value in a later stage.
        let tol = if taken < wanted { 0.0 } else { self.tol };
        let bound = |value: f64| noise(value).max(tol * value);
        let pairs = || values.iter().zip(residuals).take(taken);
        let digits = |(&value, &residual): (&f64, &f64)| match residual <= bound(value) {
            true => 1.0,
            false => ((residual / size).ln() / (bound(value) / size).ln()).max(0.0),
        };
        let progress =
            (self.locked.len() as f64 + pairs().map(digits).sum::<f64>()) / self.k as f64;
        let needs_more_vectors = taken == values.len() && self.locked.len() + taken < self.k;
        if needs_more_vectors || pairs().any(|(&value, &residual)| residual > bound(value)) {
            return (None, progress.min(1.0));
        }

        // More copies of a value matter if they would push a smaller one out of the top k.
        let mut all = [&self.locked, &values[..taken]].concat();
        all.sort_by(|x, y| y.total_cmp(x));
        let last = all.get(self.k - 1).copied().unwrap_or(f64::NEG_INFINITY);
        let may_hide_copies = values[..taken].windows(self.block).any(|cluster| {
            let (first, error) = (cluster[0], bound(cluster[0]));
            let width = (self.epsilon.sqrt() * first.abs()).max(self.block as f64 * error);
            first - cluster[self.block - 1] <= width && first - last > error
        });
        let is_final = taken == wanted && all.len() >= self.k && !may_hide_copies;
        (
            Some(Verdict {
                converged: taken,
                is_final,
            }),
            progress.min(1.0),
        )
    }
}
