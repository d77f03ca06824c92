//! LIBSVM. Its indices are taken to count from 1, until a 0 turns up anywhere.

use std::path::Path;

use alchemist_formats::text::libsvm::{Numbering, Rows, Samples};
use alchemist_formats::text::{Head, Options};
use alchemist_sdk::{Array, Job, NewRows, Result};

use super::collector::Collector;
use super::reader::{Pass, Reader};
use super::source::{self, Files};
use super::span::Span;
use super::walk::Parse;
use crate::destinations::Destinations;
use crate::request::Request;
use crate::sorter::Sorter;

/// Collective.
pub fn read(job: &Job, request: &Request) -> Result<()> {
    let files = Files::new(job, request)?;
    let plan = |head: &Head| Ok(Some(Samples::new(head, &files.options)));
    let mut reader = Reader::new(&files, &plan);
    let everything = request.rows.is_all() && request.column_positions()?.is_all();
    let mut numbering = Numbering {
        base: 1,
        features: request.n_features,
    };
    let (x, y) = loop {
        let attempt = if everything { whole } else { selection };
        match attempt(&files, &mut reader, numbering)? {
            Some(arrays) => break arrays,
            None => numbering.base = 0,
        }
    };
    files.output_matrix("X", &x.untyped())?;
    job.output("y", &y)
}

/// Whether the file at `path` begins as only LIBSVM does. Such files seldom have its extension.
pub fn recognises(job: &Job, path: &Path) -> Result<bool> {
    let length = path.metadata().map_or(0, |file| file.len());
    let opened = source::open(job, path, length, &Options::default())?;
    Ok(opened.is_ok_and(|(_, head)| Samples::are_in(&head)))
}

/// X and y, unless an index is below the base.
type Attempt<'a> = Result<Option<(Array<'a, f64>, Array<'a, f64>)>>;

/// Collective.
fn whole<'a>(files: &Files<'a>, reader: &mut Reader<Samples>, numbering: Numbering) -> Attempt<'a> {
    let mut x = files.job.sparse_appender::<f64>()?;
    let mut y = Collector::new(files.job, &[], None)?;
    let mut waiting = NewRows::default();
    let read = pass(files, reader, numbering, |rows| {
        y.push(rows.labels.len(), &rows.labels)?;
        for ends in rows.starts.windows(2) {
            (ends[0]..ends[1])
                .for_each(|i| waiting.entry(rows.indices[i] as usize, rows.values[i]));
            waiting.end_row();
        }
        waiting.flush_at(files.job.panel_weight(), &mut x)
    })?;
    let Some((_, columns)) = read else {
        return Ok(None);
    };
    waiting.flush_at(0, &mut x)?;
    Ok(Some((x.finish(columns)?, y.finish(None)?)))
}

/// Collective. A first pass finds the base and the number of columns, which any row may decide.
fn selection<'a>(
    files: &Files<'a>,
    reader: &mut Reader<Samples>,
    numbering: Numbering,
) -> Attempt<'a> {
    let (job, request) = (files.job, files.request);
    let mut entries = [0.0];
    let count = |rows: Rows| {
        entries[0] += rows.values.len() as f64;
        Ok(())
    };
    let Some((spans, columns)) = pass(files, reader, numbering, count)? else {
        return Ok(None);
    };
    let columns = request.column_positions()?.resolve(columns, "column")?;
    let targets = Destinations::new(&columns);
    job.sum(&mut entries)?;
    let density = entries[0] / spans.iter().map(|span| span.rows as f64).sum::<f64>();
    reader.select(spans, &request.rows)?;
    let share = reader.share().expect("rows are selected");
    let expected = (density * share.total as f64) as usize;
    let mut x = Sorter::new(job, [share.total, columns.len()], expected)?;
    let mut y = Collector::new(job, &[], Some(share))?;
    let positions: Vec<usize> = share.positions().map(|row| share.start + row).collect();
    let mut positions = positions.into_iter();
    let kept = reader.pass(parser(numbering), |_, part: Rows| {
        for (ends, row) in part.starts.windows(2).zip(&mut positions) {
            for i in ends[0]..ends[1] {
                (targets.of(part.indices[i] as usize))
                    .try_for_each(|column| x.push(row, column, part.values[i]))?;
            }
        }
        y.push(part.labels.len(), &part.labels)
    })?;
    if matches!(kept, Pass::Again(_)) {
        return Err(files.fault(
            0,
            &alchemist_formats::text::Error::new("a file changed while it was read"),
        ));
    }
    Ok(Some((x.finish()?, y.finish(reader.share())?)))
}

/// Collective. Reads every row. Gives the spans and the number of columns, unless an index is
/// below the base.
fn pass(
    files: &Files,
    reader: &mut Reader<Samples>,
    numbering: Numbering,
    mut keep: impl FnMut(Rows) -> Result<()>,
) -> Result<Option<(Vec<Span>, usize)>> {
    let mut columns = [0];
    let pass = reader.pass(parser(numbering), |_, rows: Rows| {
        columns[0] =
            (rows.indices.iter()).fold(columns[0], |most, &index| most.max(index as i64 + 1));
        keep(rows)
    })?;
    let Pass::Done(spans) = pass else {
        return Ok(None);
    };
    if spans.iter().all(|span| span.rows == 0) {
        return Err(files.empty());
    }
    files.job.max(&mut columns)?;
    Ok(Some((
        spans,
        numbering.features.unwrap_or(columns[0] as usize),
    )))
}

fn parser(numbering: Numbering) -> impl Parse<Samples, Rows> {
    move |samples: &Samples, block: &[u8], wanted: Option<&[usize]>| {
        let rows = samples.parse(block, wanted, numbering)?;
        Ok((rows.labels.len(), rows))
    }
}
