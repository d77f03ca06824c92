//! The outputs that the linear models share.

use alchemist_sdk::{Error, Result};

use super::table::Table;
use crate::input;

/// How a solver ended.
pub struct Outcome {
    pub iterations: usize,
    pub converged: bool,
    pub history: Vec<f64>,
}

impl Outcome {
    /// Of a method that does not iterate.
    pub const DIRECT: Self = Self {
        iterations: 0,
        converged: true,
        history: Vec::new(),
    };

    /// Collective. Outputs it, with a row of `coefficients` for each of the `intercepts`.
    pub fn output(&self, table: &Table, coefficients: &[f64], intercepts: &[f64]) -> Result<()> {
        if !coefficients.iter().chain(intercepts).all(|x| x.is_finite()) {
            return Err(Error::numerical(
                "the coefficients are too large for float64; scale the columns up",
            ));
        }
        let (job, n, shape) = (
            table.job,
            table.shape().1,
            [intercepts.len(), table.features],
        );
        alchemist_samples::output(job, "coefficients", &shape, |at| {
            (table.column(at % shape[1])).map_or(0.0, |j| coefficients[at / shape[1] * n + j])
        })?;
        input::output(job, "intercepts", &shape[..1], intercepts)?;
        job.output("iterations", self.iterations as i64)?;
        job.output("converged", self.converged)?;
        input::output(job, "history", &[self.history.len()], &self.history)
    }
}
