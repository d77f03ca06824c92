//! What to read: the files' row groups, and where each column's values go.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use alchemist_sdk::{Dtype, Error, Job, Result};
use serde::{Deserialize, Serialize};

use super::column::{Column, Place};
use super::file::ParquetFile;
use super::footer::Note;
use super::select::{Piece, select};
use super::survey::Survey;
use crate::request::{Columns, Request};
use crate::share::Block;
use crate::value::{self, Value};
use crate::{exchange, fault};

pub struct Group {
    pub file: usize,
    /// Within the file.
    pub index: usize,
    pub rows: usize,
}

pub struct Plan<'r> {
    files: &'r [PathBuf],
    roots: &'r [&'r Path],
    pub groups: Vec<Group>,
    /// Each one's name and width.
    pub columns: Vec<(String, usize)>,
    /// In the order of their targets.
    pub pieces: Vec<Piece>,
    pub row_shape: Vec<usize>,
    pub dtype: Dtype,
    pub is_sparse: bool,
    pub id: Option<String>,
}

/// What the first file says of the table.
#[derive(Deserialize, Serialize)]
struct Outline {
    names: Vec<String>,
    id: Option<String>,
    /// Of the array that the file was written from.
    row_shape: Option<Vec<usize>>,
}

impl<'r> Plan<'r> {
    /// Collective.
    pub fn new(job: &Job, request: &'r Request) -> Result<Self> {
        let (files, roots) = (&request.files[..], &request.paths[..]);
        let Outline {
            names,
            id,
            row_shape,
        } = exchange::from_first(job, || {
            outline(&ParquetFile::open(&files[0], roots)?, request)
        })?;
        let mut surveys = vec![Survey::default(); names.len()];
        let rows = exchange::map(job, files, |path| {
            let file = ParquetFile::open(path, roots)?;
            if matches!(request.columns, Columns::Positions(_)) {
                refuse_others(&file, &names, id.as_deref(), &files[0])?;
            }
            for (survey, name) in surveys.iter_mut().zip(&names) {
                survey.add(job, &file, file.field(name)?)?;
            }
            Ok(file.group_rows().collect::<Vec<_>>())
        })?;
        let all = exchange::gather(job, &surveys)?.into_iter();
        let surveys = all
            .reduce(|a, b| a.into_iter().zip(b).map(Survey::merge).collect())
            .unwrap_or_default();
        let widths: Vec<usize> = match &row_shape {
            Some(shape) => vec![shape.iter().product()],
            None => surveys
                .iter()
                .map(|survey| survey.width.unwrap_or(0))
                .collect(),
        };
        let (pieces, row_shape) = select(
            request,
            &widths,
            row_shape,
            surveys.iter().any(|survey| survey.is_list),
        )?;
        let mut used: BTreeSet<usize> = pieces.iter().map(|piece| piece.column).collect();
        used.extend(
            (0..names.len())
                .filter(|&column| pieces.is_empty() && surveys[column].refusal.is_none()),
        );
        if let Some(refusal) = used
            .iter()
            .find_map(|&column| surveys[column].refusal.as_ref())
        {
            return Err(Error::input(refusal));
        }
        let height: f64 = rows.iter().flatten().map(|&rows| rows as f64).sum();
        let lead = |piece: &Piece| {
            piece.run.length as f64 * (2.0 * surveys[piece.column].sparse_rows as f64 - height)
        };
        let is_mostly_sparse = pieces.iter().map(lead).sum::<f64>() > 0.0;
        let is_sparse = request
            .sparse
            .unwrap_or(is_mostly_sparse && row_shape.len() == 1);
        if is_sparse && row_shape.len() != 1 {
            return Err(fault::at(&files[0], "only a matrix can be sparse"));
        }
        let groups = rows.into_iter().enumerate().flat_map(|(file, rows)| {
            rows.into_iter()
                .enumerate()
                .map(move |(index, rows)| Group { file, index, rows })
        });
        Ok(Self {
            dtype: value::common(
                used.into_iter()
                    .flat_map(|column| surveys[column].scalars.clone()),
            ),
            columns: names.into_iter().zip(widths).collect(),
            groups: groups.collect(),
            is_sparse,
            files,
            roots,
            pieces,
            row_shape,
            id,
        })
    }

    /// The size of the files.
    pub fn bytes(&self) -> usize {
        let sizes = self.files.iter().filter_map(|path| path.metadata().ok());
        sizes.map(|file| file.len() as usize).sum()
    }

    pub fn blocks(&self, band_rows: usize) -> impl Iterator<Item = Block> {
        self.groups.iter().map(move |group| Block {
            rows: group.rows,
            band_rows: band_rows.max(1),
        })
    }

    /// Opens one of the columns in one of the row groups, which `file` holds.
    pub fn column<'f, T: Value>(
        &self,
        file: &'f ParquetFile,
        group: usize,
        column: usize,
    ) -> Result<Column<'f, T>> {
        let (group, field) = (
            self.groups[group].index,
            file.field(&self.columns[column].0)?,
        );
        Column::open(Place { file, group, field })
    }

    /// The file numbered `file`, which `last` then keeps open.
    pub fn open<'l>(
        &self,
        file: usize,
        last: &'l mut Option<ParquetFile<'r>>,
    ) -> Result<&'l ParquetFile<'r>> {
        let path = &self.files[file];
        let kept = last.take().filter(|open| open.path == path);
        Ok(last.insert(kept.map_or_else(|| ParquetFile::open(path, self.roots), Ok)?))
    }
}

fn outline(file: &ParquetFile, request: &Request) -> Result<Outline> {
    let note = Note::of(file);
    let id = request
        .id
        .map(Into::into)
        .or(note.as_ref().and_then(|note| note.keys.clone()));
    Ok(match &request.columns {
        Columns::Names(names) => Outline {
            names: names.clone(),
            id,
            row_shape: None,
        },
        Columns::Positions(_) => {
            let names: Vec<String> = data_columns(file, id.as_deref()).map(Into::into).collect();
            let row_shape = note
                .filter(|note| names == [&*note.column])
                .map(|note| note.row_shape);
            Outline {
                names,
                id,
                row_shape,
            }
        }
    })
}

/// All but the keys and the index of a pandas table.
fn data_columns<'f>(file: &'f ParquetFile, id: Option<&str>) -> impl Iterator<Item = &'f str> {
    let pandas: serde_json::Value = file
        .note("pandas")
        .and_then(|note| serde_json::from_str(note).ok())
        .unwrap_or_default();
    let index = pandas["index_columns"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    let names = file.fields.iter().map(|field| &*field.name);
    names.filter(move |&name| Some(name) != id && !index.iter().any(|other| other == name))
}

fn refuse_others(
    file: &ParquetFile,
    names: &[String],
    id: Option<&str>,
    first: &Path,
) -> Result<()> {
    let names: BTreeSet<&str> = names.iter().map(String::as_str).collect();
    match data_columns(file, id).find(|name| !names.contains(name)) {
        Some(name) => Err(fault::at(
            file.path,
            format!(
                "it has a column '{name}', which {} has not; name those to read, as columns",
                first.display()
            ),
        )),
        None => Ok(()),
    }
}
