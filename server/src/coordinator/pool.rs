//! The coordinator's links to the workers.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::{mpsc, watch};

use super::activity::Activity;
use super::journal::Journal;
use super::lock;
use super::uploads::Router;
use crate::error::{Error, Result};
use crate::store::Handle;
use crate::wire::{Address, ContextId, Done, Link, Loss, Patience, Process, Usage};
use crate::worker::{Command, CommandId, Outcome, Report};

/// Why the server ends.
#[derive(Clone, Copy, Debug)]
pub enum Ending {
    Stopped,
    Lost { rank: usize, loss: Loss },
}

/// One worker's commands.
type Queue = mpsc::UnboundedReceiver<Arc<Command>>;

pub struct Member {
    pub address: Address,
    pub process: Process,
    commands: mpsc::UnboundedSender<Arc<Command>>,
}

pub struct Pool {
    members: Vec<OnceLock<Member>>,
    /// Each is held by the task that runs on that rank. Waiters are served oldest first.
    pub(super) turns: Vec<Arc<tokio::sync::Mutex<()>>>,
    pub(super) routers: Mutex<HashMap<Handle, Router>>,
    pub(super) journals: Mutex<HashMap<ContextId, Journal>>,
    pub(super) activity: Mutex<Activity>,
    inboxes: Mutex<HashMap<CommandId, mpsc::UnboundedSender<(usize, Report)>>>,
    numbers: AtomicU64,
    joined: watch::Sender<usize>,
    ending: watch::Sender<Option<Ending>>,
}

/// Receives the reports on one command, with their ranks.
pub struct Inbox<'a> {
    pool: &'a Pool,
    pub id: CommandId,
    reports: mpsc::UnboundedReceiver<(usize, Report)>,
}

impl Inbox<'_> {
    pub async fn next(&mut self) -> Result<(usize, Report)> {
        tokio::select! {
            biased;
            ending = self.pool.ended() => Err(ending.error()),
            Some(report) = self.reports.recv() => Ok(report),
        }
    }
}

impl Drop for Inbox<'_> {
    fn drop(&mut self) {
        lock(&self.pool.inboxes).remove(&self.id);
    }
}

impl Ending {
    pub fn error(self) -> Error {
        match self {
            Self::Stopped => error!(Lost, "the server was stopped"),
            Self::Lost { rank, loss } => {
                let how = if loss == Loss::Silent {
                    "fell silent"
                } else {
                    "died"
                };
                error!(
                    Lost,
                    "worker {rank} {how}, and the server's arrays are lost"
                )
            }
        }
    }
}

