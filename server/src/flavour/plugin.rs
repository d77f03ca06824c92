//! Refuses a plugin of another family, whose handles would crash this MPI.

use std::ffi::c_void;
use std::path::Path;
use std::process::{Command, Stdio};

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol};

use super::{Family, describe, file_at};
use crate::error::Result;

/// For the family that a plugin declares, once it is loaded.
pub fn check_family(theirs: Family) -> Result<()> {
    refuse_unless_own(theirs, "it was built")
}

/// For the file at `path`, with these `contents`, before any of it is loaded. Loading might fail
/// obscurely, or bring a second MPI into the process.
pub fn check_plugin(path: &Path, contents: &[u8]) -> Result<()> {
    if Family::OWN == Family::Other {
        return Ok(());
    }
    let file = ElfFile64::<Endianness>::parse(contents).ok();
    let symbols = file.iter().flat_map(|file| file.dynamic_symbols());
    let wanted = symbols.filter(|symbol| symbol.is_undefined());
    (wanted.filter_map(|symbol| of_symbol(symbol.name().ok()?))).try_for_each(check_family)?;
    for name in needs(path) {
        if let Some(family) = of_library(&name) {
            refuse_unless_own(family, &format!("it needs {name}, so it was built"))?;
        }
    }
    Ok(())
}

fn refuse_unless_own(theirs: Family, evidence: &str) -> Result<()> {
    ensure!(
        theirs == Family::OWN,
        Library,
        "{evidence} for {theirs}, and this server for {}; rebuild it, and the MPI libraries that \
         it links, against the server's MPI, {}",
        Family::OWN,
        describe()
    );
    Ok(())
}

fn of_symbol(name: &str) -> Option<Family> {
    match name.split_once('_')?.0 {
        "ompi" => Some(Family::OpenMpi),
        "MPIR" => Some(Family::Mpich),
        _ => None,
    }
}

fn of_library(name: &str) -> Option<Family> {
    let (stem, version) = name.rsplit('/').next()?.split_once(".so.")?;
    match (stem, version.split('.').next()?) {
        ("libmpich", _) | ("libmpi", "12") => Some(Family::Mpich),
        ("libmpi", "20" | "40") | ("libopen-pal", _) => Some(Family::OpenMpi),
        _ => None,
    }
}

/// Every library that loading it would bring in, found or not. As under `ldd`, none of them runs.
fn needs(path: &Path) -> Vec<String> {
    // SAFETY: it has no precondition.
    let loader = file_at(unsafe { libc::getauxval(libc::AT_BASE) } as *const c_void);
    let listed = loader.and_then(|loader| {
        let mut command = Command::new(loader);
        command.arg(path).env("LD_TRACE_LOADED_OBJECTS", "1");
        command.stdin(Stdio::null()).output().ok()
    });
    let listed = listed.map(|listed| listed.stdout).unwrap_or_default();
    let listed = String::from_utf8_lossy(&listed);
    let names = listed
        .lines()
        .flat_map(|line| line.split_whitespace().next());
    names.map(Into::into).collect()
}
