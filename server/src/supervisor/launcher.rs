//! The command that starts a job's ranks.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Stdio;

use nix::sys::signal::Signal;
use tokio::process::{Child, Command};

use crate::error::Result;
use crate::{flavour, installation, log};

/// Open MPI would refuse to start. It and Intel MPI would tie a rank's threads to a few cores.
const DEFAULTS: [(&str, &str); 7] = [
    ("I_MPI_PIN", "off"),
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("PRTE_MCA_hwloc_default_binding_policy", "none"),
];

/// Variables with these prefixes would send the ranks through a batch system, or to other hosts,
/// or into the MPI job that the client is a rank of.
const ELSEWHERE: [&str; 15] = [
    "PMI_",
    "PMIX_NAMESPACE",
    "PMIX_RANK",
    "MPI_LOCAL",
    "OMPI_COMM_WORLD_",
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

pub struct Launcher {
    pub program: PathBuf,
    workers: usize,
    /// For the launcher.
    options: Vec<OsString>,
    /// Found once, since after an upgrade the system no longer knows this program by its path.
    binary: PathBuf,
    /// For `serve`.
    flags: Vec<OsString>,
    private: bool,
}

impl Launcher {
    /// Starts the ranks wherever the launcher puts them.
    pub fn shared(workers: usize, options: Vec<OsString>, flags: Vec<OsString>) -> Self {
        Self {
            program: flavour::launcher(),
            workers,
            options,
            binary: installation::binary(),
            flags,
            private: false,
        }
    }

    /// Starts them on this host, with all of this user's files.
    pub fn private(workers: usize, mut flags: Vec<OsString>) -> Self {
        flags.extend(["--library-dir=/".into(), "--data-dir=/".into()]);
        Self {
            private: true,
            ..Self::shared(workers, Vec::new(), flags)
        }
    }

    /// Call it on the main thread: the launcher is killed when the calling thread ends.
    pub fn spawn(&self) -> Result<Child> {
        let workers = self.workers.to_string();
        let mut command = Command::new(&self.program);
        command
            .args(&self.options)
            .args(["-n", &workers])
            .arg(&self.binary);
        command
            .args(["serve", "--supervised", &workers])
            .args(&self.flags);
        let mut defaults = DEFAULTS.to_vec();
        if self.private {
            for (name, _) in env::vars_os() {
                if ELSEWHERE
                    .iter()
                    .any(|prefix| name.to_string_lossy().starts_with(prefix))
                {
                    command.env_remove(name);
                }
            }
            command.env("HYDRA_LAUNCHER", "fork");
            defaults.push((log::LEVEL_VARIABLE, "warn"));
            // UCX's default hooks take 0.4 s as it loads, and only RDMA gains from them.
            // Its quicker `reloc` hooks replace malloc in only some libraries, and crash plugins.
            defaults.push(("UCX_MEM_EVENTS", "no"));
        }
        command.envs(
            defaults
                .into_iter()
                .filter(|(name, _)| env::var_os(name).is_none()),
        );
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // Ctrl-C is for the supervisor, which stops the ranks in order.
        command.process_group(0).kill_on_drop(true);
        // SAFETY: the closure makes one system call, which is allowed between fork and exec.
        unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?)) };
        command.spawn().map_err(|cause| {
            let mpirun = self.program.display();
            error!(
                Lost,
                "cannot run {mpirun}: {cause}; install MPI, or set ALCHEMIST_MPIRUN"
            )
        })
    }
}
