//! One run of the launcher, from its start to the end of its last process.

use std::time::Duration;

use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::Child;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::account::Account;
use super::descendants::Descendants;
use super::launcher::Launcher;
use super::output;
use super::watchers::Watchers;
use crate::error::Result;
use crate::launch::{self, Handover, Note};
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
        let Some(place) = &self.account.place else {
            return Err(error!(Lost, "the launcher ended"));
        };
        let connection = Connection::new(place, identity, true)?;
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
        // A suspended rank would not exit when told, and its launcher might wait for it.
        if let Some(fault) = self.account.fault().filter(|fault| fault.is_silence())
            && let Some(worker) = self.watchers.workers.get(fault.worker)
            && worker.address.host == launch::host_name()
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
