//! What is known of a job, and what the log says of its end.

use std::process::ExitStatus;

use crate::error::Error;
use crate::launch::{Fault, Note};
use crate::wire::Place;

#[derive(Default)]
pub struct Account {
    pub place: Option<Place>,
    pub stopping: bool,
    pub has_served: bool,
    refusal: Option<Error>,
    /// As a rank told it, which counts for more than what was `seen` from here.
    told: Option<Fault>,
    pub seen: Option<Fault>,
    /// The launcher's, unless it had to be killed.
    pub status: Option<ExitStatus>,
    pub printed: String,
}

impl Account {
    pub fn hear(&mut self, note: Option<Note>) {
        match note {
            Some(Note::Refused(error)) => _ = self.refusal.get_or_insert(error),
            Some(Note::Ready(place)) => self.place = Some(place),
            Some(Note::Stopping) => self.stopping = true,
            Some(Note::Fault(fault)) => _ = self.told.get_or_insert(fault),
            None => {}
        }
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.told.as_ref().or(self.seen.as_ref())
    }

    fn launcher(&self) -> String {
        self.status
            .map_or("killed".into(), |status| status.to_string())
    }

    /// Why the job did not start, given how that showed.
    pub fn refusal(self, symptom: Error) -> Error {
        if let Some(refusal) = self.refusal {
            return refusal;
        }
        let cause = self.told.as_ref().map_or(symptom.message, Fault::to_string);
        let mut message = format!(
            "the server did not start: {cause} ({}); try `alchemist doctor`",
            self.launcher()
        );
        if !self.printed.is_empty() {
            message += &format!(". It said: {}", self.printed);
        }
        error!(Lost, "{message}")
    }

    pub fn log_crash(self) {
        let launcher = self.launcher();
        match self.fault() {
            Some(fault) => {
                tracing::error!(
                    worker = fault.worker,
                    routine = fault.routine,
                    launcher,
                    "{fault}"
                );
            }
            None => tracing::error!(launcher, "the launcher ended"),
        }
    }
}
