//! Turns a rank's dense rows into sparse ones and back. No row moves.

use std::sync::Arc;

use crate::error::Result;
use crate::store::plain::{self, Words};
use crate::store::{Account, Array, Draft, Dtype, Panel, Panels, index_bytes};
use crate::team::Team;

/// Collective. The array, which is row-major, in the storage given. Its panels may be of either.
/// Sparse storage drops zeros. With `contiguous`, a sparse panel gives a single dense one.
pub fn with_storage(
    team: &Team,
    account: &Account,
    mut array: Array,
    sparse: bool,
    contiguous: bool,
) -> Result<Array> {
    let (dtype, columns, row_bytes) = (array.dtype, array.shape.columns(), array.row_bytes());
    if !sparse {
        // So that a refusal states the whole size.
        let to_fill = array.panels.iter().filter(|panel| panel.pattern.is_some());
        let rows: u64 = to_fill.map(|panel| panel.rows).sum();
        account.check_array(rows.saturating_mul(row_bytes))?;
    }
    for panel in std::mem::take(&mut array.panels) {
        match (panel.csr(dtype), sparse) {
            (None, true) => {
                let _pin = panel.pin(account)?;
                (array.panels).push(nonzeros(account, &panel, dtype, columns)?);
            }
            (Some(csr), false) => {
                let _pin = panel.pin(account)?;
                let each = match account.panel_bytes().checked_div(row_bytes) {
                    Some(rows) if !contiguous => rows.max(1),
                    _ => panel.rows,
                };
                for first in (0..panel.rows).step_by(each as usize) {
                    let rows = first..panel.rows.min(first + each);
                    let dense = csr.to_dense(account, rows.clone(), row_bytes)?;
                    array.panels.push(Panel::dense(rows.end - first, dense));
                }
            }
            _ => array.panels.push(panel),
        }
    }
    let counts = sparse.then(|| team.gather_one(array.panels.entries()));
    array.entries = counts.transpose()?.map(|counts| counts.iter().sum());
    Ok(array)
}

fn nonzeros(account: &Account, panel: &Panel, dtype: Dtype, columns: u64) -> Result<Panel> {
    let width = dtype.size() as usize;
    let row = |i: usize| {
        let length = columns as usize * width;
        let bytes = &panel.buffer.bytes()[i * length..][..length];
        let values = (0..).zip(Words { bytes, width }.iter());
        values.filter(|&(_, value)| !dtype.is_zero(value))
    };
    let mut counts = account.buffer(panel.rows.saturating_mul(8))?;
    let counts = plain::numbers_mut(counts.bytes_mut());
    (counts.iter_mut().enumerate()).for_each(|(i, count)| *count = row(i).count() as u64);
    let mut draft = Draft::for_counts(account, dtype, columns, counts)?;
    for i in 0..counts.len() {
        row(i).for_each(|(column, value)| draft.push(i, column, value));
    }
    draft.checked()
}

/// The panels of a sparse array, for one of `columns` columns. They are shared unless their
/// indices must change in size.
pub fn with_columns(account: &Account, array: &Array, columns: u64) -> Result<Panels> {
    let fitted = |panel: &Arc<Panel>| {
        let _pin = panel.pin(account)?;
        let csr = panel.csr(array.dtype).expect("the array is sparse");
        let rows = csr.starts.windows(2).filter(|row| row[0] < row[1]);
        let last = rows.map(|row| csr.columns.get(row[1] as usize - 1)).max();
        if let Some(column) = last.filter(|&column| column >= columns) {
            return Err(error!(
                Input,
                "a sparse entry is in column {column}, but the array has {columns} columns"
            ));
        }
        if csr.columns.width == index_bytes(columns) {
            return Ok(panel.clone());
        }
        Ok(Draft::copy_of(account, array.dtype, columns, csr)?
            .checked()?
            .into())
    };
    let mut panels = Panels::default();
    for panel in array.panels.iter() {
        panels.push(fitted(panel)?);
    }
    Ok(panels)
}
