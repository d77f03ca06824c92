//! k-means: centres that minimise the weighted squared distance of each sample from its nearest.
//!
//! Every rank holds the centres. A seed gives the same result on any number of ranks.

mod apply;
mod draw;
mod lloyd;
mod points;
mod request;
mod screen;
mod search;
mod space;
mod start;

use alchemist_dense::in_real_type;
use alchemist_dense::native::threads;
use alchemist_samples::{Deviations, Extremes, Rows, Samples, Sweep};
use alchemist_sdk::{Array, Buffer, Error, Job, Real, Result, Routine};

use self::draw::Stream;
use self::lloyd::{Rules, Stop};
use self::request::{Request, Start};
use self::search::Data;
use self::space::Space;
use crate::input;

/// Runs whose costs agree to this are a tie, which the first wins on any number of ranks.
const TIE: f64 = 1e-10;
/// About the part of a run that a start takes, if it makes passes.
const START_SHARE: f64 = 0.3;

pub fn routines() -> [Routine; 3] {
    let help = "Clusters the rows of x. Gives the centres, their cost and sizes; the iterations, \
                and whether they converged; the labels, and the stored_labels, which have no \
                absent rows.";
    let kmeans = Routine::new("kmeans", help, |job| {
        threads::set(job.threads());
        let x: Array = job.argument("x")?;
        in_real_type!(x => fit(job, &x, &Request::read(job)?))
    });
    let kmeans = request::parameters().fold(kmeans, Routine::parameter);
    let [nearest, distances] = apply::routines();
    [kmeans, nearest, distances].map(|routine| routine.pure().any_ranks())
}

/// Collective. The values of an argument that must be `k` finite centres.
fn given<'j>(centres: &Array<'j>, k: usize, n: usize) -> Result<Buffer<'j, f64>> {
    let values = input::whole(centres, "the matrix of centres", &[k, n])?;
    match values.iter().position(|x| !x.is_finite()) {
        None => Ok(values),
        Some(at) => Err(Error::input(format!(
            "the centres have NaN or infinity at row {}, column {}",
            at / n,
            at % n
        ))),
    }
}

fn fit<T: Real>(job: &Job, x: &Array, request: &Request) -> Result<()> {
    let samples = Samples::<T>::of(x, "cluster")?;
    let (k, m, n) = (request.k, samples.count(), samples.features());
    if k > m {
        return Err(Error::input(format!(
            "cannot make more clusters than there are rows: n_samples={m} should be >= \
             n_clusters={k}"
        )));
    }
    let start: Option<Array> = job.argument("centres")?;
    let mut start = start.map(|start| given(&start, k, n)).transpose()?;
    let extremes = Extremes::finite(&samples)?;
    let space = &Space::new(
        &samples,
        &extremes,
        start.as_deref().unwrap_or(&[]),
        request.is_cosine,
    );
    let rules = rules(&samples, extremes, space, request)?;
    if request.is_cosine {
        refuse_zero_rows(&samples, x)?;
    }
    let samples = &samples.weighted(job.argument("weights")?)?;
    let data = Data { samples, space };

    let (runs, mut best) = (if start.is_some() { 1 } else { request.runs }, None);
    for run in 0..runs {
        let stream = Stream(request.seed).fork(run);
        let [first, middle, last] =
            [0.0, START_SHARE, 1.0].map(|at| (run as f64 + at) / runs as f64);
        let (mut centres, first) = match (start.take(), request.start) {
            (Some(mut centres), _) => {
                space.enter(&mut centres);
                (centres, first)
            }
            (None, Start::PlusPlus) => (data.plus_plus(k, stream, first..middle)?, middle),
            (None, Start::Parallel { rounds }) => {
                (data.parallel(k, rounds, stream, first..middle)?, middle)
            }
            (None, Start::Random) => (data.random(k, stream)?, first),
        };
        if centres.len() < k * n && !request.is_sparks {
            let copies = vec![&centres[..n]; k - centres.len() / n];
            centres = data.joined(&[&[&*centres], &copies[..]].concat())?;
        }
        let mut labels = data.labels()?;
        let outcome = data.lloyd(&mut centres, &mut labels, &rules, first..last)?;

        // The labels are those of the centres as the caller will hold them.
        space.leave(&mut centres);
        if !request.is_sparks {
            centres.iter_mut().for_each(|x| *x = T::of(*x).into());
        }
        let mut points = data.joined(&[&centres])?;
        space.enter(&mut points);
        let tally = data.assign(&points, &mut labels)?;
        let cost = tally[tally.len() - 1];
        if best
            .as_ref()
            .is_none_or(|&(least, _)| cost < least * (1.0 - TIE))
        {
            best = Some((cost, (centres, labels, tally, outcome)));
        }
    }

    let (cost, (centres, labels, tally, outcome)) = best.expect("there is a run");
    let k = centres.len() / n;
    job.note("Lloyd's iteration", 0.0);
    input::output(job, "centres", &[k, n], &centres)?;
    input::output(job, "sizes", &[k], &tally)?;
    job.output("cost", space.cost(cost))?;
    job.output("iterations", outcome.iterations as i64)?;
    job.output("converged", outcome.converged)?;
    if request.wants_labels {
        let labels = labels.freeze();
        samples.output_frozen("labels", &labels)?;
        job.output("stored_labels", &labels)?;
    }
    Ok(())
}

/// Collective. From samples that have no weights, as scikit-learn's tolerance has none.
fn rules<T: Real>(
    samples: &Samples<T>,
    extremes: Extremes,
    space: &Space,
    request: &Request,
) -> Result<Rules> {
    let (tol, n) = (request.tol, samples.features());
    let stop = match (request.is_sparks, request.is_cosine) {
        (true, true) => Stop::Each(2.0 * tol),
        (true, false) => Stop::Each((tol * space.unit).powi(2)),
        (false, true) => Stop::Total(tol / n as f64),
        (false, false) if tol == 0.0 => Stop::Total(0.0),
        (false, false) => {
            let deviations = Deviations::from_mean(samples, &extremes)?;
            let variances = (0..n).map(|j| (deviations.spread(j) * space.unit).powi(2));
            Stop::Total(tol * variances.sum::<f64>() / n as f64)
        }
    };
    Ok(Rules {
        max_iter: request.max_iter,
        stop,
        relocates: !request.is_sparks,
    })
}

/// Collective. A row of zeros has no direction.
fn refuse_zero_rows<T: Real>(samples: &Samples<T>, x: &Array) -> Result<()> {
    let mut firsts = vec![usize::MAX; samples.threads(0)];
    Sweep::over(samples).each(&mut firsts, |first, step| {
        let is_zero = |row: Rows<T>| row.values().iter().all(|x| x.is_zero());
        let found = (0..step.count()).find(|&i| is_zero(step.rows.only(i)));
        *first = found.map_or(*first, |i| (step.first + i).min(*first));
        Ok(())
    })?;
    let mut row = match firsts.into_iter().min().filter(|&first| first < usize::MAX) {
        Some(first) => [x.positions(first)?.start as i64],
        None => [i64::MAX],
    };
    samples.job().min(&mut row)?;
    match row {
        [i64::MAX] => Ok(()),
        [row] => Err(Error::input(format!(
            "the cosine distance is not defined for row {row}, which is all zeros; drop such rows"
        ))),
    }
}
