//! The supervisor's links to the ranks. They tell which one died first, and in what; and a rank
//! ends when its link does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde_json::json;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::error::Result;
use crate::launch::Fault;
use crate::pulse::Pulse;
use crate::wire::{Connection, Link, Loss, Patience, WorkerFacts, Workers};

/// Between two looks at a rank, so that a stream of short calls costs it next to nothing.
const REST: Duration = Duration::from_millis(100);
/// A worker that takes longer to reach from here is left to the coordinator to watch.
const REACH: Patience = Patience(2.0);

#[derive(Default)]
pub struct Watchers {
    pub workers: Vec<WorkerFacts>,
    links: JoinSet<Fault>,
    has_served: Arc<AtomicBool>,
}

impl Watchers {
    pub async fn open(connection: &Connection) -> Result<Self> {
        let mut leader = connection.link().await?;
        let Workers { workers } = leader.ask(&json!({ "op": "workers" })).await?;
        let mut opening = JoinSet::new();
        for WorkerFacts { address, .. } in workers[1..].iter().cloned() {
            let connection = connection.clone();
            opening.spawn(async move {
                let link = REACH
                    .within(connection.link_to(&address.address, address.port))
                    .await;
                Some((address.rank, link?.ok()?))
            });
        }
        let mut watchers = Self {
            workers,
            ..Self::default()
        };
        let others = opening.join_all().await.into_iter().flatten();
        for (rank, mut link) in others.chain([(0, leader)]) {
            // Only with this is the rank's life tied to the link.
            let _: Pulse = link.ask(&json!({ "op": "watch" })).await?;
            watchers
                .links
                .spawn(watch(link, rank, watchers.has_served.clone()));
        }
        tracing::info!(workers = watchers.links.len(), "watching");
        Ok(watchers)
    }

    /// Whether any client's work has succeeded.
    pub fn has_served(&self) -> bool {
        self.has_served.load(Relaxed)
    }

    /// Links end in the order in which their ranks did, and so do their tasks.
    pub async fn first_fault(&mut self) -> Option<Fault> {
        self.links.join_next().await?.ok()
    }

    /// Tells the ranks to exit.
    pub fn close(&mut self) {
        self.links.abort_all();
    }
}

async fn watch(mut link: Link, rank: usize, has_served: Arc<AtomicBool>) -> Fault {
    let mut routine = None;
    while let Ok(pulse) = link.ask::<Pulse>(&json!({ "op": "watch" })).await {
        has_served.fetch_or(pulse.has_served, Relaxed);
        if pulse.routine.is_some() && pulse.routine != routine {
            tracing::debug!(worker = rank, seen = pulse.routine, "a routine runs");
        }
        routine = pulse.routine;
        // Or a kill soon after the job's first work would hide that work.
        if !has_served.load(Relaxed) {
            continue;
        }
        tokio::select! {
            () = sleep(REST) => {}
            () = link.reader.closed() => break,
        }
    }
    Fault {
        routine,
        ..Fault::of_lost(rank, Loss::of(&link.reader))
    }
}
