//! Gives a context another group of ranks, and moves its arrays there.

use std::sync::Arc;

use serde_json::{Value, json};

use super::arrays::{KnownArray, Place};
use super::context::Context;
use super::group::Group;
use super::scheduler::Errand;
use super::{Coordinator, lock};
use crate::error::{Error, Result};
use crate::store::Handle;
use crate::wire::{ContextId, Record};
use crate::worker::{Outcome, Seats, Task};

impl Coordinator {
    /// It waits for the context's earlier requests, and later ones wait for it.
    pub async fn resize(&self, context: ContextId, workers: Option<i64>) -> Result<Value> {
        let context = self.context(context)?;
        let _alone = context.changing().await;
        let old = context.group();
        let ranks = self.choose_ranks(&lock(&self.contexts), workers, &old.ranks)?;
        if ranks != old.ranks {
            let new = Group::new(&self.pool, ranks);
            if new.ranks.len() > old.ranks.len() {
                context.load_libraries(&new).await?;
            }
            let arrays = context.arrays();
            context.on_whole(&old, &arrays).await?;
            let record = context.move_arrays(&arrays, &old, &new).await?;
            context.set_group(new);
            context.record(record);
            // The ranks that have left give up their rows before the client hears of it.
            self.pool.settle(&old.ranks).await?;
        }
        Ok(json!({ "workers": context.group().workers() }))
    }
}

impl Context {
    async fn load_libraries(self: &Arc<Self>, group: &Arc<Group>) -> Result<()> {
        let libraries = lock(&self.libraries).clone();
        for (name, library) in libraries {
            let loaded = self.load_library(group, library.source.clone()).await;
            let loaded = loaded.map_err(|error| Error {
                message: format!("the new workers need the library '{name}': {error}"),
                ..error
            })?;
            ensure!(
                loaded.key == library.key,
                Library,
                "the new workers need the library '{name}', but its file has changed; register it \
                 again, and then resize"
            );
        }
        Ok(())
    }

    /// Moves all of `arrays`, which lie on `from`, or none.
    pub async fn move_arrays(
        self: &Arc<Self>,
        arrays: &[Arc<KnownArray>],
        from: &Arc<Group>,
        to: &Arc<Group>,
    ) -> Result<Record> {
        let mut ranks = [&from.ranks[..], &to.ranks].concat();
        ranks.sort_unstable();
        ranks.dedup();
        let seats_of = |group: &Group| {
            let seats = group
                .ranks
                .iter()
                .flat_map(|rank| ranks.binary_search(rank));
            seats.collect()
        };
        let seats = Seats {
            from: seats_of(from),
            to: seats_of(to),
        };
        let both = [from, to].into_iter().find(|group| group.ranks == ranks);
        let both = both
            .cloned()
            .unwrap_or_else(|| Group::new(&self.pool, ranks));

        let old: Vec<_> = arrays.iter().map(|array| array.place().held).collect();
        let new = arrays.iter().map(|_| to.hold(Handle(self.pool.numbers(1))));
        let new: Vec<_> = new.collect();
        let handles = old
            .iter()
            .zip(&new)
            .map(|(old, new)| (old.handle, new.handle));
        let task = Task::Move(handles.collect(), seats);
        let errand = Errand::new(task, &both, [old, new.clone()].concat());
        let moved = self.run(errand, |outcome, record| match outcome {
            Outcome::Moved(segments) => Ok((segments, record)),
            other => unreachable!("{other:?} in answer to Move"),
        });
        let (segments, record) = moved.await?;
        for ((array, held), segments) in arrays.iter().zip(new).zip(segments) {
            let segments = segments.into();
            array.set_place(Place { held, segments });
        }
        Ok(record)
    }
}
