//! Factorisations of square matrices, and what is solved with them.
//!
//! Each routine copies its matrix to the `place` that should be fastest: one rank, for LAPACK, or a
//! grid of all, for ScaLAPACK. Both are block-cyclic arrays, so all other steps serve either.

mod argument;
mod cholesky;
mod condition;
mod det;
mod eigh;
mod equilibration;
mod exponent;
mod factors;
mod lu;
mod place;
mod rival;
mod solve;
mod spectrum;
mod survey;

use alchemist_sdk::Routine;

pub fn routines() -> [Routine; 7] {
    [
        cholesky::routine(),
        lu::routine(),
        solve::routine(),
        solve::inverse_routine(),
        det::routine(),
        det::logarithm_routine(),
        eigh::routine(),
    ]
}
