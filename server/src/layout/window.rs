//! Fills a target that may not fit in memory, one window of its rows at a time.
//!
//! After a shuffle or a transpose, rows arrive for all of the target's panels at once. So each pass
//! pins as many of them as fit, and the source is read once more for the rows that they hold.

use std::ops::Range;

use super::plan::{self, EVERYWHERE};
use super::target::granted;
use super::tile::Sheet;
use crate::error::Result;
use crate::store::{Account, Intent, Layout, RowMap};
use crate::team::Team;

/// What a run of rows takes in the lists and notices of its sender and of its receiver.
const BYTES_FOR_A_RUN: u64 = 128;

/// The positions of the rows that each rank takes in one pass.
pub struct Window(Vec<Range<u64>>);

impl Window {
    pub const WHOLE: Self = Self(Vec::new());

    /// Collective. This rank takes its local `rows` of `map`.
    pub fn new(team: &Team, map: &RowMap, rows: Range<u64>) -> Result<Self> {
        let position = |row: u64| {
            let rest = map.positions.slice(row..map.positions.len()).next();
            rest.map_or(u64::MAX, |run| run.start)
        };
        let all = team.gather([rows.start, rows.end].map(position))?;
        Ok(Self(all.iter().map(|ends| ends[0]..ends[1]).collect()))
    }

    /// The bytes that one may take. The rest of the budget is for reading the source.
    pub fn room(account: &Account) -> u64 {
        (account.free() / 2).max(account.panel_bytes())
    }

    #[inline]
    pub fn of(&self, rank: usize) -> Range<u64> {
        self.0.get(rank).cloned().unwrap_or(EVERYWHERE)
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
    let needed = (lists + target.bytes_to_pin()).div_ceil(Window::room(account));
    let (rows, passes) = (map.positions.len(), team.max(needed.max(1))?);
    let row_of = |pass: u64| (u128::from(rows) * u128::from(pass) / u128::from(passes)) as u64;
    for number in 0..passes {
        let own = row_of(number)..row_of(number + 1);
        let held = (target.pin(account, own.clone(), Intent::Write))
            .and_then(|pin| Ok((pin, account.reserve(lists / passes)?)));
        let _held = granted(team, held)?;
        granted(team, pass(&Window::new(team, map, own)?))?;
    }
    Ok(())
}
