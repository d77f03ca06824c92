//! Parsers of file formats. They know no MPI and no server.

#![warn(missing_docs)]
#![forbid(unsafe_code)]

pub mod binary;
mod listing;
pub mod netcdf;
pub mod npy;
pub mod text;

pub use listing::listed;
