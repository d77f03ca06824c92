//! The buffers that are in memory and not pinned, and which of them goes next.
//!
//! Routines scan their arrays again and again, so the buffer that was used longest ago is the next
//! to be needed. Evicting the newest instead keeps one part of the array in memory for good.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use super::slot::Slot;

/// When a buffer was last used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    task: u64,
    number: u64,
}

#[derive(Debug)]
struct Waiting<T> {
    item: Weak<T>,
    bytes: u64,
    /// Whether it can go without being written.
    is_clean: bool,
}

#[derive(Debug)]
pub struct Queue<T = Slot> {
    waiting: BTreeMap<Ticket, Waiting<T>>,
    latest: Ticket,
    bytes: u64,
    /// So many bytes of the newest are spared: a routine pins one panel many times as it goes.
    in_use: u64,
}

impl<T> Queue<T> {
    pub fn new(in_use: u64) -> Self {
        Self {
            waiting: BTreeMap::new(),
            latest: Ticket::default(),
            bytes: 0,
            in_use,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// What the new task does not use will go before what it does.
    pub fn begin_task(&mut self) {
        self.latest.task += 1;
    }

    pub fn join(&mut self, item: &Arc<T>, bytes: u64, is_clean: bool) -> Ticket {
        self.latest.number += 1;
        self.bytes += bytes;
        let item = Arc::downgrade(item);
        let waiting = Waiting {
            item,
            bytes,
            is_clean,
        };
        self.waiting.insert(self.latest, waiting);
        self.latest
    }

    pub fn leave(&mut self, ticket: Ticket) {
        self.bytes -= self.waiting.remove(&ticket).map_or(0, |gone| gone.bytes);
    }

    /// The next to go, which stays in the queue until it has gone.
    pub fn victim(&self, only_clean: bool) -> Option<Weak<T>> {
        let may_go = |waiting: &&Waiting<T>| waiting.is_clean || !only_clean;
        let (&oldest, fallback) = self.waiting.iter().find(|(_, waiting)| may_go(waiting))?;
        let chosen = if oldest.task < self.latest.task {
            let number = u64::MAX;
            let of_its_task = self.waiting.range(..=Ticket { number, ..oldest });
            of_its_task.map(|(_, waiting)| waiting).rfind(may_go)
        } else {
            let mut passed = 0;
            let mut idle = self.waiting.values().rev().skip_while(move |waiting| {
                passed += waiting.bytes;
                passed <= self.in_use
            });
            let clean = idle.clone().find(|waiting| waiting.is_clean);
            clean.or_else(|| idle.find(may_go))
        };
        Some(chosen.unwrap_or(fallback).item.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Uses `items` in turn with room for ten, and counts those that were not there.
    fn scan(
        queue: &mut Queue<usize>,
        held: &mut BTreeMap<usize, Ticket>,
        items: &[Arc<usize>],
    ) -> usize {
        let mut misses = 0;
        for item in items {
            match held.remove(item) {
                Some(ticket) => queue.leave(ticket),
                None => misses += 1,
            }
            if held.len() == 10 {
                let victim = queue.victim(false).unwrap().upgrade().unwrap();
                queue.leave(held.remove(&victim).unwrap());
            }
            held.insert(**item, queue.join(item, 1, true));
        }
        misses
    }

    #[test]
    fn repeated_scans_keep_a_part_and_displace_what_is_stale() {
        let (queue, held) = (&mut Queue::new(2), &mut BTreeMap::new());
        let items: Vec<_> = (0..50).map(Arc::new).collect();
        scan(queue, held, &items[40..]);
        queue.begin_task();
        assert_eq!(scan(queue, held, &items[..40]), 40);
        assert!(held.keys().all(|&item| item < 40));
        for _ in 0..3 {
            assert!(scan(queue, held, &items[..40]) <= 33);
        }
    }
}
