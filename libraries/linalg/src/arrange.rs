//! The same elements in another shape or storage. The server does the work.

use alchemist_sdk::{Array, Dtype, Element, Error, Job, Layout, Parameter, Result, Routine};

pub fn routines() -> [Routine; 3] {
    let a = || Parameter::array("a", "Any array.").sparse();
    let index = |name, help| Parameter::array(name, help).dtypes(&[Dtype::Int64]);
    let reshaping = "The elements of a, in row-major order, in another shape. If the first axis \
                     keeps its length, nothing is copied and the keys are kept.";
    let storing = "The array a, stored sparse or dense. Sparse storage leaves out zeros.";
    let listing = "The sparse matrix with these entries. Those that share a place are added up.";
    [
        Routine::new("reshape", reshaping, reshape)
            .parameter(a())
            .parameter(Parameter::int("shape", "Each axis's length; one may be -1.").list())
            .any_ranks(),
        Routine::new("with_storage", storing, with_storage)
            .parameter(a())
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

fn reshape(job: &Job) -> Result<()> {
    let (a, wanted): (Array, Vec<i64>) = (job.argument("a")?, job.list("shape")?);
    let size = a.info().rows as u128 * a.info().columns as u128;
    let shape = resolved(&wanted, size).ok_or_else(|| {
        Error::input(format!(
            "cannot reshape an array of shape {:?}, which has {size} elements, to {wanted:?}; \
             the lengths must multiply to that, and only one may be -1",
            a.info().shape
        ))
    })?;
    job.output("reshaped", &a.reshape(&shape)?)
}

/// The shape of `size` elements that `wanted` stands for.
fn resolved(wanted: &[i64], size: u128) -> Option<Vec<usize>> {
    let known = || wanted.iter().filter(|&&length| length != -1);
    let product = known().try_fold(1u128, |product, &length| {
        Some(product.saturating_mul(length.try_into().ok()?))
    })?;
    let unknown = match wanted.len() - known().count() {
        0 => 1,
        1 => size.checked_div(product)?,
        _ => return None,
    };
    let length = |&length: &i64| usize::try_from(length).or(unknown.try_into()).ok();
    (product * unknown == size).then(|| wanted.iter().map(length).collect())?
}

fn with_storage(job: &Job) -> Result<()> {
    fn stored<'j, T: Element>(a: &Array<'j>, sparse: bool) -> Result<Array<'j>> {
        let conversion = a.convert(Layout::rows()).sparse(sparse);
        conversion.shared::<T>().map(Array::untyped)
    }
    let (a, sparse): (Array, bool) = (job.argument("a")?, job.argument("sparse")?);
    let result = match a.info().dtype {
        Dtype::Float32 => stored::<f32>(&a, sparse),
        Dtype::Int64 => stored::<i64>(&a, sparse),
        Dtype::Bool => stored::<u8>(&a, sparse),
        _ => stored::<f64>(&a, sparse),
    };
    job.output("stored", &result?)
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
