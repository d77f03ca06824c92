//! Matrix Market: a matrix's entries with their places, or all its values, column by column.

mod header;
mod parse;

pub use header::{Field, Header};
pub use parse::Entries;
