//! Evens out the ranks' shares of an array in rows.

use super::convert::moved;
use super::labels::{spread, spread_workspace};
use super::target::{Target, granted};
use crate::error::{Kind, Result};
use crate::store::{Account, Array, Draft, RowMap};
use crate::team::Team;

/// An array is skewed when a rank holds this many times the mean, and `SKEW_BYTES` more than it.
const SKEW: f64 = 1.25;
const SKEW_BYTES: f64 = (1 << 20) as f64;
/// With this many samples for each rank, shares differ by about a percent.
const SAMPLES_PER_RANK: u64 = 256;

/// What the ranks are to have equal shares of.
#[derive(Clone, Copy, PartialEq)]
pub enum Weight {
    /// The bytes that the array takes.
    Stored,
    /// The bytes that it would take if it were dense.
    Dense,
}

impl Weight {
    fn counts_entries(self, array: &Array) -> bool {
        self == Self::Stored && array.is_sparse()
    }
}

/// Collective. Moves the rows if they are skewed. That is worth a copy only where there is room.
pub fn balance(team: &Team, account: &Account, array: Array, weight: Weight) -> Result<Array> {
    if team.size() == 1 || !is_skewed(team, &array, weight)? {
        return Ok(array);
    }
    let even = sorted_map(team, account, &array, weight).and_then(|map| {
        moved(
            team,
            account,
            &array,
            false,
            &Target::Rows(Some(map.into())),
        )
    });
    match even {
        Err(refusal) if refusal.kind == Kind::Memory => Ok(array),
        other => other,
    }
}

/// Collective. A map of the same rows, in which each rank has one range and about an even share.
/// The array's positions may be in any order, and a repeated one is an error.
pub fn sorted_map(team: &Team, account: &Account, array: &Array, weight: Weight) -> Result<RowMap> {
    let map = array.row_map().expect("it is in rows");
    let _workspace = granted(team, account.reserve(spread_workspace(map)))?;
    let rows = sampled_rows(account, array, weight, team.size() as u64);
    let rows = rows?.into_iter();
    let samples = rows.flat_map(|row| map.positions.slice(row..row + 1));
    let even = spread(team, map, samples.map(|run| run.start))?;
    granted(team, even.charged(account))
}

/// Local rows that each stand for the same weight. An empty sparse row weighs as one entry.
fn sampled_rows(account: &Account, array: &Array, weight: Weight, ranks: u64) -> Result<Vec<u64>> {
    let entries = array.entries.filter(|_| weight.counts_entries(array));
    let stride = ((array.stored_rows() + entries.unwrap_or(0)) / (SAMPLES_PER_RANK * ranks)).max(1);
    if entries.is_none() {
        let rows = stride / 2..array.panels.rows();
        return Ok(rows.step_by(stride as usize).collect());
    }
    let (mut samples, mut row, mut passed) = (Vec::new(), 0, 0);
    for panel in array.panels.iter() {
        let _pin = panel.pin(account)?;
        for ends in (panel.pattern.iter()).flat_map(|pattern| pattern.starts().windows(2)) {
            passed += 1 + ends[1] - ends[0];
            while stride / 2 + stride * (samples.len() as u64) < passed {
                samples.push(row);
            }
            row += 1;
        }
    }
    Ok(samples)
}

/// Collective.
fn is_skewed(team: &Team, array: &Array, weight: Weight) -> Result<bool> {
    let mut bytes = vec![0.0; team.size()];
    if weight.counts_entries(array) {
        let (panels, columns) = (&array.panels, array.shape.columns());
        let own = Draft::bytes(array.dtype, columns, panels.rows(), panels.entries());
        bytes = team.gather_one(own)?.iter().map(|&n| n as f64).collect();
    } else {
        for segment in &array.row_map().expect("it is in rows").segments {
            bytes[segment.rank] += segment.count as f64 * array.row_bytes() as f64;
        }
    }
    let total: f64 = bytes.iter().sum();
    // Rows cannot be cut, so no share is smaller than one of them.
    let row = total / array.stored_rows().max(1) as f64;
    let mean = row * array.stored_rows().div_ceil(team.size() as u64) as f64;
    let most = bytes.into_iter().fold(0.0, f64::max);
    Ok(most > SKEW * mean && most - mean > SKEW_BYTES)
}
