//! Runs HDF5 and netCDF for the plugin `io`, in a process of their own.
//!
//! The standard input is a socket for messages, and the standard output is memory that is shared
//! with the parent.

mod attribute;
mod conventions;
mod create;
mod dataset;
mod element;
mod keys;
mod limits;
#[path = "../../hdf/message.rs"]
mod message;
mod parent;
mod references;
mod tree;
mod variable;

use std::ops::Range;
use std::process::ExitCode;

use alchemist_formats::listed;
use dataset::Dataset;
use message::{Address, Description, OTHER_VERSION, Request, VERSION};
use parent::Shared;
use variable::Variable;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    if !std::env::args_os().skip(1).eq([VERSION]) {
        eprintln!("alchemist-hdf {VERSION} is run by Alchemist's workers, not by hand");
        return ExitCode::from(OTHER_VERSION);
    }
    limits::forbid_core_dumps();
    let (mut shared, mut last) = (
        Shared::take().expect("the parent gives shared memory"),
        None,
    );
    while let Some(request) = parent::next_request() {
        limits::allow_time(0);
        match request {
            Request::Version => parent::reply(Ok(hdf5::library_version())),
            Request::IsNetcdf(path) => parent::reply(variable::is_netcdf(&path)),
            Request::Describe(address) => {
                last = None;
                parent::reply(open(&mut last, address).and_then(Array::describe));
            }
            Request::Read(address, ranges) => parent::reply(
                open(&mut last, address).and_then(|array| array.read(&ranges, &mut shared)),
            ),
            Request::Keys(address, rows) => parent::reply(keys::read(&address, rows)),
            Request::Create(plan) => parent::reply(create::file(&plan)),
            Request::Close => {
                last = None;
                parent::reply(Ok(limits::is_small()));
            }
        }
    }
    ExitCode::SUCCESS
}

enum Array {
    Hdf5(Dataset),
    Netcdf(Variable),
}

/// Keeps the `last` array open, since its tiles are asked for in turn.
fn open(last: &mut Option<(Address, Array)>, address: Address) -> Result<&Array> {
    let array = match last.take().filter(|(open, _)| *open == address) {
        Some((_, array)) => array,
        None if address.is_netcdf => Array::Netcdf(Variable::open(&address)?),
        None => Array::Hdf5(Dataset::open(&address)?),
    };
    Ok(&last.insert((address, array)).1)
}

impl Array {
    fn describe(&self) -> Result<Description> {
        match self {
            Self::Hdf5(dataset) => dataset.describe(),
            Self::Netcdf(variable) => variable.describe(),
        }
    }

    fn read(&self, ranges: &[Range<usize>], shared: &mut Shared) -> Result<bool> {
        let outcome = match self {
            Self::Hdf5(dataset) => dataset.read(ranges, shared).map(|()| false),
            Self::Netcdf(variable) => variable.read(ranges, shared),
        };
        let rows = ranges.first().cloned().unwrap_or(0..1);
        let (first, last) = (rows.start, rows.end - 1);
        outcome.map_err(|error| format!("rows {first} to {last} cannot be read: {error}").into())
    }
}

/// The one array among `candidates`, which are called `noun`s.
fn only(mut candidates: Vec<String>, noun: &str) -> Result<String> {
    match candidates.len() {
        0 => Err(format!("it holds no {noun} of numbers").into()),
        1 => Ok(candidates.remove(0)),
        _ => Err(format!(
            "it holds several {noun}s; pass dataset, as one of {}",
            listed(&candidates)
        )
        .into()),
    }
}
