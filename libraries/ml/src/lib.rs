//! Models for Alchemist. Each fit runs on the ranks, in one call.

mod affine;
mod input;
mod kmeans;
mod linear;
mod pca;
mod scaler;

alchemist_sdk::export!(
    alchemist_sdk::Library::new("The models behind alchemist.ml and Spark ML's stages.")
        .routine(affine::routine().any_ranks())
        .routines(kmeans::routines())
        .routines(linear::routines())
        .routines(pca::routines())
        .routines(scaler::routines())
);
