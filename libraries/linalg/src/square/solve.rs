//! X = A⁻¹B, and A⁻¹, from the LU factors of A once it is equilibrated.
//!
//! Beyond the factors, 2n² flops for each column of B, or 4n³/3 for the inverse.

use alchemist_dense::native::Scalar;
use alchemist_dense::native::square::{Stage, lapack};
use alchemist_dense::{cyclic, in_real_type, operand};
use alchemist_sdk::{Array, ArrayMut, Dtype, Error, Job, Layout, Parameter, Result, Routine};

use super::argument::{self, Square};
use super::factors::Factors;
use super::place::{Cost, Place};
use super::{exponent, lu, survey};

pub fn routine() -> Routine {
    let b = Parameter::array("b", "A vector or a matrix, with a row for each of a.");
    Routine::new("solve", "The x for which a @ x = b.", run)
        .pure()
        .parameter(argument::parameter())
        .parameter(b.dtypes(&[Dtype::Float64, Dtype::Float32]))
}

pub fn inverse_routine() -> Routine {
    let run = |job: &Job| {
        let a = Square::read(job, "inv")?;
        in_real_type!(a.argument => invert(job, &a))
    };
    Routine::new("inv", "The inverse of a.", run)
        .pure()
        .parameter(argument::parameter())
}

fn run(job: &Job) -> Result<()> {
    let (a, b): (_, Array) = (Square::read(job, "solve")?, job.argument("b")?);
    let (rows, info) = (a.argument.info().rows, b.info());
    if !(1..=2).contains(&info.shape.len()) {
        return Err(Error::input(format!(
            "solve needs a right side with 1 or 2 dimensions, but this one has {}; reshape it",
            info.shape.len()
        )));
    }
    if info.rows != rows {
        return Err(Error::input(format!(
            "cannot solve {rows} × {} with a right side of {} rows: it needs {rows}",
            a.n, info.rows
        )));
    }
    if !a.argument.is_transposed() {
        a.argument.check_paired(&b)?;
    }
    in_real_type!(a.argument, b => solve(job, &a, &b))
}

fn solve<T: Scalar>(job: &Job, a: &Square, b: &Array) -> Result<()> {
    let (n, p) = (a.n, b.info().columns);
    let factoring = lu::flops(n, n);
    let cost = Cost {
        shape: (n, n.max(p)),
        flops: factoring + 2.0 * (n as f64).powi(2) * p as f64,
        moved: n.saturating_mul(n + 2 * p),
        held_alone: n.saturating_mul(p + n.max(p / job.ranks())),
    };
    let place = Place::choose::<T>(job, &lu::METHOD, &cost)?;
    let mut x = right_side::<T>(a, b, place)?;
    let factored = factoring / cost.flops.max(1.0);
    let mut factors = Factors::<T>::of(a, place, Stage::new(job, 0.0, factored))?;
    factors.require_regular(Stage::new(job, factored, factored))?;

    // X = C S⁻¹ R B. A small column of R B is raised to near 1, since C may make it count.
    let (rows, mut shifts) = (&factors.scales.rows, job.buffer::<i64>(p)?);
    shifts.fill(exponent::OF_ZERO);
    cyclic::update(&mut x, |i, j, x| {
        shifts[j] = shifts[j].max(exponent::of(*x) + rows[i]);
    })?;
    job.max(&mut shifts)?;
    shifts
        .iter_mut()
        .for_each(|e| *e = exponent::to_unit(*e).max(0));
    cyclic::update(&mut x, |i, j, x| {
        *x = exponent::shifted(*x, rows[i] + shifts[j])
    })?;
    factors.solve(&mut x, Stage::new(job, factored, 1.0))?;
    let columns = &factors.scales.columns;
    cyclic::update(&mut x, |i, j, x| {
        *x = exponent::shifted(*x, columns[i] - shifts[j])
    })?;
    require_finite(&mut x)?;
    job.output("x", &x.freeze())
}

/// Collective. A copy at `place` of the rows of `b` that pair with a's. Refuses NaN and infinity.
fn right_side<'j, T: Scalar>(a: &Square, b: &Array<'j>, place: Place) -> Result<ArrayMut<'j, T>> {
    let mut copy = if a.is_compacted() {
        let paired = b.convert(Layout::rows_of(&a.argument)).shared::<T>()?;
        paired
            .convert(place.layout())
            .stored_rows(true)
            .writable()?
    } else {
        b.convert(place.layout()).writable::<T>()?
    };
    match survey::largest(&mut copy, false)?.is_finite() {
        true => Ok(copy),
        false => Err(operand::name_first_bad_value::<T>(b, operand::SOLVE)?),
    }
}

fn invert<T: Scalar>(job: &Job, a: &Square) -> Result<()> {
    let n = a.n;
    let cost = Cost {
        shape: (n, n),
        flops: 3.0 * lu::flops(n, n),
        moved: n.saturating_mul(2 * n),
        held_alone: n.saturating_mul(n + lapack::INVERSE_BLOCK.max(n.div_ceil(job.ranks()))),
    };
    let (place, factored) = (Place::choose::<T>(job, &lu::METHOD, &cost)?, 1.0 / 3.0);
    let mut factors = Factors::<T>::of(a, place, Stage::new(job, 0.0, factored))?;
    factors.require_regular(Stage::new(job, factored, factored))?;
    let (mut inverse, transposed) = factors.into_inverse(Stage::new(job, factored, 1.0))?;
    require_finite(&mut inverse)?;
    let inverse = inverse.freeze();
    let rows = inverse.convert(Layout::rows()).transposed(transposed);
    job.output("inverse", &rows.shared::<T>()?)
}

/// Collective.
fn require_finite<T: Scalar>(x: &mut ArrayMut<T>) -> Result<()> {
    match survey::largest(x, false)?.is_finite() {
        true => Ok(()),
        false => Err(operand::inverse_overflow::<T>()),
    }
}
