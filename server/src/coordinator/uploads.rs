//! The requests that begin, route and commit an upload.

use std::time::Instant;

use serde_json::{Value, json};

use super::arrays::KnownArray;
use super::context::Entry;
use super::group::Group;
use super::scheduler::Errand;
use super::{Coordinator, lock};
use crate::error::Result;
use crate::layout::{Commit, PieceId};
use crate::store::{Handle, Shape};
use crate::wire::{ArrayDescription, Begin, CommitRequest, Record, Route};
use crate::worker::{Command, Task};

/// A sender's own host is preferred until its workers are this many pieces ahead of the emptiest.
const LOCAL_LEAD: u64 = 4;

/// Deals an upload's pieces so that the workers get about as many rows each.
pub struct Router {
    loads: std::collections::HashMap<usize, Load>,
    largest_piece: u64,
    began: Instant,
    bytes: u64,
}

impl Default for Router {
    fn default() -> Self {
        Self {
            loads: Default::default(),
            largest_piece: 0,
            began: Instant::now(),
            bytes: 0,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Load {
    rows: u64,
    unfinished: u64,
}

impl Router {
    pub fn staged(&mut self, rank: usize, rows: u64, bytes: u64) {
        self.bytes += bytes;
        let load = self.loads.entry(rank).or_default();
        load.rows = load.rows.saturating_add(rows);
        load.unfinished = load.unfinished.saturating_sub(1);
        self.largest_piece = self.largest_piece.max(rows);
    }

    /// Chooses among `(rank, whether it is on the sender's host)`.
    fn choose(&mut self, workers: impl Iterator<Item = (usize, bool)>) -> usize {
        let piece = self.largest_piece.max(1);
        let cost = |&(rank, local): &(usize, bool)| {
            let Load { rows, unfinished } = self.loads.get(&rank).copied().unwrap_or_default();
            let pieces = unfinished + if local { 0 } else { LOCAL_LEAD };
            rows.saturating_add(pieces.saturating_mul(piece))
        };
        let (rank, _) = workers.min_by_key(cost).expect("a context has ranks");
        self.loads.entry(rank).or_default().unfinished += 1;
        rank
    }
}

impl Coordinator {
    pub async fn begin(
        &self,
        Begin {
            context,
            array,
            spec,
            free,
            shape,
        }: Begin,
    ) -> Result<Value> {
        ensure!(
            !spec.indexed || spec.keys.is_none(),
            Input,
            "rows may have indices or keys, but not both"
        );
        let context = self.context(context)?;
        context.free(&free);
        let claim = context.claim(&array)?;
        let handle = Handle(self.pool.numbers(1));
        let group = context.group();
        let held = group.hold(handle);
        lock(&self.pool.routers).insert(handle, Router::default());
        self.pool
            .ask(&group.ranks, |id| Command::Stage(id, handle, spec))
            .await?;
        claim.fulfil([(array.clone(), Entry::Uploading(held))])?;
        let mut workers = group.workers();
        if shape.is_some_and(|shape| self.is_tiny(&shape)) {
            workers.truncate(1);
        }
        Ok(json!({ "handle": handle, "workers": workers }))
    }

    pub fn route(
        &self,
        Route {
            context,
            array,
            host,
        }: Route,
    ) -> Result<Value> {
        let context = self.context(context)?;
        let held = context.upload(&array)?;
        let workers = (held.group)
            .workers()
            .into_iter()
            .map(|w| (w.rank, Some(&w.host) == host.as_ref()));
        let rank = lock(&self.pool.routers)
            .entry(held.handle)
            .or_default()
            .choose(workers);
        Ok(json!({ "handle": held.handle, "worker": self.pool.member(rank).address }))
    }

    pub async fn commit(&self, request: CommitRequest) -> Result<ArrayDescription> {
        let context = self.context(request.context)?;
        let (held, claim) = context.claim_upload(&request.array)?;
        let task = Task::Commit {
            handle: held.handle,
            commit: self.check_receipts(&held.group, &request)?,
            checksum: request.checksum,
        };
        let arrived = Instant::now();
        let steady = context.steady().await;
        let made = context.run(
            Errand::new(task, &held.group, vec![held.clone()]),
            |outcome, record| Ok((outcome.made(), record)),
        );
        let (stored, record) = made.await?;
        let router = lock(&self.pool.routers)
            .remove(&held.handle)
            .unwrap_or_default();
        let staged_on = held.group.clone();
        let array = KnownArray::new(request.array.clone(), held, stored);
        if staged_on.id != steady.group.id {
            let arrays = std::slice::from_ref(&array);
            context
                .move_arrays(arrays, &staged_on, &steady.group)
                .await?;
        }
        claim.fulfil([(request.array.clone(), Entry::Ready(array.clone()))])?;
        let transfer = (arrived - router.began).as_secs_f64();
        context.record(Record {
            method: if request.sparse {
                "sparse rows"
            } else {
                "dense rows"
            }
            .into(),
            seconds: transfer + record.seconds,
            transfer,
            bytes_transferred: router.bytes,
            ..record
        });
        Ok(array.description.clone())
    }

    fn check_receipts(&self, group: &Group, request: &CommitRequest) -> Result<Commit> {
        let known = request
            .shape
            .iter()
            .enumerate()
            .map(|(axis, &size)| size.or((axis == 0).then_some(0)));
        let known = known.collect::<Option<Vec<_>>>();
        let shape = Shape::try_from(
            known.ok_or_else(|| error!(Input, "only the first entry of a shape may be null"))?,
        )?;
        let (mut pieces, mut rows) = (Vec::new(), 0u64);
        for receipt in request.receipts.iter().filter(|receipt| receipt.rows > 0) {
            let rank = group
                .ranks
                .binary_search(&receipt.rank)
                .ok()
                .filter(|_| receipt.incarnation == self.incarnation);
            let rank = rank.ok_or_else(|| {
                error!(
                    Input,
                    "a receipt is from another server or context; send the array again"
                )
            })?;
            let (has, wanted) = (receipt.columns, shape.columns());
            ensure!(
                has == wanted,
                Input,
                "row {rows} has {has} values, but the array has {wanted} in each row"
            );
            rows = rows.saturating_add(receipt.rows);
            pieces.push(PieceId {
                rank,
                number: receipt.piece,
                rows: receipt.rows,
            });
        }
        shape.with_rows(rows)?;
        let rows_declared = request.shape.first().is_none_or(Option::is_some);
        Ok(Commit {
            pieces,
            shape,
            rows_declared,
            order: request.order.clone(),
            fill: request.fill,
            sparse: request.sparse,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_of_two_sizes_are_dealt_evenly() {
        let (mut router, mut rows) = (Router::default(), [0, 0]);
        for size in [640, 360].repeat(20) {
            let rank = router.choose([(0, true), (1, true)].into_iter());
            router.staged(rank, size, 0);
            rows[rank] += size;
        }
        assert!(rows[0].abs_diff(rows[1]) <= 640, "{rows:?}");
    }

    #[test]
    fn the_senders_host_comes_first_until_it_is_far_ahead() {
        let mut router = Router::default();
        let chosen: Vec<_> = (0..6)
            .map(|_| router.choose([(0, false), (1, true)].into_iter()))
            .collect();
        assert_eq!(chosen, [1, 1, 1, 1, 0, 1]);
    }
}
