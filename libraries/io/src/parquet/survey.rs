//! What must be known of a column in all the files before any is read.

use alchemist_formats::binary::Scalar;
use alchemist_sdk::{Job, Result};
use serde::{Deserialize, Serialize};

use super::column::{Column, Place, batches};
use super::file::ParquetFile;
use super::leaf::Cursor;
use super::row::Row;
use super::schema::{Content, Field};
use crate::pick::Pick;

/// What some files show of one column.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Survey {
    pub scalars: Vec<Scalar>,
    /// Why it cannot be read.
    pub refusal: Option<String>,
    pub is_list: bool,
    pub width: Option<usize>,
    /// Rows that are sparse vectors.
    pub sparse_rows: usize,
}

impl Survey {
    pub fn add(&mut self, job: &Job, file: &ParquetFile, field: &Field) -> Result<()> {
        let scalar = field.content.scalar();
        let is_list =
            scalar.is_ok() && matches!(field.content, Content::List(_) | Content::Vector(_));
        let refusal = scalar.err().map(|what| {
            let (path, name) = (file.path.display(), &field.name);
            format!("{path}: column '{name}' holds {what}, not numbers; pass it as id, or name the others as columns")
        });
        let width = match self.width {
            None if is_list => first_width(job, file, field)?,
            known => known.or(Some(1)),
        };
        let found = Self {
            sparse_rows: sparse_rows(job, file, field)?,
            scalars: scalar.into_iter().collect(),
            refusal,
            is_list,
            width,
        };
        *self = Self::merge((std::mem::take(self), found));
        Ok(())
    }

    pub fn merge((mut a, b): (Self, Self)) -> Self {
        for scalar in b.scalars {
            if !a.scalars.contains(&scalar) {
                a.scalars.push(scalar);
            }
        }
        Self {
            scalars: a.scalars,
            refusal: a.refusal.or(b.refusal),
            is_list: a.is_list || b.is_list,
            sparse_rows: a.sparse_rows + b.sparse_rows,
            width: a.width.or(b.width),
        }
    }
}

fn sparse_rows(job: &Job, file: &ParquetFile, field: &Field) -> Result<usize> {
    const BATCH_ROWS: usize = 1 << 16;
    let Content::Vector(leaves) = field.content else {
        return Ok(0);
    };
    let mut count = 0;
    for (group, rows) in file.group_rows().enumerate() {
        let place = Place { file, group, field };
        let mut forms = place.guarded(|| Cursor::<i64>::numbers(file, group, leaves.form))?;
        for (_, runs) in batches(&Pick::ALL.resolve(rows, "row")?, BATCH_ROWS) {
            job.check_cancelled()?;
            place.guarded(|| forms.read(&runs))?;
            count += forms.batch.values.iter().filter(|&&form| form == 0).count();
        }
    }
    Ok(count)
}

/// That of the first row that is not null.
fn first_width(job: &Job, file: &ParquetFile, field: &Field) -> Result<Option<usize>> {
    for (group, rows) in file.group_rows().enumerate() {
        let (mut column, mut width) = (Column::<f64>::open(Place { file, group, field })?, None);
        for (_, runs) in batches(&Pick::ALL.resolve(rows, "row")?, 1) {
            job.check_cancelled()?;
            column.read(&runs)?;
            column.each_row(&runs, None, |row: Row<f64>| width = row.width())?;
            if width.is_some() {
                return Ok(width);
            }
        }
    }
    Ok(None)
}
