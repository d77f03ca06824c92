//! The routine `cg`: A X = B for a symmetric positive definite A.

mod iteration;

use alchemist_dense::krylov::{Linear, Space};
use alchemist_dense::matrix::Matrix;
use alchemist_dense::native::{Scalar, threads};
use alchemist_dense::operand::{self, Operand, inverse_overflow, unit_scale};
use alchemist_dense::{budget, in_real_type, ranges, rows};
use alchemist_sdk::ndarray::s;
use alchemist_sdk::{Array, Dtype, Error, Job, Layout, Parameter, Result, Routine};

use self::iteration::{DEFAULT_RTOL, Limits};

/// Right sides that share a pass over A. Beyond this many, a pass is bound by arithmetic anyway.
const MOST_SIDES: usize = 32;

pub fn routine() -> Routine {
    let array = |name, help| Parameter::array(name, help).dtypes(&[Dtype::Float64, Dtype::Float32]);
    let rtol = "It stops once |b - a @ x| <= rtol |b|. The default is 1e-12. With that or less, \
                or less than the type's epsilon, it also stops at the least residual that rounding \
                allows.";
    let maxiter = Parameter::int("maxiter", "The most iterations. The default is 10 n.");
    let help = "The x for which a @ x = b, by conjugate gradients.";
    (Routine::new("cg", help, run).pure())
        .parameter(array("a", "A symmetric positive definite matrix.").sparse())
        .parameter(array("b", "A vector, or a matrix of right sides."))
        .parameter(Parameter::float("rtol", rtol).optional())
        .parameter(maxiter.optional())
}

fn run(job: &Job) -> Result<()> {
    threads::set(job.threads());
    let (a, b): (Array, Array) = (job.argument("a")?, job.argument("b")?);
    let (sent, n) = operand::shape("cg", &a)?;
    let m = a.info().rows;
    if m != n && sent != n {
        return Err(Error::input(format!(
            "cg needs a square matrix, but this is {m} × {n}; for least squares use lstsq"
        )));
    }
    if !matches!(b.info().shape[..], [rows] | [rows, _] if rows == m) {
        return Err(Error::input(format!(
            "cg needs a vector or a matrix of {m} rows as the right side, but its shape is {:?}",
            b.info().shape
        )));
    }
    a.check_paired(&b)?;
    let rtol = job.argument::<Option<f64>>("rtol")?.unwrap_or(DEFAULT_RTOL);
    if !(0.0..f64::INFINITY).contains(&rtol) {
        return Err(Error::input(format!(
            "rtol is {rtol}, but must be finite and at least 0"
        )));
    }
    let iterations = match job.argument::<Option<i64>>("maxiter")? {
        None => 10 * n,
        Some(most) => usize::try_from(most)
            .map_err(|_| Error::input(format!("maxiter is {most}, but must be at least 0")))?,
    };
    in_real_type!(a, b => solve(job, &a, &b, Limits { rtol, iterations }))
}

fn solve<T: Scalar>(job: &Job, a: &Array, b: &Array, limits: Limits) -> Result<()> {
    let (n, count) = (a.info().columns, b.info().columns);
    let (stored, sides);
    if a.info().rows == n {
        stored = Operand::<T>::with_every_row(a)?;
        sides = b.convert(Layout::rows_of(&stored)).shared::<T>()?;
    } else {
        // The system is that of the rows that were sent.
        stored = Operand::<T>::of_argument(a, false)?;
        let paired = b.convert(Layout::rows_of(a)).shared::<T>()?;
        sides = paired.convert(Layout::rows()).stored_rows(true).shared()?;
    }
    let (a, space) = (Linear::new(&stored), Space::of(&stored)?);
    a.make_safe()?;
    let sides = Operand::computed(sides).standing_for(b, operand::SOLVE);
    let scales: Vec<T> = sides
        .column_maxima()?
        .iter()
        .map(|&x| unit_scale(x))
        .collect();

    let shape = [n, count];
    let mut x = job.zeros::<T>(&shape[..b.info().shape.len()], space.layout())?;
    let room = budget::ALWAYS_SMALL.min(budget::room::<T>(job)? / 8);
    for columns in ranges(count, MOST_SIDES.min(room / n.max(1))) {
        let mut side = Matrix::zeros(job, (columns.len(), space.local_length()))?;
        let mut side = side.view_mut().reversed_axes();
        rows::walk(&sides, |start, rows| {
            let place = side.slice_mut(s![start..start + rows.nrows(), ..]);
            rows.slice(s![.., columns.clone()]).assign_to(place);
            Ok(())
        })?;
        rows::scale_columns(side.view_mut(), &scales[columns.clone()]);
        let report = |part: f64| {
            job.progress((columns.start as f64 + part * columns.len() as f64) / count as f64)
        };
        let found = iteration::solve(&a, &space, side.view(), limits, report)?;
        rows::walk_mut(&mut x, |start, mut rows| {
            for (j, found) in columns.clone().zip(found.view().rows()) {
                // Two halves of a power of two, since the whole may be out of range.
                let power = (a.scale().into().log2() - scales[j].into().log2()).round() as i32;
                let halves = [power / 2, power - power / 2].map(|half| 2f64.powi(half));
                for (to, &x) in rows.column_mut(j).iter_mut().zip(found.slice(s![start..])) {
                    *to = T::of(x.into() * halves[0] * halves[1]);
                    if !to.is_finite() {
                        return Err(inverse_overflow::<T>());
                    }
                }
            }
            Ok(())
        })?;
    }
    // Its rows are A's columns, and so have no keys.
    job.output(
        "x",
        &x.freeze().convert(Layout::row_blocks(0)).shared::<T>()?,
    )
}
