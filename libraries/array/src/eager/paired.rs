//! Keeps apart the rows of separate sends from Spark, in operations that the client composes.

use alchemist_sdk::{Array, Job, Layout, Parameter, Result, Routine};

use super::{arguments, place};

pub fn marking_routine() -> Routine {
    let help = "The array a, as if the send from Spark that gave the source had ordered its rows.";
    Routine::new("in_order_of", help, mark)
        .parameter(Parameter::array("a", "Any array.").sparse())
        .parameter(Parameter::array("source", "Any array.").sparse())
}

fn mark(job: &Job) -> Result<()> {
    let (a, source) = (
        arguments::array(job, "a")?,
        arguments::array(job, "source")?,
    );
    let mut rows = place::even(&source, a.info().rows)?;
    if place::is_whole(&a) {
        // Rows that are in rank order then stay where they are.
        rows = rows
            .convert(Layout::row_blocks(a.info().local_rows))
            .shared()?;
    }
    let marked = a.convert(Layout::rows_of(&rows)).sparse(a.is_sparse());
    job.output("marked", &marked.untyped()?)
}

pub fn routine() -> Routine {
    let help = "Fails unless row i of each array is known to belong with row i of the others.";
    let arrays = Parameter::array("arrays", "Any arrays.").takes_transposed();
    Routine::new("check_paired", help, run).parameter(arrays.sparse().list())
}

fn run(job: &Job) -> Result<()> {
    let mut arrays: Vec<Array> = job.list("arrays")?;
    // The order of columns is never an accident.
    arrays.retain(|a| !a.is_transposed());
    check(&arrays)
}

pub fn check(arrays: &[Array]) -> Result<()> {
    for (i, a) in arrays.iter().enumerate() {
        (arrays[..i].iter()).try_for_each(|other| a.check_paired(other))?;
    }
    Ok(())
}
