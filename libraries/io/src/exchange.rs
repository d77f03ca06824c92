//! Sharing small descriptions among the ranks, so that each is worked out once.

use alchemist_sdk::{Error, Job, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Collective. Every rank's value, in rank order.
pub fn gather<T: Serialize + DeserializeOwned>(job: &Job, mine: &T) -> Result<Vec<T>> {
    let failed = |error| Error::input(format!("cannot share a file's description: {error}"));
    let mine = serde_json::to_vec(mine).map_err(failed)?;
    (job.gather(&mine)?.iter())
        .map(|own| serde_json::from_slice(own).map_err(failed))
        .collect()
}

/// Collective. What `find` gives for each of `items`. The ranks take a share each.
pub fn map<I, T: Serialize + DeserializeOwned>(
    job: &Job,
    items: &[I],
    mut find: impl FnMut(&I) -> Result<T>,
) -> Result<Vec<T>> {
    let start = |rank: usize| (items.len() * rank).div_ceil(job.ranks());
    let mine = (items[start(job.rank())..start(job.rank() + 1)].iter())
        .map(|item| job.check_cancelled().and_then(|()| find(item)))
        .collect::<Result<Vec<T>>>()?;
    Ok(gather(job, &mine)?.into_iter().flatten().collect())
}

/// Collective. What `find` gives on rank 0, where alone it runs.
pub fn from_first<T: Serialize + DeserializeOwned>(
    job: &Job,
    mut find: impl FnMut() -> Result<T>,
) -> Result<T> {
    Ok(map(job, &[()], |()| find())?.remove(0))
}
