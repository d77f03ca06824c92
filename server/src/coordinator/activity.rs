//! What the server is doing and has done, over all contexts, for its status page and metrics.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use super::{Pool, lock};
use crate::error::Error;
use crate::wire::ContextId;

const MOST_RECENT: usize = 50;
/// Clients name their libraries. Further names are counted together.
const MOST_NAMES: usize = 500;
const OTHER_NAMES: &str = "other";
const LONGEST_TEXT: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// How many tasks wait for their turn.
    pub waiting: usize,
    /// Oldest first.
    pub running: BTreeMap<u64, Running>,
    /// Newest first.
    pub recent: VecDeque<Ended>,
    /// By name, since the server started.
    pub totals: BTreeMap<String, Total>,
    /// Of the blocks that clients have put and got.
    pub bytes_received: u64,
    pub bytes_sent: u64,
}

#[derive(Clone, Debug)]
pub struct Running {
    pub context: ContextId,
    pub name: String,
    pub ranks: Vec<usize>,
    pub began: Instant,
    pub progress: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Ended {
    pub context: ContextId,
    pub name: String,
    pub method: String,
    pub seconds: f64,
    pub ended: Instant,
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Total {
    pub succeeded: u64,
    pub failed: u64,
    pub seconds: f64,
}

/// Counts a task as waiting until it is dropped.
pub struct Waiting<'a>(&'a Pool);

impl<'a> Waiting<'a> {
    pub fn new(pool: &'a Pool) -> Self {
        lock(&pool.activity).waiting += 1;
        Self(pool)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        lock(&self.0.activity).waiting -= 1;
    }
}

/// Lists a task as running, until `end`.
pub struct Watch {
    pool: Arc<Pool>,
    number: u64,
}

impl Watch {
    pub fn begin(pool: &Arc<Pool>, context: ContextId, name: &str, ranks: &[usize]) -> Self {
        let running = Running {
            context,
            name: format!("{name:.LONGEST_TEXT$}"),
            ranks: ranks.into(),
            began: Instant::now(),
            progress: None,
        };
        let (pool, number) = (pool.clone(), pool.numbers(1));
        lock(&pool.activity).running.insert(number, running);
        Self { pool, number }
    }

    pub fn progress(&self, fraction: f64) {
        let running = &mut lock(&self.pool.activity).running;
        (running.entry(self.number)).and_modify(|task| task.progress = Some(fraction));
    }

    /// `result` is the method, if the task succeeded.
    pub fn end(self, result: Result<&str, &Error>) {
        let mut activity = lock(&self.pool.activity);
        let task = activity.running.remove(&self.number).expect("it began");
        let ended = Ended {
            context: task.context,
            name: task.name,
            method: format!("{:.LONGEST_TEXT$}", result.unwrap_or_default()),
            seconds: task.began.elapsed().as_secs_f64(),
            ended: Instant::now(),
            error: (result.err()).map(|error| format!("{:.LONGEST_TEXT$}", error.message)),
        };
        let totals = &mut activity.totals;
        let has_place = totals.len() < MOST_NAMES || totals.contains_key(&ended.name);
        let name = if has_place { &ended.name } else { OTHER_NAMES };
        let total = totals.entry(name.into()).or_default();
        total.seconds += ended.seconds;
        match result {
            Ok(_) => total.succeeded += 1,
            Err(_) => total.failed += 1,
        }
        activity.recent.truncate(MOST_RECENT - 1);
        activity.recent.push_front(ended.clone());
        drop(activity);
        tracing::debug!(
            context = ended.context.0,
            task = ended.name,
            seconds = ended.seconds,
            error = ended.error,
            "ended"
        );
    }
}
