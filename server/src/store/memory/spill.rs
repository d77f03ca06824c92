//! Makes room in the budget by moving buffers to disk.
//!
//! Each goes to a file of its own, which has no name and is kept only by its mapping. So the system
//! takes the space back when the buffer is freed or the process dies, however that happens.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, fallocate};
use nix::sys::statvfs::statvfs;

use super::pages::Mapping;
use super::queue::Queue;
use super::{Account, Reservation};
use crate::error::{Error, Result};
use crate::size;

/// Readers may map this much beyond the budget, so that what is on disk can be read even when
/// nothing in memory can give way, as on a full disk.
const OVERDRAFT: u64 = 32 << 20;
/// The most that routines are taken to be using between one pin of a panel and the next.
const MOST_IN_USE: u64 = 128 << 20;
/// Of the mappings that the kernel allows a process, these are left to libraries and threads.
const OTHER_MAPPINGS: u64 = 8192;
/// The heap is trimmed each time that this much has gone back to the budget.
const TRIM_EVERY: u64 = 32 << 20;
/// How long a transfer waits for others to leave it room, and how often it looks.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const NAP: Duration = Duration::from_millis(2);

#[derive(Debug, Default)]
struct Tally(Arc<AtomicU64>);

/// A part of a tally, given back when dropped.
#[derive(Debug)]
pub struct Share(Arc<AtomicU64>, u64);

impl Tally {
    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    fn add(&self, amount: u64) -> Share {
        self.0.fetch_add(amount, Relaxed);
        Share(self.0.clone(), amount)
    }

    fn add_within(&self, amount: u64, limit: u64) -> Option<Share> {
        Some(self.add(amount)).filter(|_| self.get() <= limit)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

#[derive(Debug)]
pub struct Spill {
    folder: PathBuf,
    queue: Mutex<Queue>,
    /// Held while making room, so that nobody is refused what is about to come free. Its holder locks
    /// only slots that are in memory, and only the others are locked by those who wait for it.
    evicting: Mutex<()>,
    released: AtomicU64,
    spilled: Tally,
    overdrawn: Tally,
    mappings: Tally,
    most_mappings: u64,
    /// Those that hold room for a block, or may be about to; and of them, those that wait for it.
    transfers: Tally,
    waiting: Tally,
}

impl Spill {
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        // SAFETY: no handler is installed. A limit on the size of files then fails only the write.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        let allowed = fs::read_to_string("/proc/sys/vm/max_map_count").ok();
        let allowed = allowed.and_then(|text| text.trim().parse().ok());
        Self {
            folder,
            queue: Queue::new(MOST_IN_USE.min(limit / 2)).into(),
            evicting: Mutex::default(),
            released: 0.into(),
            spilled: Tally::default(),
            overdrawn: Tally::default(),
            mappings: Tally::default(),
            most_mappings: allowed.unwrap_or(u64::MAX).saturating_sub(OTHER_MAPPINGS),
            transfers: Tally::default(),
            waiting: Tally::default(),
        }
    }

    pub fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn spilled(&self) -> u64 {
        self.spilled.get()
    }

    pub fn free_on_disk(&self) -> u64 {
        statvfs(&self.folder).map_or(0, |disk| {
            disk.blocks_available().saturating_mul(disk.fragment_size())
        })
    }

    /// The heap keeps the pages of freed keys and positions, while panels take their room again.
    pub fn note_release(&self, bytes: u64) {
        if self.released.fetch_add(bytes, Relaxed) % TRIM_EVERY + bytes >= TRIM_EVERY {
            #[cfg(target_env = "gnu")]
            // SAFETY: it has no precondition, and takes the heap's own locks.
            unsafe {
                libc::malloc_trim(0)
            };
        }
    }

    pub fn overdraw(&self, bytes: u64) -> Option<Share> {
        self.overdrawn.add_within(bytes, OVERDRAFT)
    }

    pub fn count_transfer(&self) -> Share {
        self.transfers.add(1)
    }

    /// Beyond the kernel's limit, any allocation could fail and end the process.
    pub fn count_mapping(&self) -> Result<Share> {
        let most = self.most_mappings;
        self.mappings.add_within(1, most).ok_or_else(|| {
            error!(
                Memory,
                "a worker holds {most} panels, the most that the system lets it map; free some \
                 arrays, add workers or raise the kernel's vm.max_map_count"
            )
        })
    }

    /// A mapping, of `len` bytes, of a new file that starts with `bytes`.
    pub fn write(&self, bytes: &[u8], len: usize) -> io::Result<(Mapping, Share)> {
        let mut file: File = tempfile::tempfile_in(&self.folder)?;
        match fallocate(&file, FallocateFlags::empty(), 0, bytes.len() as i64) {
            Err(cause @ (Errno::ENOSPC | Errno::EDQUOT)) => return Err(cause.into()),
            _ => file.write_all(bytes)?,
        }
        let pages = Mapping::of_file(&file, 0, len)?;
        // A network file system may report a full disk only now.
        nix::unistd::close(file)?;
        Ok((pages, self.spilled.add(bytes.len() as u64)))
    }

    pub fn unreadable(&self, cause: &io::Error) -> Error {
        error!(
            Input,
            "cannot read a part of an array back from {}: its file is cut short, or the disk has \
             failed ({cause})",
            self.folder.display()
        )
    }

    /// The error for a `need` that the disk cannot take.
    pub fn no_space(&self, need: &str, cause: &str) -> Error {
        error!(
            Memory,
            "{need}, which cannot spill to {}: {cause}; free some arrays or disk space, add \
             workers or raise --memory",
            self.folder.display()
        )
    }

    /// Reserves `bytes` that are not free. A transfer also waits while others hold the room.
    pub fn reserve(&self, account: &Account, bytes: u64) -> Result<Reservation> {
        let deadline = Instant::now() + LONGEST_WAIT;
        let may_wait = account.transfer.is_some() && bytes <= account.budget.limit;
        let others_move = || self.transfers.get() > self.waiting.get() + 1;
        loop {
            let (moved, result) = (others_move(), self.evict_for(account, bytes));
            let hopeful = may_wait && (moved || others_move()) && Instant::now() < deadline;
            if result.is_ok() || !hopeful {
                return result;
            }
            let _waiting = self.waiting.add(1);
            thread::sleep(NAP);
        }
    }

    /// As `reserve`, with no waiting for transfers.
    pub fn evict_for(&self, account: &Account, bytes: u64) -> Result<Reservation> {
        let _alone = self.evicting.lock().unwrap_or_else(PoisonError::into_inner);
        let mut failure = None;
        loop {
            if let Some(reservation) = account.budget.charge(bytes) {
                return Ok(reservation);
            }
            account.check(bytes)?;
            let Some(victim) = self.queue().victim(failure.is_some()) else {
                break;
            };
            match victim.upgrade() {
                Some(slot) => failure = slot.evict().err().or(failure),
                // Another thread is freeing it.
                None => thread::yield_now(),
            }
        }
        account.budget.charge(bytes).ok_or_else(|| match failure {
            Some(cause) => {
                let (spender, rank) = (&account.spender, account.budget.rank);
                let need = format!(
                    "{spender} needs {} more on worker {rank}",
                    size::show(bytes)
                );
                self.no_space(&need, &cause.to_string())
            }
            None => account.refusal(bytes),
        })
    }
}
