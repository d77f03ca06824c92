//! Aᵀ as an array of its own, for a client that must read it by rows. The server does the work.

use alchemist_sdk::{Array, Error, Job, Layout, Parameter, Result, Routine};

pub fn routine() -> Routine {
    let help = "The transpose t of a, of the same element type. A vector counts as one column.";
    let a = Parameter::array("a", "A matrix or a vector.").takes_transposed();
    Routine::new("transpose", help, run)
        .pure()
        .parameter(a.sparse())
}

fn run(job: &Job) -> Result<()> {
    let a: Array = job.argument("a")?;
    if let ndim @ 3.. = a.info().shape.len() {
        return Err(Error::input(format!(
            "transpose needs a matrix or a vector, but this array has {ndim} dimensions"
        )));
    }
    if a.is_transposed() {
        return job.output("t", &a);
    }
    job.note("transpose by redistribution", 0.0);
    let conversion = a.convert(Layout::rows()).sparse(a.is_sparse());
    job.output("t", &conversion.transposed(true).untyped()?)
}
