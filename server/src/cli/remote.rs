//! `alchemist status` and `alchemist stop`, which talk to a running server.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, fs};

use clap::CommandFactory;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::print;
use crate::error::{Error, Kind, Result};
use crate::wire::{Connection, Done, Link, Status, WorkerFacts, WorkerStatus, Workers};
use crate::{size, supervisor};

const PATIENCE: Duration = Duration::from_secs(20);
/// A supervisor's longest pause, and a start.
const RESTART: Duration = Duration::from_secs(8);

#[derive(clap::Args)]
pub struct Named {
    /// The server's connection file [default: $ALCHEMIST_SERVER, or the text of
    /// $ALCHEMIST_CONNECTION]
    #[arg(long, value_name = "F")]
    connection_file: Option<PathBuf>,
}

impl Named {
    pub fn connection(self) -> Result<Connection> {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        match (
            self.connection_file
                .or(variable("ALCHEMIST_SERVER").map(Into::into)),
            variable("ALCHEMIST_CONNECTION"),
        ) {
            (Some(file), _) => Connection::read(&file),
            (None, Some(text)) => Connection::parse(&text, "$ALCHEMIST_CONNECTION"),
            (None, None) => {
                let kind = clap::error::ErrorKind::MissingRequiredArgument;
                super::Cli::command()
                    .error(kind, "name the server with --connection-file")
                    .exit()
            }
        }
    }
}

async fn patiently<T>(what: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| {
        error!(
            Lost,
            "the server did not {what} within {} s",
            PATIENCE.as_secs()
        )
    };
    timeout(PATIENCE, work).await.map_err(late)?
}

async fn ask_status<T: DeserializeOwned>(connection: &Connection) -> Result<T> {
    let ask = async {
        connection
            .link()
            .await?
            .ask(&json!({ "op": "status" }))
            .await
    };
    patiently("answer", ask).await
}

pub async fn status(connection: &Connection, json: bool) -> Result<()> {
    if json {
        // As it came, so with whatever a later server has added.
        let status: Value = ask_status(connection).await?;
        print(format_args!("{status:#}"));
        return Ok(());
    }
    let status: Status<IgnoredAny> = ask_status(connection).await?;
    print(format_args!(
        "{:>4}  {:<20} {:>8} {:>8}  memory",
        "rank", "host", "pid", "threads"
    ));
    for WorkerStatus { facts, usage } in &status.workers {
        let WorkerFacts { address, process } = facts;
        let (used, limit) = (
            size::show(usage.memory_used),
            size::show(process.memory_limit),
        );
        let (rank, host, pid, threads) =
            (address.rank, &address.host, process.pid, process.threads);
        print(format_args!(
            "{rank:>4}  {host:<20} {pid:>8} {threads:>8}  {used} of {limit}"
        ));
    }
    print(if status.contexts.is_empty() {
        "\nno contexts"
    } else {
        "\ncontext  arrays  ranks"
    });
    for context in &status.contexts {
        print(format_args!(
            "{:>7} {:>7}  {:?}",
            context.id.0,
            context.arrays.len(),
            context.ranks
        ));
    }
    Ok(())
}

pub async fn stop(connection: &Connection) -> Result<()> {
    if let Some(supervisor) = supervisor::dismiss(connection).await {
        // It exits after its last rank.
        return patiently("stop", async {
            until_exited(&[supervisor]).await;
            Ok(())
        })
        .await;
    }
    let mut links = vec![link_once_back(connection).await?];
    // Unlike the status, this needs no answer from a worker, which might be stuck.
    let Workers { workers } =
        patiently("answer", links[0].ask(&json!({ "op": "workers" }))).await?;
    let host = crate::launch::host_name();
    let (local, distant): (Vec<_>, Vec<_>) = workers
        .iter()
        .partition(|worker| worker.address.host == host);
    // A rank's links close as its process ends. One that cannot be reached from here is ended by
    // its launcher with the rest.
    for WorkerFacts { address, .. } in distant {
        links.extend(connection.link_to(&address.address, address.port).await);
    }
    let pids: Vec<_> = local
        .iter()
        .map(|worker| worker.process.pid)
        .filter(|&pid| is_running(pid))
        .collect();
    patiently("stop", async {
        match links[0].ask(&json!({ "op": "stop" })).await {
            // It may be gone before its answer is.
            Ok(Done {})
            | Err(Error {
                kind: Kind::Lost, ..
            }) => {}
            Err(error) => return Err(error),
        }
        for link in &mut links {
            link.reader.drain().await;
        }
        until_exited(&pids).await;
        // An exited rank is listed until its launcher collects it, which takes a moment at most.
        let collected = async {
            while pids.iter().any(|&pid| state(pid).is_some()) {
                sleep(Duration::from_millis(5)).await;
            }
        };
        _ = timeout(Duration::from_secs(1), collected).await;
        Ok(())
    })
    .await
}

/// Out of the supervisor's reach, a server that is between jobs must be waited for.
async fn link_once_back(connection: &Connection) -> Result<Link> {
    let began = Instant::now();
    loop {
        match connection.link().await {
            Err(error)
                if error.kind == Kind::Lost
                    && connection.supervised
                    && began.elapsed() < RESTART =>
            {
                sleep(Duration::from_millis(100)).await;
            }
            linked => return linked,
        }
    }
}

async fn until_exited(pids: &[u32]) {
    while pids.iter().any(|&pid| is_running(pid)) {
        sleep(Duration::from_millis(5)).await;
    }
}

/// The kernel's letter for the state of a process, if there is one and it is a server's.
fn state(pid: u32) -> Option<char> {
    let name = fs::read_to_string("/proc/self/comm").ok()?;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.strip_prefix(&format!("{pid} ({}) ", name.trim_end()))?
        .chars()
        .next()
}

fn is_running(pid: u32) -> bool {
    pid != std::process::id() && state(pid).is_some_and(|state| state != 'Z')
}
