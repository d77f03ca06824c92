//! What a dispatcher may assume of the memory budget.

use alchemist_sdk::{Job, Result};

/// A matrix of this many elements (8 MiB of `f64`) may be copied to every rank, whatever the size
/// of the others. That takes a few milliseconds, about as long as the set-up of any other method.
pub const ALWAYS_SMALL: usize = 1 << 20;

/// How many elements of `T` this rank can still allocate. An eighth of the memory is left for
/// rounding up to whole pages.
pub fn own_room<T>(job: &Job) -> usize {
    usize::try_from(job.memory_free()).unwrap_or(usize::MAX) / 8 * 7 / size_of::<T>()
}

/// How many elements of `T` a pass should pin at once. Without spilling they are in memory anyway,
/// and a few panels are enough to occupy the threads.
pub fn pinned<T>(job: &Job) -> usize {
    let quarter = usize::try_from(job.memory_free() / 4).unwrap_or(usize::MAX);
    quarter.max(job.panel_bytes()) / size_of::<T>()
}

/// Collective. The least `own_room` of any rank.
pub fn room<T>(job: &Job) -> Result<usize> {
    let mut room = [i64::try_from(own_room::<T>(job)).unwrap_or(i64::MAX)];
    job.min(&mut room)?;
    Ok(room[0] as usize)
}
