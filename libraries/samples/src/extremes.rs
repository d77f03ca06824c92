//! The extremes and rough means of columns, in one pass unless some are huge or not finite.

use alchemist_dense::operand::unit_scale;
use alchemist_dense::vectorised;
use alchemist_sdk::{Buffer, Real, Result};

use crate::sums::unstored;
use crate::{Rows, Samples, Step, Sweep, column_sums};

/// Dense rows that are taken together, so that the results are loaded and stored less often.
const GROUP: usize = 4;

/// Samples of no weight do not count. Unless NaN is skipped, it is both extremes of its column.
pub struct Extremes<'j> {
    pub min: Buffer<'j, f64>,
    pub max: Buffer<'j, f64>,
    /// A power of two that brings the column's largest magnitude near 1, so that neither sums nor
    /// squares overflow or underflow.
    pub scale: Buffer<'j, f64>,
    /// The weight of the values that count.
    pub weight: Buffer<'j, f64>,
    /// The mean times the scale, to the accuracy of a plain sum.
    pub(crate) rough: Buffer<'j, f64>,
    pub(crate) skips_nan: bool,
}

impl<'j> Extremes<'j> {
    /// Collective. NaN and infinity propagate.
    pub fn of<T: Real>(samples: &Samples<'j, T>) -> Result<Self> {
        let mut extremes = Self::survey(samples)?;
        extremes.settle(samples)?;
        Ok(extremes)
    }

    /// Collective. Refuses NaN and infinity, also in a sample of no weight.
    pub fn finite<T: Real>(samples: &Samples<'j, T>) -> Result<Self> {
        let mut extremes = Self::survey(samples)?;
        if extremes.is_in_doubt() && !samples.are_all(|x| x.is_finite())? {
            return Err(samples.refusal()?);
        }
        extremes.settle(samples)?;
        Ok(extremes)
    }

    /// Collective. Leaves NaN out, so a column of nothing else has no weight, and a mean of NaN.
    /// Refuses infinity.
    pub fn skipping_nan<T: Real>(samples: &Samples<'j, T>) -> Result<Self> {
        let mut extremes = Self::survey(samples)?;
        extremes.skips_nan = extremes.is_in_doubt();
        if extremes.skips_nan {
            samples.refuse_infinity()?;
        }
        extremes.settle(samples)?;
        Ok(extremes)
    }

    /// To the accuracy of a plain sum, and exact if the column is constant.
    pub fn mean(&self, column: usize) -> f64 {
        self.rough[column] / self.scale[column]
    }

    fn is_constant(&self, column: usize) -> bool {
        self.min[column] == self.max[column]
    }

    /// Collective. The extremes of all but NaN, and in `rough` the sums of the values.
    fn survey<T: Real>(samples: &Samples<'j, T>) -> Result<Self> {
        let (job, n) = (samples.job(), samples.features());
        let filled = |value: f64| {
            let mut buffer = job.buffer(n)?;
            buffer.fill(value);
            Ok(buffer)
        };
        let lane = |_| {
            Ok([
                filled(f64::INFINITY)?,
                filled(f64::NEG_INFINITY)?,
                filled(0.0)?,
            ])
        };
        let mut lanes = (0..samples.threads(3 * n))
            .map(lane)
            .collect::<Result<Vec<_>>>()?;
        let lent = lanes
            .iter_mut()
            .map(|lane| lane.each_mut().map(|part| &mut **part));
        Sweep::over(samples).each(&mut lent.collect::<Vec<_>>(), |lane, step| {
            look(lane, &step);
            Ok(())
        })?;
        let [mut min, mut max, mut sums] = lanes.remove(0);
        for [least, most, terms] in lanes {
            for j in 0..n {
                (min[j], max[j]) = (min[j].min(least[j]), max[j].max(most[j]));
                sums[j] += terms[j];
            }
        }
        job.min(&mut min)?;
        job.max(&mut max)?;
        job.sum(&mut sums)?;
        if samples.is_sparse() {
            let zeros = unstored(samples)?;
            for j in (0..n).filter(|&j| zeros[j] > 0.0) {
                (min[j], max[j]) = (min[j].min(0.0), max[j].max(0.0));
            }
        }
        let mut scale = filled(1.0)?;
        for j in 0..n {
            let largest = max[j].max(-min[j]);
            if largest.is_finite() {
                scale[j] = unit_scale(largest);
            }
        }
        Ok(Self {
            min,
            max,
            scale,
            weight: filled(samples.total_weight)?,
            rough: sums,
            skips_nan: false,
        })
    }

