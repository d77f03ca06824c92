//! An Alchemist plugin, which subtracts from each column its mean.
//!
//! `cargo doc -p alchemist-sdk --open` shows all that a routine can do.

use alchemist_sdk::{Array, Dtype, Job, Layout, Library, Parameter, Real, Result, Routine};

/// Runs on every worker at once. `?` is safe anywhere: if one worker fails, all do.
fn centre<T: Real>(job: &Job, a: &Array) -> Result<()> {
    // Arguments are read-only, so ask for a copy. Its rows stay on their workers.
    let mut centred = a.convert(Layout::rows()).writable::<T>()?;
    let mut sums = job.buffer::<f64>(a.info().columns)?;
    // This worker's rows, of which there may be none, come in panels.
    for panel in centred.panels() {
        for ((_, column), &value) in panel?.view().indexed_iter() {
            sums[column] += value.into();
        }
    }
    job.sum(&mut sums)?;
    let rows = a.info().stored_rows as f64;
    for panel in centred.panels_mut() {
        job.check_cancelled()?;
        for ((_, column), value) in panel?.view_mut().indexed_iter_mut() {
            *value -= T::of(sums[column] / rows);
        }
    }
    job.output("centred", &centred.freeze())
}

fn run(job: &Job) -> Result<()> {
    let a: Array = job.argument("a")?;
    match a.info().dtype {
        Dtype::Float32 => centre::<f32>(job, &a),
        _ => centre::<f64>(job, &a),
    }
}

/// The clients learn each routine's name, help and parameters from this.
fn library() -> Library {
    let a = Parameter::array("a", "Any array.");
    let routine = Routine::new("centre", "Subtracts each column's mean.", run);
    Library::new("Centres arrays.").routine(routine.pure().parameter(a))
}

alchemist_sdk::export!(library());
