//! Finds this MPI's launcher, and notices a rank that another's has started.

use std::env;
use std::path::PathBuf;

use super::{Family, describe, full_version, library};
use crate::error::Result;

const OPEN_MPI_SIZE: &str = "OMPI_COMM_WORLD_SIZE";
const PMI_SIZE: &str = "PMI_SIZE";
/// Hydra is the launcher of MPICH and of Intel MPI. Either's can start the other's ranks.
const HYDRA_HERE: &str = "MPI_LOCALNRANKS";
/// From the library up to its prefix, which is longest in `/usr/lib/x86_64-linux-gnu/openmpi/lib`.
const DEEPEST: usize = 4;
const INPUT_MILLISECONDS: i32 = 1000;

/// `$ALCHEMIST_MPIRUN`, else the one installed with the library, else the one on `PATH`.
pub fn launcher() -> PathBuf {
    let chosen = env::var_os("ALCHEMIST_MPIRUN").filter(|name| !name.is_empty());
    (chosen.map(PathBuf::from).or_else(own_launcher)).unwrap_or_else(|| "mpirun".into())
}

fn own_launcher() -> Option<PathBuf> {
    // Debian has both families under one prefix. Intel's `mpirun` is a script that searches `PATH`.
    let names = match Family::OWN {
        Family::OpenMpi => ["mpiexec.openmpi", "mpiexec", "mpirun"],
        _ => ["mpiexec.mpich", "mpiexec", "mpirun"],
    };
    let library = library()?;
    let prefixes = library.ancestors().skip(2).take(DEEPEST);
    // The first that has programs, since one above it may hold another MPI.
    let bin = (prefixes.map(|prefix| prefix.join("bin"))).find(|bin| bin.is_dir())?;
    (names.map(|name| bin.join(name)).into_iter()).find(|path| path.is_file())
}

/// Of two variables, this MPI's own counts first: the other may be left from an enclosing job.
fn number(open_mpi: &str, hydra: &str) -> Option<usize> {
    let names = match Family::OWN {
        Family::OpenMpi => [open_mpi, hydra],
        _ => [hydra, open_mpi],
    };
    names.into_iter().find_map(variable)
}

fn variable(name: &str) -> Option<usize> {
    env::var(name).ok()?.parse().ok()
}

/// How many processes the launcher says that it started.
pub fn ranks_launched() -> Option<usize> {
    number(OPEN_MPI_SIZE, PMI_SIZE).or_else(|| variable("SLURM_STEP_NUM_TASKS"))
}

/// How many of them are on this host.
pub fn ranks_here() -> Option<usize> {
    number("OMPI_COMM_WORLD_LOCAL_SIZE", HYDRA_HERE)
}

/// Open MPI 5 leaves the ranks running if its launcher is killed.
pub fn may_outlive_launcher() -> bool {
    variable(OPEN_MPI_SIZE).is_some()
}

/// Call it before MPI starts, which under the other family's launcher may abort.
pub fn check_launcher() -> Result<()> {
    let has = |name| env::var_os(name).is_some();
    let speaks_pmix = || {
        let configured = full_version().contains("pmix");
        configured || env::var("I_MPI_PMI").is_ok_and(|kind| kind == "pmix")
    };
    let owner = match Family::OWN {
        Family::Mpich if has(OPEN_MPI_SIZE) && !has(PMI_SIZE) && !speaks_pmix() => "Open MPI",
        Family::OpenMpi if has(HYDRA_HERE) && !has(OPEN_MPI_SIZE) => {
            match has("I_MPI_HYDRA_UUID") {
                true => "Intel MPI",
                false => "MPICH",
            }
        }
        _ => return Ok(()),
    };
    await_input();
    Err(error!(
        Input,
        "the launcher belongs to {owner}, but the server's library is {}, so the ranks cannot find \
         each other; {}",
        describe(),
        remedy()
    ))
}

/// Hydra dies, and loses what the ranks have printed, if rank 0 ends before its input is passed on.
fn await_input() {
    let (fd, events) = (libc::STDIN_FILENO, libc::POLLIN);
    let mut input = libc::pollfd {
        fd,
        events,
        revents: 0,
    };
    // SAFETY: it is given one valid entry.
    unsafe { libc::poll(&mut input, 1, INPUT_MILLISECONDS) };
}

/// Whether the job's `size` is what was `asked` for, or else what the launcher says.
pub fn check_ranks(asked: Option<usize>, size: usize) -> Result<()> {
    let launched = asked.or(ranks_launched().filter(|_| size == 1));
    let launched = launched.unwrap_or(size);
    ensure!(
        launched == size,
        Input,
        "{launched} processes were launched, but this job has {size}: the launcher does not match \
         the server's library, {}; give srun the right --mpi, or {}",
        describe(),
        remedy()
    );
    Ok(())
}

fn remedy() -> String {
    let own = own_launcher().map_or("that library's mpirun".into(), |path| {
        path.display().to_string()
    });
    format!("use {own}, which `alchemist start` takes from ALCHEMIST_MPIRUN or finds by itself")
}