    /// Whether the survey met NaN or infinity, or else overflowed.
    fn is_in_doubt(&self) -> bool {
        self.rough.iter().any(|sum| !sum.is_finite())
    }

    /// Collective. Makes means of the survey's sums, which are taken again if they are in doubt.
    fn settle<T: Real>(&mut self, samples: &Samples<'j, T>) -> Result<()> {
        let scale = &*self.scale;
        if self.is_in_doubt() {
            let sums = column_sums(samples, |j, x| match x.is_nan() {
                true => [0.0, 0.0, 1.0],
                false => [x * scale[j], 1.0, 0.0],
            })?;
            for (j, &[sum, known, unknown]) in sums.as_chunks().0.iter().enumerate() {
                self.rough[j] = sum;
                if unknown > 0.0 && self.skips_nan {
                    self.weight[j] = known;
                } else if unknown > 0.0 {
                    (self.min[j], self.max[j], self.rough[j]) = (f64::NAN, f64::NAN, f64::NAN);
                }
            }
        } else {
            (self.rough.iter_mut().zip(scale)).for_each(|(sum, scale)| *sum *= scale);
        }
        for (j, scale) in scale.iter().enumerate() {
            self.rough[j] = match self.is_constant(j) {
                true => self.min[j] * scale,
                false => self.rough[j] / self.weight[j],
            };
        }
        Ok(())
    }
}

fn look<T: Real>(lane: &mut [&mut [f64]; 3], step: &Step<T>) {
    let n = lane[0].len();
    for first in (0..step.count()).step_by(GROUP) {
        let group = first..step.count().min(first + GROUP);
        let is_plain = group.len() == GROUP && group.clone().all(|i| step.weight(i) > 0.0);
        if is_plain && matches!(step.rows, Rows::Dense(_)) {
            let values = &step.rows.values()[first * n..][..GROUP * n];
            let weights = std::array::from_fn(|i| step.weight(first + i));
            let [min, max, sums] = lane;
            vectorised(
                #[inline(always)]
                || look_at_group(values, weights, min, max, sums),
            );
        } else {
            group.for_each(|i| look_at_row(lane, step, i));
        }
    }
}

/// A sample of no weight is still added to the sums, where a bad value in it shows.
fn look_at_row<T: Real>([min, max, sums]: &mut [&mut [f64]; 3], step: &Step<T>, i: usize) {
    let weight = step.weight(i);
    let mut take = |j: usize, x: T| {
        sums[j] += weight * x.into();
        if weight > 0.0 {
            (min[j], max[j]) = (lesser(min[j], x.into()), greater(max[j], x.into()));
        }
    };
    match step.rows {
        Rows::Dense(rows) => (rows.row(i).iter().enumerate()).for_each(|(j, &x)| take(j, x)),
        Rows::Sparse(rows) => rows.row(i).for_each(|(j, x)| take(j, x)),
    }
}

#[inline(always)]
fn look_at_group<T: Real>(
    values: &[T],
    weights: [f64; GROUP],
    min: &mut [f64],
    max: &mut [f64],
    sums: &mut [f64],
) {
    let n = sums.len();
    let (min, max) = (&mut min[..n], &mut max[..n]);
    let rows: [&[T]; GROUP] = std::array::from_fn(|i| &values[i * n..][..n]);
    for j in 0..n {
        let (mut least, mut most, mut sum) = (min[j], max[j], 0.0);
        for i in 0..GROUP {
            let x = rows[i][j].into();
            (least, most, sum) = (lesser(least, x), greater(most, x), sum + weights[i] * x);
        }
        (min[j], max[j]) = (least, most);
        sums[j] += sum;
    }
}

/// One instruction, unlike `f64::min`. An `x` of NaN is passed over.
#[inline(always)]
fn lesser(least: f64, x: f64) -> f64 {
    if x < least { x } else { least }
}

#[inline(always)]
fn greater(most: f64, x: f64) -> f64 {
    if x > most { x } else { most }
}
