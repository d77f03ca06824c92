//! The options of `svd`.

use alchemist_dense::svd::{Method, Request, Vectors};
use alchemist_sdk::{Error, Job, Parameter, Result};

pub fn parameters() -> [Parameter; 7] {
    let method = "\"auto\" (the default), \"lanczos\", or \"randomized\", which needs k, and is \
                  approximate unless tol is given.";
    let tol = "The relative residual at which an iteration stops. The default is full accuracy.";
    [
        Parameter::int(
            "k",
            "How many terms, from 1 to min(m, n). The default is all.",
        ),
        Parameter::float("tol", tol),
        Parameter::string("method", method),
        Parameter::int("seed", "For the start of an iteration. The default is 0."),
        Parameter::bool("compute_u", "If false, the outputs are s and vt alone."),
        Parameter::bool("compute_uv", "If false, the output is s alone."),
        Parameter::bool("full_matrices", "If true, u and vt are square. Not with k."),
    ]
    .map(Parameter::optional)
}

/// The request, and whether U and V are to be square.
pub fn read(job: &Job) -> Result<(Request, bool)> {
    let (k, tol): (Option<i64>, Option<f64>) = (job.argument("k")?, job.argument("tol")?);
    if let Some(tol) = tol.filter(|tol| !(0.0..1.0).contains(tol)) {
        return Err(Error::input(format!(
            "tol is {tol}, but must be at least 0 and below 1; leave it out for full accuracy"
        )));
    }
    let is_full = job.argument::<Option<bool>>("full_matrices")? == Some(true);
    if let Some(k) = k.filter(|_| is_full) {
        return Err(Error::input(format!(
            "full_matrices asks for every singular vector, but k asks for {k}; give only one"
        )));
    }
    let method = match job.argument("method")? {
        None | Some("auto") => Method::Auto,
        Some("lanczos") => Method::Lanczos,
        Some("randomized") if k.is_some() => Method::Randomized,
        Some("randomized") => {
            return Err(Error::input(
                "the method \"randomized\" finds only the top terms; give k, or leave out method",
            ));
        }
        Some(method) => {
            return Err(Error::input(format!(
                "svd has no method \"{method}\"; use \"auto\", \"lanczos\" or \"randomized\""
            )));
        }
    };
    let request = Request {
        k,
        tol,
        method,
        seed: job
            .argument::<Option<i64>>("seed")?
            .unwrap_or(0)
            .cast_unsigned(),
        vectors: match job.argument("compute_u")? {
            _ if job.argument::<Option<bool>>("compute_uv")? == Some(false) => Vectors::None,
            None | Some(true) => Vectors::Both,
            Some(false) => Vectors::Right,
        },
    };
    Ok((request, is_full))
}
