//! Rank 0's second job: knows the contexts and their arrays, and tells the workers what to do.

mod activity;
mod arrays;
mod calls;
mod context;
mod group;
mod journal;
mod pool;
mod resize;
mod saved;
mod scheduler;
mod tiny;
mod uploads;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use serde_json::{Value, json};

pub use activity::{Activity, Ended, Running};
use arrays::KnownArray;
use context::Context;
pub use pool::{Ending, Pool};

use crate::error::Result;
use crate::wire::{ContextId, ContextStatus, Status, WorkerFacts, WorkerStatus, Workers};
use crate::worker::Folder;

/// Each context takes two MPI communicators, of which MPICH has 2,048.
const MAX_CONTEXTS: usize = 256;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Coordinator {
    pub pool: Arc<Pool>,
    incarnation: String,
    saved: Option<Folder>,
    /// The most elements of an array that one rank works on alone.
    tiny: u64,
    contexts: Mutex<BTreeMap<ContextId, Arc<Context>>>,
    labels: Mutex<HashMap<String, Weak<KnownArray>>>,
    opened: std::sync::atomic::AtomicU64,
}

/// Closes a context when the link that opened it ends.
pub struct Lifeline<'a> {
    coordinator: &'a Coordinator,
    context: ContextId,
}

impl Drop for Lifeline<'_> {
    fn drop(&mut self) {
        self.coordinator.end(self.context);
    }
}

impl Coordinator {
    pub fn new(ranks: usize, incarnation: String, state: Option<&Path>, tiny: u64) -> Self {
        let saved = state.map(Folder::within).inspect(Folder::sweep);
        Self {
            pool: Arc::new(Pool::new(ranks)),
            incarnation,
            saved,
            tiny,
            contexts: Mutex::default(),
            labels: Mutex::default(),
            opened: 0.into(),
        }
    }

    fn context(&self, id: ContextId) -> Result<Arc<Context>> {
        lock(&self.contexts)
            .get(&id)
            .cloned()
            .ok_or_else(context::closed)
    }

    /// Prefers the ranks of `held`, and then those that the fewest contexts use.
    fn choose_ranks(
        &self,
        contexts: &BTreeMap<ContextId, Arc<Context>>,
        workers: Option<i64>,
        held: &[usize],
    ) -> Result<Vec<usize>> {
        let size = self.pool.size();
        let wanted = workers.unwrap_or(size as i64);
        ensure!(
            wanted >= 1,
            Input,
            "a context needs at least 1 worker, not {wanted}"
        );
        ensure!(
            wanted <= size as i64,
            Input,
            "{wanted} workers were asked for, but the server has {size}; ask for fewer, or start \
             it with more ranks"
        );
        let mut users = vec![0; size];
        for context in contexts.values() {
            (context.group().ranks.iter()).for_each(|&rank| users[rank] += 1);
        }
        let mut ranks: Vec<_> = (0..size).collect();
        ranks.sort_by_key(|&rank| (held.binary_search(&rank).is_err(), users[rank]));
        ranks.truncate(wanted as usize);
        ranks.sort_unstable();
        Ok(ranks)
    }

    pub fn open(&self, workers: Option<i64>) -> Result<(Lifeline<'_>, Value)> {
        let mut contexts = lock(&self.contexts);
        let ranks = self.choose_ranks(&contexts, workers, &[])?;
        ensure!(
            contexts.len() < MAX_CONTEXTS,
            Input,
            "the server has {MAX_CONTEXTS} contexts open, its limit; close some"
        );
        let id = ContextId(
            self.opened
                .fetch_add(1, std::sync::atomic::Ordering::Relaxed)
                + 1,
        );
        let context = Context::new(id, ranks, self.pool.clone());
        let answer = json!({ "context": id, "workers": context.group().workers() });
        contexts.insert(id, Arc::new(context));
        Ok((
            Lifeline {
                coordinator: self,
                context: id,
            },
            answer,
        ))
    }

    fn end(&self, id: ContextId) -> Option<Arc<Context>> {
        let context = lock(&self.contexts).remove(&id);
        context.inspect(|context| context.close())
    }

    pub async fn close(&self, id: ContextId) -> Result<()> {
        match self.end(id) {
            Some(context) => context.settle().await,
            None => Ok(()),
        }
    }

    pub async fn free(&self, context: ContextId, arrays: &[String]) -> Result<()> {
        let Ok(context) = self.context(context) else {
            return Ok(());
        };
        context.free(arrays);
        context.settle().await
    }

    /// Resolves once every worker has answered.
    pub async fn ping(&self, context: ContextId) -> Result<()> {
        self.context(context)?;
        self.pool.settle(&self.pool.ranks()).await
    }

    pub fn activity(&self) -> Activity {
        lock(&self.pool.activity).clone()
    }

    pub async fn profile(&self, context: ContextId) -> Result<Value> {
        let context = self.context(context)?;
        // The report of a fetch that has just ended may still be on its way.
        context.settle().await?;
        let records = self
            .pool
            .with_journal(context.id, |journal| journal.records());
        Ok(json!({ "records": records }))
    }

    pub fn workers(&self) -> Workers {
        let members = (0..self.pool.size()).map(|rank| self.pool.member(rank));
        let facts = members.map(|member| WorkerFacts {
            address: member.address.clone(),
            process: member.process.clone(),
        });
        Workers {
            workers: facts.collect(),
        }
    }

    pub async fn status(&self) -> Result<Status> {
        let describe = |context: &Arc<Context>| ContextStatus {
            id: context.id,
            ranks: context.group().ranks.clone(),
            arrays: (context.arrays().iter())
                .map(|array| array.description.clone())
                .collect(),
        };
        // The contexts come first, so that the memory of one that is not listed is not counted.
        let contexts = lock(&self.contexts).values().map(describe).collect();
        let usage = self.pool.usage(&self.pool.ranks()).await?;
        let workers = self.workers().workers.into_iter().zip(usage);
        let workers = workers.map(|(facts, usage)| WorkerStatus { facts, usage });
        Ok(Status {
            workers: workers.collect(),
            contexts,
        })
    }
}
