//! One run of the launcher, from its start to the end of its last process.

use std::process::ExitStatus;
use std::time::Duration;

use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::Child;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::descendants::Descendants;
use super::launcher::Launcher;
use super::output;
use super::watchers::Watchers;
use crate::error::{Error, Result};
use crate::launch::{self, Fault, Handover, Note, Place};
use crate::wire::{Connection, Done, Identity};

/// For a clean stop, in which a routine has 3 s to notice.
const STOPPING: Duration = Duration::from_secs(5);
/// For the launcher to clear up by itself, which only it can do on other hosts.
const CLEARING: Duration = Duration::from_secs(3);
/// For a closed link, which explains more, to follow the launcher's exit.
const STRAGGLING: Duration = Duration::from_millis(100);

pub struct Job<'a> {
    launcher: Child,
    descendants: &'a Descendants,
    notes: mpsc::UnboundedReceiver<Note>,
    output: JoinSet<String>,
    watchers: Watchers,
    pub account: Account,
}

/// What is known of a job.
#[derive(Default)]
pub struct Account {
    pub place: Option<Place>,
    pub stopping: bool,
    pub has_served: bool,
    refusal: Option<Error>,
    /// As a rank told it, which counts for more than what was `seen` from here.
    told: Option<Fault>,
    seen: Option<Fault>,
    status: Option<ExitStatus>,
    printed: String,
}

impl<'a> Job<'a> {
    pub fn spawn(
        launcher: &Launcher,
        handover: &Handover,
        descendants: &'a Descendants,
    ) -> Result<Self> {
        let mut launcher = launcher.spawn()?;
        let mut input = launcher.stdin.take().expect("it is piped");
        let handover = format!("{}\n", json!(handover));
        tokio::spawn(async move { input.write_all(handover.as_bytes()).await });
        let ((sender, notes), mut output) = (mpsc::unbounded_channel(), JoinSet::new());
        output.spawn(output::read(
            launcher.stdout.take().expect("it is piped"),
            sender.clone(),
        ));
        output.spawn(output::read(
            launcher.stderr.take().expect("it is piped"),
            sender,
        ));
        Ok(Self {
            launcher,
            descendants,
            notes,
            output,
            watchers: Watchers::default(),
            account: Account::default(),
        })
    }

    /// Returns once every worker is ready and watched.
    pub async fn ready(&mut self, identity: &Identity) -> Result<Connection> {
        let note = tokio::select! {
            Some(note) = self.notes.recv() => Some(note),
            _ = self.launcher.wait() => None,
        };
        self.account.hear(note);
        let Some(Place { host, port }) = self.account.place.clone() else {
            return Err(error!(Lost, "the launcher ended"));
        };
        let connection = Connection::new(host, port, identity, true)?;
        self.watchers = Watchers::open(&connection).await?;
        Ok(connection)
    }

    /// Returns at the first sign that the job is ending.
    pub async fn trouble(&mut self) {
        tokio::select! {
            biased;
            Some(note) = self.notes.recv() => self.account.hear(Some(note)),
            fault = self.watchers.first_fault() => self.account.seen = fault,
            _ = self.launcher.wait() => {
                self.account.seen = timeout(STRAGGLING, self.watchers.first_fault()).await.unwrap_or(None);
            }
        }
    }

    /// Asks the ranks to stop, and gives them the time to.
    pub async fn stop(&mut self, connection: &Connection) {
        let asked = std::mem::replace(&mut self.account.stopping, true);
        let stop = async {
            if !asked && let Ok(mut link) = connection.link().await {
                _ = link.ask::<Done>(&json!({ "op": "stop" })).await;
            }
            self.launcher.wait().await
        };
        _ = timeout(STOPPING, stop).await;
    }

    /// Ends whatever is left of it.
    pub async fn end(mut self) -> Account {
        // It may be suspended, and then would not exit. As a rule the launcher ends the rest.
        let culprit = self.account.told.as_ref().or(self.account.seen.as_ref());
        if let Some(worker) = culprit.and_then(|fault| self.watchers.workers.get(fault.worker))
            && worker.address.host == launch::host_name()
            && culprit.is_some_and(Fault::is_silence)
        {
            self.descendants.kill(worker.process.pid);
        }
        self.watchers.close();
        let mut account = self.account;
        account.has_served = self.watchers.has_served();
        let grace = if account.stopping {
            STRAGGLING
        } else {
            CLEARING
        };
        account.status = timeout(grace, self.launcher.wait())
            .await
            .ok()
            .and_then(|status| status.ok());
        _ = self.launcher.kill().await;
        self.descendants.sweep().await;
        // The pipes end with the last process that holds them.
        let printed = timeout(CLEARING, self.output.join_all()).await;
        account.printed = printed.unwrap_or_default().join("\n").trim().into();
        while let Ok(note) = self.notes.try_recv() {
            account.hear(Some(note));
        }
        account
    }
}

impl Account {
    fn hear(&mut self, note: Option<Note>) {
        match note {
            Some(Note::Refused(error)) => _ = self.refusal.get_or_insert(error),
            Some(Note::Ready(place)) => self.place = Some(place),
            Some(Note::Stopping) => self.stopping = true,
            Some(Note::Fault(fault)) => _ = self.told.get_or_insert(fault),
            None => {}
        }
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
        match (self.told, self.seen) {
            (Some(fault), _) | (None, Some(fault)) => {
                tracing::error!(
                    worker = fault.worker,
                    routine = fault.routine,
                    launcher,
                    "{fault}"
                );
            }
            (None, None) => tracing::error!(launcher, "the launcher ended"),
        }
    }
}
