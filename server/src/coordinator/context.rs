//! One client's ranks, arrays and libraries.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard, watch};

use super::arrays::KnownArray;
use super::group::{Group, Held};
use super::journal::Journal;
use super::{Pool, lock};
use crate::error::{Error, Result};
use crate::plugins::{Description, LibraryKey, Source};
use crate::wire::{ContextId, Record};

const LONGEST_ID: usize = 64;
const MOST_FREED_EARLY: usize = 256;

pub enum Entry {
    /// The id of a request under way, with its claim's number.
    Claimed(u64),
    Uploading(Arc<Held>),
    Ready(Arc<KnownArray>),
}

pub struct Library {
    pub source: Source,
    pub key: LibraryKey,
    pub description: Description,
}

/// While it lasts, the context keeps its group, and its arrays their places.
pub struct Steady<'a> {
    pub group: Arc<Group>,
    _guard: RwLockReadGuard<'a, ()>,
}

pub struct Context {
    pub id: ContextId,
    group: Mutex<Arc<Group>>,
    /// Read by the requests that run tasks, and written by a resize.
    gate: RwLock<()>,
    /// Held while arrays move from the first rank alone to the whole group.
    pub widening: tokio::sync::Mutex<()>,
    pub pool: Arc<Pool>,
    pub libraries: Mutex<HashMap<String, Arc<Library>>>,
    /// `None` once closed.
    entries: Mutex<Option<BTreeMap<String, Entry>>>,
    /// The latest ids that named nothing when they were freed. Such a `free` may have overtaken, on
    /// another link, the request that its client gave up; what that made would never be freed.
    freed_early: Mutex<VecDeque<String>>,
    closed: watch::Sender<bool>,
}

pub fn closed() -> Error {
    error!(Input, "the context is closed")
}

/// Keeps an id for a request, and gives it up unless the request fulfils it.
pub struct Claim<'a> {
    context: &'a Context,
    id: &'a str,
    number: u64,
}

impl Claim<'_> {
    /// Replaces the claim by `entries`, unless the id was freed meanwhile.
    pub fn fulfil(&self, entries: impl IntoIterator<Item = (String, Entry)>) -> Result<()> {
        self.context.with_entries(|known| {
            let stands = matches!(known.get(self.id), Some(&Entry::Claimed(n)) if n == self.number);
            ensure!(stands, Input, "the array was freed while it was being made");
            known.remove(self.id);
            known.extend(entries);
            Ok(())
        })
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        _ = self.fulfil([]);
    }
}

/// Whether a client may choose this id.
fn is_valid(id: &str) -> bool {
    (1..=LONGEST_ID).contains(&id.len()) && !id.contains('.')
}

/// The id itself, and those of its call's outputs.
fn ids_under(entries: &BTreeMap<String, Entry>, id: &str) -> Vec<String> {
    let outputs = entries.range(format!("{id}.")..format!("{id}/"));
    entries
        .get_key_value(id)
        .into_iter()
        .chain(outputs)
        .map(|(id, _)| id.clone())
        .collect()
}

impl Context {
    pub fn new(id: ContextId, ranks: Vec<usize>, pool: Arc<Pool>) -> Self {
        lock(&pool.journals).insert(id, Journal::new(ranks.clone()));
        let entries = Mutex::new(Some(BTreeMap::new()));
        Self {
            id,
            group: Mutex::new(Group::new(&pool, ranks)),
            gate: RwLock::default(),
            widening: Default::default(),
            pool,
            libraries: Mutex::default(),
            entries,
            freed_early: Mutex::default(),
            closed: watch::Sender::new(false),
        }
    }

    fn with_entries<T>(
        &self,
        act: impl FnOnce(&mut BTreeMap<String, Entry>) -> Result<T>,
    ) -> Result<T> {
        act(lock(&self.entries).as_mut().ok_or_else(closed)?)
    }

    pub fn group(&self) -> Arc<Group> {
        lock(&self.group).clone()
    }

