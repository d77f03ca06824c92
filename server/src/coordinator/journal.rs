//! A context's latest calls, sends and fetches, for its profile.

use std::collections::VecDeque;
use std::time::Instant;

use crate::store::Handle;
use crate::wire::{Cost, Fetched, Record};

const MOST_RECORDS: usize = 1000;
/// Keeps the profile of a context of many ranks within the limit on a header.
const MOST_COSTS: usize = 32_000;

pub struct Journal {
    ranks: Vec<usize>,
    entries: VecDeque<(Record, Option<Fetching>)>,
}

/// A fetch is the `get`s of one array, from any links, until they add up to its rows.
struct Fetching {
    handle: Handle,
    rows: u64,
    last_end: Option<Instant>,
}

fn idle(&rank: &usize) -> Cost {
    Cost {
        rank,
        ..Cost::default()
    }
}

impl Journal {
    pub fn new(ranks: Vec<usize>) -> Self {
        Self {
            ranks,
            entries: VecDeque::new(),
        }
    }

    pub fn set_ranks(&mut self, ranks: &[usize]) {
        self.ranks = ranks.into();
    }

    pub fn records(&self) -> Vec<Record> {
        self.entries.iter().map(|entry| entry.0.clone()).collect()
    }

    /// The ranks that had no part in it cost nothing.
    pub fn add(&mut self, mut record: Record) {
        let took_part = |rank: &usize| {
            record
                .ranks
                .binary_search_by_key(rank, |cost| cost.rank)
                .is_ok()
        };
        let others: Vec<_> = self
            .ranks
            .iter()
            .filter(|rank| !took_part(rank))
            .map(idle)
            .collect();
        record.ranks.extend(others);
        self.push(record, None);
    }

    fn push(&mut self, record: Record, fetching: Option<Fetching>) -> usize {
        while self.entries.len() >= (MOST_COSTS / self.ranks.len()).clamp(1, MOST_RECORDS) {
            self.entries.pop_front();
        }
        self.entries.push_back((record, fetching));
        self.entries.len() - 1
    }

    pub fn add_to_fetch(&mut self, rank: usize, part: Fetched) {
        let place = self
            .open_fetch(&part)
            .unwrap_or_else(|| self.begin_fetch(&part));
        let (record, Some(fetching)) = &mut self.entries[place] else {
            unreachable!("it is a fetch")
        };
        // Neither the time in which parts overlap nor that between them is added.
        let now = Instant::now();
        let since_last = fetching.last_end.replace(now).map(|end| now - end);
        record.seconds +=
            since_last.map_or(part.seconds, |gap| part.seconds.min(gap.as_secs_f64()));
        record.seconds = record.seconds.max(part.seconds);
        record.transfer = record.seconds;
        record.bytes_transferred += part.bytes;
        fetching.rows += part.rows;
        for cost in record.ranks.iter_mut().filter(|cost| cost.rank == rank) {
            cost.peak_memory = cost.peak_memory.max(part.memory_used);
        }
    }

    /// Only those since the last call or send are open, so that the records stay in order.
    fn open_fetch(&self, part: &Fetched) -> Option<usize> {
        let latest_first = self.entries.iter().enumerate().rev();
        let (place, _, fetching) = latest_first
            .map_while(|(place, (record, fetching))| Some((place, record, fetching.as_ref()?)))
            .find(|(_, record, fetching)| {
                fetching.handle == part.handle && record.method == part.method
            })?;
        (fetching.rows < part.stored_rows).then_some(place)
    }

    fn begin_fetch(&mut self, part: &Fetched) -> usize {
        let record = Record {
            name: "fetch".into(),
            method: part.method.clone(),
            ranks: self.ranks.iter().map(idle).collect(),
            ..Record::default()
        };
        let fetching = Fetching {
            handle: part.handle,
            rows: 0,
            last_end: None,
        };
        self.push(record, Some(fetching))
    }
}
