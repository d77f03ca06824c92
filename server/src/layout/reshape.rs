//! Gives an array another shape, with its elements in the same row-major order.

use std::sync::Arc;

use super::convert::{Conversion, convert};
use super::entries::{Entry, Reader};
use super::redistribute::pour;
use super::scatter::scatter;
use super::settle::settle;
use super::storage::with_columns;
use super::target::{Target, create, granted};
use crate::error::Result;
use crate::store::{Account, Array, RowMap, Shape, Start};
use crate::team::Team;

/// Collective. The result is in rows. If its first axis is as long as before, it shares the panels
/// and keeps the keys.
pub fn reshape(team: &Team, account: &Account, array: Array, shape: Shape) -> Result<Array> {
    let (array, anywhere) = (settle(team, account, array, true)?, Target::Rows(None));
    let size = |shape: &Shape| u128::from(shape.rows()) * u128::from(shape.columns());
    ensure!(
        size(&shape) == size(&array.shape),
        Input,
        "cannot reshape an array of shape {:?}, which has {} elements, to {:?}",
        array.shape.dimensions(),
        size(&array.shape),
        shape.dimensions()
    );
    let how = Conversion::keeping(&array);
    let array = convert(team, account, array, &anywhere, how)?;
    let (from, to) = (array.shape.columns(), shape.columns());
    if (array.shape.rows(), from) == (shape.rows(), to) {
        return Ok(Array { shape, ..array });
    }
    reflow(team, account, &array, shape)
}

/// Collective. Moves the elements of an array in rows, whose positions need not ascend, into a
/// shape of the same size.
pub fn reflow(team: &Team, account: &Account, array: &Array, shape: Shape) -> Result<Array> {
    let (dtype, anywhere) = (array.dtype, Target::Rows(None));
    let result = if array.is_sparse() {
        let [from, to] = [&array.shape, &shape].map(|shape| u128::from(shape.columns()));
        let reader = Reader::new(account);
        let entries = reader.entries(array, team.rank()).map(|entry| {
            let element = u128::from(entry.row) * from + u128::from(entry.column);
            let (row, column) = ((element / to) as u64, (element % to) as u64);
            Entry {
                row,
                column,
                ..entry
            }
        });
        reader.finish(
            team,
            scatter(team, account, entries, dtype, shape, &anywhere),
        )?
    } else {
        let start = Start::for_copy_of(array);
        let mut result = granted(team, create(team, account, dtype, shape, &anywhere, start))?;
        pour(team, account, array, &mut result)?;
        result
    };
    Ok(result.in_order_of(array))
}

/// Collective. The entries of a sparse array, in a matrix of `columns`
/// columns. Its local rows become those of `rows_of`, if that is given.
pub fn set_columns(
    team: &Team,
    account: &Account,
    mut array: Array,
    columns: u64,
    rows_of: Option<Arc<RowMap>>,
) -> Result<Array> {
    ensure!(
        array.is_sparse(),
        Library,
        "with_columns needs a sparse array"
    );
    array.panels = with_columns(account, &array, columns)?;
    array.shape = Shape::try_from(vec![array.shape.rows(), columns])?;
    if let Some(map) = rows_of {
        let (given, held) = (array.panels.rows(), map.positions.len());
        ensure!(
            given == held,
            Library,
            "{given} sparse rows were given for {held} local rows"
        );
        array.entries = Some(team.gather_one(array.panels.entries())?.iter().sum());
        return array.relabelled(map);
    }
    let array = settle(team, account, array, true)?;
    let how = Conversion::keeping(&array);
    convert(team, account, array, &Target::Rows(None), how)
}
