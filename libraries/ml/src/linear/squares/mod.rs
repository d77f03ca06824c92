//! Least squares with an elastic net, by the method that should be fastest.
//!
//! | Table | Method |
//! |---|---|
//! | Tall and well conditioned | `normal`: one Gram matrix, and refinement if it is needed |
//! | Tall, otherwise | `tall`: QR |
//! | Wide | `wide`: QR of the transpose |
//! | Sparse, or too large for a square matrix | `iterative`: LSMR |
//! | Any, with an L1 penalty or a sign constraint | `kinked`: descent |

mod iterative;
mod kinked;
mod normal;
mod tall;
mod targets;
mod wide;

use std::ops::Range;

use alchemist_dense::native::threads;
use alchemist_dense::svd;
use alchemist_sdk::{Array, Buffer, Dtype, Error, Job, Parameter, Result, Routine};

use self::targets::Targets;
use super::design::Design;
use super::outcome::Outcome;
use super::request::{self, Request};
use super::table::Table;
use crate::input;

/// Up to so many columns, even a wide table is solved as a tall one, which judges its rank
/// whatever their units.
const ALWAYS_NARROW: usize = 256;
/// A sparse table is factored, a dense block at a time, if the triangle is at most of this order,
/// and that takes no more than so many flops: in all, or for each entry.
const MOST_SPARSE_ORDER: usize = 1024;
const MODEST_FLOPS: f64 = 4e9;
const FLOPS_FOR_AN_ENTRY: f64 = 4096.0;

pub fn routine() -> Routine {
    let help = "Minimises half the weighted squared error of x @ coefficients.T + intercepts, plus \
                the penalties; of several minimisers, the least. Under Spark's conventions l2 is \
                divided by the deviation of y. Also gives iterations, converged and history.";
    let cutoff = "With no penalty, singular values of at most this much times the largest count as \
                  zero. By default only rounding errors do.";
    let spectrum =
        "Whether to give the rank and singular_values of the centred x, if it is factored.";
    let variances = "Whether to give the diagonal of the inverse of the normal matrix, the \
                     intercept's last, if x is factored and that is not singular.";
    let optional = [
        Parameter::float("l2_each", "In place of l2, one for each target.").list(),
        Parameter::bool("positive", "Whether no coefficient may be negative."),
        Parameter::bool(
            "iterative",
            "Whether to use LSMR even if x could be factored.",
        ),
        Parameter::float("cutoff", cutoff),
        Parameter::bool("spectrum", spectrum),
        Parameter::bool("variances", variances),
    ];
    let y = "A vector, or a column for each target.";
    let routine = request::routine("linear_regression", help, y, run);
    (optional.into_iter().map(Parameter::optional)).fold(routine, Routine::parameter)
}

/// The arguments, and what has been found.
struct Fit<'a, 'j> {
    targets: &'a Targets,
    cutoff: Option<f64>,
    wants_spectrum: bool,
    /// A row for each target.
    coefficients: Buffer<'j, f64>,
    intercepts: Vec<f64>,
    outcome: Outcome,
    rank: Option<usize>,
    singular_values: Vec<f64>,
    variances: Vec<f64>,
}

fn run(job: &Job) -> Result<()> {
    threads::set(job.threads());
    let (x, request): (Array, _) = (job.argument("x")?, Request::read(job)?);
    let table = Table::read(job, &x, request.convention)?;
    let targets = Targets::measure(&table, &request)?;
    let ((m, n), p) = (table.shape(), targets.count());
    let mut fit = Fit {
        targets: &targets,
        cutoff: input::amount(job, "cutoff")?,
        wants_spectrum: input::flag(job, "spectrum")?,
        coefficients: job.buffer(p * n)?,
        intercepts: vec![0.0; p],
        outcome: Outcome::DIRECT,
        rank: None,
        singular_values: Vec::new(),
        variances: Vec::new(),
    };
    let positive = input::flag(job, "positive")?;
    let is_kinked = positive || request.l1 > 0.0;
    if fit.cutoff.is_some() && (is_kinked || targets.largest_l2() > 0.0) {
        return Err(Error::input(
            "cutoff goes with neither a penalty nor positive; leave it out",
        ));
    }
    let is_tall = m > n || n <= ALWAYS_NARROW;
    if is_kinked {
        kinked::solve(Design::measured(&table, &request)?, &mut fit, positive)?;
    } else if input::flag(job, "iterative")?
        || !can_factor(&table, if is_tall { n + p } else { m })?
    {
        iterative::solve(Design::measured(&table, &request)?, &mut fit, &request)?;
    } else if !is_tall {
        wide::solve(Design::measured(&table, &request)?, &mut fit)?;
    } else if fit.cutoff.is_some() {
        tall::solve(&Design::measured(&table, &request)?, &mut fit)?;
    } else {
        let (design, gram) = Design::with_gram(&table, &request, &|k, y| targets.scaled(k, y))?;
        if input::flag(job, "variances")? {
            fit.variances = normal::variances(&design, &gram, targets.l2[0], request.intercept)?;
        }
        if !normal::solve(&design, gram, &mut fit)? {
            tall::solve(&design, &mut fit)?;
        }
    }
    fit.outcome
        .output(&table, &fit.coefficients, &fit.intercepts)?;
    job.output("rank", fit.rank.map_or(-1, |rank| rank as i64))?;
    let (mut values, variances) = (fit.singular_values, fit.variances);
    values.resize(fit.rank.map_or(0, |_| m.min(table.features)), 0.0);
    input::output(job, "singular_values", &[values.len()], &values)?;
    input::output(job, "variances", &[variances.len()], &variances)
}

/// Collective. Whether to reduce the table to a triangle of this `order`.
fn can_factor(table: &Table, order: usize) -> Result<bool> {
    let (m, n) = table.shape();
    let flops = m as f64 * n as f64 * m.min(n) as f64;
    let is_cheap = flops <= MODEST_FLOPS.max(FLOPS_FOR_AN_ENTRY * table.entries() as f64);
    let is_worth = !table.is_sparse() || (order <= MOST_SPARSE_ORDER && is_cheap);
    Ok(is_worth && Design::has_room(table.job, order)?)
}

impl Fit<'_, '_> {
    /// Records the rows of `theta` as the solution for some `targets`.
    fn record(&mut self, design: &Design, targets: Range<usize>, theta: &[f64]) {
        let n = design.width() - 1;
        for (k, theta) in targets.zip(theta.chunks(n + 1)) {
            let (row, unit) = (&mut self.coefficients[k * n..][..n], self.targets.unit[k]);
            self.intercepts[k] = design.to_raw(theta, row) * unit + self.targets.centre[k];
            row.iter_mut().for_each(|x| *x *= unit);
        }
    }

    /// Records the rank and the singular `values` of the raw table over the root of its weight.
    fn record_spectrum(&mut self, table: &Table, rank: usize, values: &[f64]) {
        if self.wants_spectrum {
            self.rank = Some(rank);
            self.singular_values = values
                .iter()
                .map(|s| s * table.total_weight.sqrt())
                .collect();
        }
    }
}

/// The share of the largest singular value that rounding may account for. The work is in `f64`, so
/// a table of `f32` adds only the rounding of its own values.
fn noise(table: &Table) -> f64 {
    let (m, n) = table.shape();
    let own = match table.info().dtype {
        Dtype::Float32 => 4.0 * f64::from(f32::EPSILON),
        _ => 0.0,
    };
    svd::default_cutoff::<f64>(m, n).max(own)
}
