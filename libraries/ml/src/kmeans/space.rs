//! The coordinates in which k-means works. Samples become points in `f64` as they are read.
//!
//! A power of two keeps squared distances in range. For the cosine distance each point has length
//! 1, and 1 − cos is then half the squared distance.

use alchemist_dense::operand::unit_scale;
use alchemist_dense::sparse::merge;
use alchemist_dense::vectorised;
use alchemist_samples::{Extremes, Rows, Samples};
use alchemist_sdk::Real;

use super::points::{Points, squared_distance, squared_length};

/// No coordinate is larger, so that sums of them stay finite.
const LARGEST_COORDINATE: f64 = 1e280;

pub struct Space {
    pub features: usize,
    pub is_cosine: bool,
    /// What multiplies the samples.
    pub unit: f64,
    /// What is then taken from some columns of sparse samples. Their distances come from inner
    /// products, in which a huge mean would cancel; and such a column is more than half full.
    origin: Vec<(usize, f64)>,
}

impl Space {
    /// For these samples, which have no weights, and any `centres` that were given.
    pub fn new<T: Real>(
        samples: &Samples<T>,
        extremes: &Extremes,
        centres: &[f64],
        is_cosine: bool,
    ) -> Self {
        let n = samples.features();
        if is_cosine {
            return Self::plain(n, true);
        }
        let largest = |j: usize| extremes.max[j].max(-extremes.min[j]);
        let (mut widest, mut most) = (0.0, 0.0);
        let ends = [&*extremes.min, &*extremes.max].into_iter();
        for row in ends.chain(centres.chunks(n)) {
            for (j, x) in row.iter().enumerate() {
                widest = f64::max(widest, (x / 2.0 - extremes.mean(j) / 2.0).abs());
                most = f64::max(most, x.abs());
            }
        }
        let unit = unit_scale(widest.max(most / LARGEST_COORDINATE));
        let is_full = |&j: &usize| samples.is_sparse() && extremes.mean(j).abs() > largest(j) / 2.0;
        Self {
            unit,
            origin: ((0..n).filter(is_full).map(|j| (j, extremes.mean(j) * unit))).collect(),
            ..Self::plain(n, false)
        }
    }

    /// For dense samples that are points already.
    pub fn plain(features: usize, is_cosine: bool) -> Self {
        Self {
            features,
            is_cosine,
            unit: 1.0,
            origin: Vec::new(),
        }
    }

    /// The scratch that `read` needs for each row.
    pub fn scratch<T: Real>(&self, samples: &Samples<T>) -> usize {
        if samples.is_sparse() {
            0
        } else {
            self.features
        }
    }

    /// The points of `rows`. Dense ones take the front of `scratch`.
    pub fn read<'s, T: Real>(&self, rows: Rows<T>, scratch: &mut &'s mut [f64]) -> Points<'s> {
        let (n, unit) = (self.features, self.unit);
        let Rows::Sparse(rows) = rows else {
            let (from, length) = (rows.values(), rows.values().len());
            let values = scratch.split_off_mut(..length).expect("there is room");
            vectorised(
                #[inline(always)]
                || (values.iter_mut().zip(from)).for_each(|(to, &x)| *to = x.into() * unit),
            );
            if self.is_cosine {
                values.chunks_mut(n).for_each(normalise);
            }
            return Points::Dense { values, n };
        };
        let most = rows.entries().len() + rows.rows() * self.origin.len();
        let (mut columns, mut values) = (Vec::with_capacity(most), Vec::with_capacity(most));
        let mut starts = vec![0];
        for i in 0..rows.rows() {
            for (j, x, origin) in merge(rows.row(i), self.origin.iter().copied()) {
                columns.push(j);
                values.push(x.map_or(0.0, |x| x.into() * unit) - origin.unwrap_or(0.0));
            }
            if self.is_cosine {
                normalise(&mut values[starts[i]..]);
            }
            starts.push(values.len());
        }
        Points::Sparse {
            starts,
            columns,
            values,
        }
    }

    /// Makes points of centres in the samples' own units.
    pub fn enter(&self, centres: &mut [f64]) {
        for centre in centres.chunks_mut(self.features) {
            centre.iter_mut().for_each(|x| *x *= self.unit);
            (self.origin.iter()).for_each(|&(j, origin)| centre[j] -= origin);
            if self.is_cosine {
                normalise(centre);
            }
        }
    }

    /// The inverse of `enter`.
    pub fn leave(&self, centres: &mut [f64]) {
        for centre in centres.chunks_mut(self.features) {
            (self.origin.iter()).for_each(|&(j, origin)| centre[j] += origin);
            centre.iter_mut().for_each(|x| *x /= self.unit);
        }
    }

    /// A squared distance between points, as a cost in the samples' own units.
    pub fn cost(&self, squared: f64) -> f64 {
        match self.is_cosine {
            true => squared / 2.0,
            false => squared / self.unit / self.unit,
        }
    }

    /// Sets `centre` to the `mean` of its cluster, and gives the square of its move.
    pub fn move_centre(&self, centre: &mut [f64], mean: &mut [f64]) -> f64 {
        if self.is_cosine {
            normalise(mean);
            // Opposite points have no mean direction.
            if squared_length(mean) == 0.0 {
                return 0.0;
            }
        }
        let moved = squared_distance(centre, mean);
        centre.copy_from_slice(mean);
        moved
    }
}

/// Gives `values` length 1, unless they are all zero.
fn normalise(values: &mut [f64]) {
    if !(1e-200..1e200).contains(&squared_length(values)) {
        let scale = unit_scale(values.iter().fold(0.0, |most, x| x.abs().max(most)));
        values.iter_mut().for_each(|x| *x *= scale);
    }
    let length = squared_length(values).sqrt();
    if length > 0.0 {
        values.iter_mut().for_each(|x| *x /= length);
    }
}
