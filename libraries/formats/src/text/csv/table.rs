//! What a table's head tells about the rest of it.

use super::header::Survey;
use super::key::integer_key;
use super::sample::{Class, Entry, Record, records};
use super::select::{Choice, Selection};
use super::sniff;
use crate::text::blocks::Body;
use crate::text::dialect::{Delimiter, Dialect};
use crate::text::encoding::Charset;
use crate::text::error::{Result, excerpt};
use crate::text::head::Head;
use crate::text::notation::Notation;
use crate::text::number::{Cell, Kind, Quick};
use crate::text::options::Options;

/// Words in the label of a row of sums.
const TOTALS: [&str; 5] = ["total", "totals", "sum", "summe", "gesamt"];

/// What the parser does with a column.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Use {
    Value,
    /// Its text is needed, and then perhaps its value too.
    Key {
        value: bool,
    },
    Skip,
    /// It has no name and nothing in it, and must stay so.
    Vacant,
}

/// How to read one file's rows.
#[derive(Clone, Debug)]
pub struct Table {
    pub(super) body: Body,
    pub(super) dialect: Dialect,
    pub(super) charset: Charset,
    pub(super) notation: Notation,
    pub(super) quick: Quick,
    pub(super) choice: Choice,
    /// For each field up to the last that is not vacant.
    pub(super) uses: Vec<Use>,
    /// For each column of the result, its place among the values of a row, unless that is its own.
    pub(super) order: Option<Vec<usize>>,
    /// The columns that hold mostly numbers, ascending.
    pub(super) numeric: Vec<usize>,
    kind: Option<Kind>,
    integer_keys: bool,
}

impl Table {
    /// The table that `head` begins, if it is not blank. `first` is an earlier file of the same
    /// table, whose columns this one must match.
    pub fn new(
        head: &Head,
        options: &Options,
        wanted: &Selection<'_>,
        first: Option<&Self>,
    ) -> Result<Option<Self>> {
        let (dialect, start) = sniff::dialect(head, options);
        let records: Vec<Record<'_>> = records(head, start, dialect).collect();
        let survey = Survey::new(head, start, dialect, &records);
        let top = survey.top(options.header, &wanted.names())?;
        let rows = &records[records.partition_point(|record| record.start < top.start)..];
        if top.names.is_none() && records.is_empty() {
            return Ok(None);
        }
        let mut uses = match &top.names {
            Some(names) => named_columns(names, rows),
            None => unnamed_columns(survey.width, rows, first),
        };
        let unused: Vec<bool> = uses.iter().map(|&it| it != Use::Value).collect();
        let choice = match first {
            Some(first) => first.choice.repeat(top.names, &unused, wanted)?,
            None => Choice::new(top.names, &unused, wanted)?,
        };
        let order = assign(&mut uses, &choice);
        let entries = || chosen(rows, &choice.values);
        let mut notation = Notation::of(options.decimal, entries().map(|entry| &entry.text));
        notation = first.map_or(notation, |first| notation.or(first.notation));
        notation = match dialect.delimiter {
            // Semicolons go with decimal commas, where 1.234 is a thousand and more.
            Delimiter::Byte(b';') => {
                let all = rows.iter().flat_map(|row| &row.entries);
                notation.or(Notation::of(None, all.map(|entry| &entry.text)))
            }
            _ => notation.assuming_points(),
        };
        let kinds = entries().filter_map(|entry| Cell::read(&entry.text, notation).ok());
        let kind = kinds
            .map(Cell::kind)
            .reduce(|a, b| if a == b { a } else { Kind::Real });
        let integer_keys =
            chosen(rows, choice.key.as_slice()).all(|e| integer_key(&e.text).is_some());
        if head.complete && !wanted.has_rows {
            refuse_totals(head, rows, &choice.values, notation)?;
        }
        Ok(Some(Self {
            body: head.body(top.start, Some(dialect)),
            dialect,
            charset: head.charset,
            notation,
            quick: match (Quick::of(notation), dialect.delimiter) {
                (Quick::Comma, Delimiter::Byte(b',')) => Quick::Neither,
                (quick, _) => quick,
            },
            choice,
            uses,
            order,
            numeric: survey.numeric,
            kind,
            integer_keys,
        }))
    }

    /// How many values a row of the result has.
    pub fn columns(&self) -> usize {
        self.choice.values.len()
    }

