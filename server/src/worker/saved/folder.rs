//! The folder of saved arrays. Each is one file, which takes its name only once it is whole, so
//! contexts and servers that share the folder need no lock.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::{Flock, FlockArg};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::error::{Error, Result};

const SUFFIX: &str = ".alc";
const PARTIAL: &str = ".partial";
const LONGEST_NAME: usize = 200;

#[derive(Clone, Debug)]
pub struct Folder(PathBuf);

/// A valid name, and the file that it stands for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Name {
    name: String,
    pub path: PathBuf,
}

/// The file of a save under way. Dropping it removes it.
pub struct Partial {
    file: NamedTempFile,
    /// Tells sweeps that its writer lives. Some file systems have no locks.
    _lock: Option<Flock<File>>,
}

fn is_valid(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    name.len() <= LONGEST_NAME && name.bytes().all(allowed) && name.bytes().any(|b| b != b'.')
}

impl Folder {
    pub fn within(state: &Path) -> Self {
        let state = std::path::absolute(state).unwrap_or_else(|_| state.into());
        Self(state.join("saved"))
    }

    pub fn name(&self, name: &str) -> Result<Name> {
        ensure!(
            is_valid(name),
            Input,
            "'{:.LONGEST_NAME$}' cannot name a saved array; use 1 to {LONGEST_NAME} ASCII letters, \
             digits, '_', '.' and '-', and not dots alone",
            name.escape_debug().to_string()
        );
        Ok(Name {
            name: name.into(),
            path: self.0.join(format!("{name}{SUFFIX}")),
        })
    }

    /// Sorted.
    pub fn names(&self) -> Result<Vec<String>> {
        let mut names = files(&self.0, SUFFIX)
            .map_err(|cause| error!(Input, "cannot list {}: {cause}", self.0.display()))?;
        names.retain(|name| is_valid(name));
        names.sort_unstable();
        Ok(names)
    }

    /// Removes what killed saves left.
    pub fn sweep(&self) {
        sweep(&self.0);
    }
}

/// The names in `folder` that have the suffix, without it.
fn files(folder: &Path, suffix: &str) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    let entries = match fs::read_dir(folder) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(names),
        entries => entries?,
    };
    for entry in entries {
        let name = entry?.file_name();
        let stem = name.to_str().and_then(|name| name.strip_suffix(suffix));
        names.extend(stem.map(String::from));
    }
    Ok(names)
}

fn sweep(folder: &Path) {
    for name in files(folder, PARTIAL).unwrap_or_default() {
        let path = folder.join(name + PARTIAL);
        if let Ok(file) = File::options().write(true).open(&path)
            && let Ok(_no_writer) = Flock::lock(file, FlockArg::LockExclusiveNonblock)
        {
            _ = fs::remove_file(path);
        }
    }
}

impl Name {
    fn folder(&self) -> &Path {
        self.path.parent().expect("it was joined to one")
    }

    /// `what` ends a sentence about the array.
    pub fn fault(&self, what: &str) -> Error {
        let (name, path) = (&self.name, self.path.display());
        error!(Input, "the saved array '{name}' ({path}) {what}")
    }

    pub fn missing(&self) -> Error {
        let name = &self.name;
        error!(
            Input,
            "there is no saved array '{name}'; saved() lists the names"
        )
    }

    pub fn unwritable(&self, cause: io::Error) -> Error {
        use ErrorKind::*;
        let (name, folder) = (&self.name, self.folder().display());
        match cause.kind() {
            AlreadyExists => error!(
                Input,
                "a saved array '{name}' already exists; pass overwrite to replace it, or choose \
                 another name"
            ),
            StorageFull | QuotaExceeded | FileTooLarge => error!(
                Input,
                "cannot save '{name}': the disk of {folder} is full ({cause}); nothing has \
                 changed, so delete some saved arrays or free some space, and save again"
            ),
            PermissionDenied | ReadOnlyFilesystem => {
                error!(Access, "the server's user may not change {folder}: {cause}")
            }
            _ => error!(Input, "cannot write '{name}' in {folder}: {cause}"),
        }
    }

    pub fn delete(&self) -> Result<()> {
        sweep(self.folder());
        let removed = fs::remove_file(&self.path).and_then(|()| self.sync_folder());
        removed.map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => self.missing(),
            _ => self.unwritable(cause),
        })
    }

    pub fn begin(&self, overwrite: bool) -> io::Result<Partial> {
        if !overwrite && self.path.symlink_metadata().is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        fs::create_dir_all(self.folder())?;
        sweep(self.folder());
        loop {
            let file = tempfile::Builder::new()
                .prefix(".")
                .rand_bytes(16)
                .suffix(PARTIAL)
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(self.folder())?;
            let _lock = Flock::lock(file.as_file().try_clone()?, FlockArg::LockExclusive).ok();
            // Another's sweep may have come before the lock.
            if file.as_file().metadata()?.nlink() > 0 {
                return Ok(Partial { file, _lock });
            }
        }
    }

    /// Gives the name to a file that is whole and synced.
    pub fn publish(&self, partial: Partial, overwrite: bool) -> io::Result<()> {
        if overwrite {
            partial.file.persist(&self.path)?;
        } else {
            partial.file.persist_noclobber(&self.path)?;
        }
        self.sync_folder()
    }

    fn sync_folder(&self) -> io::Result<()> {
        match File::open(self.folder())?.sync_all() {
            // Some file systems cannot sync a folder.
            Err(cause) if cause.kind() == ErrorKind::InvalidInput => Ok(()),
            synced => synced,
        }
    }
}

impl Partial {
    pub fn path(&self) -> &Path {
        self.file.path()
    }
}
