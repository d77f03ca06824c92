//! What statistics and models share: the rows of a matrix as weighted observations, passes over
//! them, their moments and their principal components.
//!
//! Sums are taken in `f64`, of values that are centred first, so a mean that dwarfs the spread
//! costs no accuracy.

mod deviations;
mod extremes;
mod output;
pub mod pca;
mod piece;
mod samples;
mod shifted;
mod sums;
mod sweep;

pub use self::deviations::Deviations;
use self::deviations::Rule;
pub use self::extremes::Extremes;
pub use self::output::output;
pub use self::piece::Rows;
pub use self::samples::Samples;
pub use self::shifted::Shifted;
pub use self::sums::column_sums;
pub use self::sweep::{Step, Sweep};
