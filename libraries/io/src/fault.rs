//! Errors that name a file.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::Path;

use alchemist_sdk::Error;

/// Something is wrong with the file at `path`, or with what was asked of it.
pub fn at(path: &Path, message: impl Display) -> Error {
    Error::input(format!("{}: {message}", path.display()))
}

/// The operating system refused an operation on `path`.
pub fn system(path: &Path, error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound => at(path, "there is no such file or folder on the workers"),
        ErrorKind::UnexpectedEof => at(path, "the file is cut off, or shrank while it was read"),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => at(
            path,
            format!("{error}; nothing was written, so free some space or write elsewhere"),
        ),
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => Error::access(format!(
            "{}: the server's user is refused: {error}",
            path.display()
        )),
        _ => at(path, error),
    }
}
