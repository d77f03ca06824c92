//! Finds the MPI to build for, and its family. It needs a C compiler, and no libclang.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Where this crate lies in an installation.
const INSTALLED: &str = "share/alchemist/sdk/libraries/abi";

fn main() {
    println!("cargo::rerun-if-changed=include/alchemist.h");
    let source = Path::new(env!("CARGO_MANIFEST_DIR"));
    let prefix = (source.ancestors()).find(|prefix| prefix.join(INSTALLED) == source);
    let mut includes = vec![source.join("include")];
    includes.extend(match prefix {
        Some(prefix) => ask_server(&prefix.join("bin/alchemist")),
        None => link_system_mpi(),
    });
    let list = env::join_paths(&includes).expect("a folder of headers has no colon in its path");
    println!("cargo::metadata=include={}", list.display());

    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let question = out.join("family.c");
    fs::write(&question, "#include <alchemist.h>\nALCHEMIST_MPI_FAMILY\n")
        .expect("OUT_DIR is writable");
    let expanded = cc::Build::new().file(question).includes(includes).expand();
    let expanded = String::from_utf8_lossy(&expanded);
    let family = expanded.split_whitespace().last().expect("it has a value");
    fs::write(out.join("family.rs"), family).expect("OUT_DIR is writable");
}

/// The folders of an installed server's headers. A plugin gets MPI's functions from the server that
/// loads it, so nothing is linked.
fn ask_server(server: &Path) -> Vec<PathBuf> {
    println!("cargo::rerun-if-changed={}", server.display());
    let answer = Command::new(server).args(["config", "--cflags"]).output();
    let answer = answer.unwrap_or_else(|cause| panic!("cannot run {}: {cause}", server.display()));
    let complaint = String::from_utf8_lossy(&answer.stderr);
    assert!(answer.status.success(), "{complaint}");
    let flags = shell_words::split(&String::from_utf8_lossy(&answer.stdout));
    let flags = flags.expect("the server quotes its flags");
    let folders = flags.iter().filter_map(|flag| flag.strip_prefix("-I"));
    folders.map(PathBuf::from).collect()
}

/// Links the MPI whose `mpicc` is on `PATH`, and gives the folders of its headers.
fn link_system_mpi() -> Vec<PathBuf> {
    let mpi = build_probe_mpi::probe()
        .expect("found no MPI: put its mpicc on PATH, or build through scripts/env");
    for folder in &mpi.lib_paths {
        println!("cargo::rustc-link-search=native={}", folder.display());
    }
    for library in &mpi.libs {
        println!("cargo::rustc-link-lib={library}");
    }
    mpi.include_paths
}
