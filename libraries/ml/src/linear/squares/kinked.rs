//! Least squares with an L1 penalty or a sign constraint.
//!
//! The Hessian is one Gram matrix. Newton's first step minimises with it, and the next corrects
//! that from true residuals.

use std::cell::OnceCell;

use alchemist_dense::matrix::Matrix;
use alchemist_sdk::Result;

use super::Fit;
use super::targets::Targets;
use crate::linear::descent::{self, Loss};
use crate::linear::design::Design;

/// The most iterations and the tolerance, which asks for all the accuracy that the objective shows.
const DEFAULTS: (usize, f64) = (15_000, 1e-8);

struct Squares<'a, 'j> {
    design: &'a Design<'a, 'j>,
    targets: &'a Targets,
    target: usize,
    gram: &'a OnceCell<Matrix<'j, f64>>,
}

/// Collective. The history is that of the last target.
pub fn solve(mut design: Design, fit: &mut Fit, positive: bool) -> Result<()> {
    let (job, targets, gram) = (design.job, fit.targets, OnceCell::new());
    design.precondition(1.0, targets.largest_l2(), false);
    let plan = design.plan(1, (1, true), DEFAULTS)?;
    for target in 0..targets.count() {
        let loss = Squares {
            design: &design,
            targets,
            target,
            gram: &gram,
        };
        let penalty = design.penalty(targets.l1[target], targets.l2[target], positive)?;
        let minimum = descent::minimise(job, &loss, &penalty, job.buffer(design.width())?, &plan)?;
        fit.record(&design, target..target + 1, &minimum.theta);
        let (outcome, ratio) = (
            &mut fit.outcome,
            targets.unit[target] / targets.deviation[target],
        );
        outcome.iterations = outcome.iterations.max(minimum.history.len() - 1);
        outcome.converged &= minimum.converged;
        outcome.history = minimum.history.iter().map(|x| x * ratio * ratio).collect();
    }
    Ok(())
}

impl<'j> Loss<'j> for Squares<'_, 'j> {
    fn evaluate(&self, theta: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let products = (self.targets).slopes(self.design, self.target..self.target + 1, theta)?;
        gradient.copy_from_slice(&products.transposed);
        Ok(products.sum[0])
    }

    fn hessian(&self, _: &[f64]) -> Result<Matrix<'j, f64>> {
        let gram = match self.gram.get() {
            Some(gram) => gram,
            None => {
                let gram = self.design.gram(None)?;
                self.gram.get_or_init(|| gram)
            }
        };
        Matrix::copy_of(self.design.job, gram.view())
    }
}
