//! The one thread of a rank that calls MPI. Between tasks it sleeps on a channel, and not in MPI.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, mpsc::Receiver};
use std::time::{Duration, Instant};

use mpi::topology::SimpleCommunicator;
use mpi::traits::{AsRaw, Communicator, Group as _};

use super::Worker;
use super::checksum::checksum;
use crate::error::{Error, Kind, Result, without_panic};
use crate::layout;
use crate::plugins::{Call, Libraries, Returned, Threads};
use crate::store::{Array, Handle};
use crate::team::Team;
use crate::traffic;
use crate::wire::{CommandId, ContextId, Cost, GroupId, Outcome, Report, Stored, Task};

/// A failed rank tells the client by itself once it has waited this long for its peers.
const PROMPT: Duration = Duration::from_secs(1);
/// If it has left the routine, after this long they are taken to be stuck in MPI, from which
/// nothing brings a rank back.
const GRACE: Duration = Duration::from_secs(20);
/// The same for a rank that waits in a callback: its peers most likely compute, and will come.
const LONG_GRACE: Duration = Duration::from_secs(600);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

pub enum Work {
    Run {
        id: CommandId,
        context: ContextId,
        group: GroupId,
        ranks: Vec<usize>,
        task: Task,
        cancel: Arc<AtomicBool>,
    },
    Leave(GroupId),
}

/// The communicators of some ranks of one context.
struct Group {
    context: ContextId,
    private: SimpleCommunicator,
    for_plugins: SimpleCommunicator,
}

pub struct Executor<'a> {
    pub worker: &'a Worker,
    pub libraries: Libraries,
    pub threads: Threads,
    /// Ends the server, with the reason.
    pub abandon: fn(&str) -> !,
}

/// What a task gives on one rank.
struct Product {
    outcome: Outcome,
    /// To keep if it succeeded on all ranks.
    arrays: Vec<(Handle, Array)>,
    /// The time in a routine, less its conversions. The rest of a task's is redistribution.
    compute: Duration,
}

impl Executor<'_> {
    /// Runs tasks until the channel closes.
    pub fn run(mut self, world: &SimpleCommunicator, queue: Receiver<Work>) {
        let mut groups = HashMap::new();
        for work in queue {
            match work {
                Work::Leave(group) => _ = groups.remove(&group),
                Work::Run {
                    id,
                    context,
                    group,
                    ranks,
                    task,
                    cancel,
                } => {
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
            Task::Call {
                library,
                title,
                routine,
                ..
            } => (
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
        let (product, traffic) =
            traffic::apart(|| without_panic(|| self.perform(id, &team, group, task, &in_routine)));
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

    fn perform(
        &mut self,
        id: CommandId,
        team: &Team,
        group: &Group,
        task: Task,
        in_routine: &Cell<bool>,
    ) -> Result<Product> {
        let store = &self.worker.store;
        let describe = |handle, array: &Array, summed: bool| {
            let sum = || checksum(team, &store.budget.account("a checksum"), array);
            Ok(Stored::of(handle, array, summed.then(sum).transpose()?))
        };
        match task {
            Task::Commit {
                handle,
                commit,
                checksum,
            } => {
                let account = store
                    .budget
                    .account("putting the rows that were sent in order");
                let array = layout::assemble(team, &account, store.take_upload(handle)?, &commit)?;
                Ok(Product {
                    outcome: Outcome::Made(describe(handle, &array, checksum)?),
                    arrays: vec![(handle, array)],
                    compute: Duration::ZERO,
                })
            }
            Task::Load(source) => {
                let key = self.libraries.load(&source)?;
                let versions = team.gather_one(crate::team::digest(&key))?;
                let same = versions.iter().all(|&version| version == versions[0]);
                ensure!(
                    same,
                    Library,
                    "the workers see different files at that path; copy one build to every host"
                );
                let description = self.libraries.get(&key).description.clone();
                Ok(Product {
                    outcome: Outcome::Loaded(key, description),
                    arrays: Vec::new(),
                    compute: Duration::ZERO,
                })
            }
            Task::Call {
                library,
                title,
                routine,
                arguments,
                outputs: first,
                checksum,
            } => {
                let reported = Cell::new(Instant::now());
                let progress = |fraction: f64| {
                    if team.rank() == 0
                        && reported.get().elapsed() > PROGRESS_INTERVAL
                        && !fraction.is_nan()
                    {
                        reported.set(Instant::now());
                        self.worker
                            .report(Report::Progress(id, fraction.clamp(0.0, 1.0)));
                    }
                };
                let call = Call {
                    plugin: self.libraries.get(&library),
                    routine: &routine,
                    title: &title,
                    store,
                    // SAFETY: the communicator is alive, and this is the MPI thread.
                    comm: unsafe { mpi::ffi::RSMPI_Comm_c2f(group.for_plugins.as_raw()) },
                    threads: self.threads,
                    progress: &progress,
                    in_routine,
                };
                let Returned {
                    outputs,
                    method,
                    flops,
                    compute,
                } = call.run(team, arguments)?;
                let mut arrays = Vec::new();
                let mut keep = |array| {
                    let handle = Handle(first.0 + arrays.len() as u64);
                    let stored = describe(handle, &array, checksum)?;
                    arrays.push((handle, array));
                    Ok(stored)
                };
                let outputs = outputs
                    .into_iter()
                    .map(|output| output.map(&mut keep))
                    .collect::<Result<_>>()?;
                Ok(Product {
                    outcome: Outcome::Called {
                        outputs,
                        method,
                        flops,
                    },
                    arrays,
                    compute,
                })
            }
        }
    }
}

impl Group {
    /// Collective over `ranks` alone.
    fn new(world: &SimpleCommunicator, context: ContextId, ranks: &[usize]) -> Self {
        let ranks: Vec<_> = ranks.iter().map(|&rank| rank as i32).collect();
        let private = world.split_by_subgroup(&world.group().include(&ranks));
        let private = private.expect("this rank is in the group");
        Self {
            context,
            for_plugins: private.duplicate(),
            private,
        }
    }
}
