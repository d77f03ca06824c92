//! Least squares by LSMR, on the weighted Z above the root of its penalty.

use std::sync::Mutex;

use alchemist_dense::lstsq::lsmr::{ITERATIONS, LAST_RESORT, Limits, Products, Weighted};
use alchemist_sdk::{Dtype, Result};

use super::Fit;
use crate::linear::design::{Design, Margins};
use crate::linear::request::Request;

/// The backward errors to which the data are worth solving, in `f64` (which allows for the
/// rounding of the centring) and `f32`.
const TOLERANCES: (f64, f64) = (64.0 * f64::EPSILON, f32::EPSILON as f64 / 16.0);

/// The penalty's rows follow rank 0's own.
struct Stacked<'a, 'j> {
    design: &'a Design<'a, 'j>,
    root: f64,
}

/// Collective.
pub fn solve(mut design: Design, fit: &mut Fit, request: &Request) -> Result<()> {
    let (job, table, targets) = (design.job, design.table, fit.targets);
    let ((m, n), local) = (table.shape(), table.info().local_rows);
    let full = Limits {
        tolerance: match table.info().dtype {
            Dtype::Float32 => TOLERANCES.1,
            _ => TOLERANCES.0,
        },
        iterations: ITERATIONS * m.min(n) + LAST_RESORT,
    };
    let limits = Limits {
        tolerance: request.tolerance.unwrap_or(0.0).max(full.tolerance),
        iterations: request.most_iterations.unwrap_or(full.iterations),
    };
    for (group, l2) in targets.groups() {
        match l2 > 0.0 {
            true => design.precondition(1.0, l2, false),
            false => design.rescale(0.0, |_, _| 1.0),
        }
        let mut side = job.buffer(local + if l2 > 0.0 && job.rank() == 0 { n } else { 0 })?;
        let (design, root) = (&design, l2.sqrt());
        let mut stacked = Stacked { design, root };
        let mut matrix = Weighted::new(job, &mut stacked, n + 1)?;
        if l2 > 0.0 {
            matrix.weights.fill(1.0);
        } else {
            let rows = m - usize::from(request.intercept);
            let mut lengths = job.buffer(n + 1)?;
            lengths[..n].copy_from_slice(&design.length);
            let found = matrix.weigh((rows, &lengths), &mut side, full)?;
            fit.outcome.converged &= found.is_some();
        }
        for k in group {
            side.fill(0.0);
            let mut places = side.iter_mut();
            table.each_label(|weight, y| {
                let root = (weight / table.total_weight).sqrt();
                *places.next().expect("each row has one") = root * targets.scaled(k, y[k]);
            })?;
            let mut found = matrix.solve(&mut side, limits)?;
            (found.y.iter_mut().zip(&*matrix.weights)).for_each(|(y, weight)| *y *= weight);
            fit.record(design, k..k + 1, &found.y);
            fit.outcome.iterations = fit.outcome.iterations.max(found.iterations);
            fit.outcome.converged &= found.converged;
        }
    }
    Ok(())
}

impl Products for Stacked<'_, '_> {
    fn add_product(&mut self, v: &[f64], u: &mut [f64]) -> Result<()> {
        let (own, below) = u.split_at_mut(self.design.table.info().local_rows);
        for ((to, x), factor) in below.iter_mut().zip(v).zip(self.design.factors()) {
            *to += self.root * factor * x;
        }
        let own = Mutex::new(own);
        let add = |Margins { beside, values, .. }: Margins| {
            (values.iter_mut().enumerate()).for_each(|(i, x)| *x *= beside.share(i).sqrt());
            let mut own = own.lock().expect("no thread panics with it");
            (own[beside.first..].iter_mut().zip(values)).for_each(|(to, x)| *to += *x);
        };
        self.design.product(1, Some(v), 0, false, &add).map(drop)
    }

    fn transposed(&mut self, u: &[f64], v: &mut [f64]) -> Result<()> {
        let design = self.design;
        let (own, below) = u.split_at(design.table.info().local_rows);
        let products =
            design.product(1, None, 0, true, &|Margins { beside, values, .. }| {
                for (i, to) in values.iter_mut().enumerate() {
                    *to = beside.share(i).sqrt() * own[beside.first + i];
                }
            })?;
        v.copy_from_slice(&products.transposed);
        if self.root > 0.0 {
            for ((to, x), factor) in v.iter_mut().zip(below).zip(design.factors()) {
                *to += self.root * factor * x;
            }
            design.job.broadcast(0, v)?;
        }
        Ok(())
    }

    fn entries(&self) -> usize {
        self.design.table.entries()
    }
}
