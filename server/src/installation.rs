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

/// The folder of `alchemist.h`, and those of the MPI that this binary was built with.
pub fn include_folders() -> Result<Vec<PathBuf>> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../libraries/abi/include");
    let own = installed("include/alchemist").or_else(|| source.canonicalize().ok());
    let own =
        own.ok_or_else(|| error!(Input, "alchemist.h is not installed; run scripts/setup"))?;
    let mpi = env::split_paths(option_env!("BUILT_WITH_INCLUDES").unwrap_or_default());
    Ok([own]
        .into_iter()
        .chain(mpi.filter(|folder| folder.is_dir()))
        .collect())
}

pub fn jar(spark: &str) -> Result<PathBuf> {
    installed(&format!("share/alchemist/alchemist-spark{spark}.jar")).ok_or_else(|| {
        error!(
            Input,
            "the jar for Spark {spark} is not installed; run scripts/setup"
        )
    })
}
