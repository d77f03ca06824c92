//! Fills a target that may not fit in memory, one window of its rows at a time.
//!
//! After a shuffle or a transpose, rows arrive for all of the target's panels at once. So each pass
//! pins as many of them as fit, and the source is read once more for the rows that they hold.

use std::ops::Range;

use super::plan::{self, EVERYWHERE};
use super::target::granted;
use super::tile::Sheet;
use crate::error::Result;
use crate::store::{Account, Intent, Layout, Pin, Reservation};
use crate::team::Team;

/// What a run of rows takes in the lists and notices of its sender and of its receiver.
const BYTES_FOR_A_RUN: u64 = 128;

/// One pass of a redistribution.
pub struct Window {
    /// Of the rows that each rank takes. Empty if all take all.
    positions: Vec<Range<u64>>,
    _held: Option<(Pin, Reservation)>,
}

impl Window {
    pub const WHOLE: Self = Self {
        positions: Vec::new(),
        _held: None,
    };

    pub fn of(&self, part: usize) -> Range<u64> {
        self.positions.get(part).cloned().unwrap_or(EVERYWHERE)
    }
}

/// Collective. Has `pass` fill each window of `target`. After a refusal of memory the team can go on.
pub fn in_windows(
    team: &Team,
    account: &Account,
    [source, target]: [&Sheet; 2],
    mut pass: impl FnMut(&Window) -> Result<()>,
) -> Result<()> {
    if !account.spills() {
        return pass(&Window::WHOLE);
    }
    let Layout::Rows(map) = &target.layout else {
        // It is one panel, which is held in memory.
        return granted(team, pass(&Window::WHOLE));
    };
    let runs = |sheet: &Sheet| {
        let [rows, _] = plan::held(&sheet.layout, &sheet.shape, team.rank());
        rows.iter().count() as u64
    };
    let lists = BYTES_FOR_A_RUN * runs(source).max(runs(target));
    let (rows, room) = (map.positions.len(), account.free() / 2);
    let needed = (lists + target.bytes_to_pin()).div_ceil(room.max(account.panel_bytes()));
    let passes = team.max(needed.max(1))?;
    let row_of = |pass: u64| (u128::from(rows) * u128::from(pass) / u128::from(passes)) as u64;
    let position = |row: u64| {
        let rest = map.positions.slice(row..rows).next();
        rest.map_or(u64::MAX, |run| run.start)
    };
    for number in 0..passes {
        let own = row_of(number)..row_of(number + 1);
        let all = team.gather([own.start, own.end].map(position))?;
        let held = (target.pin(account, own, Intent::Write))
            .and_then(|pin| Ok((pin, account.reserve(lists / passes)?)));
        let window = Window {
            positions: all.iter().map(|ends| ends[0]..ends[1]).collect(),
            _held: Some(granted(team, held)?),
        };
        granted(team, pass(&window))?;
    }
    Ok(())
}
