//! The rows of a sparse array at some indices.

use alchemist_sdk::{Array, Element, Layout, Result};

use super::{Cells, read_indices};
use crate::eager::owners::Owners;
use crate::eager::post::{Mail, Rounds, Route};
use crate::eager::stretches::{Rows, Stretch, Stretches};
use crate::eager::{arguments, flat, place};

/// Collective. A matrix with a row for each of the indices' rows. The owners are told where their
/// rows belong, and list the entries, which the server then puts in place.
pub(super) fn take<'j, T: Element>(
    a: &Array<'j, T>,
    indices: &Array<i64>,
    cells: Cells,
) -> Result<Array<'j, T>> {
    let (job, per_row) = (a.job(), indices.info().columns);
    let (source, owners) = (Stretches::new(a)?, Owners::of_cells(a, 1)?);
    let rounds = Rounds::new(job, flat::all(indices).len(), 16, !source.fit())?;
    let (mut wanted, mut pairs) = (job.buffer(rounds.each)?, job.buffer(2 * rounds.each)?);
    let (mut route, mut mail) = (Route::new(job, job.ranks())?, Mail::new(job)?);
    let mut places = (place::runs(indices)?.into_iter())
        .flat_map(|run| run.positions.start * per_row..run.positions.end * per_row);
    let mut entries = job.entries()?;
    let (mut rows, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for round in rounds.iter() {
        let wanted = &mut wanted[..round.len()];
        read_indices(indices, cells.count, round.start, wanted)?;
        for ((&row, pair), place) in wanted.iter().zip(pairs.as_chunks_mut().0).zip(&mut places) {
            *pair = [row, place as i64];
        }
        route.plan(wanted.iter().map(|&row| owners.of(row)))?;
        let count: usize = route.send(&pairs, 2, &mut mail)?.iter().sum();
        let asked = mail.incoming[..2 * count].as_chunks_mut::<2>().0;
        asked.sort_unstable();
        let (Some(first), Some(last)) = (asked.first(), asked.last()) else {
            continue;
        };
        source.visit(first[0] as usize..last[0] as usize + 1, &mut |stretches| {
            for Stretch {
                positions,
                rows: held,
            } in stretches
            {
                let Rows::Sparse(held) = held else {
                    unreachable!("the array is sparse")
                };
                let below = |position| asked.partition_point(|pair| pair[0] < position as i64);
                for &[row, place] in &asked[below(positions.start)..below(positions.end)] {
                    let (place, part) = (place as usize / per_row, place as usize % per_row);
                    for (column, value) in held.row(row as usize - positions.start) {
                        rows.push(place as i64);
                        columns.push((part * cells.width + column) as i64);
                        values.push(value);
                    }
                    if values.len() >= job.panel_bytes() / 64 {
                        job.check_cancelled()?;
                        entries.extend(&rows, &columns, &values)?;
                        rows.clear();
                        columns.clear();
                        values.clear();
                    }
                }
            }
            Ok(())
        })?;
    }
    entries.extend(&rows, &columns, &values)?;
    let matrix = entries.finish([
        indices.info().rows,
        arguments::size(&[per_row, cells.width])?,
    ])?;
    matrix
        .convert(Layout::rows_of(indices))
        .sparse(true)
        .shared()
}
