//! Sorting and searching, on 64-bit keys that have the order of the values.

pub mod key;
mod records;
pub mod sample;
pub mod search;
pub mod sort;
