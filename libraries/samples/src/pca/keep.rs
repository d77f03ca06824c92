//! How many components to keep.

use std::f64::consts::PI;

use super::Units;

/// Where the search for a fraction of the variance starts. Lanczos finds so many at little cost.
const FIRST_FOR_A_FRACTION: usize = 16;
/// As in scikit-learn, a smaller variance than this is no component, and no noise is smaller.
const LEAST_VARIANCE: f64 = 1e-15;

#[derive(Clone, Copy)]
pub enum Keep {
    /// At most the number of columns.
    Count(usize),
    /// The fewest that have more than this part of the variance.
    Fraction(f64),
    /// By Minka's approximation of the evidence (2000). There must be no more columns than rows.
    Likeliest,
}

impl Keep {
    /// How many singular values to find first.
    pub(super) fn first_try(self, (m, n): (usize, usize)) -> usize {
        match self {
            Self::Count(k) => k.max(1),
            Self::Fraction(_) => FIRST_FOR_A_FRACTION.min(m).min(n),
            Self::Likeliest => n,
        }
    }

    /// How many of the leading singular `values` to keep. `None` if more must be found.
    pub(super) fn among(self, values: &[f64], units: &Units) -> Option<usize> {
        let (m, n) = units.shape;
        match self {
            Self::Count(k) => Some(k),
            Self::Fraction(fraction) => {
                let mut sum = 0.0;
                let last = values.iter().take(m).position(|value| {
                    sum += value * value;
                    sum > fraction * units.total || units.total == 0.0
                });
                (last.map(|last| last + 1)).or((values.len() >= m.min(n)).then_some(m.min(n)))
            }
            Self::Likeliest => {
                let variances = values.iter().map(|value| units.variance(value * value));
                Some(likeliest(&variances.collect::<Vec<_>>(), m as f64))
            }
        }
    }
}

/// The rank below n that has the most evidence, from all n `variances` of `m` samples. Each term
/// of the evidence's logarithm is carried from one rank to the next.
fn likeliest(variances: &[f64], m: f64) -> usize {
    let n = variances.len();
    // The logarithm of Γ(i/2), for i from 1.
    let mut log_gamma = vec![f64::NAN, PI.sqrt().ln(), 0.0];
    (3..=n).for_each(|i| log_gamma.push(log_gamma[i - 2] + (i as f64 / 2.0 - 1.0).ln()));
    let (mut prior, mut kept, mut curvature) = (0.0, 0.0, 0.0);
    let mut best = (f64::NEG_INFINITY, usize::from(n > 1));
    for rank in (1..n).take_while(|&rank| variances[rank - 1] >= LEAST_VARIANCE) {
        let (signal, rest) = variances.split_at(rank);
        let (last, others) = (signal[rank - 1], rest.len() as f64);
        let noise = (rest.iter().sum::<f64>() / others).max(LEAST_VARIANCE);
        let against = |signal: &[f64], lesser: f64| -> f64 {
            (signal.iter().map(|x| (1.0 / lesser - 1.0 / x).ln())).sum()
        };
        prior += log_gamma[rest.len() + 1] - (others + 1.0) / 2.0 * PI.ln() - 2f64.ln();
        kept += last.ln();
        curvature += rest.iter().map(|x| (last - x).ln()).sum::<f64>();
        curvature += against(&signal[..rank - 1], last);
        let parameters = (n * rank - rank * (rank - 1) / 2) as f64;
        let evidence = prior - m / 2.0 * (kept + others * noise.ln())
            + parameters / 2.0 * (2.0 * PI / m).ln()
            - (curvature + others * against(signal, noise)) / 2.0;
        // Equal variances make it infinite or NaN, and no rank parts them.
        if evidence.is_finite() && evidence > best.0 {
            best = (evidence, rank);
        }
    }
    best.1
}
