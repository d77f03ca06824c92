//! The matrix Z that the solvers see: the table's columns centred and scaled, and then a constant.
//!
//! A mean is held in two parts. The `centre` is taken from each value as it is read. The `rest` is
//! no more than a few deviations, so products take it away afterwards, as a correction of rank one.

mod gram;
mod plan;
mod product;

use alchemist_sdk::{Buffer, Job, Result};

pub use self::product::{Margins, Products};
use super::block::Map;
use super::descent::Penalty;
use super::moments::Moments;
use super::request::Request;
use super::table::Table;

/// A mean beyond so many deviations would cancel digits in a correction of rank one.
const FAR: f64 = 4.0;
/// With a penalty, at most one column for so many rows gets a scale of its own.
const ROWS_FOR_A_SCALE: usize = 4;

pub struct Design<'a, 'j> {
    pub job: &'j Job,
    pub table: &'a Table<'j>,
    request: &'a Request,
    centre: Buffer<'j, f64>,
    rest: Buffer<'j, f64>,
    /// Of each column, and last the constant. It is 0 for one that is left out.
    pub scale: Buffer<'j, f64>,
    /// The root mean square of each column after centring, or 0 if it is left out.
    pub length: Buffer<'j, f64>,
    /// What multiplies each coefficient in the penalties.
    pub factor: Buffer<'j, f64>,
    /// The two largest ratios of a column's length to its deviation. Without an intercept, huge
    /// means make columns nearly parallel, and the second bounds the condition number from below.
    leanings: [f64; 2],
}

impl<'a, 'j> Design<'a, 'j> {
    /// The columns as they are, and a constant of 1.
    fn plain(table: &'a Table<'j>, request: &'a Request) -> Result<Self> {
        let (job, n) = (table.job, table.shape().1);
        let mut scale = job.buffer(n + 1)?;
        scale.fill(1.0);
        Ok(Self {
            job,
            table,
            request,
            centre: job.buffer(n)?,
            rest: job.buffer(n)?,
            scale,
            length: job.buffer(n)?,
            factor: job.buffer(n)?,
            leanings: [1.0; 2],
        })
    }

    /// Collective. With columns of length 1, and no constant. Refuses NaN and infinity.
    pub fn measured(table: &'a Table<'j>, request: &'a Request) -> Result<Self> {
        let (mut design, n) = (Self::plain(table, request)?, table.shape().1);
        let Moments {
            mean,
            spread,
            is_full,
        } = table.moments()?;
        for j in 0..n {
            design.set_spread(j, mean[j], spread[j]);
            if request.intercept && spread[j] > 0.0 {
                match is_full[j] && mean[j].abs() > FAR * spread[j] {
                    true => design.centre[j] = mean[j],
                    false => design.rest[j] = mean[j],
                }
            }
        }
        design.rescale(0.0, |length, _| length);
        if design.far().is_some() {
            // A far mean's own rounding error may be a good part of a deviation.
            let means =
                design.product(1, None, 0, true, &|Margins { beside, values, .. }| {
                    (values.iter_mut().enumerate()).for_each(|(i, to)| *to = beside.share(i));
                })?;
            for j in (0..n).filter(|&j| design.centre[j] != 0.0) {
                design.rest[j] += means.transposed[j] / design.scale[j];
            }
        }
        Ok(design)
    }

    fn set_spread(&mut self, j: usize, mean: f64, spread: f64) {
        let request = self.request;
        let needs_spread = request.intercept || request.standardise || request.is_spark();
        self.length[j] = match request.intercept || (needs_spread && spread == 0.0) {
            true => spread,
            false => spread.hypot(mean),
        };
        // A second constant column only repeats the first.
        if self.length[j] > 0.0 && (spread > 0.0 || self.leanings[0].is_finite()) {
            let (leaning, [most, next]) = (self.length[j] / spread, self.leanings);
            self.leanings = [most.max(leaning), next.max(most.min(leaning))];
        }
        self.factor[j] = if request.standardise {
            spread * self.table.correction
        } else {
            1.0
        };
    }

