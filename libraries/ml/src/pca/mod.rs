//! The routines of the models that find leading singular vectors.

mod density;
mod eof;
mod truncated;

use alchemist_dense::in_real_type;
use alchemist_dense::native::{Scalar, threads};
use alchemist_samples::pca::{Keep, Method, Principal, Request};
use alchemist_samples::{Extremes, Samples, output};
use alchemist_sdk::{Array, Error, Job, Parameter, Result, Routine};

use crate::input;

pub fn routines() -> [Routine; 4] {
    let help = "The principal components of x, as rows, with their variance, variance_ratio and \
                singular_values; and the mean, the noise_variance and the count of the samples.";
    let method = "\"auto\" (the default); \"gram\", which loses faint components; or \"svd\".";
    let optional = [
        Parameter::int(
            "k",
            "How many, up to the number of columns. The default is all.",
        ),
        Parameter::float(
            "fraction",
            "Keep the fewest that have more than this of the variance.",
        ),
        Parameter::bool("mle", "Keep the number that is likeliest, by Minka's rule."),
        Parameter::string("method", method),
    ];
    let pca = Routine::new("pca", help, |job| {
        threads::set(job.threads());
        let x: Array = job.argument("x")?;
        in_real_type!(x => fit(job, &x))
    });
    let optional = optional.map(Parameter::optional).into_iter();
    let pca = pca.pure().parameter(input::x_parameter());
    let pca = (optional.chain(iteration_parameters())).fold(pca, Routine::parameter);
    [
        pca,
        density::routine(),
        eof::routine(),
        truncated::routine(),
    ]
    .map(Routine::any_ranks)
}

fn iteration_parameters() -> [Parameter; 2] {
    let tol = "The relative residual at which an iteration stops. The default is full accuracy.";
    let seed = "For the start of an iteration. The default is 0.";
    [Parameter::float("tol", tol), Parameter::int("seed", seed)].map(Parameter::optional)
}

/// The arguments of `iteration_parameters`.
fn iteration(job: &Job) -> Result<(f64, u64)> {
    let tol = job.argument::<Option<f64>>("tol")?.unwrap_or(0.0);
    if !(0.0..1.0).contains(&tol) {
        return Err(Error::input(format!(
            "tol is {tol}, but must be at least 0 and below 1"
        )));
    }
    Ok((tol, input::seed(job)?))
}

fn request(job: &Job, (m, n): (usize, usize)) -> Result<Request<'static>> {
    let is_mle = input::flag(job, "mle")?;
    let keep = match (
        input::count(job, "k", 0)?,
        job.argument("fraction")?,
        is_mle,
    ) {
        (None, None, false) => Keep::Count(m.min(n)),
        (Some(k), None, false) if k <= n => Keep::Count(k),
        (Some(k), None, false) => return Err(too_many(k, n, "features")),
        (None, Some(fraction @ 0.0..1.0), false) => Keep::Fraction(fraction),
        (None, None, true) if m >= n => Keep::Likeliest,
        (None, None, true) => {
            return Err(Error::input(format!(
                "n_components='mle' needs n_samples >= n_features, but they are {m} and {n}"
            )));
        }
        _ => {
            return Err(Error::input(
                "give only one of k, mle and a fraction below 1",
            ));
        }
    };
    let method = match job.argument("method")? {
        None | Some("auto") => Method::Auto,
        Some("gram") => Method::Gram,
        Some("svd") => Method::Svd,
        Some(method) => {
            return Err(Error::input(format!(
                "pca has no method \"{method}\"; use \"auto\", \"gram\" or \"svd\""
            )));
        }
    };
    let (tol, seed) = iteration(job)?;
    Ok(Request {
        method,
        tol,
        seed,
        ..Request::new(keep)
    })
}

fn too_many(k: usize, most: usize, things: &str) -> Error {
    Error::input(format!(
        "cannot find {k} components with only {most} {things}; lower n_components, or k"
    ))
}

fn require_two(count: usize) -> Result<()> {
    match count {
        2.. => Ok(()),
        _ => Err(Error::input(format!(
            "a variance needs at least 2 samples, but there is {count} sample"
        ))),
    }
}

fn fit<T: Scalar>(job: &Job, x: &Array) -> Result<()> {
    let samples = Samples::<T>::of(x, "find principal components")?;
    require_two(samples.count())?;
    let request = request(job, (samples.count(), samples.features()))?;
    let found = Principal::of(&samples, Extremes::finite(&samples)?, &request)?;
    let noise = density::noise_variance(&samples, &found)?;
    report(&samples, &found)?;
    job.output("noise_variance", noise)
}

/// Collective.
fn report<T: Scalar>(samples: &Samples<T>, found: &Principal<T>) -> Result<()> {
    let (job, k, n) = (samples.job(), found.count(), samples.features());
    job.output("components", &found.components)?;
    output(job, "variance", &[k], |i| found.variance(i))?;
    output(job, "variance_ratio", &[k], |i| found.ratio(i))?;
    output(job, "singular_values", &[k], |i| found.singular_value(i))?;
    output(job, "mean", &[n], |j| found.deviations.centre(j))?;
    job.output("count", samples.count() as i64)
}
