//! What the plugin and `alchemist-hdf` say to each other: one line of JSON a message.

use std::ops::Range;
use std::path::PathBuf;

use alchemist_formats::binary::Scalar;
use serde::{Deserialize, Serialize};

/// The child's one argument. An upgrade may replace the program under a running server.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Its exit status if it is given anything else.
pub const OTHER_VERSION: u8 = 2;

/// An array in a file.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Address {
    pub path: PathBuf,
    /// `None` for the only one.
    pub dataset: Option<String>,
    /// The dataset of keys, which is not a candidate for that.
    pub id: Option<String>,
    pub is_netcdf: bool,
    /// Whether NetCDF's integers are wanted as floats, since some were never written.
    pub as_float: bool,
}

#[derive(Deserialize, Serialize)]
pub enum Request {
    /// Gives the three numbers of HDF5's version.
    Version,
    /// Gives a bool: whether netCDF wrote this HDF5 file.
    IsNetcdf(PathBuf),
    /// Gives a [`Description`].
    Describe(Address),
    /// Puts a box of the array, in C's order, in the shared memory. Gives a bool: whether it had
    /// missing values that its type cannot mark.
    Read(Address, Vec<Range<usize>>),
    /// Gives [`Keys`]: these rows of a dataset of one dimension.
    Keys(Address, Range<usize>),
    /// Makes a file whose datasets are contiguous and unwritten. Gives the offset of the values and
    /// that of the keys.
    Create(Plan),
    /// Closes what is open. Gives a bool: whether the process is small enough to keep.
    Close,
}

#[derive(Deserialize, Serialize)]
pub enum Reply<T> {
    Done(T),
    Failed(String),
    /// The file refers to this one. A line answers that it may be opened; a refusal ends the child.
    MayOpen(PathBuf),
}

#[derive(Deserialize, Serialize)]
pub struct Description {
    /// The name within the file.
    pub dataset: String,
    pub shape: Vec<usize>,
    /// Of what [`Request::Read`] gives, or of what lies at `offset`.
    pub scalar: Scalar,
    /// Where the values are, if they lie flat in the file itself.
    pub offset: Option<u64>,
    /// Empty unless the values are best read in such blocks.
    pub chunk: Vec<usize>,
    /// The dataset that this one names as its keys.
    pub keys: Option<String>,
}

#[derive(Deserialize, Serialize)]
pub struct Keys {
    /// Of the whole dataset.
    pub length: usize,
    pub values: KeyValues,
}

#[derive(Deserialize, Serialize)]
pub enum KeyValues {
    Int(Vec<i64>),
    Text(Vec<String>),
}

#[derive(Deserialize, Serialize)]
pub struct Plan {
    pub path: PathBuf,
    pub dataset: String,
    pub shape: Vec<usize>,
    pub scalar: Scalar,
    pub keys: Option<KeyPlan>,
}

#[derive(Deserialize, Serialize)]
pub struct KeyPlan {
    pub name: String,
    /// The bytes of the longest string, or `None` for integers.
    pub text_bytes: Option<usize>,
}
