//! What this rank's MPI thread is doing, for whoever must explain its death.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pulse {
    /// As `library.routine`.
    pub routine: Option<String>,
    /// Whether any call, send, save or load has succeeded since the start. Only rank 0 knows.
    pub has_served: bool,
}

static PULSE: LazyLock<watch::Sender<Pulse>> = LazyLock::new(watch::Sender::default);

/// The routine counts as running until this is dropped.
pub struct Running(());

pub fn enter(routine: &str) -> Running {
    PULSE.send_modify(|pulse| pulse.routine = Some(routine.into()));
    Running(())
}

impl Drop for Running {
    fn drop(&mut self) {
        PULSE.send_modify(|pulse| pulse.routine = None);
    }
}

pub fn note_service() {
    PULSE.send_if_modified(|pulse| !std::mem::replace(&mut pulse.has_served, true));
}

pub fn routine() -> Option<String> {
    PULSE.borrow().routine.clone()
}

pub fn changes() -> watch::Receiver<Pulse> {
    PULSE.subscribe()
}
