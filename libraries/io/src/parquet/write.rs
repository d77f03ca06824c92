//! Writing one Parquet file from all ranks. Each encodes its row groups twice: first to learn their
//! sizes, and so their places, and then into the file. Only a page at a time is in memory.

use std::io::{self, Write};

use alchemist_sdk::{Array, Error, Job, Keys, Result};
use parquet::basic::Type as Physical;
use parquet::data_type::DataType;
use parquet::errors::ParquetError;

use super::encode::{Encoder, Stored};
use super::footer::{self, Note, SIGNATURE, Sizes};
use crate::rows::{Stretch, every_row, stretches};
use crate::target::Target;
use crate::value::in_type;
use crate::{exchange, fault};

/// Spark gives a row group to one task.
const GROUP_BYTES: usize = 64 << 20;

/// Collective. The keys are the first column, and the rest of each row is `column`.
pub fn write(job: &Job, array: &Array, column: &str, target: &Target) -> Result<()> {
    if array.info().shape.is_empty() {
        return Err(fault::at(
            &target.path,
            "a table needs rows, but the array has no dimensions",
        ));
    }
    if !array.is_sparse() {
        return in_type!(array.info().dtype => write_as(job, array, column, target));
    }
    if i32::try_from(array.info().columns).is_err() {
        return Err(fault::at(
            &target.path,
            "Spark's vectors have under 2^31 columns; write mtx",
        ));
    }
    write_as::<f64>(job, array, column, target)
}

fn write_as<T: Stored>(job: &Job, array: &Array, column: &str, target: &Target) -> Result<()> {
    let is_sparse = array.is_sparse();
    let array = every_row::<T>(array, is_sparse)?;
    let info = array.info();
    let row_bytes = match is_sparse {
        true => {
            (info.local_entries / info.local_rows.max(1) + 1) * (size_of::<T>() + size_of::<i32>())
        }
        false => info.columns.max(1).saturating_mul(size_of::<T>()),
    };
    let keys = array.keys()?;
    let note = Note {
        column: column.into(),
        row_shape: info.shape[1..].into(),
        keys: keys.as_ref().map(|(name, _)| (*name).into()),
    };
    if note.keys.as_deref() == Some(column) {
        return Err(fault::at(
            &target.path,
            format!("the keys are named '{column}' too; pass another name as dataset"),
        ));
    }
    let failed = |error| failure(target, error);
    let values: Physical = T::As::get_physical_type();
    let schema = note
        .schema(values, matches!(keys, Some((_, Keys::Text(_)))), is_sparse)
        .map_err(failed)?;
    let encoder = Encoder {
        array: &array,
        keys: keys.as_ref().map(|(_, keys)| keys),
        schema: &schema,
    };

    let mine = stretches(&array, GROUP_BYTES.div_ceil(row_bytes))?;
    let mut sizes = Vec::new();
    for Stretch { rows, position } in &mine {
        sizes.push(Sizes::of(
            *position,
            &*encoder.encode(rows, io::sink()).map_err(failed)?,
        ));
    }
    let mut all: Vec<Sizes> = exchange::gather(job, &sizes)?
        .into_iter()
        .flatten()
        .collect();
    all.sort_by_key(|sizes| sizes.position);
    let mut starts = vec![SIGNATURE.len() as u64];
    starts.extend(all.iter().scan(starts[0], |end, sizes| {
        *end += sizes.bytes() as u64;
        Some(*end)
    }));
    for Stretch { rows, position } in &mine {
        let offset = starts[all.partition_point(|sizes| sizes.position < *position)];
        encoder
            .encode(rows, Onwards { target, offset })
            .map_err(failed)?;
        job.progress(rows.end as f64 / array.info().local_rows as f64);
    }
    if job.rank() == 0 {
        target.write_at(SIGNATURE, 0)?;
        target.write_at(
            &footer::footer(&note, &schema, &all).map_err(failed)?,
            starts[all.len()],
        )?;
    }
    Ok(())
}

/// The target, from an offset on.
struct Onwards<'t> {
    target: &'t Target,
    offset: u64,
}

impl Write for Onwards<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.target
            .write_at(bytes, self.offset)
            .map_err(io::Error::other)?;
        self.offset += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn failure(target: &Target, error: ParquetError) -> Error {
    let other = fault::at(&target.path, &error);
    match error {
        ParquetError::External(error) => error
            .downcast::<io::Error>()
            .ok()
            .and_then(|error| error.downcast().ok())
            .unwrap_or(other),
        _ => other,
    }
}
