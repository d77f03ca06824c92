//! The parameters and outputs that the linear models share.

use alchemist_sdk::{Dtype, Error, Job, Parameter, Result, Routine};

use super::table::Table;
use crate::input;

/// Whose objective is minimised.
#[derive(Clone, Copy, PartialEq)]
pub enum Convention {
    /// The loss is a weighted sum.
    Sklearn,
    /// It is a weighted mean, constant columns are left out, and deviations are unbiased.
    Spark,
    /// The same, with the deviations of a population, as in Spark's normal solver.
    SparkNormal,
}

pub struct Request {
    pub intercept: bool,
    pub l1: f64,
    pub l2: f64,
    pub convention: Convention,
    pub standardize: bool,
    pub most_iterations: Option<usize>,
    pub tolerance: Option<f64>,
}

/// A routine with the shared parameters, of which `y` has this help.
pub fn routine(name: &str, help: &str, y: &str, run: fn(&Job) -> Result<()>) -> Routine {
    let convention = "\"sklearn\" (the default): the loss is a weighted sum. \"spark\": it is a \
                      weighted mean, constant columns get 0, and deviations are unbiased. \
                      \"spark-normal\": the same, with the deviations of a population.";
    let standardize = "Whether the penalties are on the coefficients of standardised columns.";
    let optional = [
        Parameter::bool("intercept", "Whether to fit one. The default is true."),
        Parameter::float(
            "l1",
            "The factor of the sum of the coefficients' magnitudes.",
        ),
        Parameter::float("l2", "The factor of half the sum of their squares."),
        Parameter::string("convention", convention),
        Parameter::bool("standardize", standardize),
        Parameter::int("max_iter", "The most steps of an iterative method."),
        Parameter::float("tol", "The tolerance of an iterative method."),
    ];
    let routine = (Routine::new(name, help, run).pure())
        .parameter(input::x_parameter())
        .parameter(Parameter::array("y", y).dtypes(&[Dtype::Float64, Dtype::Float32]))
        .parameter(input::weights_parameter());
    (optional.into_iter().map(Parameter::optional)).fold(routine, Routine::parameter)
}

impl Request {
    pub fn read(job: &Job) -> Result<Self> {
        let convention = match job.argument("convention")? {
            None | Some("sklearn") => Convention::Sklearn,
            Some("spark") => Convention::Spark,
            Some("spark-normal") => Convention::SparkNormal,
            Some(other) => {
                return Err(Error::input(format!(
                    "there is no convention \"{other}\"; use \"sklearn\", \"spark\" or \
                     \"spark-normal\""
                )));
            }
        };
        Ok(Self {
            intercept: job.argument::<Option<bool>>("intercept")?.unwrap_or(true),
            l1: amount(job, "l1")?.unwrap_or(0.0),
            l2: amount(job, "l2")?.unwrap_or(0.0),
            convention,
            standardize: flag(job, "standardize")?,
            most_iterations: input::count(job, "max_iter", 0)?,
            tolerance: amount(job, "tol")?,
        })
    }

    pub fn is_spark(&self) -> bool {
        self.convention != Convention::Sklearn
    }

    /// The `strength` of a penalty, beside a loss that is a mean over this `total_weight`.
    pub fn beside_mean(&self, strength: f64, total_weight: f64) -> f64 {
        if self.is_spark() {
            strength
        } else {
            strength / total_weight
        }
    }
}

/// An optional argument, which is false if it is left out.
pub fn flag(job: &Job, name: &str) -> Result<bool> {
    Ok(job.argument::<Option<bool>>(name)?.unwrap_or(false))
}

/// An optional argument that is finite and not negative.
pub fn amount(job: &Job, name: &str) -> Result<Option<f64>> {
    let value = job.argument::<Option<f64>>(name)?;
    value.map(|value| checked(name, value)).transpose()
}

/// A list of such.
pub fn amounts(job: &Job, name: &str) -> Result<Vec<f64>> {
    let values = job.list::<f64>(name)?.into_iter();
    values.map(|value| checked(name, value)).collect()
}

fn checked(name: &str, value: f64) -> Result<f64> {
    match value.is_finite() && value >= 0.0 {
        true => Ok(value),
        false => Err(Error::input(format!(
            "{name} is {value}, but must be finite and at least 0"
        ))),
    }
}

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
