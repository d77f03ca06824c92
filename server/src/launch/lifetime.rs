//! A rank's life on the network: from joining the coordinator to the end of the process.

use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::sync::{Arc, mpsc::Sender};
use std::time::Duration;

use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::sleep;

use super::interconnect::Interconnect;
use super::leader::Sockets;
use super::supervision::{Fault, Note, is_supervised};
use super::{crash, termination};
use crate::coordinator::{Ending, Pool};
use crate::listener::{self, Services};
use crate::wire::{Address, Done, Loss, Place, Process};
use crate::worker::{Command, Commands, Report, Work};
use crate::{flavour, http, size};

/// How long a stop waits for a routine to notice.
const LAST_CALL: Duration = Duration::from_secs(3);
/// How long the errors that say which worker died have to reach the clients.
const LAST_WORDS: Duration = Duration::from_millis(100);

const TIDYING: Duration = Duration::from_millis(500);

/// Ends the process without finalising MPI, upon which the launcher ends the other ranks.
fn exit(status: i32) -> ! {
    // SAFETY: it has no precondition. Unlike `exit`, it runs no library's destructors under a
    // routine that is still using them.
    unsafe { libc::_exit(status) }
}

/// Ends the server after a fault that it cannot get over.
pub fn abandon(reason: &str) -> ! {
    crash::report(format!("gave up ({reason})"));
    exit(1)
}

/// Ends this rank, because another is gone.
async fn follow_out(worker: usize, loss: Loss) -> ! {
    // A supervisor sees the link of a dead rank close, and only it knows which closed first.
    if loss == Loss::Silent || !is_supervised() {
        Fault::of_lost(worker, loss).report();
    }
    sleep(LAST_WORDS).await;
    exit(1)
}

/// Ends this rank once the process that started it has gone. The kernel's own signal for that
/// would come when the parent's *thread* ends, and launchers start ranks from threads.
async fn follow_parent(parent: u32) {
    while parent_id() == parent {
        sleep(TIDYING).await;
    }
    exit(1)
}

pub struct Rank {
    pub services: Arc<Services>,
    pub address: Address,
    pub place: Place,
    pub process: Process,
    /// The connection file, unless a supervisor writes it.
    pub file: Option<PathBuf>,
}

impl Rank {
    /// `work` is dropped on a clean stop, which ends the MPI thread and so the process.
    pub async fn live(
        self,
        sockets: Sockets,
        interconnect: Interconnect,
        reports: UnboundedReceiver<Report>,
        work: Sender<Work>,
    ) {
        let http = self.place.http.map(|http| http.port());
        let served = http.into_iter().chain([self.address.port]).collect();
        let cut = interconnect.cut(served, self.services.patience);
        tokio::spawn(async move {
            cut.await.report();
            exit(1)
        });
        let listener =
            tokio::net::TcpListener::from_std(sockets.clients).expect("it is non-blocking");
        tokio::spawn(listener::accept(listener, self.services.clone()));
        let services = self.services.clone();
        if self.file.is_some() {
            let signalled = termination();
            tokio::spawn(async move {
                signalled.await;
                services.worker.report(Report::Signalled);
            });
            if flavour::may_outlive_launcher() {
                tokio::spawn(follow_parent(parent_id()));
            }
        } else {
            tokio::spawn(async move {
                services.orphaned.notified().await;
                exit(1)
            });
        }
        let budget = self.services.worker.store.budget.clone();
        tokio::spawn(async move {
            loop {
                sleep(TIDYING).await;
                budget.return_idle_memory();
            }
        });
        let follow = async {
            if let Err(loss) = self.follow(reports, work).await {
                follow_out(0, loss).await;
            }
        };
        let lead = async {
            if let Some(coordinator) = &self.services.coordinator {
                self.lead(&coordinator.pool, sockets.http).await;
            }
        };
        tokio::join!(follow, lead);
        sleep(LAST_CALL).await;
        tracing::warn!(
            "worker {} ends without waiting for a routine to return",
            self.address.rank
        );
        exit(0);
    }

    /// Carries out commands until the one to exit, or until the coordinator is lost.
    async fn follow(
        &self,
        reports: UnboundedReceiver<Report>,
        work: Sender<Work>,
    ) -> Result<(), Loss> {
        let Services {
            worker,
            coordinator,
            connection,
            patience,
            ..
        } = &*self.services;
        let mut commands = Commands::new(worker, work);
        let (address, process) = (self.address.clone(), self.process.clone());
        if let Some(coordinator) = coordinator {
            let queue = coordinator.pool.join_here(reports, address, process);
            let mut queue = queue.unwrap_or_else(|error| abandon(&error.message));
            while let Some(command) = queue.recv().await
                && commands.obey(Arc::unwrap_or_clone(command))
            {}
            return Ok(());
        }
        let join = json!({ "op": "join", "worker": address, "process": process });
        let joined = async {
            let mut link = connection.link().await?;
            link.ask(&join).await.map(|Done {}| link)
        };
        let link = joined.await.unwrap_or_else(|error| abandon(&error.message));
        link.converse(*patience, reports, |command| commands.obey(command))
            .await
    }

    async fn lead(&self, pool: &Pool, http: Option<std::net::TcpListener>) {
        let connection = &self.services.connection;
        let Place { host, port, .. } = &self.place;
        pool.complete().await;
        if let Some(listener) = http {
            tokio::spawn(http::serve(listener, self.services.clone()));
        }
        if let Some(Err(error)) = self.file.as_ref().map(|file| connection.write(file)) {
            abandon(&error.message);
        }
        tracing::info!(
            workers = pool.size(),
            threads = self.process.threads,
            memory = size::show(self.process.memory_limit),
            tls = connection.certificate.is_some(),
            http = connection.http,
            "ready at {host}:{port}"
        );
        Note::Ready(self.place.clone()).send();
        let ending = pool.ended().await;
        self.file.iter().for_each(|file| connection.remove(file));
        match ending {
            Ending::Stopped => {
                Note::Stopping.send();
                pool.send(&pool.ranks(), Command::Exit);
            }
            Ending::Lost { rank, loss } => follow_out(rank, loss).await,
        }
    }
}
