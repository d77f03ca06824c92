//! Runs a server as a series of MPI jobs: calls the launcher, watches the ranks, and starts them
//! again after a crash. Clients see one address, token and certificate throughout.

mod account;
mod commands;
mod descendants;
mod dismissal;
mod job;
mod launcher;
mod output;
mod watchers;

use std::future::pending;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use socket2::{Domain, Socket, Type};
use tokio::time::sleep;

pub use commands::{Start, launch, start, trial};
pub use dismissal::dismiss;

use crate::error::Result;
use crate::launch::{Handover, supervisor_socket};
use crate::wire::{Connection, Identity, Patience, Place};
use account::Account;
use descendants::Descendants;
use dismissal::Dismissal;
use job::Job;
use launcher::Launcher;

/// A job that has lasted this long, or in which a client's work has succeeded, was healthy.
const HEALTHY: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// Well within the time for which clients wait.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A job that is nearly up gets this long, so that it can be stopped cleanly.
const NEARLY_UP: Duration = Duration::from_secs(3);

struct Supervisor {
    launcher: Launcher,
    identity: Identity,
    patience: Patience,
    /// In a row, with no healthy job between.
    max_restarts: u32,
    dismissal: Dismissal,
}

/// What the first job to come up leaves for the later ones.
struct Precedent {
    place: Place,
    took: Duration,
}

impl Supervisor {
    /// Returns after a clean stop, or fails. `announce` is called each time that a job is ready.
    async fn run(&self, mut announce: impl FnMut(&Connection) -> Result<()>) -> Result<()> {
        let descendants = Descendants::adopt();
        let socket = supervisor_socket(&self.identity.token, self.identity.pin()?.as_deref());
        let listening = self.dismissal.on_request(&socket);
        listening.map_err(|cause| match cause.kind() {
            ErrorKind::AddrInUse => error!(
                Input,
                "a server on this host has the same token; stop it, or give each its own --token-file"
            ),
            _ => error!(Lost, "cannot listen for `alchemist stop`: {cause}"),
        })?;
        let (mut precedent, mut reserved, mut restarts) = (None, None, 0);
        loop {
            match self
                .run_job(&descendants, &mut precedent, &mut announce)
                .await
            {
                Ok((account, _)) if account.stopping => return Ok(()),
                Ok((account, lasted)) => {
                    if account.has_served || lasted > HEALTHY {
                        restarts = 0;
                    }
                    account.log_crash();
                }
                // It would fail the same way again.
                Err(error) if precedent.is_none() => return Err(error),
                Err(error) => tracing::error!("{error}"),
            }
            ensure!(
                restarts < self.max_restarts,
                Lost,
                "giving up after {restarts} restarts in a row; the log says why each job ended, \
                 and --max-restarts sets this limit"
            );
            reserved = reserved.or_else(|| Some(reserve(&precedent.as_ref()?.place)));
            let pause = pause_after(restarts);
            restarts += 1;
            tracing::info!(
                restarts,
                limit = self.max_restarts,
                pause = pause.as_secs_f64(),
                "restarting"
            );
            tokio::select! {
                biased;
                () = self.dismissal.dismissed() => return Ok(()),
                () = sleep(pause) => {}
            }
        }
    }

    /// Gives how the job ended and how long it served, or fails if it never did.
    async fn run_job(
        &self,
        descendants: &Descendants,
        precedent: &mut Option<Precedent>,
        announce: &mut impl FnMut(&Connection) -> Result<()>,
    ) -> Result<(Account, Duration)> {
        let handover = Handover {
            identity: self.identity.reborn(),
            place: precedent.as_ref().map(|first| first.place.clone()),
        };
        let (began, mut job) = (
            Instant::now(),
            Job::spawn(&self.launcher, &handover, descendants)?,
        );
        let ready = tokio::select! {
            ready = job.ready(&self.identity) => ready,
            late = self.overdue(precedent.as_ref()) => late,
            () = async { self.dismissal.dismissed().await; sleep(NEARLY_UP).await } => {
                job.account.stopping = true;
                return Ok((job.end().await, Duration::ZERO));
            }
        };
        let connection = match ready {
            Ok(connection) => connection,
            Err(symptom) => {
                // After a restart, a client's `stop` may have come before the supervisor's links.
                let account = job.end().await;
                return if account.stopping {
                    Ok((account, Duration::ZERO))
                } else {
                    Err(account.refusal(symptom))
                };
            }
        };
        if let Err(error) = announce(&connection) {
            job.stop(&connection).await;
            job.end().await;
            return Err(error);
        }
        let took = began.elapsed();
        if precedent.is_none() {
            *precedent = job
                .account
                .place
                .clone()
                .map(|place| Precedent { place, took });
        }
        let dismissed = tokio::select! {
            biased;
            () = self.dismissal.dismissed() => true,
            () = job.trouble() => false,
        };
        let lasted = began.elapsed() - took;
        if dismissed || job.account.stopping {
            job.stop(&connection).await;
        }
        Ok((job.end().await, lasted))
    }

    /// The first job may wait in a queue for any time. A later one that takes far longer is stuck.
    async fn overdue<T>(&self, precedent: Option<&Precedent>) -> Result<T> {
        let Some(Precedent { took, .. }) = precedent else {
            return pending().await;
        };
        let limit = Patience((self.patience.duration() + HEALTHY + *took * 10).as_secs_f64());
        limit.within(pending::<()>()).await;
        Err(error!(Lost, "it was not ready after {limit}"))
    }
}

/// The first restart is at once.
fn pause_after(restarts: u32) -> Duration {
    let doublings = restarts.checked_sub(1);
    doublings.map_or(Duration::ZERO, |n| {
        (FIRST_PAUSE * (1 << n.min(16))).min(LONGEST_PAUSE)
    })
}

/// Keeps the system from giving the ports away between jobs, if they are on this host. The sockets
/// do not listen, so rank 0 can.
fn reserve(place: &Place) -> Vec<Socket> {
    let hold = |address: SocketAddr| {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None).ok()?;
        socket.set_reuse_address(true).ok()?;
        socket.bind(&address.into()).ok().map(|()| socket)
    };
    let own = place
        .host
        .parse()
        .ok()
        .map(|ip| SocketAddr::new(ip, place.port));
    own.into_iter().chain(place.http).filter_map(hold).collect()
}
