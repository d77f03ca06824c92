//! The one operation that moves dense elements between ranks: `Alltoallv`, in bounded rounds.
//!
//! What stays on a rank goes straight from panel to panel, on all of the rank's threads.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread;

use super::plan::{self, Axes};
use super::tile::{Place, Sheet, Tile, Tiling};
use super::window::{Window, in_windows};
use crate::error::{Error, Result};
use crate::store::{Account, Array, Layout, Runs};
use crate::team::Team;

/// How many rounds pass between looks at whether the command was cancelled.
const ROUNDS_PER_CHECK: u64 = 32;
/// A thread takes less time to start than this many tiles take to copy.
const TILES_PER_THREAD: u64 = 2;

/// Collective. Copies `source`, or its transpose, into the new array `target`. Rows that the
/// source lacks are not written, and rows that the target lacks are left out. The source's positions
/// need not ascend, but none may be repeated.
pub fn redistribute(
    team: &Team,
    account: &Account,
    source: &Array,
    transpose: bool,
    target: &mut Array,
) -> Result<()> {
    if source.stored_rows() == 0 || source.shape.columns() == 0 {
        return Ok(());
    }
    let rank = team.rank();
    run(
        team,
        account,
        Sheet::new(source, rank, transpose),
        Sheet::new(unshared(target), rank, false),
    )
}

/// Collective. As `redistribute`, for two arrays in rows with the same number of elements, which
/// keep their row-major order.
pub fn pour(team: &Team, account: &Account, source: &Array, target: &mut Array) -> Result<()> {
    if source.stored_rows() == 0 || source.shape.columns() == 0 {
        return Ok(());
    }
    // Cut to their greatest common divisor, the rows of the two are the same.
    let (mut width, mut rest) = (source.shape.columns(), target.shape.columns());
    while rest > 0 {
        (width, rest) = (rest, width % rest);
    }
    let [from, to] =
        [source, unshared(target)].map(|array| Sheet::narrowed(array, team.rank(), width));
    run(team, account, from, to)
}

/// While this is borrowed, nothing else can reach the array's panels.
fn unshared(array: &mut Array) -> &Array {
    assert!(
        array
            .panels
            .iter()
            .all(|panel| Arc::strong_count(panel) == 1)
    );
    array
}

fn run(team: &Team, account: &Account, source: Sheet, target: Sheet) -> Result<()> {
    let sheets = [&source, &target];
    in_windows(team, account, sheets, |window| {
        fill(team, account, sheets, window)
    })
}

fn fill(team: &Team, account: &Account, sheets: [&Sheet; 2], window: &Window) -> Result<()> {
    let place = [team.rank(), team.size()];
    let (mut work, notices) = Move::new(account, sheets, window, place, team.round_bytes());
    work.expect(&team.exchange(&notices)?);
    drop(notices);
    let rounds = team.max(work.rounds())?;

    let (own_tiles, next) = (work.sent[work.rank].1.count(), AtomicU64::new(0));
    let next_own = || Some(next.fetch_add(1, Relaxed)).filter(|&tile| tile < own_tiles);
    let keep_own = || std::iter::from_fn(next_own).for_each(|tile| work.keep(tile));
    thread::scope(|scope| {
        for _ in 1..(own_tiles / TILES_PER_THREAD).min(team.threads() as u64) {
            // This thread does what a refused one would have.
            _ = thread::Builder::new().spawn_scoped(scope, keep_own);
        }
        let done = work.exchange(team, rounds).and_then(|()| {
            std::iter::from_fn(next_own).try_for_each(|tile| {
                ensure!(!team.is_cancelled(), Stopped, "the call was cancelled");
                work.keep(tile);
                Ok(())
            })
        });
        // After a failure, this stops the other threads.
        next.fetch_max(own_tiles, Relaxed);
        done
    })?;
    work.failure.into_inner().map_or(Ok(()), Err)
}

/// The local rows and columns that go to a rank, or come from it, and their tiles.
type Message = (Axes<Runs>, Tiling);

/// One rank's share in a redistribution. Messages lie along the target's axes.
///
/// Each element of the target is in one tile of one message. So calls that take different tiles
/// may run side by side.
struct Move<'a> {
    account: &'a Account,
    source: &'a Sheet<'a>,
    /// Its panels are written, and are in memory.
    target: &'a Sheet<'a>,
    /// A panel that could not be read. The rounds go on, because the peers wait in them.
    failure: OnceLock<Error>,
    rank: usize,
    tile_elements: u64,
    sent: Vec<Message>,
    received: Vec<Message>,
}

impl<'a> Move<'a> {
    /// Also gives the notice for each rank.
    fn new(
        account: &'a Account,
        [source, target]: [&'a Sheet<'a>; 2],
        window: &Window,
        [rank, ranks]: [usize; 2],
        round_bytes: usize,
    ) -> (Self, Vec<Vec<u8>>) {
        let [rows, columns] = plan::held(&source.layout, &source.shape, rank);
        let held = if source.transposed {
            [&*columns, &*rows]
        } else {
            [&*rows, &*columns]
        };
        let replicated = matches!(source.layout, Layout::Replicated);
        let serves = |peer| !replicated || peer == rank;
        let window = |part| window.of(part);
        let (messages, notices) = plan::outgoing(held, &target.layout, ranks, serves, window);
        let tile_elements = (round_bytes / source.element) as u64;
        let sent = messages
            .into_iter()
            .map(|m| tiled(m, tile_elements))
            .collect();
        let work = Self {
            account,
            source,
            target,
            failure: OnceLock::new(),
            rank,
            tile_elements,
            sent,
            received: Vec::new(),
        };
        (work, notices)
    }

