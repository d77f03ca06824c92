//! Cumulative sums and products.
//!
//! Down the rows, each rank first adds up its own, and so learns where to start from those before
//! it. Products, and sums whose parts overflow, would then differ from NumPy's in more than
//! rounding, so for those the ranks take turns.

use alchemist_sdk::{
    Array, ArrayMut, Dtype, Element, Error, Job, Layout, Parameter, Part, Result, Routine,
};

use super::{arguments, flat, place};

/// Running values that are kept on the stack.
const TILE: usize = 512;
/// Independent sums, which hide the latency of an addition.
const LANES: usize = 16;

pub fn routine() -> Routine {
    let help =
        "The cumulative sums of a along an axis, with its keys. float32 is summed in float64.";
    let a = Parameter::array("a", "Any array of numbers.");
    Routine::new("scan", help, run)
        .parameter(a.dtypes(&[Dtype::Float64, Dtype::Float32, Dtype::Int64]))
        .parameter(Parameter::int("axis", "The default is 0.").optional())
        .parameter(Parameter::bool("product", "Whether to multiply instead.").optional())
}

trait Fold {
    type Value: Element;
    type Total: Element;
    const START: Self::Total;
    fn widen(value: Self::Value) -> Self::Total;
    fn narrow(total: Self::Total) -> Self::Value;
    fn join(a: Self::Total, b: Self::Total) -> Self::Total;
    /// Whether a rank's own total may be joined to that of the ranks before it.
    fn stands_alone(total: Self::Total) -> bool;
}

macro_rules! fold {
    ($name:ident, $value:ty, $total:ty, $start:expr, $join:expr, $alone:expr) => {
        struct $name;
        impl Fold for $name {
            type Value = $value;
            type Total = $total;
            const START: $total = $start;
            #[inline]
            fn widen(value: $value) -> $total {
                value.into()
            }
            #[inline]
            fn narrow(total: $total) -> $value {
                total as $value
            }
            #[inline]
            fn join(a: $total, b: $total) -> $total {
                $join(a, b)
            }
            fn stands_alone(total: $total) -> bool {
                $alone(total)
            }
        }
    };
}
fold!(Sum64, f64, f64, -0.0, std::ops::Add::add, f64::is_finite);
fold!(Sum32, f32, f64, -0.0, std::ops::Add::add, |_| true);
fold!(SumInt, i64, i64, 0, i64::wrapping_add, |_| true);
fold!(Product64, f64, f64, 1.0, std::ops::Mul::mul, |_| false);
fold!(Product32, f32, f32, 1.0, std::ops::Mul::mul, |_| false);
fold!(ProductInt, i64, i64, 1, i64::wrapping_mul, |_| true);

fn run(job: &Job) -> Result<()> {
    let a = arguments::array(job, "a")?;
    let axis = arguments::count(job, "axis", 0, a.info().shape.len() - 1)?;
    job.note(
        "scan",
        a.info().stored_rows as f64 * a.info().columns as f64,
    );
    match (a.info().dtype, arguments::flag(job, "product")?) {
        (Dtype::Float64, false) => scan::<Sum64>(&a, axis),
        (Dtype::Float32, false) => scan::<Sum32>(&a, axis),
        (Dtype::Int64, false) => scan::<SumInt>(&a, axis),
        (Dtype::Float64, true) => scan::<Product64>(&a, axis),
        (Dtype::Float32, true) => scan::<Product32>(&a, axis),
        (Dtype::Int64, true) => scan::<ProductInt>(&a, axis),
        (other, _) => Err(Error::input(format!("scan needs numbers, not {other}"))),
    }
}

fn scan<F: Fold>(a: &Array, axis: usize) -> Result<()> {
    let (job, shape) = (a.job(), &a.info().shape);
    if axis == 0 {
        let scanned = down_rows::<F>(&*place::in_rank_order(a)?)?;
        return job.output_rows_of("scanned", &scanned.freeze(), a);
    }
    let (line, width) = (
        arguments::size(&shape[axis..])?,
        arguments::size(&shape[axis + 1..])?,
    );
    let work = |from: &[F::Value], to: &mut [F::Value]| {
        let mut totals = [F::START; TILE];
        for (from, to) in from.chunks_exact(line).zip(to.chunks_exact_mut(line)) {
            for first in (0..width).step_by(TILE) {
                let totals = &mut totals[..TILE.min(width - first)];
                totals.fill(F::START);
                accumulate::<F>(&from[first..], &mut to[first..], width, totals);
            }
        }
    };
    let mut scanned = job.zeros(shape, Layout::rows_of(a))?;
    flat::zip(&*place::as_stored(a)?, &mut scanned, |from, to| {
        flat::in_shares(job, from.len() / line, from, to, &work)
    })?;
    job.output("scanned", &scanned.freeze())
}

/// Goes on from `totals` through the first columns of rows that are `stride` apart.
#[inline]
fn accumulate<F: Fold>(
    from: &[F::Value],
    to: &mut [F::Value],
    stride: usize,
    totals: &mut [F::Total],
) {
    let step = |total: &mut F::Total, value, to: &mut F::Value| {
        *total = F::join(*total, F::widen(value));
        *to = F::narrow(*total);
    };
    if stride == 1 {
        let mut total = totals[0];
        (from.iter().zip(to)).for_each(|(&value, to)| step(&mut total, value, to));
        totals[0] = total;
        return;
    }
    for (from, to) in from.chunks(stride).zip(to.chunks_mut(stride)) {
        for ((total, &value), to) in totals.iter_mut().zip(from).zip(to) {
            step(total, value, to);
        }
    }
}

/// Collective. For an array in rank order.
fn down_rows<'j, F: Fold>(a: &Part<'j, F::Value>) -> Result<ArrayMut<'j, F::Value>> {
    let (job, columns) = (a.job(), a.info().columns);
    let mut scanned = job.zeros(&a.info().shape, Layout::rows_of(a))?;
    let mut pass = |totals: &mut [F::Total]| {
        flat::zip(a, &mut scanned, |from, to| {
            accumulate::<F>(from, to, columns, totals);
            Ok(())
        })
    };
    let (mut own, mut running) = (job.buffer(columns)?, job.buffer(columns)?);
    own.fill(F::START);
    running.fill(F::START);
    let last = job.ranks() - 1;
    if job.rank() < last && F::stands_alone(F::START) {
        add_up::<F>(a, &mut own)?;
    }
    let at_once = job.all(own.iter().all(|&total| F::stands_alone(total)))?;
    for rank in 0..=last {
        if rank == job.rank() && at_once {
            for (own, running) in own.iter_mut().zip(&mut *running) {
                (*own, *running) = (*running, F::join(*running, *own));
            }
        } else if rank == job.rank() {
            pass(&mut running)?;
        }
        if rank < last {
            job.broadcast(rank, &mut running)?;
        }
    }
    if at_once {
        pass(&mut own)?;
    }
    Ok(scanned)
}

/// Joins this rank's rows to `totals`.
fn add_up<F: Fold>(a: &Part<F::Value>, totals: &mut [F::Total]) -> Result<()> {
    let join = |values: &[F::Value], totals: &mut [F::Total]| {
        for row in values.chunks(totals.len()) {
            for (total, &value) in totals.iter_mut().zip(row) {
                *total = F::join(*total, F::widen(value));
            }
        }
    };
    flat::walk(a, flat::all(a), &mut |_, values| {
        if let [total] = totals {
            let mut lanes = [F::START; LANES];
            join(values, &mut lanes);
            *total = lanes.into_iter().fold(*total, F::join);
        } else {
            join(values, totals);
        }
        Ok(())
    })
}
