//! Models for Alchemist. Each fit runs on the ranks, in one call.

mod affine;
mod input;

alchemist_sdk::export!(
    alchemist_sdk::Library::new("The models behind alchemist.ml and Spark ML's stages.")
        .routine(affine::routine().any_ranks())
);
