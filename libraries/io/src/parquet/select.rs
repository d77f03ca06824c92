//! Where the selected values of the table's columns go in a row of the result.

use alchemist_sdk::Result;

use crate::fault;
use crate::pick::{Pick, Run};
use crate::request::{Columns, Request};

/// A run of values, from a row of one column to a row of the result.
#[derive(Clone, Copy)]
pub struct Piece {
    pub column: usize,
    pub run: Run,
}

/// The pieces and the shape of a row of the result.
pub fn select(
    request: &Request,
    widths: &[usize],
    stored: Option<Vec<usize>>,
    has_list: bool,
) -> Result<(Vec<Piece>, Vec<usize>)> {
    let (pick, squeeze) = match &request.columns {
        Columns::Names(_) => (&Pick::ALL, request.squeeze && !has_list),
        Columns::Positions(pick) => (
            pick,
            request.squeeze || pick.is_all() && stored.as_deref() == Some(&[]),
        ),
    };
    let total = widths
        .iter()
        .try_fold(0, |total: usize, &width| total.checked_add(width));
    let total =
        total.ok_or_else(|| fault::at(&request.files[0], "its columns claim an absurd width"))?;
    let mut shape = stored
        .filter(|shape| !shape.is_empty())
        .unwrap_or(vec![total]);
    let (picked, inner) = (
        pick.resolve(shape[0], "column")?,
        shape[1..].iter().product::<usize>(),
    );
    shape[0] = picked.len();
    let starts: Vec<usize> = widths
        .iter()
        .scan(0, |start, width| {
            Some(std::mem::replace(start, *start + width))
        })
        .collect();
    let mut pieces = Vec::new();
    for run in picked.each_run(0..picked.len()) {
        let (mut source, end) = (run.source * inner, (run.source + run.length) * inner);
        while source < end {
            let column = starts.partition_point(|&start| start <= source) - 1;
            let length = end.min(starts[column] + widths[column]) - source;
            let target = run.target * inner + (source - run.source * inner);
            pieces.push(Piece {
                column,
                run: Run {
                    source: source - starts[column],
                    target,
                    length,
                },
            });
            source += length;
        }
    }
    Ok((pieces, shape.split_off(usize::from(squeeze))))
}
