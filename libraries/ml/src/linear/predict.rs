//! Classes and their probabilities, from a logistic model's margins.

use alchemist_dense::in_real_type;
use alchemist_dense::native::threads;
use alchemist_samples::Samples;
use alchemist_sdk::{Array, Error, Job, Parameter, Real, Result, Routine};

use super::logistic::{likeliest, softmax};
use crate::affine::{self, Affine};
use crate::input;

pub fn routine() -> Routine {
    let help = "Gives y, with the keys of x, from the margins (x - centre) @ matrix + offset. One \
                margin is that of the second of two classes.";
    let give = "\"labels\", \"probabilities\" or \"logarithms\" of those.";
    let routine = Routine::new("classify", help, |job| {
        threads::set(job.threads());
        let x: Array = job.argument("x")?;
        in_real_type!(x => run(job, &x))
    });
    let routine = (routine.pure().parameter(input::x_parameter()))
        .parameter(Parameter::string("give", give))
        .parameter(Parameter::int("labels", "One for each class.").list());
    (affine::parameters().into_iter()).fold(routine, Routine::parameter)
}

fn run<T: Real>(job: &Job, x: &Array) -> Result<()> {
    let samples = Samples::<T>::of(x, "apply a model")?;
    let (map, labels) = (Affine::read(&samples)?, job.list::<i64>("labels")?);
    let classes = labels.len();
    if map.width() == 0 || classes != map.width().max(2) {
        return Err(Error::input(format!(
            "there are {classes} labels for {} margins",
            map.width()
        )));
    }
    let as_logarithms = match job.argument("give")? {
        "labels" => {
            let y = map.apply(&samples, &[], |margins, to| {
                to[0] = with_all(margins, |all| labels[likeliest(all)]);
            })?;
            return samples.output("y", y);
        }
        "probabilities" => false,
        "logarithms" => true,
        other => {
            return Err(Error::input(format!(
                "cannot give \"{other}\"; use \"labels\", \"probabilities\" or \"logarithms\""
            )));
        }
    };
    let y = map.apply(&samples, &[classes], |margins, to| {
        with_all(margins, |all| {
            if as_logarithms {
                let (top, odds) = softmax(&mut all.to_vec());
                (to.iter_mut().zip(&*all))
                    .for_each(|(to, x)| *to = T::of(x - all[top] - odds.ln_1p()));
            } else {
                softmax(all);
                (to.iter_mut().zip(&*all)).for_each(|(to, &x)| *to = T::of(x));
            }
        });
    })?;
    samples.output("y", y)
}

/// Shows `work` a margin for each class.
fn with_all<R>(margins: &[f64], work: impl FnOnce(&mut [f64]) -> R) -> R {
    match *margins {
        [margin] => work(&mut [0.0, margin]),
        _ => work(&mut margins.to_vec()),
    }
}
