//! C = A + αB. The rows of B move to those of A, unless they lie there already.

use alchemist_dense::{in_real_type, rows, sparse};
use alchemist_sdk::{Array, Dtype, Error, Job, Layout, Parameter, Part, Real, Result, Routine};

pub fn routine() -> Routine {
    let term = |name| {
        Parameter::array(name, "An array.")
            .dtypes(&[Dtype::Float64, Dtype::Float32])
            .sparse()
    };
    let help = "The sum c = a + scale * b of two arrays of one shape, with the keys of a's rows. \
                It is sparse if both are.";
    let scale = Parameter::float("scale", "The default is 1.").optional();
    let routine = Routine::new("add", help, run).pure();
    routine
        .parameter(term("a"))
        .parameter(term("b"))
        .parameter(scale)
}

fn run(job: &Job) -> Result<()> {
    let (a, b): (Array, Array) = (job.argument("a")?, job.argument("b")?);
    let scale = job.argument::<Option<f64>>("scale")?.unwrap_or(1.0);
    let size = |x: &Array| {
        (
            x.info().rows,
            x.info().columns,
            x.info()
                .shape
                .get(2..)
                .map(<[_]>::to_vec)
                .unwrap_or_default(),
        )
    };
    if size(&a) != size(&b) {
        let show = |x: &Array| {
            x.info()
                .shape
                .iter()
                .map(usize::to_string)
                .collect::<Vec<_>>()
                .join(" × ")
        };
        return Err(Error::input(format!(
            "cannot add or subtract {} and {}: the shapes differ",
            show(&a),
            show(&b)
        )));
    }
    match a.is_sparse() && b.is_sparse() {
        true => in_real_type!(a, b => add_sparse(job, &a, &b, scale)),
        false => in_real_type!(a, b => add(job, &a, &b, scale)),
    }
}

fn add_sparse<T: Real>(job: &Job, a: &Array, b: &Array, scale: f64) -> Result<()> {
    fn laid<'j, T: Real>(x: &Array<'j>, layout: Layout) -> Result<Array<'j, T>> {
        x.convert(layout).sparse(true).shared()
    }
    let mut left = laid::<T>(a, Layout::rows())?;
    let mut right = laid::<T>(b, Layout::rows_of(&left))?;
    // As below, absent rows stay so if they can.
    if right.info().entries < b.info().entries {
        left = laid(a, Layout::row_blocks(0))?;
        right = laid(b, Layout::rows_of(&left))?;
    }
    job.note(
        "sparse sum by rows",
        2.0 * b.info().entries.unwrap_or(0) as f64,
    );
    let c = sparse::add(&left, T::of(scale), &right)?;
    job.output("c", &c.reshape(&a.info().shape)?)
}

fn add<T: Real>(job: &Job, a: &Array, b: &Array, scale: f64) -> Result<()> {
    // A change of storage may move the rows, so it comes first.
    let filled_in = a
        .is_sparse()
        .then(|| a.convert(Layout::rows()).shared::<T>());
    let filled_in = filled_in.transpose()?.map(Array::untyped);
    let a = filled_in.as_ref().unwrap_or(a);
    let (b, scale) = (b.convert(Layout::rows()).shared::<T>()?, T::of(scale));
    let mut aligned = b.convert(Layout::rows_of(a)).shared::<T>()?;
    // The absent rows of A stay absent, unless B has something in them.
    let filled = a.info().stored_rows < a.info().rows && nonzeros(&aligned)? < nonzeros(&b)?;
    let mut c = a
        .convert(if filled {
            Layout::row_blocks(0)
        } else {
            Layout::rows()
        })
        .writable::<T>()?;
    if filled {
        aligned = b.convert(Layout::rows_of(&c)).shared()?;
    }
    rows::zip_mut(&aligned, &mut c, |b, mut c| {
        c.scaled_add(scale, &b);
        Ok(())
    })?;
    let elements = c.info().stored_rows as f64 * c.info().columns as f64;
    job.note("sum by rows", 2.0 * elements);
    job.output("c", &c.freeze())
}

/// Collective.
fn nonzeros<T: Real>(a: &Part<T>) -> Result<i64> {
    let mut count = [0];
    rows::walk(a, |_, rows| {
        count[0] += rows.iter().filter(|x| !x.is_zero()).count() as i64;
        Ok(())
    })?;
    a.job().sum(&mut count)?;
    Ok(count[0])
}
