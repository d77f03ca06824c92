//! Telling a file's format, and which options apply to it.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use alchemist_sdk::{Error, Job, Result};
use serde::{Deserialize, Serialize};

use crate::{fault, hdf, text};

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Format {
    Hdf5,
    Netcdf,
    Npy,
    Parquet,
    Csv,
    Tsv,
    Mtx,
    Libsvm,
}

/// Each format's name, and then its other extensions.
const NAMES: [(Format, &[&str]); 8] = [
    (Format::Hdf5, &["hdf5", "h5", "he5"]),
    (Format::Netcdf, &["netcdf", "nc", "nc3", "nc4", "cdf"]),
    (Format::Npy, &["npy"]),
    (Format::Parquet, &["parquet", "parq", "pq"]),
    (Format::Csv, &["csv"]),
    (Format::Tsv, &["tsv", "tab"]),
    (Format::Mtx, &["mtx", "mm"]),
    (Format::Libsvm, &["libsvm", "svm", "svmlight"]),
];

const HDF5_SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

impl Format {
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1[0]
    }

    /// The format that the argument `format` names.
    pub fn parse(name: &str) -> Result<Self> {
        Self::named(name).ok_or_else(|| {
            Error::input(format!(
                "format must be one of {}, not '{name}'",
                Self::all()
            ))
        })
    }

    pub fn all() -> String {
        fault::listed(NAMES.map(|(format, _)| format.name()))
    }

    fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let found = NAMES.iter().find(|(_, names)| names.contains(&&*name));
        found.map(|&(format, _)| format)
    }

    /// The format that the extension names, looking past `.gz`.
    pub fn of_name(path: &Path) -> Option<Self> {
        Self::named(&extension(path)?)
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::Mtx | Self::Libsvm)
    }

    /// The arguments of `read` that apply, beside the path, the format and the selections.
    pub fn options(self) -> &'static [&'static str] {
        match self {
            Self::Hdf5 => &["dataset", "id", "fill_value"],
            Self::Netcdf => &["dataset", "fill_value"],
            Self::Npy => &["fill_value"],
            Self::Parquet => &["id", "sparse"],
            Self::Csv | Self::Tsv => &[
                "id",
                "header",
                "delimiter",
                "decimal",
                "skip_rows",
                "encoding",
            ],
            Self::Mtx => &["decimal", "skip_rows", "encoding"],
            Self::Libsvm => &["n_features", "decimal", "skip_rows", "encoding"],
        }
    }

    /// The one format of all `files`.
    pub fn of_files(job: &Job, files: &[PathBuf]) -> Result<Self> {
        let format = Self::of_file(job, &files[0])?;
        for file in &files[1..] {
            let other = Self::of_file(job, file)?;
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

    fn of_file(job: &Job, path: &Path) -> Result<Self> {
        match Self::of_name(path) {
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
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Self::Npy,
            [b'P', b'A', b'R', b'1', ..] => Self::Parquet,
            [b'C', b'D', b'F', 1 | 2 | 5, ..] => Self::Netcdf,
            _ if lowered.starts_with(b"%%matrixmarket") => Self::Mtx,
            _ if is_hdf5(&file) => match hdf::is_netcdf(job, path)? {
                true => Self::Netcdf,
                false => Self::Hdf5,
            },
            _ if text::libsvm::recognises(job, path)? => Self::Libsvm,
            _ if matches!(extension(path).as_deref(), Some("txt" | "dat" | "data")) => Self::Csv,
            _ => {
                let message = "neither its name nor its first bytes tell its format";
                let all = Self::all();
                return Err(fault::at(
                    path,
                    format!("{message}; pass format, as one of {all}"),
                ));
            }
        })
    }
}

pub fn is_gzip_name(path: &Path) -> bool {
    path.extension()
        .is_some_and(|last| last.eq_ignore_ascii_case("gz"))
}

fn extension(path: &Path) -> Option<String> {
    let name = match is_gzip_name(path) {
        true => Path::new(path.file_stem()?),
        false => path,
    };
    Some(name.extension()?.to_str()?.to_ascii_lowercase())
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
