//! Reads a table as the narrowest type that its head allows, and again if that proves too narrow.

use alchemist_formats::text::csv::{self, Selection, Table};
use alchemist_formats::text::{self as formats, Guess, Head, Kind, Value};
use alchemist_sdk::{Element, Job, Result};

use crate::labels::{self, Labels};
use crate::pick::Pick;
use crate::request::{Columns, Request};
use crate::text::collector::Collector;
use crate::text::reader::{Pass, Reader};
use crate::text::source::Files;

/// The server's limits: a rank holds this many times the mean, and this many bytes more.
const SKEW: f64 = 1.25;
const SKEW_BYTES: f64 = (1 << 20) as f64;

/// Collective.
pub fn read(job: &Job, request: &Request) -> Result<()> {
    let files = Files::new(job, request)?;
    let positions = |count| match &request.columns {
        Columns::Positions(pick) => (pick
            .resolve(count, "column")
            .map(|all| all.iter().collect()))
        .map_err(|error| formats::Error::new(error.to_string())),
        Columns::Names(_) => Ok(Vec::new()),
    };
    let wanted = Selection {
        columns: match &request.columns {
            Columns::Names(names) => csv::Columns::Names(names),
            Columns::Positions(_) => csv::Columns::Positions(&positions),
        },
        id: request.id,
        has_rows: !request.rows.is_all(),
    };
    let first = first_table(&files, &wanted)?;
    let plan = |head: &Head| Table::new(head, &files.options, &wanted, Some(&first));
    let mut reader = Reader::new(&files, &plan);
    if wanted.has_rows {
        reader.count_and_select(&request.rows)?;
    }
    let (mut kind, mut integer_keys) = (first.kind(), first.has_integer_keys());
    loop {
        let attempt = match kind {
            Some(Kind::Bool) => attempt::<u8>,
            Some(Kind::Integer) => attempt::<i64>,
            Some(Kind::Real) | None => attempt::<f64>,
        };
        match attempt(&files, &mut reader, &first, integer_keys)? {
            Pass::Done(_) => return Ok(()),
            Pass::Again(Some(Guess::NarrowValues)) => kind = Some(Kind::Real),
            Pass::Again(Some(Guess::IntegerKeys)) => integer_keys = false,
            Pass::Again(_) => {}
        }
    }
}

/// The table that the others must match: the first with values, as Spark leaves files without.
fn first_table(files: &Files, wanted: &Selection) -> Result<Table> {
    let mut bare = None;
    for file in 0..files.lengths.len() {
        match files.head(file, |head| Table::new(head, &files.options, wanted, None))? {
            Some(table) if table.kind().is_some() => return Ok(table),
            table => bare = bare.or(table),
        }
    }
    bare.ok_or_else(|| files.empty())
}

/// Collective. Outputs the array, if the pass is done.
fn attempt<T: Element + Value>(
    files: &Files,
    reader: &mut Reader<Table>,
    first: &Table,
    integer_keys: bool,
) -> Result<Pass> {
    let (job, columns) = (files.job, [first.columns()]);
    let row_shape = if files.request.squeeze {
        &[][..]
    } else {
        &columns
    };
    let mut collector = Collector::<T>::new(job, row_shape, reader.share())?;
    let (mut keys, mut count) = (Labels::new(!integer_keys), 0);
    let parse = |table: &Table, block: &[u8], wanted: Option<&[usize]>| {
        let rows = table.parse::<T>(block, wanted, integer_keys)?;
        Ok((rows.count, rows))
    };
    let pass = reader.pass(parse, |_, rows| {
        keys.append(rows.keys.into());
        count += rows.count;
        collector.push(rows.count, &rows.values)
    })?;
    let Pass::Done(spans) = pass else {
        return Ok(pass);
    };
    if reader.share().is_none() && is_skewed(job, count, columns[0] * size_of::<T>())? {
        reader.select(spans, &Pick::ALL)?;
        return Ok(Pass::Again(None));
    }
    let array = collector.finish(reader.share())?;
    let keys = first.key_name().map(|name| (name, keys));
    labels::output(job, &array, reader.share(), keys).map(|()| Pass::Done(spans))
}

/// Collective. Whether the ranks' equal shares of the bytes have given them so unequal numbers of
/// `rows` that the server would even them out, by a copy. To read again takes no such memory.
fn is_skewed(job: &Job, rows: usize, row_bytes: usize) -> Result<bool> {
    let (mut most, mut all) = ([rows as f64], [rows as f64]);
    job.max(&mut most)?;
    job.sum(&mut all)?;
    let mean = (all[0] / job.ranks() as f64).ceil();
    Ok(most[0] > SKEW * mean && (most[0] - mean) * row_bytes as f64 > SKEW_BYTES)
}
