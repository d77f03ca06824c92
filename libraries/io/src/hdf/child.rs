//! The program `alchemist-hdf`, as a child of this rank.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::time::Duration;
use std::{env, ptr};

use alchemist_sdk::{Access, Error, Job, Result};
use serde::de::DeserializeOwned;

use super::message::{OTHER_VERSION, Reply, Request, VERSION};
use crate::{crew, fault};

const PROGRAM: &str = "alchemist-hdf";
/// From its folder. A wheel carries HDF5's filters, which the library seeks where it was built.
const FILTERS: &str = "../lib/alchemist/native/filters";
/// For the libraries themselves, and for the copies of a chunk on its way out.
const SPARE_BYTES: u64 = 1 << 30;
/// The exit status of a program whose libraries the loader does not find.
const UNLOADABLE: i32 = 127;
const POLL: Duration = Duration::from_millis(50);

/// Who decides for a child.
pub enum Guard<'a> {
    /// On the routine's thread, the server. The files that it allows are noted.
    Server(&'a Job, &'a mut Vec<PathBuf>),
    /// In a task, the files that were noted.
    Noted(&'a [PathBuf]),
}

impl Guard<'_> {
    fn check_cancelled(&self) -> Result<()> {
        match self {
            Self::Server(job, _) => job.check_cancelled(),
            Self::Noted(_) => crew::check_cancelled(),
        }
    }

    fn permit(&mut self, path: PathBuf) -> Result<()> {
        match self {
            Self::Server(job, noted) => job.resolve(&path, Access::Read).map(|_| noted.push(path)),
            Self::Noted(noted) if noted.contains(&path) => Ok(()),
            Self::Noted(_) => Err(fault::at(
                &path,
                "the file that refers to this one has changed",
            )),
        }
    }
}

/// After an error it can only be dropped.
pub struct Child {
    process: process::Child,
    link: BufReader<UnixStream>,
    /// The memory in which it leaves values.
    pub shared: File,
}

impl Child {
    /// The program lies beside the server's, both in an installation and in a Cargo build.
    pub fn start(access: Access) -> Result<Self> {
        let program = env::current_exe()
            .unwrap_or_default()
            .with_file_name(PROGRAM);
        Self::spawn(&program, access).map_err(|error| {
            let program = program.display();
            Error::library(format!(
                "HDF5 and NetCDF need {program}, which cannot start: {error}; install Alchemist \
                 again, or put the {PROGRAM} of the same build there"
            ))
        })
    }

    fn spawn(program: &Path, access: Access) -> io::Result<Self> {
        // SAFETY: the name is a C string, and a descriptor that is not -1 is new and ours.
        let shared = unsafe {
            match libc::memfd_create(c"alchemist-hdf".as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(io::Error::last_os_error()),
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(POLL))?;
        let mut command = Command::new(program);
        command
            .arg(VERSION)
            .stdin(OwnedFd::from(theirs))
            .stdout(shared.try_clone()?);
        // HDF5 must seek the files that a file names beside it, where they are checked.
        command
            .env("HDF5_EXTFILE_PREFIX", "${ORIGIN}")
            .env_remove("HDF5_EXT_PREFIX")
            .env_remove("HDF5_VDS_PREFIX");
        let filters = program.with_file_name(FILTERS);
        if filters.is_dir() {
            let mut path = env::var_os("HDF5_PLUGIN_PATH").unwrap_or_default();
            if !path.is_empty() {
                path.push(":");
            }
            path.push(filters);
            command.env("HDF5_PLUGIN_PATH", path);
        }
        if access == Access::Write {
            // This rank has locked the draft already.
            command.env("HDF5_USE_FILE_LOCKING", "FALSE");
        }
        Ok(Self {
            process: command.spawn()?,
            link: BufReader::new(ours),
            shared,
        })
    }

    /// Makes an allocation fail that would take it far above `memory` bytes.
    pub fn limit_memory(&self, memory: u64) {
        let (child, mut limit) = (
            self.process.id() as libc::pid_t,
            libc::rlimit {
                rlim_cur: 0,
                rlim_max: 0,
            },
        );
        // SAFETY: the limit is a plain value, and the id is still our child's, which is not reaped.
        unsafe {
            if libc::prlimit(child, libc::RLIMIT_DATA, ptr::null(), &mut limit) == 0 {
                limit.rlim_cur = limit.rlim_max.min(memory.saturating_add(SPARE_BYTES));
                libc::prlimit(child, libc::RLIMIT_DATA, &limit, ptr::null_mut());
            }
        }
    }

    /// Errors name `path`.
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        path: &Path,
        request: &Request,
        mut guard: Guard,
    ) -> Result<T> {
        guard.check_cancelled()?;
        let mut line = serde_json::to_vec(request).map_err(|error| fault::at(path, error))?;
        loop {
            line.push(b'\n');
            // If it has died, the read shows it.
            _ = self.link.get_mut().write_all(&line);
            line.clear();
            while let Err(error) = self.link.read_until(b'\n', &mut line)
                && error.kind() == ErrorKind::WouldBlock
            {
                guard.check_cancelled()?;
            }
            match serde_json::from_slice(&line) {
                Ok(Reply::Done(answer)) => return Ok(answer),
                Ok(Reply::Failed(message)) => return Err(fault::at(path, message)),
                Ok(Reply::MayOpen(other)) => guard.permit(other)?,
                Err(_) => return Err(self.death(path)),
            }
            line.clear();
        }
    }

    fn death(&mut self, path: &Path) -> Error {
        _ = self.process.kill();
        let status = self.process.wait().unwrap_or_default();
        match (status.code(), status.signal()) {
            (Some(UNLOADABLE), _) => Error::library(format!(
                "{PROGRAM} cannot load a shared library, which the server's log names; install \
                 HDF5 and netCDF, or add their folder to the server's LD_LIBRARY_PATH"
            )),
            (Some(code), _) if code == i32::from(OTHER_VERSION) => Error::library(format!(
                "{PROGRAM} is not of this server's version, {VERSION}; restart the server if \
                 Alchemist was upgraded, or else install it again"
            )),
            (_, Some(libc::SIGPROF)) => {
                fault::at(path, "the file is damaged: its library spins on it")
            }
            _ => fault::at(
                path,
                format!("the file is damaged: its library stopped with {status}"),
            ),
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
