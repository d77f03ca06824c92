//! What every rank does: holds rows, moves them over sockets, and runs the coordinator's commands.

mod checksum;
mod commands;
mod disk;
mod executor;
mod fetch;
mod messages;
mod receive;
mod regroup;
mod saved;
mod stretch;
mod tasks;

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::mpsc;

pub use commands::Commands;
pub use executor::{Executor, Work};
pub use fetch::get;
pub use messages::{
    Assignment, Command, CommandId, GroupId, Outcome, Report, RoutineCall, Stored, Task,
};
pub use receive::Receiver;
pub use regroup::Seats;
pub use saved::{Folder, Name, Save};

use crate::store::{Array, Handle, Store};
use crate::wire::{ContextId, Identity};

/// What a rank's socket tasks and its MPI thread share.
pub struct Worker {
    pub rank: usize,
    pub identity: Identity,
    pub store: Store,
    reports: mpsc::UnboundedSender<Report>,
    pieces: AtomicU64,
    /// In whose profile a fetch of each array belongs.
    owners: Mutex<HashMap<Handle, ContextId>>,
}

impl Worker {
    pub fn new(
        rank: usize,
        identity: Identity,
        store: Store,
        reports: mpsc::UnboundedSender<Report>,
    ) -> Self {
        Self {
            rank,
            identity,
            store,
            reports,
            pieces: 0.into(),
            owners: Mutex::default(),
        }
    }

    fn owners(&self) -> MutexGuard<'_, HashMap<Handle, ContextId>> {
        self.owners.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn keep(&self, context: ContextId, handle: Handle, array: Array) {
        self.owners().insert(handle, context);
        self.store.insert(handle, array);
    }

    fn free(&self, handle: Handle) {
        self.store.free(handle);
        self.owners().remove(&handle);
    }

    pub fn report(&self, report: Report) {
        // The link is gone only when the process is about to end.
        _ = self.reports.send(report);
    }
}
