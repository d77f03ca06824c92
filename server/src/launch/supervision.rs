//! What a supervisor and its ranks say to each other through the launcher, which carries standard
//! input to rank 0 and standard output back from any host.

use std::fmt;
use std::io::Write;
use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::{Error, Result};
use crate::wire::{Identity, Loss, Place};

/// Plugins and the launcher print there too.
const MARK: &str = "alchemist-note:";
const SILENT: &str = "fell silent (it is suspended, or cut off)";

static SUPERVISED: AtomicBool = AtomicBool::new(false);

/// What lasts from one job to the next. It holds secrets, so it goes by standard input.
#[derive(Serialize, Deserialize)]
pub struct Handover {
    pub identity: Identity,
    /// Where the last job listened.
    pub place: Option<Place>,
}

impl Handover {
    pub fn receive() -> Result<Self> {
        let mut line = String::new();
        _ = std::io::stdin().read_line(&mut line);
        serde_json::from_str(&line).map_err(|_| {
            error!(
                Input,
                "the launcher must pass its standard input on to rank 0"
            )
        })
    }
}

/// Why a job ends.
#[derive(Serialize, Deserialize)]
pub struct Fault {
    pub worker: usize,
    /// Such as "crashed with SIGSEGV".
    pub how: String,
    pub routine: Option<String>,
}

impl Fault {
    /// As seen from the other end of a link.
    pub fn of_lost(worker: usize, loss: Loss) -> Self {
        let how = match loss {
            Loss::Closed => "died without warning (a signal such as SIGKILL, or lack of memory)",
            Loss::Silent => SILENT,
        };
        Self {
            worker,
            how: how.into(),
            routine: None,
        }
    }

    /// Its heartbeats may still come, by another network.
    pub fn of_cut(worker: usize, address: IpAddr) -> Self {
        let here = super::host_name();
        Self {
            worker,
            how: format!("stopped answering {here} on MPI's network (at {address})"),
            routine: crate::pulse::routine(),
        }
    }

    pub fn is_silence(&self) -> bool {
        self.how == SILENT
    }

    /// Tells the supervisor, or else the log.
    pub fn report(self) {
        if is_supervised() {
            Note::Fault(self).send();
        } else {
            tracing::error!(worker = self.worker, routine = self.routine, "{self}");
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        write!(to, "worker {} {}", self.worker, self.how)?;
        self.routine
            .iter()
            .try_for_each(|routine| write!(to, " in {routine}"))
    }
}

#[derive(Serialize, Deserialize)]
pub enum Note {
    /// The job cannot start.
    Refused(Error),
    Ready(Place),
    /// A client has asked the server to stop.
    Stopping,
    Fault(Fault),
}

impl Note {
    /// Does nothing if there is no supervisor.
    pub fn send(&self) {
        if is_supervised() {
            _ = std::io::stdout().write_all(format!("{MARK}{}\n", json!(self)).as_bytes());
        }
    }

    /// The note that ends a line of output, and what comes before it.
    pub fn split(line: &str) -> (&str, Option<Self>) {
        let found = line.split_once(MARK);
        let found =
            found.and_then(|(before, note)| Some((before, serde_json::from_str(note).ok()?)));
        found.map_or((line, None), |(before, note)| (before, Some(note)))
    }
}

pub fn accept_supervision() {
    SUPERVISED.store(true, Relaxed);
}

pub fn is_supervised() -> bool {
    SUPERVISED.load(Relaxed)
}
