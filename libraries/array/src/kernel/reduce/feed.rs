//! Cutting a block into pieces, and choosing the walk that suits its shape.

use std::mem::MaybeUninit;
use std::ops::Range;

use alchemist_sdk::{Element, Result};

use super::Reducer;
use super::sum::SHORT;
use super::walk::{LANES, STRIP, each};
use crate::kernel::block::{Block, BlockMut};
use crate::kernel::number::by_dtype;
use crate::kernel::processor::prefetch;

/// The rows that are summarised at once. NumPy adds all of them in the plain way.
const ROW_PIECE: usize = 64;

/// The cells whose states are on the stack at once.
const BATCH: usize = 128;
const MOST_WORDS: usize = 5;
/// A batch's last strip may run over.
const BATCH_WORDS: usize = (BATCH + STRIP) * MOST_WORDS;
type Batch = [i64; BATCH_WORDS];

const CACHE_LINE: usize = 64;

impl Reducer {
    /// Reduces `block`, as [outer, `length`, `inner`], along its middle axis into the outer ×
    /// `inner` cells of `states`. Positions along that axis count from `first`.
    pub fn feed(&self, states: &mut [i64], block: Block, length: usize, inner: usize, first: u64) {
        let feed = Feed {
            reducer: self,
            block,
            length,
            inner,
            first,
        };
        if feed.has_runs() && block.len() == length {
            // Zeroing a whole batch would cost as much as summing the run.
            let part = &mut [0; MOST_WORDS][..self.words];
            (self.of_run)(part, block, first);
            return self.merge(&mut states[..self.words], part);
        }
        let mut parts = [0; BATCH_WORDS];
        for rows in pieces(length, feed.piece()) {
            for cells in pieces(block.len() / length, BATCH) {
                let states = &mut states[cells.start * self.words..cells.end * self.words];
                feed.summarise(cells, rows.clone(), &mut parts);
                self.merge(states, &parts[..states.len()]);
            }
        }
    }

    /// `clear`, `feed` and `finish`, for a block that holds the whole of the reduced axis.
    pub fn reduce(
        &self,
        block: Block,
        length: usize,
        inner: usize,
        mut out: BlockMut,
    ) -> Result<()> {
        assert!(block.len() == out.len() * length);
        if let (Some(quick), 1..=SHORT, 1) = (self.of_short_runs, length, inner) {
            quick(block, length, out);
            return Ok(());
        }
        let feed = Feed {
            reducer: self,
            block,
            length,
            inner,
            first: 0,
        };
        let [mut states, mut parts] = [[0; BATCH_WORDS]; 2];
        for cells in pieces(out.len(), BATCH) {
            let words = cells.len() * self.words;
            let mut pieces = pieces(length, feed.piece());
            match pieces.next() {
                Some(rows) => feed.summarise(cells.clone(), rows, &mut states),
                None => self.clear(&mut states[..words]),
            }
            for rows in pieces {
                feed.summarise(cells.clone(), rows, &mut parts);
                self.merge(&mut states[..words], &parts[..words]);
            }
            self.finish(&states, out.reborrow().slice(cells))?;
        }
        Ok(())
    }
}

fn pieces(len: usize, piece: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len)
        .step_by(piece)
        .map(move |start| start..len.min(start + piece))
}

/// The arguments of `Reducer::feed`.
struct Feed<'a> {
    reducer: &'a Reducer,
    block: Block<'a>,
    length: usize,
    inner: usize,
    first: u64,
}

impl Feed<'_> {
    fn has_runs(&self) -> bool {
        self.inner == 1 && self.length >= LANES
    }

    fn piece(&self) -> usize {
        if self.has_runs() {
            self.length
        } else {
            ROW_PIECE
        }
    }

    /// Overwrites `parts` with the states of those `rows` of those `cells`.
    fn summarise(&self, cells: Range<usize>, rows: Range<usize>, parts: &mut Batch) {
        let Self {
            reducer,
            block,
            length,
            inner,
            ..
        } = *self;
        let first = self.first + rows.start as u64;
        let mut at = Cursor {
            corner: (cells.start / inner * length + rows.start) * inner,
            column: cells.start % inner,
            inner,
            slab: length * inner,
        };
        let reach = (rows.len() - 1) * inner + STRIP;
        let mut done = 0;
        while done < cells.len() {
            let (parts, start) = (&mut parts[done * reducer.words..], at.index());
            done += if self.has_runs() {
                (reducer.of_run)(parts, block.slice(start..start + length), first);
                at.advance(1)
            } else if inner > 1 && start + reach <= block.len() {
                // Past the end of a row, a strip's states are of no use, and are overwritten.
                self.fetch_ahead(&at, rows.len());
                (reducer.of_strip)(
                    parts,
                    block.slice(start..start + reach),
                    rows.len(),
                    inner,
                    first,
                );
                at.advance(STRIP)
            } else {
                let (mut starts, count) = ([start; STRIP], STRIP.min(cells.len() - done));
                for start in &mut starts[..count] {
                    *start = at.index();
                    at.advance(1);
                }
                by_dtype!(block.dtype(), T => self.gather::<T>(starts, rows.len(), first, parts));
                count
            };
        }
    }

    /// Summarises cells that are not side by side, from a copy in which they are.
    fn gather<T: Element>(
        &self,
        starts: [usize; STRIP],
        rows: usize,
        first: u64,
        parts: &mut [i64],
    ) {
        let mut room = [MaybeUninit::uninit(); ROW_PIECE];
        for (row, place) in room[..rows].iter_mut().enumerate() {
            let values = &self.block.values::<T>()[row * self.inner..];
            place.write(each::<T, STRIP>(|cell| values[starts[cell]]));
        }
        // SAFETY: those rows have just been written.
        let strip = unsafe { Block::from_raw(room.as_ptr().cast(), T::DTYPE, rows * STRIP) };
        (self.reducer.of_strip)(parts, strip, rows, STRIP, first);
    }

    /// The processor cannot foresee reads that go down columns. So each strip asks for its share
    /// of the rows that come next in memory, in their order.
    fn fetch_ahead(&self, at: &Cursor, rows: usize) {
        let width = self.block.dtype().bytes();
        let share = at.corner + rows * (self.inner + at.column);
        let share = self.block.address().wrapping_add(share * width);
        for line in 0..rows * STRIP.min(self.inner - at.column) * width / CACHE_LINE {
            prefetch(share.wrapping_add(line.wrapping_mul(CACHE_LINE)));
        }
    }
}

/// Steps through the cells of a block, in one of its rows.
struct Cursor {
    /// Where that row begins.
    corner: usize,
    column: usize,
    inner: usize,
    /// The elements for each index of the outer axis.
    slab: usize,
}

impl Cursor {
    fn index(&self) -> usize {
        self.corner + self.column
    }

    /// Moves on by up to `most` cells that are side by side, and says how many.
    fn advance(&mut self, most: usize) -> usize {
        let count = most.min(self.inner - self.column);
        self.column += count;
        if self.column == self.inner {
            (self.corner, self.column) = (self.corner + self.slab, 0);
        }
        count
    }
}
