//! Finds the files that are installed with this binary.
//!
//! From `PREFIX/bin/alchemist` they are under `PREFIX`. From a Cargo build, the plugins lie beside
//! the binary and the header is in the source tree.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::error::Result;

pub fn binary() -> PathBuf {
    env::current_exe().unwrap_or_else(|_| "alchemist".into())
}

fn folder() -> PathBuf {
    binary().parent().map(Path::to_owned).unwrap_or_default()
}

fn installed(path: &str) -> Option<PathBuf> {
    folder().join("..").join(path).canonicalize().ok()
}

pub fn library_folder() -> PathBuf {
    installed("lib/alchemist").unwrap_or_else(folder)
}

/// The name and path of each bundled plugin. `liblinalg.so` is `linalg`, and `libA.so` is `libA`.
pub fn libraries() -> Vec<(String, PathBuf)> {
    let files = fs::read_dir(library_folder())
        .into_iter()
        .flatten()
        .flatten();
    let named = files.filter_map(|file| {
        let name = file.file_name().into_string().ok()?;
        let stem = name.strip_suffix(".so")?;
        let short = stem
            .strip_prefix("lib")
            .filter(|rest| rest.starts_with(char::is_lowercase));
        Some((short.unwrap_or(stem).to_owned(), file.path()))
    });
    let mut libraries: Vec<_> = named.collect();
    libraries.sort();
    libraries
}

pub fn library(name: &str) -> Result<PathBuf> {
    let (names, mut paths): (Vec<_>, Vec<_>) = libraries().into_iter().unzip();
    let found = names
        .iter()
        .position(|known| known == name)
        .map(|i| paths.swap_remove(i));
    found.ok_or_else(|| {
        error!(
            Library,
            "no library '{name}' is registered or bundled; the bundled ones are: {}",
            names.join(", ")
        )
    })
}

/// A part that is installed at `path`, or else lies at `source` among the libraries' sources.
fn installed_or_source(path: &str, source: &str) -> Result<PathBuf> {
    let libraries = Path::new(env!("CARGO_MANIFEST_DIR")).join("../libraries");
    let found = installed(path).or_else(|| libraries.join(source).canonicalize().ok());
    found.ok_or_else(|| error!(Input, "{path} is missing; install Alchemist again"))
}

/// The folder of `alchemist.h`, and those of the MPI that is installed with this binary, or else
/// that it was built with.
pub fn include_folders() -> Result<Vec<PathBuf>> {
    let mut folders = vec![installed_or_source("include/alchemist", "abi/include")?];
    let built_with = env::split_paths(option_env!("BUILT_WITH_INCLUDES").unwrap_or_default());
    match installed("include").filter(|folder| folder.join("mpi.h").is_file()) {
        Some(folder) => folders.push(folder),
        None => folders.extend(built_with.filter(|folder| folder.is_dir())),
    }
    Ok(folders)
}

/// The crate that a plugin in Rust depends on.
pub fn sdk() -> Result<PathBuf> {
    installed_or_source("share/alchemist/sdk/libraries/sdk", "sdk")
}

pub fn jar(spark: &str) -> Result<PathBuf> {
    installed(&format!("share/alchemist/alchemist-spark{spark}.jar")).ok_or_else(|| {
        error!(
            Input,
            "the jar for Spark {spark} is missing; install Alchemist again"
        )
    })
}
