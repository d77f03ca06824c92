//! Ranks that work together, and what they hold.

use std::sync::{Arc, OnceLock};

use super::{Pool, lock};
use crate::store::Handle;
use crate::wire::Address;
use crate::worker::{Command, GroupId};

/// The workers make its communicators on its first task, and give them back when it is dropped.
pub struct Group {
    pub id: GroupId,
    /// Ascending.
    pub ranks: Vec<usize>,
    pool: Arc<Pool>,
    first: OnceLock<Arc<Group>>,
}

impl Group {
    pub fn new(pool: &Arc<Pool>, ranks: Vec<usize>) -> Arc<Self> {
        Arc::new(Self {
            id: GroupId(pool.numbers(1)),
            ranks,
            pool: pool.clone(),
            first: OnceLock::new(),
        })
    }

    /// The group of its first rank alone.
    pub fn first(self: &Arc<Self>) -> Arc<Self> {
        let make = || Self::new(&self.pool, self.ranks[..1].into());
        match self.ranks.len() {
            1 => self.clone(),
            _ => self.first.get_or_init(make).clone(),
        }
    }

    pub fn workers(&self) -> Vec<&Address> {
        let members = self.ranks.iter().map(|&rank| self.pool.member(rank));
        members.map(|member| &member.address).collect()
    }

    pub fn hold(self: &Arc<Self>, handle: Handle) -> Arc<Held> {
        let group = self.clone();
        Arc::new(Held { handle, group })
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.pool.send(&self.ranks, Command::Leave(self.id));
    }
}

/// What a group holds under a handle. It is freed when the last reference here goes, so a queued
/// or running task keeps its inputs.
pub struct Held {
    pub handle: Handle,
    pub group: Arc<Group>,
}

impl Drop for Held {
    fn drop(&mut self) {
        let Group { pool, ranks, .. } = &*self.group;
        lock(&pool.routers).remove(&self.handle);
        pool.send(ranks, Command::Free(self.handle));
    }
}
