//! Running tasks on a rank's threads, while its own thread takes their results and hears a cancel.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use alchemist_sdk::{Error, Job, Result};

const POLL: Duration = Duration::from_millis(50);
/// Items of a stream that may wait for each thread, so that none runs dry while the rank's is busy.
const DEPTH: usize = 4;

thread_local! {
    static STOPPED: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
}

/// Fails in a task whose result is no longer wanted. A long task calls it between its steps.
pub fn check_cancelled() -> Result<()> {
    match STOPPED.with(|flag| flag.get().is_some_and(|flag| flag.load(Relaxed))) {
        true => Err(Error::library("the call was cancelled")),
        false => Ok(()),
    }
}

/// Does `work` on each of `tasks`, which may be long, and take the call through `progress`. Each
/// thread has one `state`. The failure of the earliest task is returned.
pub fn run<T: Send, S>(
    job: &Job,
    progress: Range<f64>,
    tasks: Vec<T>,
    state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) -> Result<()> + Sync,
) -> Result<()> {
    let step = (progress.end - progress.start) / tasks.len() as f64;
    let mut done = progress.start;
    let outcome = spread(job, usize::MAX, tasks.into_iter(), state, work, |outcome| {
        done += step;
        job.progress(done);
        job.check_cancelled().and(outcome)
    });
    job.check_cancelled().and(outcome)
}

/// Gives `keep` what `map` makes of each of `inputs`, in order, until it fails. Each is brief, and
/// only a few are in memory. Only `map` leaves the rank's thread.
pub fn stream<I: Send, O: Send, E>(
    job: &Job,
    mut inputs: impl Iterator<Item = I>,
    map: impl Fn(I) -> O + Sync,
    mut keep: impl FnMut(O) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    match job.threads() {
        1 => inputs.try_for_each(|input| keep(map(input))),
        threads => spread(job, DEPTH * threads, inputs, || (), |(), i| map(i), keep),
    }
}

/// At most `ahead` inputs have been taken and not yet kept.
fn spread<I: Send, O: Send, S, E>(
    job: &Job,
    ahead: usize,
    inputs: impl Iterator<Item = I>,
    state: impl Fn() -> S + Sync,
    map: impl Fn(&mut S, I) -> O + Sync,
    mut keep: impl FnMut(O) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    let (queue, queued) = mpsc::channel::<(I, mpsc::Sender<O>)>();
    let (queued, stopped) = (Mutex::new(queued), Arc::new(AtomicBool::new(false)));
    let ended = AtomicBool::new(false);
    let next = || queued.lock().ok()?.recv().ok();
    let serve = || {
        STOPPED.with(|flag| _ = flag.set(Arc::clone(&stopped)));
        let mut state = state();
        while let Some((input, answer)) = next().filter(|_| !ended.load(Relaxed)) {
            _ = answer.send(map(&mut state, input));
        }
    };
    thread::scope(|scope| {
        // The threads end when this is dropped, also by a panic.
        let queue = queue;
        let (mut inputs, mut answers, mut threads) = (inputs.fuse(), VecDeque::new(), 0);
        let outcome = loop {
            for input in inputs.by_ref().take(ahead - answers.len()) {
                if threads < job.threads() {
                    scope.spawn(serve);
                    threads += 1;
                }
                let (answer, answered) = mpsc::channel();
                _ = queue.send((input, answer));
                answers.push_back(answered);
            }
            match answers.front().map(|first| first.recv_timeout(POLL)) {
                None => break Ok(()),
                Some(Ok(output)) => match keep(output) {
                    Ok(()) => drop(answers.pop_front()),
                    failure => break failure,
                },
                Some(Err(RecvTimeoutError::Timeout)) => {
                    stopped.store(job.check_cancelled().is_err(), Relaxed);
                }
                Some(Err(RecvTimeoutError::Disconnected)) => panic!("a task has panicked"),
            }
        };
        ended.store(true, Relaxed);
        stopped.store(true, Relaxed);
        outcome
    })
}
