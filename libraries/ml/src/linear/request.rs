//! The parameters that the linear models share.

use alchemist_sdk::{Dtype, Error, Job, Parameter, Result, Routine};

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
    pub standardise: bool,
    pub most_iterations: Option<usize>,
    pub tolerance: Option<f64>,
}

/// A routine with the shared parameters, of which `y` has this help.
pub fn routine(name: &str, help: &str, y: &str, run: fn(&Job) -> Result<()>) -> Routine {
    let convention = "\"sklearn\" (the default): the loss is a weighted sum. \"spark\": it is a \
                      weighted mean, constant columns get 0, and deviations are unbiased. \
                      \"spark-normal\": the same, with the deviations of a population.";
    let standardise = "Whether the penalties are on the coefficients of standardised columns.";
    let optional = [
        Parameter::bool("intercept", "Whether to fit one. The default is true."),
        Parameter::float(
            "l1",
            "The factor of the sum of the coefficients' magnitudes.",
        ),
        Parameter::float("l2", "The factor of half the sum of their squares."),
        Parameter::string("convention", convention),
        Parameter::bool("standardise", standardise),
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
            l1: input::amount(job, "l1")?.unwrap_or(0.0),
            l2: input::amount(job, "l2")?.unwrap_or(0.0),
            convention,
            standardise: input::flag(job, "standardise")?,
            most_iterations: input::count(job, "max_iter", 0)?,
            tolerance: input::amount(job, "tol")?,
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