    /// The narrowest type that holds the values in the head, if it has any.
    pub fn kind(&self) -> Option<Kind> {
        self.kind
    }

    /// Whether the keys in the head are all integers.
    pub fn has_integer_keys(&self) -> bool {
        self.integer_keys
    }

    /// The name of the key column, if one was asked for.
    pub fn key_name(&self) -> Option<&str> {
        Some(self.name(self.choice.key?).unwrap_or("id"))
    }

    pub(super) fn name(&self, column: usize) -> Option<&str> {
        let name = self.choice.names.as_ref()?.get(column)?;
        Some(name.as_str()).filter(|name| !name.is_empty())
    }
}

fn chosen<'a>(rows: &'a [Record<'a>], columns: &'a [usize]) -> impl Iterator<Item = &'a Entry<'a>> {
    rows.iter()
        .flat_map(|row| columns.iter().filter_map(|&column| row.entries.get(column)))
}

/// A column without a name is left out if it is empty, or the index that pandas and R put first.
fn named_columns(names: &[String], rows: &[Record<'_>]) -> Vec<Use> {
    let is_label = |row: &Record<'_>| {
        row.class(0) != Class::Number || row.entries[0].text.parse::<i64>().is_ok()
    };
    let of = |(column, name): (usize, &String)| match name.is_empty() {
        true if rows.iter().all(|row| row.class(column) == Class::Empty) => Use::Vacant,
        true if column == 0 && names.len() > 1 && rows.iter().all(is_label) => Use::Skip,
        _ => Use::Value,
    };
    names.iter().enumerate().map(of).collect()
}

/// A delimiter at the end of every row makes no column, unless the first file has one there.
fn unnamed_columns(width: usize, rows: &[Record<'_>], first: Option<&Table>) -> Vec<Use> {
    let fitting = rows.iter().filter(|row| row.entries.len() == width);
    let reach = fitting.map(Record::reach).max().unwrap_or(width);
    let known = first.map_or(0, |first| first.uses.len().min(width));
    vec![Use::Value; reach.max(known)]
}

/// Makes `uses` say what `choice` needs, and gives [`Table::order`].
fn assign(uses: &mut Vec<Use>, choice: &Choice) -> Option<Vec<usize>> {
    let mut parsed = choice.values.clone();
    parsed.sort_unstable();
    parsed.dedup();
    for (column, it) in uses.iter_mut().enumerate() {
        let value = parsed.binary_search(&column).is_ok();
        *it = match *it {
            _ if choice.key == Some(column) => Use::Key { value },
            _ if value => Use::Value,
            Use::Vacant => Use::Vacant,
            _ => Use::Skip,
        };
    }
    while uses.last() == Some(&Use::Vacant) {
        uses.pop();
    }
    let place = |column: &usize| parsed.partition_point(|other| other < column);
    (parsed != choice.values).then(|| choice.values.iter().map(place).collect())
}

/// A spreadsheet's last row may be labelled as a total, and hold the sum of a column above it.
fn refuse_totals(
    head: &Head,
    rows: &[Record<'_>],
    columns: &[usize],
    notation: Notation,
) -> Result<()> {
    let Some((last, above @ [_, _, ..])) = rows.split_last() else {
        return Ok(());
    };
    let is_label = |entry: &&Entry<'_>| {
        let mut words = entry.text.split(|c: char| !c.is_alphabetic());
        words.any(|word| TOTALS.iter().any(|total| total.eq_ignore_ascii_case(word)))
    };
    let value = |row: &Record<'_>, column: usize| {
        let cell = Cell::read(&row.entries.get(column)?.text, notation).ok()?;
        Some(cell.real()).filter(|value| value.is_finite())
    };
    let is_sum = |&column: &usize| {
        let sum: f64 = above.iter().filter_map(|row| value(row, column)).sum();
        value(last, column).is_some_and(|total| (total - sum).abs() < 1e-3 * sum.abs())
    };
    match last.entries.iter().find(is_label) {
        Some(label) if columns.iter().any(is_sum) => Err(head.error(
            last.start,
            format!(
                "the row {} holds the sums of the rows above; pass rows=slice(0, -1) to leave it \
                 out, or rows=slice(0, None) to keep it",
                excerpt(&label.text)
            ),
        )),
        _ => Ok(()),
    }
}
