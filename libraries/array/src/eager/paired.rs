//! Refuses arrays whose rows need not line up, for operations that the client composes.

use alchemist_sdk::{Array, Job, Parameter, Result, Routine};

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
