//! Decides where the rows of one row map go when its group changes, and takes their labels there.

use serde::{Deserialize, Serialize};

use super::Seats;
use crate::error::Result;
use crate::store::{Account, Array, KeyColumn, KeySpec, Keys, RowMap, Runs, Segment, segments};
use crate::team::{Team, to_bytes, to_words};
use crate::worker::stretch::{Stretch, map_of, stretches, total_bytes};

/// The shares of the ranks differ by about one grain.
const GRAINS_PER_RANK: u64 = 64;
/// So that tiny arrays stay whole.
const SMALLEST_GRAIN: u64 = 4 << 10;

/// What a rank that has no part of a row map must know of it.
#[derive(Serialize, Deserialize)]
pub struct MapOutline {
    rows: u64,
    full: bool,
    order: Option<String>,
    keys: Option<(KeySpec, u64)>,
}

impl MapOutline {
    pub fn of(map: &RowMap) -> Self {
        Self {
            rows: map.rows,
            full: map.is_full(),
            order: map.order.clone(),
            keys: (map.keys.as_ref()).map(|keys| (keys.spec.clone(), keys.digest)),
        }
    }
}

/// Rows that stay together. Its ranks are those of the team.
#[derive(Clone, Serialize, Deserialize)]
pub struct Grain {
    pub stretch: Stretch,
    position: u64,
    bytes: u64,
    pub from: usize,
    pub to: usize,
}

/// All ranks' grains, in the order of their rows.
#[derive(Clone)]
pub struct Plan(pub Vec<Grain>);

impl Plan {
    /// Collective. The plan in which no row moves. `array` is given on the ranks that have it.
    pub fn still(
        team: &Team,
        account: &Account,
        seats: &Seats,
        array: Option<&Array>,
    ) -> Result<Self> {
        let mut own = Vec::new();
        if let Some((array, rank)) = array.zip(seats.before(team.rank())) {
            let each = total_bytes(array) / (GRAINS_PER_RANK * seats.to.len() as u64);
            for whole in stretches(array, rank) {
                let grain = |(stretch, bytes): (Stretch, u64)| Grain {
                    stretch,
                    position: stretch.positions(array).next().expect("it has rows"),
                    bytes: bytes + 1,
                    from: team.rank(),
                    to: team.rank(),
                };
                let parts = whole.cut(account, array, each.max(SMALLEST_GRAIN))?;
                own.extend(parts.into_iter().map(grain));
            }
        }
        let mut all = team.gather_values(&own)?.concat();
        all.sort_unstable_by_key(|grain| grain.stretch.stored);
        Ok(Self(all))
    }

    /// Each of the new ranks keeps its rows up to an even share, and takes others' if it has fewer.
    pub fn evened(mut self, seats: &Seats) -> Self {
        let total: u64 = self.0.iter().map(|grain| grain.bytes).sum();
        let share = total.div_ceil(seats.to.len() as u64);
        let has_room = |load: u64, grain: &Grain| load == 0 || load + grain.bytes / 2 <= share;
        let (mut loads, mut homeless) = (vec![0; seats.to.len()], Vec::new());
        for grain in &mut self.0 {
            match seats
                .after(grain.from)
                .filter(|&rank| has_room(loads[rank], grain))
            {
                Some(rank) => loads[rank] += grain.bytes,
                None => homeless.push(grain),
            }
        }
        let mut taker = 0;
        for grain in homeless {
            if !has_room(loads[taker], grain) {
                taker = (0..loads.len())
                    .min_by_key(|&rank| loads[rank])
                    .expect("there are ranks");
            }
            loads[taker] += grain.bytes;
            grain.to = seats.to[taker];
        }
        self
    }

    /// Whether it leaves no rows outside the new group.
    pub fn suffices(&self, seats: &Seats) -> bool {
        self.0.iter().all(|grain| seats.after(grain.to).is_some())
    }

    pub fn segments(&self, seats: &Seats) -> Vec<Segment> {
        segments(self.0.iter().map(|grain| {
            let rank = seats.after(grain.to).expect("the plan suffices");
            (rank, grain.position, grain.stretch.rows)
        }))
    }

    /// Collective. The new map, on the ranks of the new group.
    pub fn map(
        &self,
        team: &Team,
        seats: &Seats,
        outline: &MapOutline,
        array: Option<&Array>,
    ) -> Result<Option<RowMap>> {
        let me = team.rank();
        let new_column = || (outline.keys.as_ref()).map(|(spec, _)| KeyColumn::new(spec.key_type));
        let between = |from, to| (self.0.iter()).filter(move |g| (g.from, g.to) == (from, to));
        let message = |to| {
            let (mut message, mut column) = (Vec::new(), new_column());
            let Some(array) = array else { return message };
            for Grain { stretch, .. } in between(me, to) {
                if !outline.full {
                    message.extend(to_bytes(stretch.positions(array)));
                }
                if let Some((column, keys)) = column.as_mut().zip(map_of(array).keys.as_ref()) {
                    column.push_from(&keys.local, stretch.locals());
                }
            }
            if let Some(column) = column {
                column.encode(0..column.parts().0.len() as u64, &mut message);
            }
            message
        };
        let messages = team.exchange(&(0..team.size()).map(message).collect::<Vec<_>>())?;
        let Some(rank) = seats.after(me) else {
            return Ok(None);
        };

        // Each sender's positions and keys, and how many of them have been taken.
        let mut received = Vec::new();
        for (from, message) in messages.into_iter().enumerate() {
            let rows: u64 = between(from, me).map(|grain| grain.stretch.rows).sum();
            let (positions, keys) =
                message.split_at(if outline.full { 0 } else { 8 * rows as usize });
            let mut column = new_column();
            column
                .iter_mut()
                .try_for_each(|column| column.decode(rows, keys))?;
            received.push((to_words(positions), column, 0));
        }
        let (mut positions, mut local) = (Runs::default(), new_column());
        for grain in self.0.iter().filter(|grain| grain.to == me) {
            let (listed, column, taken) = &mut received[grain.from];
            let rows = *taken..*taken + grain.stretch.rows;
            *taken = rows.end;
            if outline.full {
                positions.push(grain.position, grain.stretch.rows);
            } else {
                (rows.clone()).for_each(|row| positions.push(listed[row as usize], 1));
            }
            if let Some((local, column)) = local.as_mut().zip(column.as_ref()) {
                local.push_from(column, rows);
            }
        }
        let mut map = RowMap::new(rank, outline.rows, self.segments(seats), positions);
        map.order = outline.order.clone();
        map.keys = (outline.keys.clone().zip(local)).map(|((spec, digest), local)| Keys {
            spec,
            local,
            digest,
        });
        Ok(Some(map))
    }
}
