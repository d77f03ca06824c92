//! Gives tasks their turn on the ranks, and sees each to its end.
//!
//! A task starts only when all its ranks are idle, so no rank waits in MPI for a busy one. Turns
//! are taken in rank order, so overlapping groups cannot deadlock, and disjoint ones do not meet.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::{OwnedMutexGuard, oneshot};

use super::activity::{Waiting, Watch};
use super::context::{self, Context};
use super::group::{Group, Held};
use crate::error::{Error, Kind, Result};
use crate::wire::{Notices, Record};
use crate::worker::{Assignment, Command, Outcome, Report, Task};

/// A task, and how to run it.
pub struct Errand {
    pub task: Task,
    pub group: Arc<Group>,
    /// They are kept until every rank has ended the task.
    pub inputs: Vec<Arc<Held>>,
    pub notices: Option<Notices>,
    /// Whether no other task may run meanwhile, on any rank.
    pub alone: bool,
}

impl Errand {
    pub fn new(task: Task, group: &Arc<Group>, inputs: Vec<Arc<Held>>) -> Self {
        Self {
            task,
            group: group.clone(),
            inputs,
            notices: None,
            alone: false,
        }
    }
}

impl Context {
    /// Dropping the future cancels the task, as does closing the context. `adopt` takes charge of
    /// what it made, even if no one is waiting any more, and gets the record of its time and costs.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        errand: Errand,
        adopt: impl FnOnce(Outcome, Record) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let run = async {
            let turns = self.take_turns(&errand).await?;
            let (context, (answer, answered)) = (self.clone(), oneshot::channel());
            tokio::spawn(async move {
                let (mut answer, inputs) = (Some(answer), errand.inputs.clone());
                let (name, ranks) = (errand.task.name(), &errand.group.ranks);
                let watch = Watch::begin(&context.pool, context.id, name, ranks);
                let result = context.see_through(errand, &watch, &mut answer).await;
                watch.end(result.as_ref().map(|(_, record)| &record.method[..]));
                let result = result.and_then(|(outcome, record)| adopt(outcome, record));
                drop(inputs);
                _ = answer.map(|answer| answer.send(result));
                drop(turns);
            });
            answered.await.expect("its task always answers")
        };
        tokio::select! {
            biased;
            () = self.until_closed() => Err(context::closed()),
            result = run => result,
        }
    }

    async fn take_turns(&self, errand: &Errand) -> Result<Vec<OwnedMutexGuard<()>>> {
        let (_waiting, mut turns) = (Waiting::new(&self.pool), Vec::new());
        for (rank, turn) in self.pool.turns.iter().enumerate() {
            if errand.alone || errand.group.ranks.binary_search(&rank).is_ok() {
                turns.push(turn.clone().lock_owned().await);
            }
        }
        // Turns also come free when a rank dies, and the next task must not be blamed for that.
        self.pool.check_running()?;
        if let Some(notices) = errand.notices.as_ref().filter(|_| errand.alone) {
            notices.started().await;
        }
        Ok(turns)
    }

    /// Gives the first rank's outcome, or the error of the lowest rank that has one of its own.
    /// Takes `answer` if it uses it early, or finds that no one is waiting.
    async fn see_through<T>(
        &self,
        errand: Errand,
        watch: &Watch,
        answer: &mut Option<oneshot::Sender<Result<T>>>,
    ) -> Result<(Outcome, Record)> {
        let (pool, ranks, start) = (&self.pool, &errand.group.ranks, Instant::now());
        let name = errand.task.name().into();
        let mut inbox = pool.post(ranks, |id| {
            Command::Run(Assignment {
                id,
                context: self.id,
                group: errand.group.id,
                ranks: ranks.clone(),
                task: errand.task,
            })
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
                Some((_, Report::Progress(_, fraction))) => {
                    watch.progress(fraction);
                    if let Some(notices) = &errand.notices {
                        notices.progress(fraction);
                    }
                }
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
            .expect("a group has ranks");
        let outcome = result.map_err(|error| match error.kind {
            Kind::Stopped => Error {
                kind: Kind::Library,
                ..error
            },
            _ => error,
        })?;
        costs.sort_by_key(|cost| cost.rank);
        let mut record = Record {
            name,
            seconds: start.elapsed().as_secs_f64(),
            ranks: costs,
            ..Record::default()
        };
        if let Outcome::Called { method, flops, .. } = &outcome {
            (record.method, record.flops) = (method.clone(), *flops);
        }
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
