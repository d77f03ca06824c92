//! The accounted allocator, from which all arrays and workspace come.

mod buffer;
mod pages;
mod queue;
mod slot;
mod spill;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use buffer::{Buffer, Origin, footprint};
use pages::{Mapping, Spares};
pub use slot::{Intent, Pin};
use spill::{Share, Spill};

use crate::error::{Error, Result};
use crate::size;

/// The size of the panels that the server cuts itself: a whole number of huge pages.
const PANEL_BYTES: u64 = 16 << 20;
/// A budget that spills has room for at least this many of them.
const FEWEST_PANELS: u64 = 16;

/// How much one worker may hold, and how much it does.
#[derive(Debug)]
pub struct Budget {
    rank: usize,
    limit: u64,
    used: AtomicU64,
    peak: AtomicU64,
    recent_peak: AtomicU64,
    /// Not counted as used: they give way to any other use of the budget.
    spares: Mutex<Spares>,
    spill: Option<Spill>,
}

impl Budget {
    pub fn new(rank: usize, limit: u64) -> Arc<Self> {
        Self::with(rank, limit, None)
    }

    /// A budget whose panels go to `folder` when it needs their room.
    pub fn spilling(rank: usize, limit: u64, folder: PathBuf) -> Arc<Self> {
        Self::with(rank, limit, Some(Spill::new(folder, limit)))
    }

    fn with(rank: usize, limit: u64, spill: Option<Spill>) -> Arc<Self> {
        Arc::new(Self {
            rank,
            limit,
            used: 0.into(),
            peak: 0.into(),
            recent_peak: 0.into(),
            spares: Mutex::default(),
            spill,
        })
    }

    pub fn spills(&self) -> bool {
        self.spill.is_some()
    }

    /// The bytes in its spill files, some of which may be in memory too.
    pub fn spilled(&self) -> u64 {
        self.spill.as_ref().map_or(0, Spill::spilled)
    }

    pub fn used(&self) -> u64 {
        self.used.load(Relaxed)
    }

    pub fn peak(&self) -> u64 {
        self.peak.load(Relaxed)
    }

    /// The peak since `restart_recent_peak`.
    pub fn recent_peak(&self) -> u64 {
        self.recent_peak.load(Relaxed)
    }

    /// Marks the start of a task, whose panels will also be the last to spill.
    pub fn restart_recent_peak(&self) {
        self.recent_peak.store(self.used(), Relaxed);
        if let Some(spill) = &self.spill {
            spill.queue().begin_task();
        }
    }

    /// Gives the system the freed memory that has not been wanted lately.
    pub fn return_idle_memory(&self) {
        self.shed(|spare| spare);
    }

    fn spares(&self) -> MutexGuard<'_, Spares> {
        self.spares.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `most` is told how many spare bytes there are, and says how many may stay.
    fn shed(&self, most: impl FnOnce(usize) -> usize) {
        let mut spares = self.spares();
        let most = most(spares.bytes());
        let _unmapped_after_the_lock = spares.shed(most);
        drop(spares);
    }

    /// New pages replace as many spare ones, so keeping spares never raises the resident peak.
    fn pages(&self, len: usize, zeroed: bool) -> Option<Mapping> {
        if !zeroed && let Some(spare) = self.spares().take(len) {
            return Some(spare);
        }
        self.shed(|spare| spare.saturating_sub(len));
        Mapping::new(len)
    }

    /// Reserves `bytes`, if they are free as things are.
    fn charge(self: &Arc<Self>, bytes: u64) -> Option<Reservation> {
        let grown = |used: u64| used.checked_add(bytes).filter(|&total| total <= self.limit);
        let used = self.used.fetch_update(Relaxed, Relaxed, grown).ok()? + bytes;
        self.peak.fetch_max(used, Relaxed);
        self.recent_peak.fetch_max(used, Relaxed);
        self.shed(|_| (self.limit - used) as usize);
        let budget = self.clone();
        Some(Reservation { budget, bytes })
    }

    /// The budget as spent by `spender`, whom a refusal names.
    pub fn account(self: &Arc<Self>, spender: &str) -> Account {
        Account {
            budget: self.clone(),
            spender: spender.into(),
            transfer: None,
        }
    }

