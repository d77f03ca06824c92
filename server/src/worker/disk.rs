//! Keeps work that may wait for the disk, on a worker that spills, from silencing its sockets.

use tokio::task;

use super::Worker;

impl Worker {
    /// The calling task stays awake meanwhile, and so can send heartbeats.
    pub(super) async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        if !self.store.budget.spills() {
            return work();
        }
        let done = task::spawn_blocking(work).await;
        done.unwrap_or_else(|cause| std::panic::resume_unwind(cause.into_panic()))
    }

    /// For a task that sends no heartbeats. Only the others go on.
    pub(super) fn on_disk_blocking(&self, work: impl FnOnce()) {
        match self.store.budget.spills() {
            true => task::block_in_place(work),
            false => work(),
        }
    }
}
