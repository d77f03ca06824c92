//! What is sorted, and the sort of one rank's records on all its threads.
//!
//! A record of one word is an exact key. One of two is a key and a position, so that no two are
//! equal and any sort is stable.

use std::sync::Mutex;

use alchemist_dense::together;
use alchemist_sdk::{Job, Result};

use super::key::{Keyed, Order};
use crate::eager::flat;

/// The most records that a thread sorts between two chances to cancel: a few tenths of a second.
const LONGEST: usize = 1 << 23;

/// A key and a position as one number, which compares without a branch.
#[inline]
pub fn pair(key: i64, position: i64) -> i128 {
    i128::from(key) << 64 | i128::from(position as u64)
}

#[inline]
fn rank<const N: usize>(record: &[i64; N]) -> i128 {
    match N {
        1 => record[0].into(),
        _ => pair(record[0], record[N - 1]),
    }
}

/// Makes the records of `values`, the first of which is at `position`.
pub fn encode<T: Keyed, const N: usize>(
    order: Order,
    values: &[T],
    position: usize,
    to: &mut [[i64; N]],
) {
    for ((&value, record), position) in values.iter().zip(to).zip(position..position + values.len())
    {
        record[N - 1] = position as i64;
        record[0] = order.key(value, N == 1);
    }
}

/// Gives what the records stand for: values, or if they have positions, those.
pub fn decode<U: Keyed, const N: usize>(order: Order, records: &[[i64; N]], to: &mut [U]) {
    let order = if N == 1 { order } else { Order::ASCENDING };
    (to.iter_mut().zip(records)).for_each(|(to, record)| *to = order.value(record[N - 1]));
}

/// Sorts each lane of `length` records.
pub fn sort<const N: usize>(job: &Job, records: &mut [[i64; N]], length: usize) -> Result<()> {
    if length < 2 {
        return Ok(());
    }
    let threads = flat::threads(job, records.len());
    let share = records.len().div_ceil(threads).min(LONGEST);
    if length <= share {
        let groups = records.chunks_mut(share / length * length).collect();
        return on_threads(job, threads, groups, &|group| {
            (group.chunks_mut(length)).for_each(|lane| lane.sort_unstable_by_key(rank));
        });
    }
    // Lanes are halved about their medians until there is a part for every thread.
    let mut parts: Vec<_> = records.chunks_mut(length).collect();
    while parts[0].len() > share {
        let whole = parts.iter_mut().map(|part| &mut **part).collect();
        on_threads(job, threads, whole, &|part| {
            part.select_nth_unstable_by_key(part.len() / 2, rank);
        })?;
        let halves = parts
            .into_iter()
            .map(|part| part.split_at_mut(part.len() / 2));
        parts = halves.flat_map(<[_; 2]>::from).collect();
    }
    on_threads(job, threads, parts, &|part| part.sort_unstable_by_key(rank))
}

/// The threads take the `parts` in turn, until this one hears of a cancellation.
fn on_threads<R: Send>(
    job: &Job,
    threads: usize,
    parts: Vec<&mut [R]>,
    work: &(dyn Fn(&mut [R]) + Sync),
) -> Result<()> {
    let parts = Mutex::new(parts);
    let queue = || parts.lock().expect("no thread panics with the lock");
    let next = || queue().pop();
    let help = || {
        std::iter::from_fn(next).for_each(work);
        Ok(())
    };
    together::beside((1..threads).map(|_| help), || {
        while let Some(part) = next() {
            job.check_cancelled().inspect_err(|_| queue().clear())?;
            work(part);
        }
        Ok(())
    })
}
