//! Writes a sparse array as a coordinate file, and a dense one as an array file.

use std::ops::Range;

use alchemist_formats::text::{Kind, Print};
use alchemist_sdk::ndarray::{ArrayView1, Axis};
use alchemist_sdk::{Array, Element, Job, Layout, Result};

use crate::rows::{every_row, stretches};
use crate::target::Target;
use crate::text::printer::{self, PIECE};
use crate::value::in_type;

/// With more, a panel has too little of each column for a write of its own.
const MOST_COLUMNS: usize = 4096;
/// Every rank learns where each column of each run of rows goes.
const MOST_PLACES: usize = 1 << 20;

/// Collective. The format has no place for keys, and a vector becomes a column.
pub fn write(job: &Job, array: &Array, target: &Target) -> Result<()> {
    printer::require_matrix(array, target)?;
    match array.is_sparse() {
        true => in_type!(array.info().dtype => sparse(array, target)),
        false => in_type!(array.info().dtype => dense(job, array, target)),
    }
}

fn header<T: Print>(storage: &str, sizes: &[usize]) -> Vec<u8> {
    let field = if T::KIND == Kind::Real {
        "real"
    } else {
        "integer"
    };
    let sizes: Vec<String> = sizes.iter().map(usize::to_string).collect();
    format!(
        "%%MatrixMarket matrix {storage} {field} general\n{}\n",
        sizes.join(" ")
    )
    .into()
}

/// The file runs down the columns. Each is a section, unless they are too many; then the rows of
/// the transpose are written.
fn dense<T: Element + Print>(job: &Job, array: &Array, target: &Target) -> Result<()> {
    let (rows, columns) = (array.info().rows, array.info().columns);
    let mut array = every_row::<T>(array, false)?;
    let mut runs = [stretches(&array, usize::MAX)?.len() as i64];
    job.sum(&mut runs)?;
    let by_column = columns <= MOST_COLUMNS && runs[0] as usize * columns <= MOST_PLACES;
    if !by_column {
        array = array.convert(Layout::rows()).transposed(true).shared()?;
    }
    let print = |values: ArrayView1<T>, text: &mut Vec<u8>| {
        for value in values {
            value.print(text);
            text.push(b'\n');
        }
    };
    let header = header::<T>("array", &[rows, columns]);
    let outline = (&header[..], if by_column { columns } else { 1 });
    printer::write(&array, target, outline, |run, printer| {
        let panel = array.panel(run.rows.start)?;
        let count = panel.view().nrows().min(run.rows.len());
        let (rows, _) = panel.view().split_at(Axis(0), count);
        let sections: Vec<ArrayView1<T>> = match by_column {
            true => rows.columns().into_iter().collect(),
            false => vec![rows.to_slice().expect("rows have no gaps").into()],
        };
        let pieces = sections.iter().enumerate().flat_map(|(section, values)| {
            (values.axis_chunks_iter(Axis(0), PIECE)).map(move |piece| (section, piece))
        });
        printer.print(pieces, print).map(|()| count)
    })
}

fn sparse<T: Element + Print>(array: &Array, target: &Target) -> Result<()> {
    let array = array.convert(Layout::rows()).sparse(true).shared::<T>()?;
    let info = array.info();
    let sizes = [info.rows, info.columns, info.entries.unwrap_or(0)];
    let header = header::<T>("coordinate", &sizes);
    printer::write(&array, target, (&header, 1), |run, printer| {
        let panel = array.sparse_panel(run.rows.start)?;
        let csr = panel.view();
        let (count, mut next) = (csr.rows().min(run.rows.len()), 0);
        let pieces = std::iter::from_fn(|| {
            let first = Some(next).filter(|&first| first < count)?;
            next += csr.starts[first..count].partition_point(|&at| at < csr.starts[first] + PIECE);
            Some((0, first..next))
        });
        let print = |rows: Range<usize>, text: &mut Vec<u8>| {
            for row in rows {
                for (column, value) in csr.row(row) {
                    for index in [run.position + row, column] {
                        (index as i64 + 1).print(text);
                        text.push(b' ');
                    }
                    value.print(text);
                    text.push(b'\n');
                }
            }
        };
        printer.print(pieces, print).map(|()| count)
    })
}