    pub fn set_group(&self, group: Arc<Group>) {
        (self.pool).with_journal(self.id, |journal| journal.set_ranks(&group.ranks));
        *lock(&self.group) = group;
    }

    /// A request must not ask for this twice: a resize could come between.
    pub async fn steady(&self) -> Steady<'_> {
        let _guard = self.gate.read().await;
        let group = self.group();
        Steady { group, _guard }
    }

    pub async fn changing(&self) -> RwLockWriteGuard<'_, ()> {
        self.gate.write().await
    }

    pub fn claim<'a>(&'a self, id: &'a str) -> Result<Claim<'a>> {
        ensure!(
            is_valid(id),
            Input,
            "an id must have 1 to {LONGEST_ID} bytes and no '.'"
        );
        self.with_entries(|entries| {
            ensure!(
                ids_under(entries, id).is_empty(),
                Input,
                "the id '{id}' is in use"
            );
            let freed = lock(&self.freed_early).iter().any(|early| early == id);
            ensure!(
                !freed,
                Input,
                "the id '{id}' was freed before it was used; choose a new one"
            );
            Ok(self.stake(entries, id))
        })
    }

    fn stake<'a>(&'a self, entries: &mut BTreeMap<String, Entry>, id: &'a str) -> Claim<'a> {
        let number = self.pool.numbers(1);
        entries.insert(id.into(), Entry::Claimed(number));
        Claim {
            context: self,
            id,
            number,
        }
    }

    pub fn upload(&self, id: &str) -> Result<Arc<Held>> {
        self.with_entries(|entries| uploading(entries, id))
    }

    /// Ends an upload, and claims its id for the array that it becomes.
    pub fn claim_upload<'a>(&'a self, id: &'a str) -> Result<(Arc<Held>, Claim<'a>)> {
        self.with_entries(|entries| Ok((uploading(entries, id)?, self.stake(entries, id))))
    }

    pub fn array(&self, id: &str) -> Result<Arc<KnownArray>> {
        self.with_entries(|entries| match entries.get(id) {
            Some(Entry::Ready(array)) => Ok(array.clone()),
            _ => Err(error!(
                Input,
                "the array '{id:.64}' was freed, or was never made in this context"
            )),
        })
    }

    pub fn arrays(&self) -> Vec<Arc<KnownArray>> {
        let ready = |entry: &Entry| match entry {
            Entry::Ready(array) => Some(array.clone()),
            _ => None,
        };
        lock(&self.entries)
            .iter()
            .flat_map(BTreeMap::values)
            .filter_map(ready)
            .collect()
    }

    /// The workers act on this before any later command.
    pub fn free(&self, ids: &[String]) {
        let Some(entries) = &mut *lock(&self.entries) else {
            return;
        };
        for id in ids {
            let named = ids_under(entries, id);
            if named.is_empty() && is_valid(id) {
                let mut freed_early = lock(&self.freed_early);
                freed_early.push_front(id.clone());
                freed_early.truncate(MOST_FREED_EARLY);
            }
            named.iter().for_each(|id| _ = entries.remove(id));
        }
    }

    pub fn record(&self, record: Record) {
        self.pool
            .with_journal(self.id, |journal| journal.add(record));
    }

    pub fn close(&self) {
        lock(&self.entries).take();
        self.closed.send_replace(true);
    }

    pub async fn until_closed(&self) {
        _ = self.closed.subscribe().wait_for(|&closed| closed).await;
    }

    /// Resolves once the workers have acted on every free so far.
    pub async fn settle(&self) -> Result<()> {
        self.pool.settle(&self.group().ranks).await
    }
}

fn uploading(entries: &BTreeMap<String, Entry>, id: &str) -> Result<Arc<Held>> {
    match entries.get(id) {
        Some(Entry::Uploading(held)) => Ok(held.clone()),
        _ => Err(crate::store::upload_is_over()),
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        lock(&self.pool.journals).remove(&self.id);
    }
}
