//! Sorts along the last axis: a vector across the ranks, and any other array within its rows.

use alchemist_sdk::{Array, Job, Layout, Parameter, Part, Result, Routine};

use super::key::{Keyed, Order};
use super::{records, sample};
use crate::eager::{arguments, flat, place};
use crate::kernel::by_dtype;

/// Records that are made, sorted and read while they are in a thread's cache.
const BLOCK: usize = 1 << 16;

pub fn routine() -> Routine {
    let help = "The array a, sorted along its last axis, with NaN last in either direction. It has \
                a's keys unless it is a vector.";
    let indices = "Whether to give the indices that sort it. Equal values then keep their order.";
    Routine::new("sort", help, run)
        .parameter(Parameter::array("a", "Any array."))
        .parameter(Parameter::bool("descending", "The default is false.").optional())
        .parameter(Parameter::bool("indices", indices).optional())
}

fn run(job: &Job) -> Result<()> {
    let a = arguments::array(job, "a")?;
    let order = match arguments::flag(job, "descending")? {
        true => Order::DESCENDING,
        false => Order::ASCENDING,
    };
    let indices = arguments::flag(job, "indices")?;
    job.output(
        "sorted",
        &by_dtype!(a.info().dtype, T => sort::<T>(&a, order, indices))?,
    )
}

fn sort<'j, T: Keyed>(a: &Array<'j>, order: Order, indices: bool) -> Result<Array<'j>> {
    let is_vector = a.info().shape.len() == 1;
    let method = if is_vector {
        "sample sort"
    } else {
        "sort within rows"
    };
    a.job().note(method, 0.0);
    Ok(match (is_vector, indices) {
        (true, false) => sample::values::<T>(a, order)?.untyped(),
        (true, true) => sample::sort::<T, i64, 2>(a, order)?.untyped(),
        (false, false) => lanes::<T, T, 1>(&*place::as_stored(a)?, order)?.untyped(),
        (false, true) => lanes::<T, i64, 2>(&*place::whole(a)?, order)?.untyped(),
    })
}

/// Collective.
fn lanes<'j, T: Keyed, U: Keyed, const N: usize>(
    a: &Part<'j, T>,
    order: Order,
) -> Result<Array<'j, U>> {
    let (job, shape) = (a.job(), &a.info().shape);
    let length = shape[shape.len() - 1].max(1);
    let each = (BLOCK * job.threads())
        .min(job.panel_bytes() / 16)
        .div_ceil(length)
        * length;
    let mut sorted = job.zeros(shape, Layout::rows_of(a))?;
    let mut words = job.buffer(N * each.min(flat::all(a).len()))?;
    flat::zip(a, &mut sorted, |from, to| {
        for (from, to) in from.chunks(each).zip(to.chunks_mut(each)) {
            let records = &mut words.as_chunks_mut::<N>().0[..from.len()];
            for (from, to) in from.chunks(length).zip(records.chunks_mut(length)) {
                records::encode(order, from, 0, to);
            }
            records::sort(job, records, length)?;
            records::decode(order, records, to);
        }
        Ok(())
    })?;
    Ok(sorted.freeze())
}
