//! The Alchemist server. `docs/architecture.md` has the map of its modules.

#[macro_use]
mod error;

mod cli;
mod coordinator;
mod flavour;
mod http;
mod installation;
mod launch;
mod layout;
mod listener;
mod log;
mod plugins;
mod pulse;
mod size;
mod store;
mod supervisor;
mod team;
mod traffic;
mod wire;
mod worker;

const VERSION: &str = env!("CARGO_PKG_VERSION");

// Blocks go between sockets and panels with no change of byte order, and sizes are 64-bit.
const _: () = assert!(cfg!(target_endian = "little") && usize::BITS == 64);

fn main() -> std::process::ExitCode {
    cli::run()
}

/// Runs `work` on the calling thread.
fn block_on<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime
        .expect("the process can open a few descriptors")
        .block_on(work)
}

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
