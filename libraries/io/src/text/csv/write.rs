//! Writes a matrix as bare rows, or with its keys and a header that names them.

use alchemist_formats::text::Print;
use alchemist_formats::text::csv::{header_line, print_text_key};
use alchemist_sdk::{Array, Element, Keys, Result};

use crate::fault;
use crate::format::Format;
use crate::rows::every_row;
use crate::target::Target;
use crate::text::printer::{self, PIECE};
use crate::value::in_type;

/// Collective.
pub fn write(array: &Array, target: &Target) -> Result<()> {
    printer::require_matrix(array, target)?;
    if array.info().columns == 0 {
        let message = "rows without columns would be blank lines; write another format";
        return Err(fault::at(&target.path, message));
    }
    in_type!(array.info().dtype => write_as(array, target))
}

fn write_as<T: Element + Print>(array: &Array, target: &Target) -> Result<()> {
    let array = every_row::<T>(array, false)?;
    let delimiter = if target.format == Format::Tsv {
        b'\t'
    } else {
        b','
    };
    let (columns, keys) = (array.info().columns, array.keys()?);
    let header = keys
        .as_ref()
        .map(|(name, _)| header_line(name, columns, delimiter));
    // A piece may begin and end within a row. It comes with its place among this rank's values.
    let print = |(place, values): (usize, &[T]), text: &mut Vec<u8>| {
        let (mut row, mut column) = (place / columns, place % columns);
        for value in values {
            if let (0, Some((_, keys))) = (column, &keys) {
                match keys {
                    Keys::Int(keys) => keys[row].print(text),
                    Keys::Text(keys) => print_text_key(keys.get(row), text),
                }
                text.push(delimiter);
            }
            value.print(text);
            column += 1;
            text.push(if column < columns { delimiter } else { b'\n' });
            if column == columns {
                (row, column) = (row + 1, 0);
            }
        }
    };
    let header = header.unwrap_or_default();
    printer::write(&array, target, (&header, 1), |run, printer| {
        let panel = array.panel(run.rows.start)?;
        let count = panel.view().nrows().min(run.rows.len());
        let values = &panel.view().to_slice().expect("rows have no gaps")[..count * columns];
        let pieces = ((run.rows.start * columns..).step_by(PIECE)).zip(values.chunks(PIECE));
        printer.print(pieces.map(|piece| (0, piece)), print)?;
        Ok(count)
    })
}
