//! The one thread of a rank that calls MPI. Between tasks it sleeps on a channel, and not in MPI.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, mpsc::Receiver};
use std::time::{Duration, Instant};

use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Group as _};

use super::saved::Copies;
use super::tasks::{Product, Turn};
use super::{Assignment, CommandId, GroupId, Outcome, Report, RoutineCall, Task, Worker};
use crate::error::{Error, Kind, Result, without_panic};
use crate::plugins::{Libraries, Threads};
use crate::team::Team;
use crate::traffic;
use crate::wire::{ContextId, Cost};

/// A failed rank tells the client by itself once it has waited this long for its peers.
const PROMPT: Duration = Duration::from_secs(1);
/// If it has left the routine, after this long they are taken to be stuck in MPI, from which
/// nothing brings a rank back.
const GRACE: Duration = Duration::from_secs(20);
/// The same for a rank that waits in a callback: its peers most likely compute, and will come.
const LONG_GRACE: Duration = Duration::from_secs(600);

pub enum Work {
    /// With what cancels it.
    Run(Assignment, Arc<AtomicBool>),
    Leave(GroupId),
}

/// The communicators of some ranks of one context.
pub struct Group {
    context: ContextId,
    pub ranks: Vec<usize>,
    private: SimpleCommunicator,
    pub for_plugins: SimpleCommunicator,
}

pub struct Executor<'a> {
    pub worker: &'a Worker,
    pub libraries: Libraries,
    pub threads: Threads,
    pub copies: Copies,
    /// Ends the server, with the reason.
    abandon: fn(&str) -> !,
}

impl<'a> Executor<'a> {
    pub fn new(
        worker: &'a Worker,
        libraries: Libraries,
        threads: Threads,
        abandon: fn(&str) -> !,
    ) -> Self {
        let copies = Copies::default();
        Self {
            worker,
            libraries,
            threads,
            copies,
            abandon,
        }
    }

    /// Runs tasks until the channel closes.
    pub fn run(mut self, world: &SimpleCommunicator, queue: Receiver<Work>) {
        let mut groups = HashMap::new();
        for work in queue {
            match work {
                Work::Leave(group) => _ = groups.remove(&group),
                Work::Run(assignment, cancel) => {
                    let Assignment {
                        id,
                        context,
                        group,
                        ranks,
                        task,
                    } = assignment;
                    let group = groups
                        .entry(group)
                        .or_insert_with(|| Group::new(world, context, &ranks));
                    let (result, cost) = self.complete(id, group, task, &cancel);
                    if result.is_err() {
                        // A failed routine may have left messages behind.
                        group.for_plugins = group.private.duplicate();
                    }
                    self.worker.report(Report::Ran(id, result, cost));
                }
            }
        }
    }

    /// Collective. Succeeds on all ranks or on none.
    fn complete(
        &mut self,
        id: CommandId,
        group: &Group,
        task: Task,
        cancel: &AtomicBool,
    ) -> (Result<Outcome>, Cost) {
        let (worker, rank, abandon) = (self.worker, self.worker.rank, self.abandon);
        let (title, may_stick) = match &task {
            Task::Call(RoutineCall {
                library,
                title,
                routine,
                ..
            }) => (
                Some(title.clone()),
                !self.libraries.get(library).always_agrees(routine),
            ),
            _ => (None, false),
        };
        let _running = title.as_deref().map(crate::pulse::enter);
        let attributed = |error: &Error| match &title {
            Some(title) if error.kind == Kind::Library => {
                error!(Library, "{title} failed on worker {rank}: {error}")
            }
            _ => error.clone(),
        };
        let (told, in_routine) = (Cell::new(false), Cell::new(false));
        let waiting = |error: &Error, waited: Duration| {
            if waited > PROMPT && error.kind != Kind::Stopped && !told.replace(true) {
                worker.report(Report::Failing(id, attributed(error)));
            }
            let grace = if in_routine.get() { LONG_GRACE } else { GRACE };
            if let Some(title) = title.as_ref().filter(|_| may_stick && waited > grace) {
                abandon(&format!(
                    "{title} failed on worker {rank} ({error}), and its other workers did not \
                     come to agree() within {} s; it must call agree() before MPI that a failed \
                     rank would miss, and can then declare ALCHEMIST_ALWAYS_AGREES to be waited for",
                    grace.as_secs()
                ));
            }
        };
        let team = Team::new(&group.private, cancel, &waiting).with_threads(self.threads.each);
        let start = Instant::now();
        worker.store.budget.restart_recent_peak();
        let turn = Turn {
            id,
            team: &team,
            store: &worker.store,
            group,
            in_routine: &in_routine,
        };
        let (product, traffic) = traffic::apart(|| without_panic(|| turn.perform(self, task)));
        let product = team.agree_on("end", product);
        let (agreements, waited) = team.agreements();
        let compute = product.as_ref().map_or(Duration::ZERO, |made| made.compute);
        let cost = Cost {
            rank,
            redistribute: start.elapsed().saturating_sub(compute).as_secs_f64(),
            compute: compute.as_secs_f64(),
            mpi: traffic.seconds,
            waiting: waited.as_secs_f64(),
            messages: traffic.messages,
            bytes_sent: traffic.bytes_sent,
            bytes_received: traffic.bytes_received,
            agreements,
            peak_memory: worker.store.budget.recent_peak(),
        };
        let keep = |Product {
                        outcome, arrays, ..
                    }| {
            for (handle, array) in arrays {
                worker.keep(group.context, handle, array);
            }
            if team.rank() == 0 {
                outcome
            } else {
                Outcome::Nothing
            }
        };
        (product.map(keep).map_err(|error| attributed(&error)), cost)
    }
}

impl Group {
    /// Collective over `ranks` alone.
    fn new(world: &SimpleCommunicator, context: ContextId, ranks: &[usize]) -> Self {
        let members: Vec<_> = ranks.iter().map(|&rank| rank as i32).collect();
        let private = world.split_by_subgroup(&world.group().include(&members));
        let private = private.expect("this rank is in the group");
        Self {
            context,
            ranks: ranks.into(),
            for_plugins: private.duplicate(),
            private,
        }
    }
}
