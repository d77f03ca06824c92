//! What a dispatcher may assume of the memory budget.

use alchemist_sdk::{Error, Job, Result};

/// A matrix of this many elements (8 MiB of `f64`) may be copied to every rank, whatever the size
/// of the others. That takes a few milliseconds, about as long as the set-up of any other method.
pub const ALWAYS_SMALL: usize = 1 << 20;

/// How many elements of `T` this rank can still have in memory.
pub fn own_room<T>(job: &Job) -> usize {
    elements::<T>(job.memory_free())
}

/// An eighth is left for rounding up to whole pages, and for the panels that pass through.
fn elements<T>(bytes: u64) -> usize {
    bytes.min(i64::MAX as u64) as usize / 8 * 7 / size_of::<T>()
}

/// How many elements of `T` a pass should pin at once.
pub fn pinned<T>(job: &Job) -> usize {
    (job.memory_free() as usize / 4).max(job.panel_bytes()) / size_of::<T>()
}

/// Collective. The least `own_room` of any rank.
pub fn room<T>(job: &Job) -> Result<usize> {
    let mut room = [own_room::<T>(job) as i64];
    job.min(&mut room)?;
    Ok(room[0] as usize)
}

/// Collective. `room`, and the same for arrays in rows, which is more if they can spill.
pub(crate) fn rooms<T>(job: &Job) -> Result<[f64; 2]> {
    let in_memory = own_room::<T>(job);
    let mut rooms = [in_memory, in_memory.max(elements::<T>(job.array_room()))].map(|n| n as f64);
    job.min(&mut rooms)?;
    Ok(rooms)
}

/// For a `method` that holds about `in_all` elements over all ranks, a copy of an m × n matrix among
/// them. Where arrays spill, a user needs that total, and not the first allocation that fails.
pub fn require<T>(job: &Job, method: &str, (m, n): (usize, usize), in_all: f64) -> Result<()> {
    let (free, each) = (
        job.memory_free(),
        size_of::<T>() as f64 / job.ranks() as f64,
    );
    if m as f64 * n as f64 * each <= free as f64 || job.array_room() <= free {
        return Ok(());
    }
    let needed = in_all * each / 7.0 * 8.0 + job.panel_bytes() as f64;
    let [needed, free] = [needed, free as f64].map(|bytes| bytes / f64::from(1 << 20));
    Err(Error::memory(format!(
        "{method} of a {m} × {n} matrix cannot work on spilled rows: it needs about {needed:.0} MiB \
         in all on each worker, and worker {} has {free:.1} MiB; add workers or raise --memory",
        job.rank()
    )))
}
