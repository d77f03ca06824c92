//! A file that appears whole or not at all. All ranks write to a hidden file beside it, which
//! takes its name once every byte is on the disk.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use alchemist_sdk::{Access, Job, Result};

use crate::draft::{Draft, folder_of};
use crate::format::{self, Format};
use crate::{exchange, fault};

const EXISTS: &str = "the file exists; pass overwrite to replace it";

pub struct Target {
    /// The name that the client gave.
    pub path: PathBuf,
    pub format: Format,
    pub gzip: bool,
    /// Where the bytes go meanwhile.
    pub draft: PathBuf,
    file: File,
    real: PathBuf,
    overwrite: bool,
    /// Rank 0 has it.
    owner: Option<Draft>,
}

impl Target {
    /// Collective.
    pub fn create(job: &Job, path: &Path, format: Format, overwrite: bool) -> Result<Self> {
        // SAFETY: no handler is installed. A limit on file sizes then fails a write, where it
        // would kill the rank.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        let (real, mut owner) = (job.resolve(path, Access::Write)?, None);
        let draft = exchange::from_first(job, || {
            check_place(path, &real, overwrite)?;
            let draft = Draft::create(&real).map_err(|error| fault::system(path, error))?;
            Ok(owner.insert(draft).path.clone())
        })?;
        let opened = File::options()
            .write(true)
            .open(job.resolve(&draft, Access::Write)?);
        let file = opened.map_err(|error| match error.kind() {
            ErrorKind::NotFound => fault::at(path, "its folder is not shared by all the workers"),
            _ => fault::system(path, error),
        })?;
        let (path, gzip) = (path.into(), format::is_gzip_name(path));
        Ok(Self {
            path,
            format,
            gzip,
            draft,
            file,
            real,
            overwrite,
            owner,
        })
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        self.checked(self.file.write_all_at(bytes, offset))
    }

    /// Makes the file this long. What is not written is zeros.
    pub fn set_length(&self, length: u64) -> Result<()> {
        self.checked(self.file.set_len(length))
    }

    /// Collective. Gives the file its name.
    pub fn commit(self, job: &Job) -> Result<()> {
        self.checked(self.file.sync_all())?;
        job.agree()?;
        if self.owner.is_none() {
            return Ok(());
        }
        if let Ok(old) = fs::metadata(&self.real) {
            self.checked(self.file.set_permissions(old.permissions()))?;
        }
        // A link, unlike a rename, never replaces a file that has appeared since the first check.
        if self.overwrite || fs::hard_link(&self.draft, &self.real).is_err() {
            check_place(&self.path, &self.real, self.overwrite)?;
            self.checked(fs::rename(&self.draft, &self.real))?;
        }
        // Not every file system can sync a folder, and by now the file is in place.
        _ = File::open(folder_of(&self.real)).and_then(|folder| folder.sync_all());
        Ok(())
    }

    fn checked(&self, outcome: io::Result<()>) -> Result<()> {
        outcome.map_err(|error| fault::system(&self.path, error))
    }
}

fn check_place(path: &Path, real: &Path, overwrite: bool) -> Result<()> {
    match fs::metadata(real) {
        Ok(old) if !old.is_file() => Err(fault::at(path, "a folder or a device has this name")),
        Ok(_) if !overwrite => Err(fault::at(path, EXISTS)),
        Err(_) if !folder_of(real).is_dir() => Err(fault::at(
            path,
            "its folder does not exist on the workers; make it first",
        )),
        _ => Ok(()),
    }
}
