//! Checking a path against the folders that the server allows.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr;

use alchemist_abi as abi;

use crate::error::{Error, Result};
use crate::job::{Job, callback};

/// What a routine means to do with a file.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
#[repr(i32)]
pub enum Access {
    /// Read it, or list it if it is a folder.
    Read = abi::ALCHEMIST_READ,
    /// Create or replace it, and make temporary files beside it.
    Write = abi::ALCHEMIST_WRITE,
}

impl Job {
    /// Where the absolute `path` leads once its links are followed, whether or not a file is
    /// there. Fails with an access error outside the server's data folders. Open the result, and
    /// check in this way every path that a file or a folder gives.
    pub fn resolve(&self, path: impl AsRef<Path>, access: Access) -> Result<PathBuf> {
        let (path, mut real) = (path.as_ref(), ptr::null());
        let given = CString::new(path.as_os_str().as_bytes())
            .map_err(|_| Error::input(format!("the path {path:?} has a zero byte")))?;
        // SAFETY: the path is a C string, and `real` is a place for the result.
        Error::check(unsafe {
            callback!(self, resolve, given.as_ptr(), access as i32, &mut real)
        })?;
        // SAFETY: the server keeps a C string there until the next `resolve`.
        Ok(OsStr::from_bytes(unsafe { CStr::from_ptr(real) }.to_bytes()).into())
    }
}
