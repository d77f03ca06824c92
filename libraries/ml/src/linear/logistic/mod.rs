//! Logistic regression, binomial and multinomial, with an elastic net.

mod classes;
mod loss;

use alchemist_dense::native::threads;
use alchemist_sdk::ndarray::ArrayViewMut2;
use alchemist_sdk::{Array, Buffer, Error, Job, Parameter, Result, Routine};

use self::classes::Classes;
use self::loss::Logistic;
pub use self::loss::{likeliest, softmax};
use super::block::view_mut;
use super::descent::{self, Loss};
use super::design::Design;
use super::outcome::Outcome;
use super::request::{self, Request};
use super::table::Table;
use crate::input;

/// The most iterations, and the tolerance.
const DEFAULTS: (usize, f64) = (100, 1e-6);

pub fn routine() -> Routine {
    let help = "Minimises the weighted logistic loss of x @ coefficients.T + intercepts, plus the \
                penalties. Also gives the labels of the classes, iterations, converged and history.";
    let family = "\"binomial\", with one row of coefficients; \"multinomial\", with one for each \
                  class; or \"auto\" (the default), which is binomial for two classes.";
    let classes = "Under Spark's conventions the classes are the integers below this, by default \
                   up to the largest label. Otherwise they are the labels that occur.";
    let optional = [
        Parameter::string("family", family),
        Parameter::bool(
            "newton",
            "Whether to skip L-BFGS, if a Hessian can be afforded.",
        ),
        Parameter::int("classes", classes),
        Parameter::array(
            "start",
            "Rows of coefficients, each with its intercept last.",
        ),
        Parameter::bool(
            "balanced",
            "Whether to give every class the same total weight.",
        ),
        Parameter::float("weighted_labels", "Classes whose weights are multiplied.").list(),
        Parameter::float("label_weights", "By what.").list(),
    ];
    let routine = request::routine("logistic_regression", help, "Labels: whole numbers.", run);
    (optional.into_iter().map(Parameter::optional)).fold(routine, Routine::parameter)
}

fn run(job: &Job) -> Result<()> {
    threads::set(job.threads());
    let (x, request): (Array, _) = (job.argument("x")?, Request::read(job)?);
    let table = Table::read(job, &x, request.convention)?;
    let mut design = Design::measured(&table, &request)?;
    let classes = Classes::find(&table, &request)?;
    let (count, n) = (margins(job, classes.labels.len())?, table.shape().1);

    let [l1, l2] = [request.l1, request.l2].map(|x| request.beside_mean(x, classes.total_weight));
    let variances = classes.shares.iter().map(|share| share * (1.0 - share));
    let curvature = (variances.sum::<f64>() / classes.labels.len() as f64).max(f64::EPSILON);
    design.precondition(curvature, l2, request.intercept);
    let loss = Logistic {
        design: &design,
        classes: &classes,
        count,
    };
    let grams = (Logistic::pairs(count).count(), input::flag(job, "newton")?);
    let plan = design.plan(count, grams, DEFAULTS)?;
    let penalty = design.penalty(l1, l2, false)?;
    let minimum = descent::minimise(job, &loss, &penalty, start(&loss)?, &plan)?;

    let mut coefficients = job.buffer(count * n)?;
    let rows = minimum.theta.chunks(n + 1).zip(coefficients.chunks_mut(n));
    let mut intercepts: Vec<f64> = rows.map(|(theta, row)| design.to_raw(theta, row)).collect();
    // The same number may be added to every class's coefficient, unless an L1 penalty minds.
    if count > 1 {
        centre(view_mut(&mut intercepts, 1));
        if l1 == 0.0 {
            centre(view_mut(&mut coefficients, n));
        }
    }
    let outcome = Outcome {
        iterations: minimum.history.len() - 1,
        converged: minimum.converged,
        history: minimum.history,
    };
    outcome.output(&table, &coefficients, &intercepts)?;
    input::output(job, "labels", &[classes.labels.len()], &classes.labels)
}

fn centre(mut rows: ArrayViewMut2<f64>) {
    for mut column in rows.columns_mut() {
        column -= column.sum() / column.len() as f64;
    }
}

/// How many margins a row has in the family of the arguments.
fn margins(job: &Job, classes: usize) -> Result<usize> {
    match (
        job.argument::<Option<&str>>("family")?.unwrap_or("auto"),
        classes,
    ) {
        ("auto" | "binomial", 2) => Ok(1),
        ("auto" | "multinomial", _) => Ok(classes),
        ("binomial", _) => Err(Error::input(format!(
            "the binomial family takes 2 classes, but there are {classes}; use \"multinomial\""
        ))),
        (other, _) => Err(Error::input(format!(
            "there is no family \"{other}\"; use \"auto\", \"binomial\" or \"multinomial\""
        ))),
    }
}

/// Collective. That of the arguments if it beats a guess, and else the best with intercepts alone.
fn start<'j>(loss: &Logistic<'_, 'j>) -> Result<Buffer<'j, f64>> {
    let (design, shares, count) = (loss.design, &loss.classes.shares, loss.count);
    let (job, width, n) = (design.job, design.width(), design.width() - 1);
    let mut theta = job.buffer(count * width)?;
    let features = design.table.features;
    if let Some(given) = job.argument::<Option<Array>>("start")? {
        if given.info().rows != count {
            return Err(Error::input(format!(
                "the warm start is for other classes than the {} in y; fit without it",
                shares.len()
            )));
        }
        let given = input::whole(&given, "start", &[count, features + 1])?;
        let mut coefficients = job.buffer(n)?;
        for (theta, raw) in theta.chunks_mut(width).zip(given.chunks(features + 1)) {
            let places = (0..features).filter_map(|at| Some((design.table.column(at)?, raw[at])));
            places.for_each(|(j, value)| coefficients[j] = value);
            design.to_scaled(&coefficients, raw[features], theta);
        }
        // From far on the wrong side, where the loss has no curvature, the way back is long.
        if loss.evaluate(&theta, &mut job.buffer(count * width)?)? <= (shares.len() as f64).ln() {
            return Ok(theta);
        }
        theta.fill(0.0);
    }
    if design.scale[n] > 0.0 {
        // A class with no weight starts where its probability is lost in rounding.
        let log = |class: usize| shares[class].max(f64::EPSILON / 2.0).ln();
        for (class, row) in theta.chunks_mut(width).enumerate() {
            row[n] = if count == 1 {
                log(1) - log(0)
            } else {
                log(class)
            } / design.scale[n];
        }
    }
    Ok(theta)
}
