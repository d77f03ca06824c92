//! `alchemist launch`: a server on this host that lives as long as the client that started it.

use std::ffi::OsString;
use std::process::Stdio;
use std::time::Duration;

use clap::Parser;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use super::ServeFlags;
use super::lifetime::termination;
use crate::error::Result;
use crate::installation;
use crate::wire::{Connection, Done, Reply};

/// One rank a core is fastest. Beyond this many, starting them costs more than most jobs gain, and
/// threads fill the other cores.
const MOST_BY_DEFAULT: usize = 16;
const PATIENCE: Duration = Duration::from_secs(5);
const LINES_QUOTED: usize = 12;

/// Open MPI's defaults would refuse to start, or would tie all of a rank's threads to one core.
const OPEN_MPI: [(&str, &str); 6] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("PRTE_MCA_hwloc_default_binding_policy", "none"),
];

/// Variables with these prefixes would send the ranks through a batch system, or to other hosts.
const ELSEWHERE: [&str; 10] = [
    "SLURM_",
    "PBS_",
    "LSB_",
    "SGE_",
    "PE_HOSTFILE",
    "HYDRA_HOST",
    "HYDRA_LAUNCHER",
    "I_MPI_HYDRA_",
    "OMPI_MCA_orte_default_",
    "PRTE_MCA_prte_default_",
];

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Flags {
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=1024))]
    workers: Option<u16>,
    #[command(flatten)]
    serve: ServeFlags,
}

pub struct PrivateServer {
    launcher: Child,
    pub connection: Connection,
}

impl PrivateServer {
    /// Call it on the main thread: the server is told to end when the calling thread does.
    pub async fn start(workers: usize, flags: &[OsString]) -> Result<Self> {
        let folder = tempfile::tempdir()
            .map_err(|cause| error!(Lost, "cannot make a temporary folder: {cause}"))?;
        let (file, mpirun) = (
            folder.path().join("connection.json"),
            installation::mpirun(),
        );
        let mut command = Command::new(&mpirun);
        command
            .args(["-n", &workers.to_string()])
            .arg(installation::binary());
        command
            .args([
                "serve",
                "--library-dir=/",
                "--data-dir=/",
                "--connection-file",
            ])
            .arg(&file)
            .args(flags);
        for (name, _) in std::env::vars_os() {
            if ELSEWHERE
                .iter()
                .any(|prefix| name.to_string_lossy().starts_with(prefix))
            {
                command.env_remove(name);
            }
        }
        command.env("HYDRA_LAUNCHER", "fork");
        let defaults = OPEN_MPI.into_iter().chain([("ALCHEMIST_LOG", "warn")]);
        command.envs(defaults.filter(|(name, _)| std::env::var_os(name).is_none()));
        command
            .stdin(Stdio::null())
            .stdout(std::io::stderr())
            .stderr(Stdio::piped());
        // SAFETY: the closure makes one system call, which is allowed between fork and exec.
        unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?)) };
        let mut launcher = command.spawn().map_err(|cause| {
            error!(
                Lost,
                "cannot run {}: {cause}; install MPI, or set ALCHEMIST_MPIRUN",
                mpirun.display()
            )
        })?;

        let mut lines = BufReader::new(launcher.stderr.take().expect("it is piped")).split(b'\n');
        let said = tokio::spawn(async move {
            let mut first = Vec::new();
            while let Ok(Some(line)) = lines.next_segment().await {
                let line = String::from_utf8_lossy(&line).into_owned();
                _ = std::io::Write::write_all(
                    &mut std::io::stderr(),
                    format!("{line}\n").as_bytes(),
                );
                first.extend((first.len() < LINES_QUOTED).then_some(line));
            }
            first.join("\n")
        });
        loop {
            if let Ok(connection) = Connection::read(&file) {
                return Ok(Self {
                    launcher,
                    connection,
                });
            }
            if timeout(Duration::from_millis(5), launcher.wait())
                .await
                .is_ok()
            {
                let said = timeout(PATIENCE, said)
                    .await
                    .ok()
                    .and_then(|said| said.ok())
                    .unwrap_or_default();
                return Err(error!(
                    Lost,
                    "the private server did not start; try `alchemist doctor`. It said: {said}"
                ));
            }
        }
    }

    /// Returns once the launcher, and so every rank, has exited.
    pub async fn stop(mut self) {
        let ask = async {
            self.connection
                .link()
                .await?
                .ask::<Done>(&json!({ "op": "stop" }))
                .await
        };
        _ = timeout(PATIENCE, ask).await;
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            if timeout(PATIENCE, self.launcher.wait()).await.is_ok() {
                return;
            }
            _ = self
                .launcher
                .id()
                .map(|pid| kill(Pid::from_raw(pid as i32), signal));
        }
        _ = self.launcher.wait().await;
    }
}

async fn start(mut arguments: Vec<OsString>) -> Result<PrivateServer> {
    let flags = Flags::try_parse_from(&arguments).map_err(|cause| {
        let cause = cause.to_string();
        let cause = cause
            .lines()
            .next()
            .unwrap_or_default()
            .trim_start_matches("error: ");
        error!(Input, "cannot start a private server: {cause}")
    })?;
    flags.serve.check_folders()?;
    if let Some(i) = arguments
        .iter()
        .position(|word| word.to_string_lossy().starts_with("--workers"))
    {
        arguments.drain(i..=i + usize::from(arguments[i] == "--workers"));
    }
    let fitting = super::usable_cores() / flags.serve.threads.map_or(1, usize::from);
    let workers = flags
        .workers
        .map_or(fitting.clamp(1, MOST_BY_DEFAULT), usize::from);
    PrivateServer::start(workers, &arguments).await
}

/// Says whether the server started. `docs/protocol.md` describes the exchange with the client.
pub async fn launch(arguments: Vec<OsString>) -> bool {
    // Ctrl-C at the client's terminal cancels a call, and must not reach the server.
    _ = nix::unistd::setsid();
    let (dismiss, mut dismissal) = tokio::sync::watch::channel(false);
    let (on_signal, signalled) = (dismiss.clone(), termination());
    tokio::spawn(async move {
        signalled.await;
        on_signal.send_replace(true);
    });
    std::thread::spawn(move || {
        _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        dismiss.send_replace(true);
    });
    let mut dismissed = async || _ = dismissal.wait_for(|&dismissed| dismissed).await;
    // A server that is nearly up gets the time to be stopped cleanly.
    let started = tokio::select! {
        started = start(arguments) => started,
        () = async { dismissed().await; sleep(PATIENCE).await } => return false,
    };
    let line = Reply::from(
        started
            .as_ref()
            .map(|server| &server.connection)
            .map_err(Clone::clone),
    );
    _ = std::io::Write::write_all(
        &mut std::io::stdout(),
        format!("{}\n", json!(line)).as_bytes(),
    );
    let Ok(mut server) = started else {
        return false;
    };
    tokio::select! {
        () = dismissed() => server.stop().await,
        _ = server.launcher.wait() => {}
    }
    true
}