    /// An account to be kept while one block of a transfer moves. On a worker that spills, blocks
    /// that do not fit side by side take turns.
    pub fn account_for_block(self: &Arc<Self>, spender: &str) -> Account {
        Account {
            transfer: (self.spill.as_ref()).map(|spill| spill.count_transfer().into()),
            ..self.account(spender)
        }
    }
}

#[derive(Clone, Debug)]
pub struct Account {
    budget: Arc<Budget>,
    spender: Arc<str>,
    transfer: Option<Arc<Share>>,
}

impl Account {
    pub fn spills(&self) -> bool {
        self.budget.spills()
    }

    /// What can be had with nothing spilled.
    pub fn unused(&self) -> u64 {
        self.budget.limit - self.budget.used()
    }

    /// What can be had, if need be by spilling the panels that are not pinned.
    pub fn free(&self) -> u64 {
        let idle = (self.budget.spill.as_ref()).map_or(0, |spill| spill.queue().bytes());
        (self.unused() + idle).min(self.budget.limit)
    }

    /// What arrays in rows can still take, in memory and on disk.
    pub fn array_room(&self) -> u64 {
        let disk = self.budget.spill.as_ref().map_or(0, Spill::free_on_disk);
        self.unused().saturating_add(disk)
    }

    /// The size to which panels should be cut.
    pub fn panel_bytes(&self) -> u64 {
        match self.spills() {
            true => PANEL_BYTES.min(1 << (self.budget.limit / FEWEST_PANELS).max(1).ilog2()),
            false => PANEL_BYTES,
        }
    }

    /// Fails as `reserve` would for lack of memory, but takes and spills nothing.
    pub fn check(&self, bytes: u64) -> Result<()> {
        match bytes <= self.free() {
            true => Ok(()),
            false => Err(self.refusal(bytes)),
        }
    }

    /// As `check`, for panels that need not all be in memory at once.
    pub fn check_array(&self, bytes: u64) -> Result<()> {
        match &self.budget.spill {
            Some(spill) if bytes > self.unused() && bytes > self.array_room() => {
                let (spender, rank) = (&self.spender, self.budget.rank);
                let need = format!(
                    "{spender} needs {} more on worker {rank}",
                    size::show(bytes)
                );
                let free = size::show(spill.free_on_disk());
                Err(spill.no_space(&need, &format!("the disk has only {free} of space left")))
            }
            Some(_) => Ok(()),
            None => self.check(bytes),
        }
    }

    /// On a worker that spills, this may wait for the disk.
    pub fn reserve(&self, bytes: u64) -> Result<Reservation> {
        match (self.budget.charge(bytes), &self.budget.spill) {
            (Some(reservation), _) => Ok(reservation),
            (None, Some(spill)) => spill.reserve(self, bytes),
            (None, None) => Err(self.refusal(bytes)),
        }
    }

    fn refusal(&self, bytes: u64) -> Error {
        let (spender, Budget { rank, limit, .. }) = (&self.spender, &*self.budget);
        let [more, free, all, limit] = [
            bytes,
            self.free(),
            bytes.saturating_add(limit - self.free()),
            *limit,
        ]
        .map(size::show);
        match self.spills() {
            true => error!(
                Memory,
                "{spender} needs {more} more on worker {rank}, which has {free} of {limit} free: \
                 at least {all} in all that cannot be spilled; add workers or raise --memory"
            ),
            false => error!(
                Memory,
                "{spender} needs {more} more on worker {rank}, which has {free} of {limit} free; \
                 free some arrays, add workers or raise --memory"
            ),
        }
    }
}

/// A part of the budget, given back when dropped.
#[derive(Debug)]
pub struct Reservation {
    budget: Arc<Budget>,
    bytes: u64,
}

impl Reservation {
    fn shrink_to(&mut self, bytes: u64) {
        let excess = self.bytes.saturating_sub(bytes);
        self.budget.used.fetch_sub(excess, Relaxed);
        self.bytes -= excess;
        if let Some(spill) = &self.budget.spill {
            spill.note_release(excess);
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
