//! Works out which elements go from each rank to each other.
//!
//! In every layout a rank holds some rows by some columns. So what one rank sends to another is
//! also some rows by some columns, and two lists describe it. The sender works them out from its
//! own positions, and the receiver looks them up in its own; no rank needs another's.

use std::borrow::Cow;
use std::ops::Range;

use crate::store::{Cycle, Layout, Run, Runs, Segment, Shape};
use crate::team::{to_bytes, to_words};

pub const EVERYWHERE: Range<u64> = 0..u64::MAX;

/// Says which part of the ranks holds each position along one axis.
#[derive(Clone, Copy)]
pub enum Owners<'a> {
    Cycle(Cycle),
    /// The parts are the ranks.
    Segments(&'a [Segment]),
}

impl Owners<'_> {
    /// The part that holds `position` if any does, and how far that stays so.
    #[inline]
    pub fn of(self, position: u64) -> (usize, u64) {
        match self {
            Self::Cycle(cycle) => cycle.owner(position),
            Self::Segments(segments) => {
                let next = segments.partition_point(|s| s.first <= position).max(1);
                let rank = segments.get(next - 1).map_or(0, |segment| segment.rank);
                (
                    rank,
                    segments.get(next).map_or(u64::MAX, |segment| segment.first),
                )
            }
        }
    }

    /// Cuts a list of positions into each part's runs.
    pub fn split(self, positions: &Runs, parts: usize) -> Vec<Vec<Run>> {
        self.split_within(positions, parts, |_| EVERYWHERE)
    }

    /// As `split`, leaving out what is not in its part's `window`.
    fn split_within(
        self,
        positions: &Runs,
        parts: usize,
        window: impl Fn(usize) -> Range<u64>,
    ) -> Vec<Vec<Run>> {
        let mut shares = vec![Vec::new(); parts];
        for mut run in positions.iter() {
            while run.len > 0 {
                let (part, end) = self.of(run.start);
                let len = run.len.min(end - run.start);
                let window = window(part);
                let (start, end) = (run.start.max(window.start), window.end.min(run.start + len));
                if start < end {
                    let (at, len) = (run.at + (start - run.start), end - start);
                    shares[part].push(Run { at, start, len });
                }
                run = Run {
                    at: run.at + len,
                    start: run.start + len,
                    len: run.len - len,
                };
            }
        }
        shares
    }
}

/// The positions of a rank's rows and of its columns, or some of them as local numbers.
pub type Axes<T> = [T; 2];

pub fn held<'a>(layout: &'a Layout, shape: &Shape, rank: usize) -> Axes<Cow<'a, Runs>> {
    let own = |cycle: Cycle, len, part| Cow::Owned(cycle.positions(len, part));
    let (rows, columns) = (shape.rows(), shape.columns());
    match layout {
        Layout::Rows(map) => [Cow::Borrowed(&map.positions), own(Cycle::WHOLE, columns, 0)],
        Layout::BlockCyclic(grid) => match grid.place(rank) {
            Some((row, column)) => [
                own(grid.rows, rows, row),
                own(grid.columns, columns, column),
            ],
            None => Default::default(),
        },
        Layout::Replicated | Layout::Appended => {
            [own(Cycle::WHOLE, rows, 0), own(Cycle::WHOLE, columns, 0)]
        }
    }
}

fn owners(layout: &Layout) -> Axes<Owners<'_>> {
    let whole = Owners::Cycle(Cycle::WHOLE);
    match layout {
        Layout::Rows(map) => [Owners::Segments(&map.segments), whole],
        Layout::BlockCyclic(grid) => [Owners::Cycle(grid.rows), Owners::Cycle(grid.columns)],
        Layout::Replicated | Layout::Appended => [whole, whole],
    }
}

fn parts_of(layout: &Layout, rank: usize) -> Option<Axes<usize>> {
    match layout {
        Layout::Rows(_) => Some([rank, 0]),
        Layout::BlockCyclic(grid) => grid.place(rank).map(Into::into),
        Layout::Replicated | Layout::Appended => Some([0, 0]),
    }
}

/// For each of `ranks`: which local rows and columns to send it, and the notice that tells it
/// their positions. `held` is along the target's axes. Only the ranks that `serves` get any, and
/// each part only the rows whose positions are in its `window`.
pub fn outgoing(
    held: Axes<&Runs>,
    target: &Layout,
    ranks: usize,
    serves: impl Fn(usize) -> bool,
    window: impl Fn(usize) -> Range<u64>,
) -> (Vec<Axes<Runs>>, Vec<Vec<u8>>) {
    let [rows, columns] = owners(target);
    let shares = [
        rows.split_within(held[0], ranks, window),
        columns.split(held[1], ranks),
    ];
    let to_peer = |peer| {
        let parts = parts_of(target, peer).filter(|_| serves(peer))?;
        let runs = [0, 1].map(|axis| &shares[axis][parts[axis]]);
        runs.iter().all(|runs| !runs.is_empty()).then(|| {
            let local = runs.map(|runs| runs.iter().map(|run| run.at..run.at + run.len).collect());
            let positions = runs
                .into_iter()
                .flatten()
                .flat_map(|run| [run.start, run.end()]);
            (
                local,
                to_bytes([runs[0].len() as u64].into_iter().chain(positions)),
            )
        })
    };
    (0..ranks)
        .map(|peer| to_peer(peer).unwrap_or_default())
        .unzip()
}

/// The local rows and columns that a peer's notice stands for. Rows that are absent here are
/// `NOWHERE`.
pub fn incoming(notice: &[u8], held: Axes<&Runs>) -> Axes<Runs> {
    let mut local = Axes::<Runs>::default();
    if let Some((&row_runs, ranges)) = to_words(notice).split_first() {
        for (i, &[start, end]) in ranges.as_chunks().0.iter().enumerate() {
            let axis = usize::from(i as u64 >= row_runs);
            held[axis].find(start..end, &mut local[axis]);
        }
    }
    local
}