impl Pool {
    pub fn new(size: usize) -> Self {
        Self {
            members: (0..size).map(|_| OnceLock::new()).collect(),
            turns: (0..size).map(|_| Arc::default()).collect(),
            routers: Mutex::default(),
            journals: Mutex::default(),
            activity: Mutex::default(),
            inboxes: Mutex::default(),
            numbers: 1.into(),
            joined: watch::Sender::new(0),
            ending: watch::Sender::new(None),
        }
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    pub fn ranks(&self) -> Vec<usize> {
        (0..self.size()).collect()
    }

    pub fn member(&self, rank: usize) -> &Member {
        self.members[rank]
            .get()
            .expect("no request is answered before all workers have joined")
    }

    /// The first of `count` numbers that nothing has had, for handles and commands.
    pub fn numbers(&self, count: u64) -> u64 {
        self.numbers.fetch_add(count, Relaxed)
    }

    pub async fn complete(&self) {
        _ = self
            .joined
            .subscribe()
            .wait_for(|&joined| joined == self.size())
            .await;
    }

    /// The first reason given stands.
    pub fn end(&self, ending: Ending) {
        self.ending
            .send_modify(|current| _ = current.get_or_insert(ending));
    }

    pub fn check_running(&self) -> Result<()> {
        (*self.ending.borrow()).map_or(Ok(()), |ending| Err(ending.error()))
    }

    pub async fn ended(&self) -> Ending {
        let ending = self
            .ending
            .subscribe()
            .wait_for(Option::is_some)
            .await
            .map(|ending| *ending);
        ending.ok().flatten().expect("the pool holds the sender")
    }

    /// Serves a worker's link for as long as it lasts.
    pub async fn join(
        &self,
        mut link: Link,
        patience: Patience,
        address: Address,
        process: Process,
    ) {
        let rank = address.rank;
        let queue = match self.seat(address, process) {
            Ok(queue) => queue,
            Err(error) => return link.refuse(error).await,
        };
        _ = link.reply(Ok(Done {})).await;
        let hear = |report| {
            self.hear(rank, report);
            true
        };
        if let Err(loss) = link.converse(patience, queue, hear).await {
            self.end(Ending::Lost { rank, loss });
        }
    }

    /// Takes in the worker of this process, which needs no link, and gives its commands.
    pub fn join_here(
        self: &Arc<Self>,
        mut reports: mpsc::UnboundedReceiver<Report>,
        address: Address,
        process: Process,
    ) -> Result<Queue> {
        let (pool, rank) = (self.clone(), address.rank);
        tokio::spawn(async move {
            while let Some(report) = reports.recv().await {
                pool.hear(rank, report);
            }
        });
        self.seat(address, process)
    }

    fn seat(&self, address: Address, process: Process) -> Result<Queue> {
        let (rank, (commands, queue)) = (address.rank, mpsc::unbounded_channel());
        let member = Member {
            address,
            process,
            commands,
        };
        let place = self.members.get(rank);
        ensure!(
            place.is_some_and(|place| place.set(member).is_ok()),
            Protocol,
            "the server has no place for a worker {rank}"
        );
        self.joined.send_modify(|joined| *joined += 1);
        Ok(queue)
    }

    fn hear(&self, rank: usize, report: Report) {
        match report {
            Report::Done(id, _)
            | Report::Ran(id, ..)
            | Report::Failing(id, _)
            | Report::Progress(id, _) => {
                if let Some(inbox) = lock(&self.inboxes).get(&id) {
                    _ = inbox.send((rank, report));
                }
            }
            Report::Staged {
                handle,
                rows,
                bytes,
            } => {
                lock(&self.activity).bytes_received += bytes;
                lock(&self.routers)
                    .entry(handle)
                    .and_modify(|router| router.staged(rank, rows, bytes));
            }
            Report::Fetched(context, part) => {
                lock(&self.activity).bytes_sent += part.bytes;
                self.with_journal(context, |journal| journal.add_to_fetch(rank, part));
            }
            Report::Signalled => self.end(Ending::Stopped),
        }
    }

    /// Does nothing once the context is gone.
    pub(super) fn with_journal<T>(
        &self,
        context: ContextId,
        act: impl FnOnce(&mut Journal) -> T,
    ) -> Option<T> {
        lock(&self.journals).get_mut(&context).map(act)
    }

    pub fn send(&self, ranks: &[usize], command: Command) {
        let command = Arc::new(command);
        for member in ranks.iter().filter_map(|&rank| self.members[rank].get()) {
            _ = member.commands.send(command.clone());
        }
    }

    /// Sends a command that the workers report on.
    pub fn post(&self, ranks: &[usize], command: impl FnOnce(CommandId) -> Command) -> Inbox<'_> {
        let (id, (sender, reports)) = (CommandId(self.numbers(1)), mpsc::unbounded_channel());
        lock(&self.inboxes).insert(id, sender);
        self.send(ranks, command(id));
        Inbox {
            pool: self,
            id,
            reports,
        }
    }

    /// Sends a command that needs no turn, and gives the outcomes in rank order.
    pub async fn ask(
        &self,
        ranks: &[usize],
        command: impl FnOnce(CommandId) -> Command,
    ) -> Result<Vec<Outcome>> {
        let mut inbox = self.post(ranks, command);
        let mut outcomes = std::collections::BTreeMap::new();
        while outcomes.len() < ranks.len() {
            if let (rank, Report::Done(_, outcome)) = inbox.next().await? {
                outcomes.insert(rank, outcome);
            }
        }
        Ok(outcomes.into_values().collect())
    }

    /// Resolves once `ranks` have acted on every command sent so far.
    pub async fn settle(&self, ranks: &[usize]) -> Result<()> {
        self.usage(ranks).await.map(drop)
    }

    /// As of after every command sent so far.
    pub async fn usage(&self, ranks: &[usize]) -> Result<Vec<Usage>> {
        let usage = |outcome| match outcome {
            Outcome::Usage(usage) => usage,
            other => unreachable!("{other:?} in answer to Usage"),
        };
        Ok(self
            .ask(ranks, Command::Usage)
            .await?
            .into_iter()
            .map(usage)
            .collect())
    }
}
