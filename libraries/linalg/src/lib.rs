//! The bundled library `linalg`: linear algebra, in `f64` and `f32`.

mod add;
mod arrange;
mod transpose;

use alchemist_dense::{krylov, lstsq, matmul, native, norm, qr, square, svd};

alchemist_sdk::export!(
    alchemist_sdk::Library::new("Dense and sparse linear algebra, in float64 and float32.")
        .routine(matmul::routine())
        .routine(qr::routine())
        .routines(svd::routines())
        .routine(krylov::cg::routine())
        .routines(square::routines())
        .routine(lstsq::routine())
        .routine(norm::routine())
        .routine(add::routine())
        .routines(arrange::routines())
        .routine(transpose::routine())
        .diagnose(native::threads::diagnose)
);
