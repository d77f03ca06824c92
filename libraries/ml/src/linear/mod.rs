//! Linear and logistic regression, for scikit-learn's objectives and Spark's.
//!
//! A `Table` is the arguments' rows, and a `Design` shows its columns centred and scaled, with no
//! copy. The solvers work in those coordinates, on θ, and in `f64` whatever the table holds.

mod block;
mod descent;
mod design;
mod logistic;
mod moments;
mod outcome;
mod predict;
mod request;
mod score;
mod squares;
mod table;

use alchemist_sdk::Routine;

pub fn routines() -> [Routine; 4] {
    [
        squares::routine(),
        logistic::routine(),
        predict::routine(),
        score::routine(),
    ]
    .map(Routine::any_ranks)
}
