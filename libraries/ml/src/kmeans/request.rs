//! The options of `kmeans`.

use alchemist_sdk::{Error, Job, Parameter, Result};

use crate::input;

#[derive(Clone, Copy)]
pub enum Start {
    PlusPlus,
    Parallel { rounds: usize },
    Random,
}

pub struct Request {
    pub k: usize,
    pub start: Start,
    pub runs: usize,
    pub max_iter: usize,
    pub tol: f64,
    pub seed: u64,
    pub is_cosine: bool,
    pub is_sparks: bool,
    pub wants_labels: bool,
}

pub fn parameters() -> impl Iterator<Item = Parameter> {
    let convention = "\"sklearn\" (the default): tol bounds the sum of the centres' squared \
                      moves, over the mean variance, and an empty cluster takes a far sample. \
                      \"spark\": tol bounds each move, an empty cluster keeps its centre, and too \
                      few distinct samples give fewer centres.";
    let optional = [
        Parameter::string(
            "init",
            "\"k-means++\" (the default), \"k-means||\" or \"random\".",
        ),
        Parameter::array("centres", "A start of k rows, in place of init."),
        Parameter::int("init_steps", "The rounds of k-means||. The default is 2."),
        Parameter::int(
            "runs",
            "From how many starts to keep the best. The default is 1.",
        ),
        Parameter::int(
            "max_iter",
            "The most iterations of a run. The default is 300.",
        ),
        Parameter::float("tol", "See convention. The default is 1e-4."),
        Parameter::int("seed", "The default is 0."),
        Parameter::string("distance", "\"euclidean\" (the default) or \"cosine\"."),
        Parameter::string("convention", convention),
        Parameter::bool("labels", "If false, the labels are not output."),
    ];
    let k = Parameter::int("k", "How many clusters.");
    let first = [input::x_parameter(), k, input::weights_parameter()];
    first.into_iter().chain(optional.map(Parameter::optional))
}

impl Request {
    pub fn read(job: &Job) -> Result<Self> {
        // The number of the argument among these, of which the first is the default.
        let choice = |name: &str, options: &[&str]| {
            let given = job.argument::<Option<&str>>(name)?.unwrap_or(options[0]);
            (options.iter().position(|&option| option == given)).ok_or_else(|| {
                Error::input(format!(
                    "{name} is {given:?}, but must be one of {options:?}"
                ))
            })
        };
        let tol = job.argument::<Option<f64>>("tol")?.unwrap_or(1e-4);
        if tol.is_nan() || tol < 0.0 {
            return Err(Error::input(format!(
                "tol is {tol}, but must be at least 0"
            )));
        }
        let rounds = input::count(job, "init_steps", 1)?.unwrap_or(2);
        let starts = [Start::PlusPlus, Start::Parallel { rounds }, Start::Random];
        Ok(Self {
            k: input::count(job, "k", 1)?.expect("it is required"),
            start: starts[choice("init", &["k-means++", "k-means||", "random"])?],
            runs: input::count(job, "runs", 1)?.unwrap_or(1),
            max_iter: input::count(job, "max_iter", 0)?.unwrap_or(300),
            tol,
            seed: input::seed(job)?,
            is_cosine: choice("distance", &["euclidean", "cosine"])? == 1,
            is_sparks: choice("convention", &["sklearn", "spark"])? == 1,
            wants_labels: job.argument::<Option<bool>>("labels")? != Some(false),
        })
    }
}
