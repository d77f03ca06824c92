//! The routine `read`.

use std::path::Path;

use alchemist_sdk::{Error, Job, Parameter, Result, Routine};

use crate::format::Format;
use crate::request::Request;
use crate::{detect, exchange, find, hdf, npy, parquet, text};

pub fn routine() -> Routine {
    let help = "Reads files, each rank its own share, and stacks their rows. Gives `array`, or for \
                LIBSVM `X` and `y`.";
    let slice = "start:stop:step, as in Python.";
    let options = [
        Parameter::string(
            "dataset",
            "HDF5's dataset or NetCDF's variable. By default the only one.",
        ),
        Parameter::string("format", "By default the name or the first bytes tell it."),
        Parameter::int("rows", "The rows to read, in order.").list(),
        Parameter::string("row_slice", slice),
        Parameter::string("columns", "The columns to read, by name.").list(),
        Parameter::int("column_numbers", "The same, by position.").list(),
        Parameter::string("column_slice", slice),
        Parameter::bool("squeeze", "Whether a single column loses its axis."),
        Parameter::string("id", "The column, or HDF5's dataset, that holds the keys."),
        Parameter::float("fill_value", "What replaces NaN in HDF5, NetCDF and .npy."),
        Parameter::bool("sparse", "Forces the storage of Parquet's columns."),
        Parameter::bool("header", "Whether the first row of text names the columns."),
        Parameter::string("delimiter", "What separates the fields of text."),
        Parameter::string("decimal", "The decimal mark."),
        Parameter::int("skip_rows", "Lines to pass over at the start of each file."),
        Parameter::string("encoding", "The encoding of text."),
        Parameter::int("n_features", "The number of LIBSVM's columns."),
    ];
    // Pure, since a client that repeats a read catches a changed file by its checksum.
    let path = Parameter::path("path", "Files, folders or patterns.").list();
    (options.into_iter().map(Parameter::optional)).fold(
        Routine::new("read", help, run).pure().parameter(path),
        Routine::parameter,
    )
}

fn run(job: &Job) -> Result<()> {
    let request = request(job)?;
    job.note(request.format.name(), 0.0);
    match request.format {
        Format::Hdf5 | Format::Netcdf => hdf::read(job, &request),
        Format::Npy => npy::read(job, &request),
        Format::Parquet => parquet::read(job, &request),
        Format::Csv | Format::Tsv => text::csv::read(job, &request),
        Format::Mtx => text::mtx::read(job, &request),
        Format::Libsvm => text::libsvm::read(job, &request),
    }
}

/// Collective.
fn request(job: &Job) -> Result<Request<'_>> {
    let paths: Vec<&Path> = job.list("path")?;
    if paths.is_empty() {
        return Err(Error::input(
            "path is an empty list; name at least one file",
        ));
    }
    let named = job.argument::<Option<&str>>("format")?;
    let named = named.map(Format::parse).transpose()?;
    let files = find::files(job, &paths)?;
    let format = match named {
        Some(format) => format,
        None => exchange::from_first(job, || detect::format(job, &files))?,
    };
    Request::new(job, paths, files, format)
}
