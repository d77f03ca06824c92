//! Gives tasks their turn on the ranks, and sees each to its end.
//!
//! A task starts only when all its ranks are idle, so no rank waits in MPI for a busy one. Turns
//! are taken in rank order, so overlapping groups cannot deadlock, and disjoint ones do not meet.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::oneshot;

use super::context::{self, Context, Held};
use crate::error::{Error, Kind, Result};
use crate::wire::{Command, Notice, Outcome, Record, Report, Task};

pub type Progress = crate::wire::Notices;

impl Context {
    /// Runs `task` on the context's ranks. Dropping the future cancels it, as does closing the
    /// context. `inputs` are kept until every rank has ended it. `adopt` takes charge of what it
    /// made, even if no one is waiting any more, and gets the record of its time and costs.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        task: Task,
        inputs: Vec<Arc<Held>>,
        progress: Option<Progress>,
        adopt: impl FnOnce(Outcome, Record) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let run = async {
            let mut turns = Vec::new();
            for &rank in &self.ranks {
                turns.push(self.pool.turns[rank].clone().lock_owned().await);
            }
            let (context, (answer, answered)) = (self.clone(), oneshot::channel());
            tokio::spawn(async move {
                let mut answer = Some(answer);
                let result = context
                    .supervise(task, progress, &mut answer)
                    .await
                    .and_then(|(outcome, record)| adopt(outcome, record));
                drop(inputs);
                _ = answer.map(|answer| answer.send(result));
                drop(turns);
            });
            answered.await.expect("the supervisor always answers")
        };
        tokio::select! {
            biased;
            () = self.until_closed() => Err(context::closed()),
            result = run => result,
        }
    }

    /// Gives the first rank's outcome, or the error of the lowest rank that has one of its own.
    /// Takes `answer` if it uses it early, or finds that no one is waiting.
    async fn supervise<T>(
        &self,
        task: Task,
        progress: Option<Progress>,
        answer: &mut Option<oneshot::Sender<Result<T>>>,
    ) -> Result<(Outcome, Record)> {
        let (pool, ranks, start) = (&self.pool, &self.ranks, Instant::now());
        let mut inbox = pool.post(ranks, |id| Command::Run {
            id,
            context: self.id,
            ranks: ranks.clone(),
            task,
        });
        let (mut results, mut costs) = (Vec::new(), Vec::new());
        while results.len() < ranks.len() {
            let report = tokio::select! {
                report = inbox.next() => Some(report?),
                () = abandoned(answer) => None,
            };
            match report {
                Some((rank, Report::Ran(_, result, cost))) => {
                    results.push((rank, result));
                    costs.push(cost);
                }
                Some((_, Report::Progress(_, fraction))) => progress
                    .iter()
                    .for_each(|to| _ = to.send(Notice::Progress(fraction))),
                Some((_, Report::Failing(_, error))) => {
                    _ = answer.take().map(|answer| answer.send(Err(error)));
                    pool.send(ranks, Command::Cancel(inbox.id));
                }
                Some(_) => {}
                None => {
                    *answer = None;
                    pool.send(ranks, Command::Cancel(inbox.id));
                }
            }
        }
        let precedence = |result: &Result<Outcome>| match result {
            Err(Error {
                kind: Kind::Stopped,
                ..
            }) => 1,
            Err(_) => 0,
            Ok(_) => 2,
        };
        let (_, result) = results
            .into_iter()
            .min_by_key(|(rank, result)| (precedence(result), *rank))
            .expect("a context has ranks");
        let outcome = result.map_err(|error| match error.kind {
            Kind::Stopped => Error {
                kind: Kind::Library,
                ..error
            },
            _ => error,
        })?;
        costs.sort_by_key(|cost| cost.rank);
        let record = Record {
            seconds: start.elapsed().as_secs_f64(),
            ranks: costs,
            ..Record::default()
        };
        Ok((outcome, record))
    }
}

/// Resolves when whoever waited for the answer has stopped waiting.
async fn abandoned<T>(answer: &mut Option<oneshot::Sender<T>>) {
    match answer {
        Some(answer) => answer.closed().await,
        None => std::future::pending().await,
    }
}
