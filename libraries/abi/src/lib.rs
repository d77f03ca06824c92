//! Rust declarations of `include/alchemist.h`, which documents them.
//!
//! The header is what Alchemist promises. This crate serves the server and the SDK, and may change.

#![allow(non_camel_case_types, clippy::undocumented_unsafe_blocks)]

// bindgen's output is kept, so that a plugin builds without libclang. A test in `tests/sdk/plugin`
// fails when it differs from the header, and says how to renew it.
include!("generated.rs");

/// That of the `mpi.h` which the build script found.
pub const ALCHEMIST_MPI_FAMILY: i32 = include!(concat!(env!("OUT_DIR"), "/family.rs"));
