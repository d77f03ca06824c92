//! An open Parquet file. The library believes some of what a file claims, so that is checked here.

use std::collections::HashMap;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use alchemist_formats::listed;
use alchemist_sdk::Result;
use parquet::column::page::PageReader;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::serialized_reader::SerializedPageReader;

use super::pages::{Disk, Pages};
use super::schema::{self, Field};
use crate::fault;

pub struct ParquetFile<'p> {
    pub path: &'p Path,
    pub metadata: ParquetMetaData,
    pub fields: Vec<Field>,
    /// Each name's field, or `None` if two have it.
    places: HashMap<String, Option<usize>>,
    disk: Arc<Disk>,
}

impl<'p> ParquetFile<'p> {
    /// `roots` are the paths that the client gave. Folders below one may name partitions.
    pub fn open(path: &'p Path, roots: &[&Path]) -> Result<Self> {
        let system = |error| fault::system(path, error);
        let file = File::open(path).map_err(system)?;
        let disk = Disk {
            length: file.metadata().map_err(system)?.len(),
            file: file.into(),
        };
        let (metadata, mut fields) = guarded(|| {
            let metadata = ParquetMetaDataReader::new().parse_and_finish(&disk)?;
            check(&metadata, disk.length)?;
            let fields = schema::fields(metadata.file_metadata().schema_descr());
            Ok((metadata, fields))
        })
        .map_err(|error| {
            fault::at(
                path,
                format!("the file is cut off or damaged, or is not Parquet ({error})"),
            )
        })?;
        schema::add_partitions(&mut fields, path, roots);
        let mut places = HashMap::new();
        for (place, field) in fields.iter().enumerate() {
            places
                .entry(field.name.clone())
                .and_modify(|first| *first = None)
                .or_insert(Some(place));
        }
        Ok(Self {
            path,
            metadata,
            fields,
            places,
            disk: disk.into(),
        })
    }

    pub fn field(&self, name: &str) -> Result<&Field> {
        match self.places.get(name) {
            Some(&Some(place)) => Ok(&self.fields[place]),
            Some(None) => Err(fault::at(
                self.path,
                format!("two columns are named '{name}'"),
            )),
            None => {
                let names = listed(self.fields.iter().map(|field| &field.name));
                Err(fault::at(
                    self.path,
                    format!("it has no column '{name}'; it has {names}"),
                ))
            }
        }
    }

    /// The rows of each row group.
    pub fn group_rows(&self) -> impl Iterator<Item = usize> {
        self.metadata
            .row_groups()
            .iter()
            .map(|group| group.num_rows() as usize)
    }

    /// What the writer noted under `key`.
    pub fn note(&self, key: &str) -> Option<&str> {
        let notes = self.metadata.file_metadata().key_value_metadata()?;
        notes.iter().find(|note| note.key == key)?.value.as_deref()
    }

    pub fn pages(&self, group: usize, leaf: usize) -> ParquetResult<Box<dyn PageReader>> {
        let group = self.metadata.row_group(group);
        let (chunk, rows) = (group.column(leaf), group.num_rows() as usize);
        let pages = SerializedPageReader::new(Arc::clone(&self.disk), chunk, rows, None)?;
        Ok(Box::new(Pages {
            pages,
            values: chunk.num_values(),
        }))
    }
}

/// Runs the library, which panics on some damage. An error is its bare message.
pub fn guarded<T>(work: impl FnOnce() -> ParquetResult<T>) -> std::result::Result<T, String> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(ParquetError::General(message) | ParquetError::EOF(message))) => Err(message),
        Ok(Err(other)) => Err(other.to_string()),
        Err(_) => Err("it cannot be decoded".into()),
    }
}

pub fn damaged(message: impl Into<String>) -> ParquetError {
    ParquetError::General(message.into())
}

fn check(metadata: &ParquetMetaData, length: u64) -> ParquetResult<()> {
    for (index, group) in metadata.row_groups().iter().enumerate() {
        let holds = |chunk: &parquet::file::metadata::ColumnChunkMetaData| {
            let (start, size) = (
                chunk
                    .dictionary_page_offset()
                    .unwrap_or(chunk.data_page_offset()),
                chunk.compressed_size(),
            );
            let is_flat = chunk.column_descr().max_rep_level() == 0;
            let most = if is_flat { group.num_rows() } else { i64::MAX };
            start >= 0
                && size >= 0
                && start as u64 + size as u64 <= length
                && (group.num_rows()..=most).contains(&chunk.num_values())
        };
        if group.num_rows() < 0 || !group.columns().iter().all(holds) {
            return Err(damaged(format!(
                "row group {index} claims sizes that the file cannot hold"
            )));
        }
    }
    Ok(())
}
