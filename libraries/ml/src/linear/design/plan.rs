//! Which methods a table can afford.

use alchemist_sdk::{Job, Result};

use super::Design;
use crate::linear::descent::Plan;

/// The largest Hessian: its Cholesky factor takes some tens of milliseconds.
const MOST_FOR_NEWTON: usize = 2100;
/// The square matrices that a rank holds at once, besides two for each thread.
const SQUARES_HELD: usize = 10;
/// BLAS does about so many flops in the time that a pass takes over one entry.
const FLOPS_FOR_AN_ENTRY: f64 = 32.0;
/// A Newton step of up to this many flops is taken from the start, and of up to the next, or of so
/// many passes, when L-BFGS is slow.
const FREE_FLOPS: f64 = 2e8;
const MODEST_FLOPS: f64 = 1e10;
const MOST_PASSES: f64 = 100.0;
/// The steps that Newton's method needs after L-BFGS has come near.
const NEWTON_STEPS: f64 = 4.0;
/// Columns that lean more than this would stall L-BFGS.
const MOST_LEANING: f64 = 32.0;
/// Rounding error over this is still a small step.
const DAMPING: f64 = 1e-11;
/// But it may be only so much of the curvature along the deviations of columns that lean.
const MOST_DAMPED: f64 = 1e-3;
/// L-BFGS remembers as many steps as take a tenth of the table's memory, within these bounds.
const MEMORY: (usize, usize) = (6, 40);

impl Design<'_, '_> {
    /// Collective. Whether every rank has room to factor matrices of this `order`.
    pub fn has_room(job: &Job, order: usize) -> Result<bool> {
        let bytes = (SQUARES_HELD + 2 * job.threads()) as f64 * 8.0 * (order as f64).powi(2);
        job.all(bytes <= job.memory_free() as f64)
    }

    /// Collective. For θ of `count` rows, whose Hessian takes so many `grams`. With `at_once`,
    /// Newton's method does not wait for L-BFGS.
    pub fn plan(
        &self,
        count: usize,
        (grams, at_once): (usize, bool),
        defaults: (usize, f64),
    ) -> Result<Plan> {
        let (table, size) = (self.table, count * self.width());
        let most_iterations = self.request.most_iterations.unwrap_or(defaults.0);
        let (m, width) = (table.shape().0 as f64, self.width() as f64);
        let newton =
            grams as f64 * m * width * (width + FLOPS_FOR_AN_ENTRY) + (size as f64).powi(3) / 3.0;
        let passes =
            newton / (table.entries() as f64 + m) / (FLOPS_FOR_AN_ENTRY + 4.0 * count as f64);
        let is_modest =
            size <= MOST_FOR_NEWTON && (newton <= MODEST_FLOPS || passes <= MOST_PASSES);
        let quasi_newton = if !(is_modest && Self::has_room(self.job, size)?) {
            usize::MAX
        } else if newton <= FREE_FLOPS || at_once || self.leanings[1] > MOST_LEANING {
            0
        } else {
            ((NEWTON_STEPS * passes) as usize).min(most_iterations / 2)
        };
        let room = (table.entries() / 10 / self.job.ranks()).max(1 << 20);
        // A slope along the deviations of columns that lean is that much smaller than it should be.
        let leaning = self.leanings[1].min(f64::EPSILON.sqrt().recip());
        // Beyond that bound a Hessian has lost them, so its step is no sign of the end.
        let cancellation = if leaning == self.leanings[1] {
            leaning
        } else {
            1.0
        };
        let tolerance = self.request.tolerance.unwrap_or(defaults.1) / leaning;
        Ok(Plan {
            most_iterations,
            tolerance: tolerance.max(4.0 * f64::EPSILON * cancellation),
            quasi_newton,
            damping: (MOST_DAMPED / leaning.powi(2)).clamp(2.0 * f64::EPSILON, DAMPING),
            cancellation,
            memory: (room / (2 * size)).clamp(MEMORY.0, MEMORY.1),
        })
    }
}
