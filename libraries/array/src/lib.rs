//! NumPy-style arrays for Alchemist.

mod eager;
#[allow(dead_code, unused_imports)]
mod kernel;

alchemist_sdk::export!(
    alchemist_sdk::Library::new("The operations behind alchemist.array.")
        .routines(eager::routines())
);
