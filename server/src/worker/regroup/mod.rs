//! Moves arrays from one group to another, on a team of the ranks of both.
//!
//! The old arrays are left as they are, so a failure changes nothing. Arrays that shared a row map
//! share the new one, and views share their new panels.

mod carry;
mod plan;

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::stretch::{map_of, total_bytes};
use crate::error::{Kind, Result};
use crate::layout::granted;
use crate::store::{Account, Array, Dtype, Layout, Panels, Shape};
use crate::team::{Team, digest};
use carry::carry;
use plan::{MapOutline, Plan};

/// The ranks of the old group and of the new, as the team numbers them. Both ascend.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seats {
    pub from: Vec<usize>,
    pub to: Vec<usize>,
}

impl Seats {
    pub fn before(&self, rank: usize) -> Option<usize> {
        self.from.binary_search(&rank).ok()
    }

    fn after(&self, rank: usize) -> Option<usize> {
        self.to.binary_search(&rank).ok()
    }
}

/// The arrays that share a row map, largest first.
#[derive(Serialize, Deserialize)]
struct Family {
    map: MapOutline,
    members: Vec<Member>,
}

#[derive(Serialize, Deserialize)]
struct Member {
    /// Among all the arrays that move.
    index: usize,
    dtype: Dtype,
    shape: Shape,
    entries: Option<u64>,
}

/// An array after its move.
pub struct Moved {
    pub index: usize,
    /// The rank within the new group, and the number of rows.
    pub segments: Vec<(usize, u64)>,
    /// On the ranks of the new group.
    pub array: Option<Array>,
}

/// Collective. `arrays` is empty outside the old group. Rows are evened out where there is room,
/// and else stay where they are, if their ranks do.
pub fn regroup(
    team: &Team,
    account: &Account,
    seats: &Seats,
    arrays: &[Arc<Array>],
) -> Result<Vec<Moved>> {
    let own = (team.rank() == seats.from[0]).then(|| families(arrays));
    let all = team.gather_values(&own)?;
    let mut moved = Vec::new();
    for family in all.iter().flatten().flatten() {
        let largest = arrays.get(family.members[0].index).map(Arc::as_ref);
        let still = Plan::still(team, account, seats, largest)?;
        let follow = |plan: &Plan| family.follow(team, account, seats, plan, arrays);
        moved.extend(match follow(&still.clone().evened(seats)) {
            Err(refusal) if refusal.kind == Kind::Memory && still.suffices(seats) => follow(&still),
            other => other,
        }?);
    }
    moved.sort_unstable_by_key(|moved| moved.index);
    Ok(moved)
}

fn families(arrays: &[Arc<Array>]) -> Vec<Family> {
    let mut order: Vec<_> = (0..arrays.len()).collect();
    order.sort_by_key(|&index| std::cmp::Reverse(total_bytes(&arrays[index])));
    let (mut families, mut places) = (Vec::new(), HashMap::new());
    for index in order {
        let (array, map) = (&arrays[index], map_of(&arrays[index]));
        let place = *places.entry(std::ptr::from_ref(map)).or_insert_with(|| {
            families.push(Family {
                map: MapOutline::of(map),
                members: Vec::new(),
            });
            families.len() - 1
        });
        families[place].members.push(Member {
            index,
            dtype: array.dtype,
            shape: array.shape.clone(),
            entries: array.entries,
        });
    }
    families
}

impl Family {
    /// Collective. After a refusal of memory the team can go on.
    fn follow(
        &self,
        team: &Team,
        account: &Account,
        seats: &Seats,
        plan: &Plan,
        arrays: &[Arc<Array>],
    ) -> Result<Vec<Moved>> {
        let here = |member: &Member| arrays.get(member.index).map(Arc::as_ref);
        let map = plan.map(team, seats, &self.map, here(&self.members[0]))?;
        let map = granted(team, map.map(|map| map.charged(account)).transpose())?.map(Arc::new);
        let segments = plan.segments(seats);
        let segments: Vec<_> = segments.iter().map(|s| (s.rank, s.count)).collect();

        // Views have the same panels on every rank.
        let addresses = |member| {
            let panels = here(member)
                .into_iter()
                .flat_map(|array| array.panels.iter());
            digest(panels.map(Arc::as_ptr).collect::<Vec<_>>())
        };
        let addresses = team.gather(self.members.iter().map(addresses))?;
        let (mut moved, mut carried) = (Vec::new(), HashMap::<Vec<u64>, Panels>::new());
        for (i, member) in self.members.iter().enumerate() {
            let source: Vec<_> = addresses.iter().map(|rank| rank[i]).collect();
            if !carried.contains_key(&source) {
                let panels = carry(team, account, seats, plan, member, here(member))?;
                carried.insert(source.clone(), panels);
            }
            let array = map.clone().map(|map| Array {
                dtype: member.dtype,
                shape: member.shape.clone(),
                layout: Layout::Rows(map),
                panels: carried[&source].clone(),
                entries: member.entries,
            });
            moved.push(Moved {
                index: member.index,
                segments: segments.clone(),
                array,
            });
        }
        Ok(moved)
    }
}
