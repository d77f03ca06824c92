//! The bundled library `linalg`: linear algebra, in `f64` and `f32`.

mod arrange;
mod transpose;

use alchemist_dense::{krylov, lstsq, matmul, native, norm, qr, square, svd};
use alchemist_sdk::Routine;

alchemist_sdk::export!(
    alchemist_sdk::Library::new("Dense and sparse linear algebra, in float64 and float32.")
        .routine(matmul::routine().any_ranks())
        .routine(qr::routine().any_ranks())
        .routines(svd::routines().into_iter().map(Routine::any_ranks))
        .routine(krylov::cg::routine().any_ranks())
        .routines(square::routines().into_iter().map(Routine::any_ranks))
        .routine(lstsq::routine().any_ranks())
        .routine(norm::routine().any_ranks())
        .routines(arrange::routines())
        .routine(transpose::routine().any_ranks())
        .diagnose(native::diagnose)
);
