//! Telling the format of files from their names, or else from their first bytes.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use alchemist_sdk::{Job, Result};

use crate::format::{Format, extension, is_gzip_name};
use crate::{fault, hdf, text};

const HDF5_SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

/// The one format of all `files`, of which there is at least one.
pub fn format(job: &Job, files: &[PathBuf]) -> Result<Format> {
    let format = of_file(job, &files[0])?;
    for file in &files[1..] {
        let other = of_file(job, file)?;
        if other != format {
            let (other, first, format) = (other.name(), files[0].display(), format.name());
            return Err(fault::at(
                file,
                format!(
                    "this is {other}, but {first} is {format}; name files of one format, \
                     with a pattern such as *.{format}"
                ),
            ));
        }
    }
    Ok(format)
}

fn of_file(job: &Job, path: &Path) -> Result<Format> {
    match Format::of_name(path) {
        Some(format) if is_gzip_name(path) && !format.is_text() => {
            return Err(fault::at(path, "only text is read with gzip; unpack it"));
        }
        Some(format) => return Ok(format),
        None => {}
    }
    let system = |error| fault::system(path, error);
    let (file, mut start) = (File::open(path).map_err(system)?, Vec::new());
    (&file).take(32).read_to_end(&mut start).map_err(system)?;
    let lowered = start
        .strip_prefix(b"\xef\xbb\xbf")
        .unwrap_or(&start)
        .to_ascii_lowercase();
    Ok(match start[..] {
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Format::Npy,
        [b'P', b'A', b'R', b'1', ..] => Format::Parquet,
        [b'C', b'D', b'F', 1 | 2 | 5, ..] => Format::Netcdf,
        _ if lowered.starts_with(b"%%matrixmarket") => Format::Mtx,
        _ if is_hdf5(&file) => match hdf::is_netcdf(job, path)? {
            true => Format::Netcdf,
            false => Format::Hdf5,
        },
        _ if text::libsvm::recognises(job, path)? => Format::Libsvm,
        _ if matches!(extension(path).as_deref(), Some("txt" | "dat" | "data")) => Format::Csv,
        _ => {
            let message = "neither its name nor its first bytes tell its format";
            let all = Format::all();
            return Err(fault::at(
                path,
                format!("{message}; pass format, as one of {all}"),
            ));
        }
    })
}

/// The signature may follow a user's block, as in MATLAB's files, of 512 bytes or a double of it.
fn is_hdf5(file: &File) -> bool {
    let read = |offset| {
        let mut bytes = [0; 8];
        file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    };
    let offsets = std::iter::once(0).chain((9..40).map(|power| 1 << power));
    offsets.map_while(read).any(|bytes| bytes == HDF5_SIGNATURE)
}
