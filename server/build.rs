//! Compiles the counters of MPI traffic, and records where the MPI of this build lives, so that the
//! binary runs without a prepared shell.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed=src/traffic/count.c");
    println!("cargo::rerun-if-env-changed=MPICC");
    let mpi =
        build_probe_mpi::probe().expect("found no MPI: put its mpicc on PATH, or name it in MPICC");
    cc::Build::new()
        .file("src/traffic/count.c")
        .includes(&mpi.include_paths)
        .compile("traffic");
    // Plugins then find the counting MPI_* functions before the library's own.
    let exported = concat!(env!("CARGO_MANIFEST_DIR"), "/src/traffic/exported.list");
    println!("cargo::rustc-link-arg=-Wl,--dynamic-list={exported}");
    for folder in &mpi.lib_paths {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());
    }
    let includes = std::env::join_paths(&mpi.include_paths).unwrap_or_default();
    println!(
        "cargo::rustc-env=BUILT_WITH_INCLUDES={}",
        includes.display()
    );
}
