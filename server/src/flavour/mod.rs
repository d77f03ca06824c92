//! Which MPI this process has loaded, and which launchers and plugins go with it.

mod launcher;
mod plugin;

use std::ffi::{CStr, OsStr, c_void};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use alchemist_abi as abi;

pub use launcher::{
    check_launcher, check_ranks, launcher, may_outlive_launcher, ranks_here, ranks_launched,
};
pub use plugin::{check_family, check_plugin};

/// The MPIs that share one binary interface. Intel's and Cray's are of MPICH's.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Mpich,
    OpenMpi,
    Other,
}

impl Family {
    const OWN: Self = Self::of_code(abi::ALCHEMIST_MPI_FAMILY);

    pub const fn of_code(code: i32) -> Self {
        match code {
            abi::ALCHEMIST_MPI_MPICH => Self::Mpich,
            abi::ALCHEMIST_MPI_OPEN_MPI => Self::OpenMpi,
            _ => Self::Other,
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        to.write_str(match self {
            Self::Mpich => "MPICH",
            Self::OpenMpi => "Open MPI",
            Self::Other => "another MPI",
        })
    }
}

/// Such as "MPICH 5.0.2 (/usr/lib/libmpi.so.12)".
pub fn describe() -> String {
    let version = full_version();
    let first = version.split(['\n', ',', '\0']).next().unwrap_or_default();
    let words = first.split_whitespace().filter(|&word| word != "Version:");
    let name = words.collect::<Vec<_>>().join(" ");
    library().map_or(name.clone(), |file| format!("{name} ({})", file.display()))
}

fn full_version() -> String {
    mpi::environment::library_version().unwrap_or_default()
}

fn library() -> Option<PathBuf> {
    // SAFETY: the name is a C string.
    let function = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"PMPI_Init".as_ptr()) };
    let file = file_at(function)?;
    Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?))
}

/// The file that is loaded at `address`.
fn file_at(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: null pointers are valid in `facts`, and any address may be asked about. On success
    // the name is a C string.
    let name = unsafe {
        let mut facts: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut facts) != 0).then(|| CStr::from_ptr(facts.dli_fname))?
    };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}
