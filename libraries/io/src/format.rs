//! The formats: their names, their extensions, and which options apply to each.

use std::path::Path;

use alchemist_formats::listed;
use alchemist_sdk::{Error, Result};
use serde::{Deserialize, Serialize};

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

impl Format {
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1[0]
    }

    /// The format that the argument `format` names.
    pub fn parse(name: &str) -> Result<Self> {
        Self::named(name).ok_or_else(|| {
            Error::input(format!(
                "format must be one of {}, not '{name}'; if a later version than {} has that, \
                 upgrade the server",
                Self::all(),
                env!("CARGO_PKG_VERSION")
            ))
        })
    }

    pub fn all() -> String {
        listed(NAMES.map(|(format, _)| format.name()))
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
}

pub fn is_gzip_name(path: &Path) -> bool {
    path.extension()
        .is_some_and(|last| last.eq_ignore_ascii_case("gz"))
}

/// In lower case, and looking past `.gz`.
pub fn extension(path: &Path) -> Option<String> {
    let name = match is_gzip_name(path) {
        true => Path::new(path.file_stem()?),
        false => path,
    };
    Some(name.extension()?.to_str()?.to_ascii_lowercase())
}
