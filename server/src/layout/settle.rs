//! Finishes the arrays that a routine makes: their rows' positions and keys, and their columns.

use std::sync::Arc;

use super::balance::{Weight, balance};
use super::convert::{Conversion, convert};
use super::labels::unique_keys;
use super::storage::with_columns;
use super::target::{Target, in_rank_order};
use crate::error::Result;
use crate::store::{Account, Array, KeyColumn, KeySpec, Layout, RowMap};
use crate::team::Team;

/// Collective if the array is appended. Gives its rows their positions, in rank order.
pub fn settle(team: &Team, account: &Account, array: Array, even_out: bool) -> Result<Array> {
    if !matches!(array.layout, Layout::Appended) {
        return Ok(array);
    }
    let map = in_rank_order(team, array.panels.rows())?;
    let mut array = array.relabelled(map.into())?;
    if let Some(local) = array.entries {
        array.entries = Some(team.gather_one(local)?.iter().sum());
        let columns = array.shape.columns();
        array.panels = with_columns(account, &array, columns)?;
    }
    if even_out {
        balance(team, account, array, Weight::Stored)
    } else {
        Ok(array)
    }
}

/// Collective. The same rows, with these keys.
pub fn with_keys(
    team: &Team,
    account: &Account,
    array: Array,
    (spec, local): (KeySpec, KeyColumn),
) -> Result<Array> {
    let appended = matches!(array.layout, Layout::Appended);
    let array = settle(team, account, array, false)?;
    let old = array.row_map().filter(|old| old.is_full());
    let old = old.ok_or_else(|| error!(Library, "keys need an array in rows, with none absent"))?;
    let (given, rows) = (local.parts().0.len() as u64, old.positions.len());
    ensure!(
        given == rows,
        Library,
        "{given} keys were given for {rows} local rows"
    );
    let mut map = RowMap::full(team.rank(), old.segments.iter().map(|s| (s.rank, s.count)));
    map.order = old.order.clone();
    let copy = account.reserve(local.bytes())?;
    map.keys = Some(unique_keys(team, account, spec, local, &map.positions)?);
    drop(copy);
    let keyed = array.relabelled(map.charged(account)?.into())?;
    if appended {
        balance(team, account, keyed, Weight::Stored)
    } else {
        Ok(keyed)
    }
}

/// Collective. Brings a routine's output into rows: those of `rows_of`, if it is given.
pub fn into_rows(
    team: &Team,
    account: &Account,
    array: Array,
    rows_of: Option<Arc<RowMap>>,
) -> Result<Array> {
    let array = settle(team, account, array, rows_of.is_none())?;
    let how = Conversion::keeping(&array);
    let onto = |array, map| convert(team, account, array, &Target::Rows(map), how);
    let Some(map) = rows_of else {
        return onto(array, None);
    };
    let (rows, full) = (
        array.shape.rows(),
        array.stored_rows() == array.shape.rows(),
    );
    if full && rows == map.stored_rows() {
        onto(array, Some(map.stored_only(team.rank())))?.relabelled(map)
    } else {
        let expected = map.stored_rows();
        ensure!(
            rows == map.rows,
            Library,
            "an output has {rows} rows, but its rows_of has {expected}"
        );
        onto(array, Some(map).filter(|_| !full))
    }
}
