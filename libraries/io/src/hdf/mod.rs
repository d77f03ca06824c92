//! HDF5 and NetCDF. Their libraries can crash or spin on a damaged file, and serve one thread at a
//! time, so each thread that needs them has them in a child process. Values that lie flat in the
//! file go straight to the panels without it.

mod child;
mod children;
mod diagnose;
mod message;
mod read;
mod write;

pub use diagnose::diagnose;
pub use read::{is_netcdf, read};
pub use write::write;