    /// Takes the notice from each rank.
    fn expect(&mut self, notices: &[Vec<u8>]) {
        let [rows, columns] = plan::held(&self.target.layout, &self.target.shape, self.rank);
        let message = |notice: &Vec<u8>| {
            tiled(
                plan::incoming(notice, [&rows, &columns]),
                self.tile_elements,
            )
        };
        self.received = notices.iter().map(message).collect();
    }

    fn rounds(&self) -> u64 {
        let to_peers = self
            .sent
            .iter()
            .enumerate()
            .filter(|(peer, _)| *peer != self.rank);
        to_peers
            .map(|(_, (_, tiling))| tiling.count())
            .max()
            .unwrap_or(0)
    }

    /// Collective. Sends and receives the tiles of all the messages between peers.
    fn exchange(&self, team: &Team, rounds: u64) -> Result<()> {
        let (mut send, mut receive) = (Vec::new(), Vec::new());
        for round in 0..rounds {
            if round % ROUNDS_PER_CHECK == ROUNDS_PER_CHECK - 1 {
                team.agree(Ok(()))?;
            }
            let (sent, received) = (
                self.pack(round, &mut send),
                self.lengths(&self.received, round),
            );
            receive.resize(received.iter().sum(), 0);
            team.round(&send, &sent, &mut receive, &received);
            self.unpack(round, &receive);
        }
        Ok(())
    }

    /// The bytes for each rank in a round.
    fn lengths(&self, messages: &[Message], round: u64) -> Vec<usize> {
        let bytes = |(_, tiling): &Message| {
            let [rows, columns] = tiling.tile(round).map(Iterator::count);
            rows * columns * self.source.element
        };
        let mut lengths: Vec<_> = messages.iter().map(bytes).collect();
        lengths[self.rank] = 0;
        lengths
    }

    /// Each tile of a round, with its message and its place in a buffer at `start`. There it has the
    /// source's order, so that packing is a plain copy.
    fn packed<'m>(
        &self,
        messages: &'m [Message],
        round: u64,
        mut start: *const u8,
    ) -> impl Iterator<Item = (&'m Axes<Runs>, Tile, Place)> {
        let (element, column_major) = (self.source.element, self.source.is_column_major());
        let sized = messages.iter().zip(self.lengths(messages, round));
        sized
            .filter(|(_, length)| *length > 0)
            .map(move |((message, tiling), length)| {
                let tile = tiling.tile(round);
                let packed = Place::packed(start, &tile, element, column_major);
                start = start.wrapping_add(length);
                (message, tile, packed)
            })
    }

    /// Copies a tile of the source.
    ///
    /// # Safety
    /// `to` must be a place of that tile, in live memory that nothing else uses meanwhile.
    unsafe fn copy_out(&self, message: &Axes<Runs>, tile: &Tile, to: &Place) {
        // SAFETY: the source is borrowed, and the caller vouches for `to`.
        let copy = |from: &Place| unsafe { from.copy_to(to, self.source.element) };
        if let Err(error) = self.source.read(self.account, message, tile, copy) {
            _ = self.failure.set(error);
        }
    }

    fn pack(&self, round: u64, buffer: &mut Vec<u8>) -> Vec<usize> {
        let lengths = self.lengths(&self.sent, round);
        buffer.resize(lengths.iter().sum(), 0);
        for (message, tile, to) in self.packed(&self.sent, round, buffer.as_mut_ptr()) {
            // SAFETY: the buffer is ours, and as long as the tiles.
            unsafe { self.copy_out(message, &tile, &to) };
        }
        lengths
    }

    fn unpack(&self, round: u64, buffer: &[u8]) {
        assert_eq!(
            buffer.len(),
            self.lengths(&self.received, round).iter().sum::<usize>()
        );
        for (message, tile, from) in self.packed(&self.received, round, buffer.as_ptr()) {
            // SAFETY: the buffer is as long as the tiles, the target is unshared, and no other
            // thread takes a tile from a peer.
            unsafe { from.copy_to(&self.target.place(message, &tile), self.source.element) };
        }
    }

    /// Copies a tile of this rank's message to itself. Each is taken once.
    fn keep(&self, tile: u64) {
        let ((sent, tiling), (received, _)) = (&self.sent[self.rank], &self.received[self.rank]);
        let tile = tiling.tile(tile);
        // SAFETY: the target is unshared, and no other thread has this tile.
        unsafe { self.copy_out(sent, &tile, &self.target.place(received, &tile)) };
    }
}

fn tiled(message: Axes<Runs>, elements: u64) -> Message {
    let tiling = Tiling::new(&message, elements);
    (message, tiling)
}

#[cfg(test)]
mod tests;
