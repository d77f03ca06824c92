//! NumPy-style arrays for Alchemist.

mod eager;
mod kernel;
mod plan;
mod program;
mod run;

alchemist_sdk::export!(
    alchemist_sdk::Library::new("The operations behind alchemist.array.")
        .routine(run::routine())
        .routines(eager::routines())
);
