//! One call of a routine, on one rank.

use std::cell::{Cell, RefCell};
use std::ffi::CString;

use alchemist_abi as abi;

use crate::error::{Error, Result, unsigned};
use crate::mpi::Communicator;

/// Calls one of the server's callbacks. The job is live, and on its own thread, since a `Job` is
/// only ever lent to a routine and is neither `Send` nor `Sync`. The caller vouches for the rest.
macro_rules! callback {
    ($job:expr, $name:ident $(, $argument:expr)*) => {
        (*$job.raw).$name.expect("the server sets every callback")($job.raw $(, $argument)*)
    };
}
pub(crate) use callback;

/// A struct of the ABI with its size tag set, and the given fields.
macro_rules! sized {
    ($type:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {{
        let empty = abi::$type { size: size_of::<abi::$type>(), ..Default::default() };
        abi::$type { $($field $(: $value)?,)* ..empty }
    }};
}
pub(crate) use sized;

/// The importance of a line in the server's log.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
#[repr(i32)]
pub enum Level {
    /// Something failed.
    Error = abi::ALCHEMIST_LOG_ERROR,
    /// Something may need attention.
    Warn = abi::ALCHEMIST_LOG_WARN,
    /// A normal event.
    Info = abi::ALCHEMIST_LOG_INFO,
    /// A detail.
    Debug = abi::ALCHEMIST_LOG_DEBUG,
}

/// One call of a routine, on one rank: its arguments, outputs, memory and peers.
pub struct Job {
    pub(crate) raw: *mut abi::alchemist_job,
    facts: abi::alchemist_job,
    pub(crate) everyone: Communicator,
    /// The communicators of `split`, which `finish` frees.
    pub(crate) teams: RefCell<Vec<Communicator>>,
    /// The status of the first collective that failed. No other may follow it.
    stopped: Cell<abi::alchemist_status>,
}

impl Job {
    /// # Safety
    ///
    /// `raw` must be a whole job, and stay live on this thread as long as the result.
    pub(crate) unsafe fn new(raw: *mut abi::alchemist_job) -> Self {
        // SAFETY: the caller vouches for the job. Its communicator lasts as long, and this is the
        // thread that may call MPI.
        let (facts, everyone) = unsafe { (*raw, Communicator::new((*raw).comm)) };
        Self {
            raw,
            facts,
            everyone,
            teams: RefCell::default(),
            stopped: Cell::new(abi::ALCHEMIST_OK),
        }
    }

    /// Ends the call with the routine's `outcome`, and gives the status for the server.
    pub(crate) fn finish(self, outcome: Result<()>) -> abi::alchemist_status {
        self.teams.take().into_iter().for_each(Communicator::free);
        let Err(error) = Error::check(self.stopped.get()).and(outcome) else {
            return abi::ALCHEMIST_OK;
        };
        match error.message {
            // SAFETY: the message is a C string that outlives the call.
            Some(text) => unsafe { callback!(self, fail, error.status, c_string(&text).as_ptr()) },
            None => error.status,
        }
    }

    /// This rank's number, from 0.
    pub fn rank(&self) -> usize {
        unsigned(self.facts.rank.into())
    }

    /// How many ranks run the call.
    pub fn ranks(&self) -> usize {
        unsigned(self.facts.ranks.into())
    }

    /// How many threads this rank should use.
    pub fn threads(&self) -> usize {
        unsigned(self.facts.threads.into())
    }

    /// How many it may use while the other ranks wait in a collective.
    pub fn solo_threads(&self) -> usize {
        unsigned(self.facts.solo_threads.into())
    }

    /// The communicator as an `MPI_Fint`, for a foreign MPI library or the `mpi` crate. Never free
    /// it. Call [`Job::agree`] right before each use, or a rank that has failed leaves its peers
    /// waiting for ever.
    pub fn fortran_communicator(&self) -> i32 {
        self.facts.comm
    }

    /// The size to which the server cuts panels. Append none larger, so that they can spill.
    pub fn panel_bytes(&self) -> usize {
        self.facts.panel_bytes as usize
    }

    /// The bytes that arrays in rows can still take on this rank, in memory and on disk.
    pub fn array_room(&self) -> u64 {
        // SAFETY: there are no arguments.
        unsafe { callback!(self, array_room) }
    }

    /// The bytes that are left of this rank's budget, for workspace and pinned panels. Panels that
    /// could be spilled count as free.
    pub fn memory_free(&self) -> u64 {
        // SAFETY: there are no arguments.
        unsafe { callback!(self, memory_free) }
    }

    /// Fails if this rank has heard that the call is cancelled. Call it in long local loops.
    pub fn check_cancelled(&self) -> Result<()> {
        // SAFETY: there are no arguments.
        match unsafe { callback!(self, cancelled) } {
            0 => Ok(()),
            _ => Error::check(abi::ALCHEMIST_STOPPED),
        }
    }

    /// Reports how much of the work is done, from 0 to 1. Rank 0's report reaches the client.
    pub fn progress(&self, fraction: f64) {
        // SAFETY: the argument is a plain number.
        unsafe { callback!(self, progress, fraction) }
    }

    /// Writes a line to the server's log.
    pub fn log(&self, level: Level, message: &str) {
        // SAFETY: the message is a C string that outlives the call.
        unsafe { callback!(self, log, level as i32, c_string(message).as_ptr()) }
    }

    /// Names a method that the routine used, and the flops of that step over all ranks, for the
    /// client's profile. Rank 0's notes count: the names in order, each once, and the flops added.
    pub fn note(&self, method: &str, flops: f64) {
        // SAFETY: the method is a C string that outlives the call.
        unsafe { callback!(self, note, c_string(method).as_ptr(), flops) }
    }

    /// Collective. Fails if any rank has, or if the call is cancelled.
    pub fn agree(&self) -> Result<()> {
        // SAFETY: the argument is a plain number.
        self.collectively(|| unsafe { callback!(self, agree, abi::ALCHEMIST_OK) })
    }

    /// Runs a collective callback, unless an earlier one failed.
    pub(crate) fn collectively(&self, call: impl FnOnce() -> abi::alchemist_status) -> Result<()> {
        Error::check(self.stopped.get())?;
        self.stopped.set(call());
        Error::check(self.stopped.get())
    }
}

/// `text` for C, with any zero byte made visible.
pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).expect("no zero byte is left")
}
