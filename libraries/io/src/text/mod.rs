//! Text formats. `alchemist-formats` parses them, and this shares the work among the ranks.

mod collector;
pub mod csv;
pub mod libsvm;
pub mod mtx;
mod printer;
mod reader;
mod source;
mod span;
mod walk;
