//! Loads plugins from the allowed folders.
//!
//! Nothing is ever unloaded, because a library's threads and thread-local data would outlive it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use alchemist_abi::alchemist_plugin;
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use nix::sys::memfd::{MFdFlags, memfd_create};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSegment, ObjectSymbol};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::table::Plugin;
use crate::error::Result;
use crate::installation;
use crate::store::{canonical_folders, follow_links};

const ENTRY_POINT: &str = "alchemist_library";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Source {
    Bundled(String),
    File(PathBuf),
}

/// A bundled library's name, or the hash of a file's contents.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LibraryKey(String);

pub struct Libraries {
    /// Canonical.
    folders: Vec<PathBuf>,
    loaded: HashMap<LibraryKey, Plugin>,
}

impl Libraries {
    pub fn new(folders: &[PathBuf]) -> Result<Self> {
        let mut folders = canonical_folders("--library-dir", folders)?;
        folders.push(installation::library_folder());
        Ok(Self {
            folders,
            loaded: HashMap::new(),
        })
    }

    pub fn get(&self, key: &LibraryKey) -> &Plugin {
        &self.loaded[key]
    }

    pub fn load(&mut self, source: &Source) -> Result<LibraryKey> {
        let (path, key, contents) = match source {
            Source::Bundled(name) => (installation::library(name)?, LibraryKey(name.clone()), None),
            Source::File(path) => {
                let path = self.allowed(path)?;
                let contents = read(&path)?;
                (
                    path,
                    LibraryKey(hex::encode(Sha256::digest(&contents))),
                    Some(contents),
                )
            }
        };
        if !self.loaded.contains_key(&key) {
            let opened =
                contents.map_or_else(|| open(&path), |contents| open_copy(&path, &contents));
            let plugin = opened.and_then(enter).map_err(|cause| {
                error!(
                    Library,
                    "cannot load {} as a plugin: {cause}",
                    path.display()
                )
            })?;
            self.loaded.insert(key.clone(), plugin);
        }
        Ok(key)
    }

    /// The file behind `path`, links followed. Whether a file outside the folders exists is not
    /// revealed.
    fn allowed(&self, path: &Path) -> Result<PathBuf> {
        let name = path.display();
        let real = std::path::absolute(path)
            .ok()
            .and_then(|path| follow_links(&path));
        let inside = |real: &PathBuf| self.folders.iter().any(|folder| real.starts_with(folder));
        let file = real.filter(inside).ok_or_else(|| {
            error!(
                Access,
                "{name} is outside the folders that plugins load from; start the server with \
                 --library-dir for its folder"
            )
        })?;
        ensure!(
            file.is_file(),
            Library,
            "there is no file {name} on the workers"
        );
        Ok(file)
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |cause| error!(Library, "cannot read {}: {cause}", path.display());
    // Only what starts as a shared object is read whole: a data file could be of any size.
    let mut magic = [0; 4];
    let started = File::open(path).map(|mut file| std::io::Read::read_exact(&mut file, &mut magic));
    let is_elf = started.map_err(unreadable)?.is_ok() && magic == object::elf::ELFMAG;
    ensure!(
        is_elf,
        Library,
        "{} is not a plugin: it is not a shared object",
        path.display()
    );
    fs::read(path).map_err(unreadable)
}

/// Looks at a file without running any of it. The loader would crash on one that is cut off.
fn inspect(contents: &[u8]) -> Result<()> {
    let damaged = || {
        error!(
            Library,
            "it is cut off, damaged or for another system; build it again"
        )
    };
    let file = ElfFile64::<Endianness>::parse(contents).map_err(|_| damaged())?;
    file.segments()
        .try_for_each(|segment| segment.data().map(drop))
        .map_err(|_| damaged())?;
    let exported = file
        .dynamic_symbols()
        .any(|s| s.is_definition() && s.name() == Ok(ENTRY_POINT));
    ensure!(
        exported,
        Library,
        "it does not export {ENTRY_POINT}, which alchemist.h declares"
    );
    Ok(())
}

fn open(path: &Path) -> Result<Library> {
    // SAFETY: this runs the library's initialisers. Whoever starts the server vouches for the code
    // in the folders that it allows.
    unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map_err(|cause| {
        let detail = std::error::Error::source(&cause).map(ToString::to_string);
        error!(Library, "{}", detail.unwrap_or_else(|| cause.to_string()))
    })
}

/// Opens a private copy, so that a rebuilt file gives new code and cannot harm the old.
fn open_copy(path: &Path, contents: &[u8]) -> Result<Library> {
    inspect(contents)?;
    crate::flavour::check_plugin(path, contents)?;
    let copy = || -> std::io::Result<File> {
        let mut file = File::from(memfd_create(c"alchemist-plugin", MFdFlags::MFD_CLOEXEC)?);
        file.write_all(contents).map(|()| file)
    };
    let file = copy().map_err(|cause| error!(Library, "cannot copy it: {cause}"))?;
    let name = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
    let library = open(&name).or_else(|_| {
        // The copy cannot find libraries relative to $ORIGIN. The original brings them in.
        let _original = open(path)?;
        open(&name)
    })?;
    // The loader knows the copy by this name, so no later file may get the same descriptor.
    std::mem::forget(file);
    Ok(library)
}

fn enter(library: Library) -> Result<Plugin> {
    let library = std::mem::ManuallyDrop::new(library);
    // SAFETY: the header fixes the entry point's signature and what it returns, and the library
    // stays loaded for ever.
    unsafe {
        let entry = library.get::<unsafe extern "C" fn() -> *const alchemist_plugin>(ENTRY_POINT);
        Plugin::read(entry
            .map_err(|_| error!(Library, "it does not export {ENTRY_POINT}"))?(
        ))
    }
}
