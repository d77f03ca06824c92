//! The bundled library `linalg`: linear algebra, in `f64` and `f32`.
//!
//! Every routine is declared here, with the methods that only it uses. Those that statistics and
//! models also rest on are in `alchemist_dense`.

mod cg;
mod lstsq;
mod matmul;
mod norm;
mod output;
mod qr;
mod square;
mod storage;
mod svd;
mod transpose;

use alchemist_dense::native;
use alchemist_sdk::Routine;

alchemist_sdk::export!(
    alchemist_sdk::Library::new("Dense and sparse linear algebra, in float64 and float32.")
        .routine(matmul::routine().any_ranks())
        .routine(qr::routine().any_ranks())
        .routines(svd::routines().map(Routine::any_ranks))
        .routine(cg::routine().any_ranks())
        .routines(square::routines().map(Routine::any_ranks))
        .routine(lstsq::routine().any_ranks())
        .routine(norm::routine().any_ranks())
        .routines(storage::routines())
        .routine(transpose::routine().any_ranks())
        .diagnose(native::diagnose)
);
