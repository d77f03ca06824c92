//! The build script of each plugin that uses this crate. It links BLAS, LAPACK and ScaLAPACK by the
//! linker flags in `ALCHEMIST_LINALG_LIBS`, or else those that the MPI's compiler finds.

use std::env;
use std::process::{Command, ExitCode};

const FLAGS: &str = "ALCHEMIST_LINALG_LIBS";
/// The fastest first.
const BLAS: [&str; 3] = ["-lopenblas", "-lflexiblas", "-llapack -lblas"];

fn main() -> ExitCode {
    println!("cargo::rerun-if-env-changed={FLAGS}");
    println!("cargo::rerun-if-env-changed=MPICC");
    let given = env::var(FLAGS).ok().filter(|flags| !flags.is_empty());
    let flags = match given.map_or_else(search, Ok) {
        Ok(flags) => flags,
        Err(lack) => {
            println!("cargo::error={lack}, or put the linker's flags for it in {FLAGS}");
            return ExitCode::FAILURE;
        }
    };
    for flag in flags.split_whitespace() {
        println!("cargo::rustc-link-arg={flag}");
        if let Some(folder) = flag.strip_prefix("-L") {
            println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
        }
    }
    // A missing routine should fail the build, not the first call.
    println!("cargo::rustc-link-arg=-Wl,--no-undefined");
    ExitCode::SUCCESS
}

fn search() -> Result<String, String> {
    let macros = mpicc("-E -dM -include mpi.h -x c /dev/null")
        .ok_or("found no mpicc that works, to look for ScaLAPACK with; put one on PATH")?;
    // Debian has a ScaLAPACK for each MPI, and the wrong one would crash.
    let mpi = match macros.contains("#define OPEN_MPI ") {
        true => "openmpi",
        false => "mpich",
    };
    let scalapack = [format!("-lscalapack-{mpi}"), "-lscalapack".into()];
    let scalapack = scalapack.iter().find(|flags| links(flags)).ok_or(format!(
        "found no ScaLAPACK for this MPI; install it (Debian: libscalapack-{mpi}-dev)"
    ))?;
    let blas = BLAS.iter().find(|flags| links(flags));
    let blas = blas.ok_or("found no BLAS and LAPACK; install them (Debian: libopenblas-dev)")?;
    // They may lie beside the MPI, or where a cluster's modules say.
    let shown = mpicc("-show").unwrap_or_default();
    let beside = shown
        .split_whitespace()
        .filter_map(|flag| flag.strip_prefix("-L"));
    let listed = env::var("LIBRARY_PATH").unwrap_or_default();
    let folders = beside.chain(listed.split(':').filter(|folder| !folder.is_empty()));
    let folders: String = folders.map(|folder| format!("-L{folder} ")).collect();
    Ok(format!("{folders}{scalapack} {blas}"))
}

fn links(flags: &str) -> bool {
    mpicc(&format!("-shared -x c /dev/null -o trial.so {flags}")).is_some()
}

/// What it prints, if it succeeds.
fn mpicc(arguments: &str) -> Option<String> {
    let ran = Command::new(env::var_os("MPICC").unwrap_or_else(|| "mpicc".into()))
        .args(arguments.split(' '))
        .current_dir(env::var_os("OUT_DIR")?)
        .output();
    let ran = ran.ok().filter(|ran| ran.status.success())?;
    String::from_utf8(ran.stdout).ok()
}
