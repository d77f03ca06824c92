//! Takes the rows of one array where a plan puts them.
//!
//! Unlike a redistribution, this keeps the panels that stay whole on their rank, so a rank needs
//! room only for what it gains.

use std::sync::Arc;

use super::plan::Plan;
use super::{Member, Seats};
use crate::error::Result;
use crate::layout::granted;
use crate::store::{Account, Array, Draft, Panel, Panels};
use crate::team::{Team, to_bytes, to_words};
use crate::worker::stretch::{Stretch, stretches};

const LARGEST_PARCEL: u64 = 4 << 20;
/// The most that reaches a rank in one round, should all send to it.
const ROUND_BYTES: u64 = 16 << 20;
/// A parcel begins with the number of its first row, its rows, and its entries.
const HEAD_BYTES: usize = 24;

/// Collective. This rank's new panels. After a refusal of memory the team can go on.
pub fn carry(
    team: &Team,
    account: &Account,
    seats: &Seats,
    plan: &Plan,
    member: &Member,
    array: Option<&Array>,
) -> Result<Panels> {
    let me = team.rank();
    let untouched = plan.0.iter().all(|g| (g.from == me) == (g.to == me));
    let mut kept = Vec::new();
    let mut parcels = Vec::new();
    if let Some((array, rank)) = array.zip(seats.before(me)).filter(|_| !untouched) {
        let each = LARGEST_PARCEL.min(ROUND_BYTES / team.size() as u64);
        let each = each.min(account.panel_bytes());
        for (stretch, to) in destinations(plan, stretches(array, rank)) {
            let (panel, _) = array.panels.at(stretch.local);
            if to == me && panel.rows == stretch.rows {
                kept.push((stretch.stored, panel.clone()));
            } else {
                let parts = stretch.cut(account, array, each)?;
                parcels.extend(parts.into_iter().map(|(part, _)| (array, part, to)));
            }
        }
    }

    let (mut firsts, mut arrived) = (Vec::new(), Panels::default());
    for round in 0..team.max(parcels.len() as u64)? as usize {
        let mut messages = vec![Vec::new(); team.size()];
        let packed = parcels.get(round).map_or(Ok(()), |&(array, part, to)| {
            pack(account, array, part).map(|parcel| messages[to] = parcel)
        });
        let received = team.exchange(&messages)?;
        let unpacked =
            (received.iter().filter(|parcel| !parcel.is_empty())).try_for_each(|parcel| {
                let (first, panel) = unpack(account, member, parcel)?;
                firsts.push(first);
                arrived.push(panel);
                Ok(())
            });
        granted(team, packed.and(unpacked))?;
    }
    if untouched {
        return Ok(array.map(|array| array.panels.clone()).unwrap_or_default());
    }
    let mut all: Vec<(u64, Arc<Panel>)> = kept;
    all.extend(firsts.into_iter().zip(arrived));
    all.sort_unstable_by_key(|(first, _)| *first);
    let mut panels = Panels::default();
    panels.extend(all.into_iter().map(|(_, panel)| panel));
    Ok(panels)
}

/// Cuts stretches where their rows part ways.
fn destinations(plan: &Plan, stretches: Vec<Stretch>) -> Vec<(Stretch, usize)> {
    let mut parts = Vec::new();
    for stretch in stretches {
        let (start, end) = (stretch.stored, stretch.stored + stretch.rows);
        let first = plan.0.partition_point(|g| g.stretch.stored <= start) - 1;
        let after = plan.0.partition_point(|g| g.stretch.stored < end);
        let mut done = 0;
        for grains in plan.0[first..after].chunk_by(|a, b| a.to == b.to) {
            let last = &grains[grains.len() - 1];
            let rows = (last.stretch.stored + last.stretch.rows).min(end) - start;
            parts.push((stretch.part(done..rows), last.to));
            done = rows;
        }
    }
    parts
}

/// After its head, a parcel is laid out as a block of the protocol.
fn pack(account: &Account, array: &Array, part: Stretch) -> Result<Vec<u8>> {
    part.read(account, array, |contents| {
        let entries = contents.values.len() as u64 / array.dtype.size();
        let head = to_bytes([part.stored, part.rows, entries]);
        let ends = to_bytes(contents.starts_from_zero().skip(1));
        [&head, contents.values, contents.columns, &ends].concat()
    })
}

fn unpack(account: &Account, member: &Member, parcel: &[u8]) -> Result<(u64, Panel)> {
    let (head, mut rest) = parcel.split_at(HEAD_BYTES);
    let [first, rows, entries] = to_words(head).try_into().expect("a head has three words");
    if member.entries.is_none() {
        let mut values = account.dirty_buffer(rest.len() as u64)?;
        values.bytes_mut().copy_from_slice(rest);
        return Ok((first, Panel::dense(rows, values)));
    }
    let mut draft = Draft::new(account, member.dtype, member.shape.columns(), rows, entries)?;
    for part in draft.parts() {
        part.copy_from_slice(rest.split_off(..part.len()).expect("the parts add up"));
    }
    Ok((first, draft.checked()?))
}
