//! The one place where a rank starts threads.

use std::{panic, thread};

use alchemist_sdk::{Job, Result};

use crate::native::threads;

/// Runs `work` on all `shares` at once: the first on this thread, and each other on a new one.
pub fn share<S: Send>(
    shares: impl IntoIterator<Item = S>,
    work: impl Fn(S) -> Result<()> + Sync,
) -> Result<()> {
    let (mut shares, work) = (shares.into_iter(), &work);
    let own = shares.next();
    let others = shares.map(|share| move || work(share));
    beside(others, || own.map_or(Ok(()), work))
}

/// As `share`, for `work` that calls BLAS, whose own threads are off unless there is one share.
pub fn share_blas<S: Send>(
    job: &Job,
    shares: Vec<S>,
    work: impl Fn(S) -> Result<()> + Sync,
) -> Result<()> {
    if shares.len() <= 1 {
        return share(shares, work);
    }
    threads::set(1);
    let outcome = share(shares, work);
    threads::set(job.threads());
    outcome
}

/// Runs each of `others` on a new thread, and `own` on this one, which alone may use the job. Its
/// error comes first.
pub fn beside(
    others: impl IntoIterator<Item = impl FnOnce() -> Result<()> + Send>,
    own: impl FnOnce() -> Result<()>,
) -> Result<()> {
    thread::scope(|scope| {
        let others: Vec<_> = others.into_iter().map(|task| scope.spawn(task)).collect();
        others.into_iter().fold(own(), |outcome, other| {
            let other = other.join();
            outcome.and(other.unwrap_or_else(|cause| panic::resume_unwind(cause)))
        })
    })
}
