//! Statistics of each pair of columns. Each is the Gram matrix of some deviations, rescaled: mn²
//! flops and one reduction where n × n is small, and else a distributed product of a centred copy.

use alchemist_dense::native::threads;
use alchemist_dense::{in_real_type, matmul, matrix, rows, sparse};
use alchemist_samples::{Deviations, Extremes, Shifted};
use alchemist_sdk::{Array, Error, Job, Layout, Level, Parameter, Real, Result, Routine};

use crate::observations;

#[derive(Clone, Copy)]
enum Statistic {
    Covariance { ddof: usize },
    Correlation,
    Cosine,
}

pub fn cov_routine() -> Routine {
    let ddof = Parameter::int(
        "ddof",
        "The divisor is the count of rows less this. The default is 1.",
    );
    let run = |job: &Job| {
        let ddof = job.argument::<Option<i64>>("ddof")?.unwrap_or(1);
        let ddof = usize::try_from(ddof)
            .map_err(|_| Error::input(format!("ddof is {ddof}, but must be at least 0")))?;
        run(job, Statistic::Covariance { ddof })
    };
    let routine = Routine::new("cov", "The covariance c of each pair of columns.", run);
    routine
        .pure()
        .parameter(observations::parameter())
        .parameter(ddof.optional())
}

pub fn corrcoef_routine() -> Routine {
    let help = "Pearson's correlation r of each pair of columns. That of a constant column is NaN.";
    let routine = Routine::new("corrcoef", help, |job| run(job, Statistic::Correlation));
    routine.pure().parameter(observations::parameter())
}

pub fn cosines_routine() -> Routine {
    let help = "The cosine c of the angle between each pair of columns. That of a zero column is 0. \
         It is sparse if a is.";
    let routine = Routine::new("cosines", help, |job| run(job, Statistic::Cosine));
    routine.pure().parameter(observations::parameter())
}

fn run(job: &Job, statistic: Statistic) -> Result<()> {
    threads::set(job.threads());
    let a: Array = job.argument("a")?;
    in_real_type!(a => measure(job, &a, statistic))
}

fn measure<T: Real>(job: &Job, argument: &Array, statistic: Statistic) -> Result<()> {
    let (routine, output, least) = match statistic {
        Statistic::Covariance { ddof } => ("cov", "c", ddof + 1),
        Statistic::Correlation => ("corrcoef", "r", 2),
        Statistic::Cosine => ("cosines", "c", 1),
    };
    let shape = match argument.info().shape[..] {
        [_] => vec![],
        [_, n] => vec![n, n],
        ref other => {
            let ndim = other.len();
            return Err(Error::input(format!(
                "{routine} needs a matrix or a vector, but this array has {ndim} dimensions; \
                 reshape it"
            )));
        }
    };
    let a = observations::of::<T>(routine, argument, least)?;
    let (count, n, extremes) = (a.count(), a.features(), Extremes::of(&a)?);
    let is_small = !a.is_sparse() && (n <= 1 || matmul::gram_is_small::<f64>(job, count, n)?);
    let (deviations, small) = match (statistic, is_small) {
        (Statistic::Cosine, _) => {
            let deviations = Deviations::from_zero(&a, &extremes)?;
            let gram = is_small.then(|| deviations.gram(&a)).transpose()?;
            (deviations, gram)
        }
        (_, true) => Deviations::with_gram(&a, &extremes).map(|(d, gram)| (d, Some(gram)))?,
        (_, false) => (Deviations::from_mean(&a, &extremes)?, None),
    };
    let Deviations { scale, squares, .. } = &deviations;
    let finish =
        |i: usize, j: usize, product: f64| match (statistic, (squares[i] * squares[j]).sqrt()) {
            (Statistic::Covariance { ddof }, _) => {
                // Opposite scales go together, since either alone may overflow or underflow.
                let (scaled, both) = (product / (count - ddof) as f64, scale[i] * scale[j]);
                match both.is_normal() {
                    true => scaled / both,
                    false => scaled / scale[i] / scale[j],
                }
            }
            (Statistic::Cosine, 0.0) => 0.0,
            (_, norms) if i == j && norms > 0.0 && norms.is_finite() => 1.0,
            (_, norms) => (product / norms).clamp(-1.0, 1.0),
        };

    let (mut centred, mut shift) = (None, None);
    let gram = if a.is_sparse() {
        let shifted = Shifted::<f64>::of(&a.x, &deviations, |_| 1.0)?;
        shift = Some(shifted.shift);
        matmul::gram(centred.insert(shifted.stored.untyped()))?
    } else if let Some(gram) = small {
        matrix::replicated(job, &shape, gram.view())?
    } else {
        job.log(Level::Debug, "Gram matrix of a centred copy");
        matmul::gram(centred.insert(deviations.copy_of(&a.x)?))?
    };
    if gram.is_sparse() && matches!(statistic, Statistic::Cosine) {
        return job.output(output, &sparse::map_entries(&gram, finish)?);
    }
    let lost = |i: usize, j: usize| {
        shift
            .as_ref()
            .map_or(0.0, |by| count as f64 * (by[i] * by[j]))
    };
    let mut result = gram.convert(Layout::row_blocks(0)).writable::<f64>()?;
    if result.info().local_rows > 0 {
        let first = result.positions(0)?.start;
        rows::walk_mut(&mut result, |start, mut rows| {
            rows.indexed_iter_mut()
                .map(|((i, j), x)| (first + start + i, j, x))
                .for_each(|(i, j, x)| *x = finish(i, j, *x - lost(i, j)));
            Ok(())
        })?;
    }
    job.output(output, &result.freeze())
}