    /// The coordinates of θ for one row of coefficients.
    pub fn width(&self) -> usize {
        self.scale.len()
    }

    pub fn map(&self) -> Map<'_> {
        Map {
            centre: &self.centre,
            rest: &self.rest,
            scale: &self.scale,
        }
    }

    fn far(&self) -> Option<&[f64]> {
        (self.centre.iter().any(|&x| x != 0.0)).then_some(&self.centre)
    }

    /// Sets the `constant`, and divides each column by the `unit` of its length and factor.
    pub fn rescale(&mut self, constant: f64, unit: impl Fn(f64, f64) -> f64) {
        let columns = self.length.iter().zip(&*self.factor);
        for (scale, (&length, &factor)) in self.scale.iter_mut().zip(columns) {
            *scale = match length > 0.0 {
                true => unit(length, factor).max(f64::MIN_POSITIVE).recip(),
                false => 0.0,
            };
        }
        self.scale[self.length.len()] = constant;
    }

    /// Scales for a Hessian whose diagonal is near 1, if the loss has this `curvature` in the
    /// margins and there is a quadratic penalty of strength `l2`.
    ///
    /// The Hessian of a wide table is the penalty's, but for a term of low rank. Iterations are
    /// fast while that stays a multiple of the identity, so only the longest columns are evened.
    pub fn precondition(&mut self, curvature: f64, l2: f64, has_constant: bool) {
        let (root, rank) = (curvature.sqrt(), self.table.shape().0 / ROWS_FOR_A_SCALE);
        let columns = self.length.iter().zip(&*self.factor);
        let live = columns.filter(|(length, _)| **length > 0.0);
        let mut ratios: Vec<f64> = live.map(|(length, factor)| length / factor).collect();
        let least = match l2 > 0.0 && ratios.len() > self.table.shape().0 {
            true => *ratios.select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1,
            false => 0.0,
        };
        self.rescale(
            if has_constant { root.recip() } else { 0.0 },
            |length, factor| (root * length.max(least * factor)).hypot(l2.sqrt() * factor),
        );
    }

    /// What multiplies each coordinate of θ in the penalties, but the constant's.
    pub fn factors(&self) -> impl Iterator<Item = f64> {
        (self.factor.iter().zip(&*self.scale)).map(|(factor, scale)| factor * scale)
    }

    /// The elastic net of these strengths on the coefficients, as a penalty on θ.
    pub fn penalty(&self, l1: f64, l2: f64, positive: bool) -> Result<Penalty<'j>> {
        let zeros = || self.job.buffer(self.width());
        let (mut absolute, mut quadratic) = (zeros()?, zeros()?);
        for (j, factor) in self.factors().enumerate() {
            (absolute[j], quadratic[j]) = (l1 * factor, (l2.sqrt() * factor).powi(2));
        }
        Ok(Penalty {
            absolute,
            quadratic,
            positive,
        })
    }

    /// Sets the `coefficients` that a row of θ stands for, and gives the intercept.
    pub fn to_raw(&self, theta: &[f64], coefficients: &mut [f64]) -> f64 {
        let n = coefficients.len();
        (0..n).for_each(|j| coefficients[j] = theta[j] * self.scale[j]);
        theta[n] * self.scale[n] - self.at_mean(coefficients)
    }

    /// The reverse of `to_raw`. A column that is left out counts for nothing.
    pub fn to_scaled(&self, coefficients: &[f64], intercept: f64, theta: &mut [f64]) {
        let raw = coefficients
            .iter()
            .copied()
            .chain([intercept + self.at_mean(coefficients)]);
        for ((to, x), &scale) in theta.iter_mut().zip(raw).zip(&*self.scale) {
            *to = if scale > 0.0 { x / scale } else { 0.0 };
        }
    }

    pub fn means(&self) -> impl Iterator<Item = f64> {
        (self.centre.iter().zip(&*self.rest)).map(|(centre, rest)| centre + rest)
    }

    fn at_mean(&self, coefficients: &[f64]) -> f64 {
        self.means()
            .zip(coefficients)
            .map(|(mean, x)| mean * x)
            .sum()
    }
}
