//! The ranks that carry out one command, and how they fail together.
//!
//! Every collective here starts with [`Team::agree`], and every command ends with it. A rank that
//! leaves early with an error therefore meets the others at their next collective, whichever that
//! is, and all stop there. So `?` is safe anywhere in a command.

use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use mpi::collective::SystemOperation;
use mpi::datatype::{Partition, PartitionMut};
use mpi::request::{self, Request, Scope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::traffic;

/// A rank that has waited this long in `agree` starts to sleep, and leaves its core to others.
const SPIN: Duration = Duration::from_millis(1);
const LONGEST_NAP: Duration = Duration::from_micros(500);

/// Told, again and again, how long a rank that failed with this error has waited for its peers.
pub type Waiting<'a> = &'a dyn Fn(&Error, Duration);

pub struct Team<'a> {
    comm: &'a SimpleCommunicator,
    cancel: &'a AtomicBool,
    waiting: Waiting<'a>,
    threads: usize,
    /// Set on all ranks by the same `agree`. After it they exchange nothing more.
    stopped: Cell<bool>,
    agreements: Cell<(u64, Duration)>,
}

/// A hash that is the same on every rank.
pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl<'a> Team<'a> {
    pub fn new(comm: &'a SimpleCommunicator, cancel: &'a AtomicBool, waiting: Waiting<'a>) -> Self {
        Self {
            comm,
            cancel,
            waiting,
            threads: 1,
            stopped: Cell::new(false),
            agreements: Cell::default(),
        }
    }

    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// How many this rank may use.
    pub fn threads(&self) -> usize {
        self.threads
    }

    pub fn rank(&self) -> usize {
        self.comm.rank() as usize
    }

    pub fn size(&self) -> usize {
        self.comm.size() as usize
    }

    /// How often the ranks have agreed, and how long this one has waited for that.
    pub fn agreements(&self) -> (u64, Duration) {
        self.agreements.get()
    }

    /// Whether this rank has heard that the command is cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.cancel.load(Relaxed)
    }

    /// Collective. Gives `result` if it is `Ok` on every rank and the command is not cancelled.
    /// Otherwise a rank that failed keeps its error, and the others get `Stopped`.
    pub fn agree<T>(&self, result: Result<T>) -> Result<T> {
        self.agree_on((), result)
    }

    /// Collective. As `agree`, and fails unless all ranks give the same `step`.
    pub fn agree_on<T>(&self, step: impl Hash, result: Result<T>) -> Result<T> {
        let vote = self.vote(digest(step), result.as_ref().err(), 0);
        result.and_then(|value| vote.map(|_| value))
    }

    /// Collective. The largest of the ranks' values, which must fit in an `i64`.
    pub fn max(&self, value: u64) -> Result<u64> {
        self.vote(digest("max"), None, value)
    }

    fn vote(&self, step: u64, failure: Option<&Error>, value: u64) -> Result<u64> {
        let stopped = || {
            error!(
                Stopped,
                "the call was cancelled, or failed on another worker"
            )
        };
        if self.stopped.get() {
            return Err(stopped());
        }
        // Signed, because some MPIs take the maximum of unsigned numbers as if they were.
        let (stop, step) = (failure.is_some() || self.is_cancelled(), step as i64);
        let all = self.largest([i64::from(stop), step, !step, value as i64], failure);
        let in_step = all[1] == !all[2];
        self.stopped.set(all[0] != 0 || !in_step);
        if all[0] != 0 {
            return Err(stopped());
        }
        ensure!(
            in_step,
            Library,
            "the workers took different steps: all must make the same collective calls and \
             outputs, in the same order and with the same shapes"
        );
        Ok(all[3] as u64)
    }

    /// Collective. The one reduction of an agreement, which is kept out of the count of traffic.
    fn largest(&self, own: [i64; 4], failure: Option<&Error>) -> [i64; 4] {
        let (start, mut all) = (Instant::now(), own);
        if self.size() == 1 {
            return all;
        }
        let idle = |waited| {
            if let Some(error) = failure {
                (self.waiting)(error, waited);
            }
            if waited > SPIN {
                thread::sleep(LONGEST_NAP.min(waited / 32));
            }
        };
        let (from, to, max) = (&own[..], &mut all[..], SystemOperation::max());
        traffic::apart(|| {
            request::scope(|scope| {
                wait(
                    self.comm.immediate_all_reduce_into(scope, from, to, max),
                    idle,
                )
            })
        });
        let (count, waited) = self.agreements.get();
        self.agreements.set((count + 1, waited + start.elapsed()));
        all
    }

    /// The most bytes that a rank sends to one peer in one round. This bounds the buffers, and
    /// keeps every count within 32 bits.
    pub fn round_bytes(&self) -> usize {
        ((8 << 20) / self.size()).clamp(16 << 10, 1 << 20)
    }

    /// Collective, but with no `agree`: for rounds between which no rank can fail. Each buffer
    /// holds the peers' messages end to end, of the given lengths.
    pub fn round(&self, send: &[u8], sent: &[usize], receive: &mut [u8], received: &[usize]) {
        let counted = |lengths: &[usize]| -> (Vec<i32>, Vec<i32>) {
            let narrow = |n: usize| i32::try_from(n).expect("bounded by round_bytes");
            let starts = lengths
                .iter()
                .scan(0, |end, n| Some(std::mem::replace(end, *end + n)));
            (
                lengths.iter().copied().map(narrow).collect(),
                starts.map(narrow).collect(),
            )
        };
        let ((send_counts, send_starts), (counts, starts)) = (counted(sent), counted(received));
        // An empty slice has the address 1, which is Open MPI's MPI_IN_PLACE.
        let receive = if receive.is_empty() {
            &mut [0]
        } else {
            receive
        };
        let send = if send.is_empty() { &[0] } else { send };
        let send = Partition::new(send, send_counts, send_starts);
        let mut receive = PartitionMut::new(receive, counts, starts);
        request::scope(|scope| {
            wait(
                self.comm
                    .immediate_all_to_all_varcount_into(scope, &send, &mut receive),
                |_| (),
            );
        });
    }

    /// Collective. Sends one message of any length to each rank, and returns one from each.
    pub fn exchange(&self, messages: &[impl AsRef<[u8]>]) -> Result<Vec<Vec<u8>>> {
        let lengths: Vec<_> = messages.iter().map(|m| m.as_ref().len() as u64).collect();
        let longest = self.max(lengths.iter().copied().max().unwrap_or(0))? as usize;
        let (each, mut incoming) = (vec![8; self.size()], vec![0; 8 * self.size()]);
        self.round(&to_bytes(lengths), &each, &mut incoming, &each);
        let lengths: Vec<_> = to_words(&incoming)
            .into_iter()
            .map(|n| n as usize)
            .collect();
        let mut received: Vec<_> = lengths.iter().map(|&n| Vec::with_capacity(n)).collect();
        for from in (0..longest).step_by(self.round_bytes()) {
            let part = |length: usize| from.min(length)..length.min(from + self.round_bytes());
            let parts: Vec<_> = messages
                .iter()
                .map(|m| m.as_ref())
                .map(|m| &m[part(m.len())])
                .collect();
            let sent: Vec<_> = parts.iter().map(|part| part.len()).collect();
            let counts: Vec<_> = lengths.iter().map(|&length| part(length).len()).collect();
            incoming.resize(counts.iter().sum(), 0);
            self.round(&parts.concat(), &sent, &mut incoming, &counts);
            let mut rest = &incoming[..];
            for (message, count) in received.iter_mut().zip(counts) {
                message.extend(rest.split_off(..count).expect("the counts add up"));
            }
        }
        Ok(received)
    }

    /// Collective. Every rank's `words`, in rank order.
    pub fn gather(&self, words: impl IntoIterator<Item = u64>) -> Result<Vec<Vec<u64>>> {
        let bytes = to_bytes(words);
        let all = self.exchange(&vec![&bytes[..]; self.size()])?;
        Ok(all.iter().map(|bytes| to_words(bytes)).collect())
    }

    /// Collective. Every rank's `value`, in rank order.
    pub fn gather_values<T: Serialize + DeserializeOwned>(&self, value: &T) -> Result<Vec<T>> {
        let text = serde_json::to_vec(value).expect("it has only string keys");
        let all = self.exchange(&vec![&text[..]; self.size()])?;
        let parse = |text: &Vec<u8>| serde_json::from_slice(text).expect("all run one build");
        Ok(all.iter().map(parse).collect())
    }

    /// Collective. Every rank's `word`, in rank order.
    pub fn gather_one(&self, word: u64) -> Result<Vec<u64>> {
        Ok(self.gather([word])?.concat())
    }
}

/// Waits without holding the core, which another rank or Spark may need.
fn wait<'a, D: ?Sized, S: Scope<'a>>(mut request: Request<'a, D, S>, idle: impl Fn(Duration)) {
    let start = Instant::now();
    while let Err(pending) = request.test() {
        request = pending;
        thread::yield_now();
        idle(start.elapsed());
    }
}

pub fn to_bytes(words: impl IntoIterator<Item = u64>) -> Vec<u8> {
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}

pub fn to_words(bytes: &[u8]) -> Vec<u64> {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|&word| u64::from_le_bytes(word))
        .collect()
}
