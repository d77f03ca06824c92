//! Moves arrays between layouts.

mod assemble;
mod balance;
mod cast;
mod convert;
mod copy;
mod entries;
mod fold;
mod labels;
mod plan;
mod redistribute;
mod reshape;
mod scatter;
mod settle;
mod storage;
mod target;
mod tile;
mod window;

pub use assemble::{Commit, PieceId, assemble};
pub use convert::{Conversion, convert};
pub use entries::from_entries;
pub use plan::held;
pub use reshape::{reshape, set_columns};
pub use settle::{into_rows, settle, with_keys};
pub use target::{Target, create, granted};
