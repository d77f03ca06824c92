//! The arguments of `read`, checked against the files' format.

use std::path::{Path, PathBuf};

use alchemist_sdk::{Argument, Error, Job, Result};

use crate::fault;
use crate::format::Format;
use crate::pick::Pick;

pub enum Columns {
    Names(Vec<String>),
    /// Among the columns that would be read by default.
    Positions(Pick),
}

pub struct Request<'j> {
    /// As the client gave them.
    pub paths: Vec<&'j Path>,
    /// At least one, all under the data folders. Their rows are stacked in this order.
    pub files: Vec<PathBuf>,
    pub format: Format,
    pub rows: Pick,
    pub columns: Columns,
    /// Whether the one column that is asked for loses its axis.
    pub squeeze: bool,
    pub dataset: Option<&'j str>,
    pub id: Option<&'j str>,
    pub sparse: Option<bool>,
    pub fill_value: Option<f64>,
    pub header: Option<bool>,
    pub delimiter: Option<&'j str>,
    pub decimal: Option<&'j str>,
    pub encoding: Option<&'j str>,
    pub skip_rows: Option<usize>,
    pub n_features: Option<usize>,
}

impl<'j> Request<'j> {
    pub fn new(
        job: &'j Job,
        paths: Vec<&'j Path>,
        files: Vec<PathBuf>,
        format: Format,
    ) -> Result<Self> {
        let options = Options {
            job,
            format,
            file: &files[0],
        };
        let columns = options.columns()?;
        let squeeze = job.argument::<Option<bool>>("squeeze")? == Some(true);
        let is_one = match &columns {
            Columns::Names(names) => names.len() == 1,
            Columns::Positions(pick) => matches!(pick, Pick::List(list) if list.len() == 1),
        };
        if squeeze && !is_one {
            return Err(Error::input("squeeze needs one column's name or number"));
        }
        Ok(Self {
            rows: pick(job, "rows", "row_slice")?,
            dataset: options.get("dataset")?,
            id: options.get("id")?,
            sparse: options.get("sparse")?,
            fill_value: options.get("fill_value")?,
            header: options.get("header")?,
            delimiter: options.get("delimiter")?,
            decimal: options.get("decimal")?,
            encoding: options.get("encoding")?,
            skip_rows: options.count("skip_rows")?,
            n_features: options.count("n_features")?,
            paths,
            files,
            format,
            columns,
            squeeze,
        })
    }

    /// The selection of columns, in a format that does not name them.
    pub fn column_positions(&self) -> Result<&Pick> {
        match &self.columns {
            Columns::Positions(pick) => Ok(pick),
            Columns::Names(_) => Err(fault::at(
                &self.files[0],
                format!(
                    "columns have no names in {}; pass numbers or a slice",
                    self.format.name()
                ),
            )),
        }
    }
}

struct Options<'j, 'f> {
    job: &'j Job,
    format: Format,
    file: &'f Path,
}

impl<'j> Options<'j, '_> {
    fn get<A: Argument<'j>>(&self, name: &str) -> Result<Option<A>> {
        let value: Option<A> = self.job.argument(name)?;
        if value.is_none() || self.format.options().contains(&name) {
            return Ok(value);
        }
        let taken = [&["rows", "columns"], self.format.options()]
            .concat()
            .join(", ");
        let format = self.format.name();
        Err(fault::at(
            self.file,
            format!("{name} does not apply to {format}, which takes {taken}"),
        ))
    }

    fn count(&self, name: &str) -> Result<Option<usize>> {
        let checked = |count: i64| {
            usize::try_from(count)
                .map_err(|_| Error::input(format!("{name} must be 0 or more, not {count}")))
        };
        self.get(name)?.map(checked).transpose()
    }

    fn columns(&self) -> Result<Columns> {
        let names: Vec<&str> = self.job.list("columns")?;
        let positions = pick(self.job, "column_numbers", "column_slice")?;
        match (names.is_empty(), positions.is_all()) {
            (true, _) => Ok(Columns::Positions(positions)),
            (false, true) => Ok(Columns::Names(names.into_iter().map(Into::into).collect())),
            (false, false) => Err(Error::input("pass columns by name or by number, not both")),
        }
    }
}

fn pick(job: &Job, list: &str, slice: &str) -> Result<Pick> {
    let indices: Vec<i64> = job.list(list)?;
    match (indices.is_empty(), job.argument::<Option<&str>>(slice)?) {
        (true, None) => Ok(Pick::ALL),
        (false, None) => Ok(Pick::List(indices)),
        (false, Some(_)) => Err(Error::input(format!("pass {list} or {slice}, not both"))),
        (true, Some(text)) => Pick::parse_slice(text).ok_or_else(|| {
            Error::input(format!(
                "'{text}' is no slice: it needs start:stop:step, with a step that is not 0"
            ))
        }),
    }
}
