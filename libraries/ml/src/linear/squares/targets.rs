//! The targets, centred and scaled, and the penalties that go with them.
//!
//! The solvers minimise half the weighted mean of (Zθ − t)², where t is a scaled target, plus
//! `Design::penalty` of `l1` and `l2`.

use std::ops::Range;

use alchemist_sdk::{Error, Result};

use crate::input;
use crate::linear::design::{Design, Margins, Products};
use crate::linear::moments;
use crate::linear::request::Request;
use crate::linear::table::Table;

/// Each field has a value for each target.
#[derive(Default)]
pub struct Targets {
    pub centre: Vec<f64>,
    pub unit: Vec<f64>,
    pub l1: Vec<f64>,
    pub l2: Vec<f64>,
    /// The deviation by which Spark divides the target.
    pub deviation: Vec<f64>,
}

impl Targets {
    /// Collective.
    pub fn measure(table: &Table, request: &Request) -> Result<Self> {
        let (moments, p) = (
            moments::of_targets(&table.y, table.weights())?,
            table.y.info().columns,
        );
        let mut strengths = input::amounts(table.job, "l2_each")?;
        if strengths.is_empty() {
            strengths = vec![request.l2; p];
        } else if strengths.len() != p {
            return Err(Error::input(format!(
                "there are {} penalties for {p} targets; give one, or one for each",
                strengths.len()
            )));
        }
        let mut targets = Self::default();
        for ((mean, spread), l2) in moments.into_iter().zip(strengths) {
            let centre = if request.intercept { mean } else { 0.0 };
            let length = spread.hypot(mean - centre);
            let unit = if length > 0.0 { length } else { 1.0 };
            let deviation = if spread > 0.0 {
                spread * table.correction
            } else {
                unit
            };
            if request.is_spark() && spread == 0.0 && length > 0.0 && request.l1 + l2 > 0.0 {
                return Err(Error::input(
                    "the label is constant, so a penalty cannot be scaled by its deviation; fit an \
                     intercept, or use no penalty",
                ));
            }
            let [l1, l2] = [request.l1, l2].map(|x| request.beside_mean(x, table.total_weight));
            targets.centre.push(centre);
            targets.unit.push(unit);
            targets.l1.push(l1 / unit);
            targets.l2.push(if request.is_spark() {
                l2 / deviation
            } else {
                l2
            });
            targets.deviation.push(deviation);
        }
        Ok(targets)
    }

    pub fn count(&self) -> usize {
        self.unit.len()
    }

    pub fn largest_l2(&self) -> f64 {
        self.l2.iter().copied().fold(0.0, f64::max)
    }

    pub fn scaled(&self, target: usize, y: f64) -> f64 {
        (y - self.centre[target]) / self.unit[target]
    }

    /// Runs of targets that have the same `l2`, and that.
    pub fn groups(&self) -> impl Iterator<Item = (Range<usize>, f64)> {
        self.l2.chunk_by(|a, b| a == b).scan(0, |end, run| {
            *end += run.len();
            Some((*end - run.len()..*end, run[0]))
        })
    }

    /// Collective. The gradient of the loss of some `targets`, from their true residuals, and its
    /// value.
    pub fn slopes<'j>(
        &self,
        design: &Design<'_, 'j>,
        targets: Range<usize>,
        theta: &[f64],
    ) -> Result<Products<'j>> {
        let (count, p) = (targets.len(), self.count());
        design.product(
            count,
            Some(theta),
            1,
            true,
            &|Margins {
                  beside,
                  values,
                  sum,
              }| {
                let mut loss = 0.0;
                for (i, row) in values.chunks_mut(count).enumerate() {
                    let share = beside.share(i);
                    for (value, k) in row.iter_mut().zip(targets.clone()) {
                        let residual = *value - self.scaled(k, beside.y[i * p + k]);
                        *value = share * residual;
                        loss += *value * residual / 2.0;
                    }
                }
                sum[0] += loss;
            },
        )
    }
}
