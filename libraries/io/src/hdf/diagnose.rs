//! What `alchemist doctor` says of HDF5 and NetCDF.

use std::path::Path;

use alchemist_sdk::{Access, Result};

use super::child::{Child, Guard};
use super::message::Request;

/// Only a warning, since every other format works without the child.
pub fn diagnose() -> String {
    match version() {
        Ok([major, minor, patch]) => format!("HDF5: {major}.{minor}.{patch}, in alchemist-hdf"),
        Err(error) => format!("warning: {error}"),
    }
}

fn version() -> Result<[u8; 3]> {
    let name = Path::new("alchemist-hdf");
    Child::start(Access::Read)?.ask(name, &Request::Version, Guard::Noted(&[]))
}
