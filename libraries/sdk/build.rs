//! Compiles the calls of MPI, against the headers that `alchemist-abi` found.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=src/mpi.c");
    let includes = env::var_os("DEP_ALCHEMIST_INCLUDE").expect("alchemist-abi sets it");
    cc::Build::new()
        .file("src/mpi.c")
        .includes(env::split_paths(&includes))
        .compile("alchemist_sdk_mpi");
}
