//! NumPy-style arrays for Alchemist.

mod eager;
#[allow(dead_code, unused_imports)]
mod kernel;
mod plan;
mod program;
mod run;

alchemist_sdk::export!(
    alchemist_sdk::Library::new("The operations behind alchemist.array.")
        .routine(run::routine())
        .routines(eager::routines())
);
