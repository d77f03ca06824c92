//! The routine `write`.

use std::path::Path;

use alchemist_sdk::{Array, Job, Parameter, Result, Routine};

use crate::format::{self, Format};
use crate::target::Target;
use crate::{fault, hdf, npy, parquet, text};

const FORMATS: &str = "hdf5, npy, parquet, csv, tsv or mtx";

pub fn routine() -> Routine {
    let help = "Writes an array to one file, each rank its own rows. The file appears whole, or \
                not at all.";
    let dataset = "The name of HDF5's dataset, by default `data`, or of Parquet's column, by \
                   default `features`.";
    let format = format!("{FORMATS}. By default the extension tells it.");
    Routine::new("write", help, run)
        .parameter(Parameter::array("a", "The array.").sparse())
        .parameter(Parameter::path("path", "The file."))
        .parameter(Parameter::string("dataset", dataset).optional())
        .parameter(Parameter::string("format", &format).optional())
        .parameter(Parameter::bool("overwrite", "Whether to replace a file.").optional())
}

fn run(job: &Job) -> Result<()> {
    let (array, path): (Array, &Path) = (job.argument("a")?, job.argument("path")?);
    let dataset: Option<&str> = job.argument("dataset")?;
    let overwrite = job.argument::<Option<bool>>("overwrite")? == Some(true);
    let format = match job.argument::<Option<&str>>("format")? {
        Some(name) => Format::parse(name)?,
        None => Format::of_name(path).ok_or_else(|| {
            fault::at(
                path,
                format!("the name tells no format; pass format, as {FORMATS}"),
            )
        })?,
    };
    let name = format.name();
    if dataset.is_some() && !matches!(format, Format::Hdf5 | Format::Parquet) {
        return Err(fault::at(path, format!("dataset does not apply to {name}")));
    }
    if format::is_gzip_name(path) && !format.is_text() {
        return Err(fault::at(
            path,
            format!("only text is written with gzip, not {name}"),
        ));
    }
    job.note(name, 0.0);
    let target = Target::create(job, path, format, overwrite)?;
    match format {
        Format::Hdf5 => hdf::write(job, &array, dataset.unwrap_or("data"), &target),
        Format::Npy => npy::write(job, &array, &target),
        Format::Parquet => parquet::write(job, &array, dataset.unwrap_or("features"), &target),
        Format::Csv | Format::Tsv => text::csv::write(&array, &target),
        Format::Mtx => text::mtx::write(job, &array, &target),
        Format::Netcdf | Format::Libsvm => Err(fault::at(
            path,
            format!("{name} is only read; write {FORMATS}"),
        )),
    }?;
    target.commit(job)
}
