//! Making an array sparse or dense. The server does the work.

use alchemist_sdk::{Array, Dtype, Error, Job, Layout, Parameter, Result, Routine};

pub fn routines() -> [Routine; 2] {
    let index = |name, help| Parameter::array(name, help).dtypes(&[Dtype::Int64]);
    let storing = "The array a, stored sparse or dense. Sparse storage leaves out zeros.";
    let listing = "The sparse matrix with these entries. Those that share a place are added up.";
    [
        Routine::new("with_storage", storing, with_storage)
            .parameter(Parameter::array("a", "Any array.").sparse())
            .parameter(Parameter::bool("sparse", "Whether the result is sparse."))
            .any_ranks(),
        Routine::new("from_entries", listing, from_entries)
            .parameter(index("rows", "The row of each entry, from 0."))
            .parameter(index("columns", "The column of each entry, from 0."))
            .parameter(Parameter::array("values", "The value of each entry."))
            .parameter(Parameter::int("shape", "The numbers of rows and columns.").list()),
    ]
    .map(Routine::pure)
}

fn with_storage(job: &Job) -> Result<()> {
    let (a, sparse): (Array, bool) = (job.argument("a")?, job.argument("sparse")?);
    job.output(
        "stored",
        &a.convert(Layout::rows()).sparse(sparse).untyped()?,
    )
}

fn from_entries(job: &Job) -> Result<()> {
    let [rows, columns, values] =
        ["rows", "columns", "values"].map(|name| job.argument::<Array>(name));
    let shape = match job.list::<i64>("shape")?[..] {
        [m, n] if m >= 0 && n >= 0 => [m as usize, n as usize],
        ref other => {
            return Err(Error::input(format!(
                "the shape of a matrix is two lengths, neither negative, and not {other:?}"
            )));
        }
    };
    job.output(
        "matrix",
        &job.from_entries(&rows?, &columns?, &values?, shape)?,
    )
}
