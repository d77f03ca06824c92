//! Joins strips into rows, for a sender that holds blocks and so has no whole row.
//!
//! Strip `j` of row `i` comes as the row at position `i * across + j`. In order of position, the
//! strips are the bytes of the wider array, so one redistribution puts each in its place.

use super::reshape::{reflow, set_columns};
use crate::error::Result;
use crate::store::{Account, Array, Panel, Shape};
use crate::team::Team;

/// Collective. The array of `columns` columns whose strips are the rows of `strips`, which need
/// not ascend. A missing strip is zero. What reaches beyond the last column is dropped, or
/// refused if it is a sparse entry.
pub fn fold(team: &Team, account: &Account, strips: Array, columns: u64) -> Result<Array> {
    let (count, width) = (strips.shape.rows(), strips.shape.columns());
    ensure!(
        (1..=columns).contains(&width) && count.is_multiple_of(columns.div_ceil(width)),
        Input,
        "{count} strips of {width} values do not make rows of {columns}"
    );
    let across = columns.div_ceil(width);
    let rows = count / across;
    let padded = Shape::try_from(vec![rows, across.saturating_mul(width)])?;
    let mut array = reflow(team, account, &strips, padded)?;
    drop(strips);
    if array.shape.columns() == columns {
        return Ok(array);
    } else if array.is_sparse() {
        return set_columns(team, account, array, columns, None);
    }
    array.shape = Shape::try_from(vec![rows, columns])?;
    for panel in std::mem::take(&mut array.panels) {
        let narrow = narrowed(account, &panel, array.row_bytes())?;
        array.panels.push(narrow);
    }
    Ok(array)
}

/// The first `row_bytes` of each row.
fn narrowed(account: &Account, panel: &Panel, row_bytes: u64) -> Result<Panel> {
    let (_pin, rows, from) = (panel.pin(account)?, panel.rows, panel.buffer.bytes());
    let mut buffer = account.buffer(rows * row_bytes)?;
    let wide = from.chunks(from.len() / rows as usize);
    for (to, from) in buffer.bytes_mut().chunks_mut(row_bytes as usize).zip(wide) {
        to.copy_from_slice(&from[..to.len()]);
    }
    Ok(Panel::dense(rows, buffer))
}
