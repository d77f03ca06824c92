//! Which rank holds each row of an array, and what the row is called.

use std::sync::Arc;

use super::{Account, Keys, Reservation, Runs};
use crate::error::Result;

/// Stored rows that follow each other and lie on one rank.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub struct Segment {
    /// Within the context's group.
    pub rank: usize,
    /// The position of the first row. No later segment has a row below its own `first`.
    pub first: u64,
    pub count: u64,
    /// The number of the first row among all stored rows.
    pub stored: u64,
}

/// Chains `(rank, first, count)` into segments, leaving out empty ones and joining neighbours.
pub fn segments(parts: impl IntoIterator<Item = (usize, u64, u64)>) -> Vec<Segment> {
    let mut segments: Vec<Segment> = Vec::new();
    let mut stored = 0;
    for (rank, first, count) in parts.into_iter().filter(|part| part.2 > 0) {
        match segments.last_mut() {
            Some(last) if last.rank == rank => last.count += count,
            _ => segments.push(Segment {
                rank,
                first,
                count,
                stored,
            }),
        }
        stored += count;
    }
    segments
}

/// Immutable, and shared by every array that has the same rows.
///
/// Stored rows are in order of position. Every rank knows the segments, of which there is about
/// one for each piece that was sent, but only its own rows' positions and keys.
#[derive(Debug)]
pub struct RowMap {
    /// Absent rows included.
    pub rows: u64,
    pub segments: Vec<Segment>,
    /// Of this rank's rows, ascending.
    pub positions: Runs,
    pub keys: Option<Keys>,
    /// Set when the order of the rows is an accident: the pass over the data that gave it.
    pub order: Option<String>,
    /// Of this rank's rows among all stored rows.
    numbers: Runs,
    _reservation: Option<Reservation>,
}

impl RowMap {
    pub fn new(rank: usize, rows: u64, segments: Vec<Segment>, positions: Runs) -> Self {
        let own = segments.iter().filter(|segment| segment.rank == rank);
        let numbers = own
            .map(|segment| segment.stored..segment.stored + segment.count)
            .collect();
        Self {
            rows,
            segments,
            positions,
            keys: None,
            order: None,
            numbers,
            _reservation: None,
        }
    }

    /// The map of an array with no absent rows, from each segment's rank and count.
    pub fn full(rank: usize, counts: impl IntoIterator<Item = (usize, u64)>) -> Self {
        let mut rows = 0;
        let segments = segments(counts.into_iter().map(|(rank, count)| {
            rows += count;
            (rank, rows - count, count)
        }));
        let map = Self::new(rank, rows, segments, Runs::default());
        Self {
            positions: map.numbers.clone(),
            ..map
        }
    }

    /// One range a rank, in rank order. The first ranks take the remainder.
    pub fn even(rank: usize, ranks: usize, rows: u64) -> Self {
        let (share, extra) = (rows / ranks as u64, rows % ranks as u64);
        Self::full(
            rank,
            (0..ranks).map(|r| (r, share + u64::from((r as u64) < extra))),
        )
    }

    /// Charges to the budget what grows with the number of rows.
    pub fn charged(mut self, account: &Account) -> Result<Self> {
        let gaps = if self.is_full() && self.positions.ascends() {
            0
        } else {
            self.positions.bytes()
        };
        let keys = self.keys.as_ref().map_or(0, |keys| keys.local.bytes());
        self._reservation = Some(account.reserve(gaps + keys)?);
        Ok(self)
    }

    pub fn stored_rows(&self) -> u64 {
        self.segments
            .last()
            .map_or(0, |last| last.stored + last.count)
    }

    pub fn is_full(&self) -> bool {
        self.stored_rows() == self.rows
    }

    /// The same rows in the same places, as if the absent ones did not exist.
    pub fn stored_only(self: &Arc<Self>, rank: usize) -> Arc<Self> {
        if self.is_full() {
            return self.clone();
        }
        let mut map = Self::full(rank, self.segments.iter().map(|s| (s.rank, s.count)));
        map.order = self.order.clone();
        Arc::new(map)
    }

    /// Whether every row is known to lie in the same place in both. All ranks get one answer.
    pub fn places_like(self: &Arc<Self>, other: &Arc<Self>) -> bool {
        Arc::ptr_eq(self, other)
            || self.is_full() && other.is_full() && self.segments == other.segments
    }

    /// The local row of the first of `count` stored rows from `start`, if this rank has them all.
    pub fn local_row(&self, start: u64, count: u64) -> Option<u64> {
        let end = start
            .checked_add(count)
            .filter(|&end| end <= self.stored_rows())?;
        let mut found = Runs::default();
        self.numbers.find(start..end, &mut found);
        let run = found.iter().next()?;
        (run.len == count && run.start < super::NOWHERE).then_some(run.start)
    }

    /// Fails unless row i of one is known to belong with row i of the other.
    pub fn check_paired(&self, other: &Self) -> Result<()> {
        let digest = |map: &Self| map.keys.as_ref().map(|keys| keys.digest);
        let same_keys = digest(self).is_some() && digest(self) == digest(other);
        ensure!(
            self.order.is_none() || other.order.is_none() || self.order == other.order || same_keys,
            Input,
            "these arrays come from separate sends from Spark, so their rows need not line up; \
             send both in one pass, as X, y = ac.send(df, columns={{\"X\": [\"a\", \"b\"], \
             \"y\": \"y\"}}) or Scala's ac.sendAll(df, Seq(Seq(\"a\", \"b\"), \"y\"))"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn each_row_has_one_place(counts in vec((0..4usize, 0..6u64), 0..12)) {
            let owners: Vec<_> = counts
                .iter()
                .flat_map(|&(rank, n)| vec![rank; n as usize])
                .collect();
            for rank in 0..4 {
                let map = RowMap::full(rank, counts.clone());
                prop_assert_eq!(map.stored_rows(), owners.len() as u64);
                for (row, &owner) in owners.iter().enumerate() {
                    let earlier = owners[..row].iter().filter(|&&r| r == rank).count() as u64;
                    prop_assert_eq!(
                        map.local_row(row as u64, 1),
                        (owner == rank).then_some(earlier)
                    );
                }
                prop_assert_eq!(map.local_row(owners.len() as u64, 1), None);
            }
        }

        #[test]
        fn even_shares_differ_by_at_most_one(ranks in 1..9usize, rows in 0..100u64) {
            let shares: Vec<_> = (0..ranks)
                .map(|r| RowMap::even(r, ranks, rows).positions.len())
                .collect();
            prop_assert_eq!(shares.iter().sum::<u64>(), rows);
            prop_assert!(shares[0] - shares[ranks - 1] <= 1);
        }
    }
}
