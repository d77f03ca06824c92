//! Keeps calls on tiny arrays to one rank, since waking the others costs more than the work.
//!
//! An array whose rows all lie on its group's first rank is also a whole array of that rank alone.
//! What such a call makes exists only there, until a task of the whole group needs it.

use std::sync::Arc;

use super::Coordinator;
use super::arrays::KnownArray;
use super::context::Context;
use super::group::{Group, Held};
use crate::error::Result;

impl Coordinator {
    /// An empty axis counts as 1, because a product of empty arrays can be large.
    pub(super) fn is_tiny(&self, shape: &[u64]) -> bool {
        let lengths = shape.iter().map(|&length| length.max(1));
        lengths.fold(1, u64::saturating_mul) <= self.tiny
    }

    /// The group that is to run a routine on `arrays`, and their handles there.
    pub(super) async fn seat_call(
        &self,
        context: &Arc<Context>,
        group: &Arc<Group>,
        arrays: &[Arc<KnownArray>],
        any_ranks: bool,
    ) -> Result<(Arc<Group>, Vec<Arc<Held>>)> {
        let on_first = |array: &Arc<KnownArray>| {
            let (facts, place) = (&array.description.facts, array.place());
            let suits = self.is_tiny(facts.shape.dimensions())
                && facts.stored_rows == facts.shape.rows()
                && place.segments.iter().all(|&(rank, _)| rank == 0);
            suits.then_some(place.held)
        };
        if any_ranks
            && !arrays.is_empty()
            && let Some(held) = arrays.iter().map(on_first).collect()
        {
            return Ok((group.first(), held));
        }
        Ok((group.clone(), context.on_whole(group, arrays).await?))
    }
}

impl Context {
    /// The handles of `arrays` on all of `group`, which is the context's.
    pub async fn on_whole(
        self: &Arc<Self>,
        group: &Arc<Group>,
        arrays: &[Arc<KnownArray>],
    ) -> Result<Vec<Arc<Held>>> {
        let is_apart = |array: &&Arc<KnownArray>| array.place().held.group.id != group.id;
        if arrays.iter().any(|array| is_apart(&array)) {
            let _one_at_a_time = self.widening.lock().await;
            let mut apart: Vec<_> = arrays.iter().filter(is_apart).cloned().collect();
            apart.sort_by_key(Arc::as_ptr);
            apart.dedup_by_key(|array| Arc::as_ptr(array));
            if !apart.is_empty() {
                self.move_arrays(&apart, &group.first(), group).await?;
            }
        }
        Ok(arrays.iter().map(|array| array.place().held).collect())
    }
}
