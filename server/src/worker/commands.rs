//! A worker's side of the coordinator's commands. Only tasks that need MPI go to the MPI thread,
//! so the rest is answered while a routine runs.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc::Sender};

use super::stretch::total_bytes;
use super::{Command, CommandId, Outcome, Report, Work, Worker};
use crate::store::Handle;
use crate::wire::Usage;

/// An array this small is never in a file, so freeing it is not worth a change of thread.
const SMALL_BYTES: u64 = 4 << 10;

pub struct Commands<'a> {
    worker: &'a Worker,
    executor: Sender<Work>,
    /// The latest task, and what cancels it.
    running: Option<(CommandId, Arc<AtomicBool>)>,
}

impl<'a> Commands<'a> {
    pub fn new(worker: &'a Worker, executor: Sender<Work>) -> Self {
        Self {
            worker,
            executor,
            running: None,
        }
    }

    /// Says whether more commands will follow.
    pub fn obey(&mut self, command: Command) -> bool {
        let (worker, store) = (self.worker, &self.worker.store);
        match command {
            Command::Stage(id, handle, spec) => {
                store.begin_upload(handle, spec);
                worker.report(Report::Done(id, Outcome::Nothing));
            }
            Command::Free(handle) if self.is_small(handle) => worker.free(handle),
            Command::Free(handle) => worker.on_disk_blocking(|| worker.free(handle)),
            Command::Usage(id) => {
                let usage = Usage {
                    memory_used: store.budget.used(),
                    memory_peak: store.budget.peak(),
                    spilled: store.budget.spilled(),
                };
                worker.report(Report::Done(id, Outcome::Usage(usage)));
            }
            Command::Run(assignment) => {
                let cancel = Arc::new(AtomicBool::new(false));
                self.running = Some((assignment.id, cancel.clone()));
                _ = self.executor.send(Work::Run(assignment, cancel));
            }
            Command::Cancel(id) => self.cancel_if(|running| running == id),
            Command::Leave(group) => _ = self.executor.send(Work::Leave(group)),
            Command::Exit => {
                self.cancel_if(|_| true);
                return false;
            }
        }
        true
    }

    fn is_small(&self, handle: Handle) -> bool {
        let array = self.worker.store.array(handle);
        array.is_ok_and(|array| total_bytes(&array) <= SMALL_BYTES)
    }

    fn cancel_if(&self, chosen: impl Fn(CommandId) -> bool) {
        if let Some((_, cancel)) = self.running.as_ref().filter(|task| chosen(task.0)) {
            cancel.store(true, Relaxed);
        }
    }
}
