//! The routine `lstsq`.

use alchemist_dense::lstsq::sparse::{self, Found};
use alchemist_dense::lstsq::{self, Solution};
use alchemist_dense::native::{Scalar, threads};
use alchemist_dense::operand::{self, Operand};
use alchemist_dense::{in_real_type, long_sum, matmul, rows};
use alchemist_sdk::{Array, Dtype, Error, Job, Layout, Parameter, Part, Result, Routine};

use crate::output;

pub fn routine() -> Routine {
    let help = "The x of least norm that minimises |a @ x - b|; the sums of squared residuals, if a \
                is tall and of full rank; that rank; and the singular values s of a. \
                For a large sparse a, s is empty, and the rank is -1 if columns depend on others.";
    let b = Parameter::array("b", "A vector or a matrix, with a row for each of a's.");
    let rcond = "With a's columns scaled to unit norm, singular values of at most this much times \
                 the largest count as zero. The default is that of matrix_rank.";
    Routine::new("lstsq", help, run)
        .pure()
        .parameter(operand::parameter().sparse())
        .parameter(b.dtypes(&[Dtype::Float64, Dtype::Float32]))
        .parameter(Parameter::float("rcond", rcond).optional())
}

fn run(job: &Job) -> Result<()> {
    threads::set(job.threads());
    let (a, b): (Array, Array) = (job.argument("a")?, job.argument("b")?);
    operand::shape("lstsq", &a)?;
    let (of_a, of_b) = (a.info(), b.info());
    if !matches!(of_b.shape.len(), 1 | 2) {
        return Err(Error::input(format!(
            "lstsq needs a vector or a matrix as b, but it has {} dimensions; reshape it",
            of_b.shape.len()
        )));
    }
    if of_a.rows != of_b.rows {
        return Err(Error::input(format!(
            "lstsq needs a row of b for each row of a, but a is {} × {} and b has {} rows",
            of_a.rows, of_a.columns, of_b.rows
        )));
    }
    let rcond = job.argument::<Option<f64>>("rcond")?;
    if rcond.is_some_and(f64::is_nan) {
        return Err(Error::input("rcond is NaN; give a number, or leave it out"));
    }
    in_real_type!(a, b => minimise(job, &a, &b, rcond))
}

fn minimise<T: Scalar>(job: &Job, matrix: &Array, sides: &Array, rcond: Option<f64>) -> Result<()> {
    let (a, b) = (
        Operand::<T>::of_argument(matrix, false)?,
        aligned(sides, matrix)?,
    );
    let ((m, n), p) = (a.shape(), b.shape().1);
    let shape = &[n, p][..sides.info().shape.len()];
    if a.is_sparse() {
        let Some(Found { x, squares, rank }) = sparse::solve(&a, &b, rcond)? else {
            drop(b);
            let dense = matrix.convert(Layout::rows()).shared::<T>()?.untyped();
            return minimise::<T>(job, &dense, sides, rcond);
        };
        let residuals = if m > n && rank == Some(n) {
            &squares[..]
        } else {
            &[]
        };
        let rank = rank.map_or(-1, |rank| rank as i64);
        return give(&in_shape(x, shape)?, residuals, rank, &[]);
    }
    let Solution { x, rank, s } = if m == 0 || n == 0 {
        let x = job.zeros(&[n, p], Layout::rows())?.freeze();
        let (rank, s) = (0, Vec::new());
        Solution { x, rank, s }
    } else {
        lstsq::solve(&a, &b, rcond)?
    };
    let x = in_shape(x, shape)?;
    let residuals = match m > n && rank == n {
        true => squared_residuals(&a, &x, &b)?,
        false => Vec::new(),
    };
    give(&x, &residuals, rank as i64, &s)
}

fn give<T: Scalar>(x: &Array<T>, residuals: &[T], rank: i64, s: &[T]) -> Result<()> {
    let job = x.job();
    job.output("x", x)?;
    output::vector(job, "residuals", residuals)?;
    job.output("rank", rank)?;
    output::vector(job, "s", s)
}

/// Collective. The rows of `b` that meet stored rows of `a`, in their places. Refuses NaN and
/// infinity.
fn aligned<'j, T: Scalar>(b: &Array<'j>, a: &Array) -> Result<Operand<'j, T>> {
    let rows = b.convert(Layout::rows_of(a)).shared::<T>()?;
    if !rows::are_finite(&rows)? {
        return Err(operand::name_first_bad_value::<T>(b, operand::SOLVE)?);
    }
    let stored = rows.convert(Layout::rows()).stored_rows(true);
    Ok(Operand::computed(stored.shared()?))
}

/// Collective. `x` in rows, with `shape`. Fails unless it is finite.
fn in_shape<'j, T: Scalar>(x: Array<'j, T>, shape: &[usize]) -> Result<Array<'j, T>> {
    let x = { x }.convert(Layout::rows()).shared::<T>()?;
    if !rows::are_finite(&x)? {
        return Err(Error::numerical(format!(
            "the solution is too large for {}; scale b down, or raise rcond",
            T::DTYPE
        )));
    }
    x.reshape(shape)
}

/// Collective. ‖A x − b‖² for each column.
fn squared_residuals<T: Scalar>(a: &Part<T>, x: &Array<T>, b: &Part<T>) -> Result<Vec<T>> {
    let (fitted, p) = (matmul::of_rows(a, x)?, b.info().columns);
    let (mut sums, mut recent) = (vec![0.0; p], vec![0.0; p]);
    rows::zip(&fitted, b, |fitted, b| {
        for (fitted, b) in fitted.rows().into_iter().zip(b.rows()) {
            for ((sum, &fitted), &b) in recent.iter_mut().zip(fitted).zip(b) {
                *sum += (fitted.into() - b.into()).powi(2);
            }
        }
        long_sum::compensate(&mut sums, &mut recent);
        Ok(())
    })?;
    a.job().sum(&mut sums)?;
    Ok(sums.into_iter().map(T::of).collect())
}
