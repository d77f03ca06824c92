//! What a fitted k-means says of new samples.

use alchemist_dense::in_real_type;
use alchemist_dense::native::threads;
use alchemist_samples::{Extremes, Samples, Sweep};
use alchemist_sdk::{Array, Buffer, Job, Parameter, Real, Result, Routine};

use super::points::Centres;
use super::search::Data;
use super::space::Space;
use crate::input;

pub fn routines() -> [Routine; 2] {
    let help = "The labels of the centres that are nearest to the rows of x, and the cost: the \
                weighted sum of the squared distances.";
    let nearest = Routine::new("nearest", help, |job| {
        threads::set(job.threads());
        let x: Array = job.argument("x")?;
        in_real_type!(x => nearest(job, &x))
    });
    let help = "The distances of each row of x from each of the centres.";
    let distances = Routine::new("distances", help, |job| {
        let x: Array = job.argument("x")?;
        in_real_type!(x => distances(job, &x))
    });
    let [nearest, distances] = [nearest, distances].map(|routine| {
        (routine.parameter(input::x_parameter()))
            .parameter(Parameter::array("centres", "One in each row."))
    });
    [nearest.parameter(input::weights_parameter()), distances]
}

/// Collective. The samples, their space, and the centres in it.
fn read<'j, T: Real>(x: &'j Array<'j>) -> Result<(Samples<'j, T>, Space, Buffer<'j, f64>)> {
    let samples = Samples::of(x, "apply a model")?;
    let given: Array = x.job().argument("centres")?;
    let mut centres = super::given(&given, given.info().rows.max(1), samples.features())?;
    let space = Space::new(&samples, &Extremes::finite(&samples)?, &centres, false);
    space.enter(&mut centres);
    Ok((samples, space, centres))
}

fn nearest<T: Real>(job: &Job, x: &Array) -> Result<()> {
    let (samples, space, centres) = read::<T>(x)?;
    let (samples, space) = (&samples.weighted(job.argument("weights")?)?, &space);
    let data = Data { samples, space };
    let mut labels = data.labels()?;
    let tally = data.assign(&centres, &mut labels)?;
    samples.output("labels", labels)?;
    job.output("cost", space.cost(tally[tally.len() - 1]))
}

fn distances<T: Real>(job: &Job, x: &Array) -> Result<()> {
    let (samples, space, centres) = read::<T>(x)?;
    let centres = Centres::new(&centres, space.features);
    let k = centres.count();
    let mut distances = samples.zeros::<T>(&[k])?;
    let sweep = Sweep::over(&samples).writing(&mut distances).effort(k);
    sweep
        .scratch(space.scratch(&samples))
        .reporting(0.0..1.0)
        .run(|step| {
            for (i, row) in step.output.chunks_mut(k).enumerate() {
                let points = space.read(step.rows.only(i), &mut &mut *step.scratch);
                for (c, to) in row.iter_mut().enumerate() {
                    *to = T::of(centres.squared_distance(c, points.get(0)).sqrt() / space.unit);
                }
            }
            Ok(())
        })?;
    job.note(
        "distances by differences",
        3.0 * samples.entries() * k as f64,
    );
    samples.output("distances", distances)
}
