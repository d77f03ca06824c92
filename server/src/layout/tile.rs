//! Cuts a message into tiles of bounded size, and finds their elements in panels and buffers.

use std::ops::Range;

use super::copy::{Strided, copy};
use super::plan::Axes;
use crate::error::Result;
use crate::store::{
    Account, Array, Intent, Layout, NOWHERE, Panels, Pin, RowMap, Runs, Segment, Shape,
};

/// Unless a message has few rows, its tiles are at most this wide, so that they have enough rows
/// to fill cache lines when the two sides' orders differ.
const WIDTH: u64 = 1024;

/// Some rows and columns of a message.
pub type Tile = Axes<Range<u64>>;

/// The tiles of a message. Sender and receiver cut it alike, from its size alone.
pub struct Tiling {
    size: Axes<u64>,
    tile: Axes<u64>,
}

impl Tiling {
    pub fn new(message: &Axes<Runs>, elements: u64) -> Self {
        let size = message.each_ref().map(Runs::len);
        let width = (elements / size[0].max(1))
            .max(WIDTH)
            .min(elements)
            .min(size[1])
            .max(1);
        Self {
            size,
            tile: [elements / width, width],
        }
    }

    fn across(&self) -> u64 {
        self.size[1].div_ceil(self.tile[1])
    }

    pub fn count(&self) -> u64 {
        self.size[0].div_ceil(self.tile[0]) * self.across()
    }

    /// The rows and columns of the message in its tile `i`; none beyond the last.
    pub fn tile(&self, i: u64) -> Tile {
        if i >= self.count() {
            return [0..0, 0..0];
        }
        let starts = [
            i / self.across() * self.tile[0],
            i % self.across() * self.tile[1],
        ];
        [0, 1].map(|axis| starts[axis]..self.size[axis].min(starts[axis] + self.tile[axis]))
    }
}

/// A dense array as one side of a redistribution sees it.
pub struct Sheet<'a> {
    pub layout: Layout,
    pub shape: Shape,
    pub element: usize,
    /// Whether its rows are the messages' columns.
    pub transposed: bool,
    panels: &'a Panels,
    local_columns: u64,
    /// How many of its rows each row of the panels makes.
    split: u64,
}

impl<'a> Sheet<'a> {
    pub fn new(array: &'a Array, rank: usize, transposed: bool) -> Self {
        assert!(!array.is_sparse());
        Self {
            layout: array.layout.clone(),
            shape: array.shape.clone(),
            element: array.dtype.size() as usize,
            transposed,
            panels: &array.panels,
            local_columns: array.layout.local_shape(&array.shape, rank).1,
            split: 1,
        }
    }

    /// An array in rows, of under 2⁶³ elements, as rows of `width`, which divides its own.
    pub fn narrowed(array: &'a Array, rank: usize, width: u64) -> Self {
        let (map, split) = (
            array.row_map().expect("it is in rows"),
            array.shape.columns() / width,
        );
        let segments = map.segments.iter().map(|segment| Segment {
            rank: segment.rank,
            first: segment.first * split,
            count: segment.count * split,
            stored: segment.stored * split,
        });
        let positions = map
            .positions
            .iter()
            .map(|run| run.start * split..run.end() * split);
        let map = RowMap::new(
            rank,
            map.rows * split,
            segments.collect(),
            positions.collect(),
        );
        Self {
            shape: Shape::try_from(vec![map.rows, width]).expect("the elements can be counted"),
            layout: Layout::Rows(map.into()),
            local_columns: width,
            split,
            ..Self::new(array, rank, false)
        }
    }

    /// Whether it is column-major along the messages' axes.
    pub fn is_column_major(&self) -> bool {
        self.layout.is_column_major() != self.transposed
    }

    /// Of its panels, unless it has only one, which must be in memory whole in any case.
    pub fn bytes_to_pin(&self) -> u64 {
        let sizes = self
            .panels
            .iter()
            .map(|panel| panel.buffer.bytes().len() as u64);
        if sizes.clone().count() > 1 {
            sizes.sum()
        } else {
            0
        }
    }

    /// Pins the panels that have some local `rows`.
    pub fn pin(&self, account: &Account, mut rows: Range<u64>, intent: Intent) -> Result<Pin> {
        let mut pin = Pin::default();
        while !rows.is_empty() {
            let (panel, offset) = self.panels.at(rows.start / self.split);
            pin.join(panel.pin_to(account, intent)?);
            rows.start = (rows.start / self.split - offset + panel.rows) * self.split;
        }
        Ok(pin)
    }

    /// Shows `visit` the `place` of a tile, to be read. If panels may spill, it comes in a part for
    /// each panel, because a tile of scattered rows can touch them all.
    pub fn read(
        &self,
        account: &Account,
        message: &Axes<Runs>,
        tile: &Tile,
        mut visit: impl FnMut(&Place),
    ) -> Result<()> {
        let (mut place, axis) = (self.place(message, tile), usize::from(self.transposed));
        if !account.spills() {
            visit(&place);
            return Ok(());
        }
        let rows = std::mem::take(&mut place.stretches[axis]);
        for rows in rows.chunk_by(|a, b| a.panel == b.panel) {
            let _pin = self.panels.at(rows[0].panel).0.pin(account)?;
            place.stretches[axis] = rows.into();
            visit(&place);
        }
        Ok(())
    }

    /// Where a tile of `message`, which lists local rows and columns, lies in the panels.
    pub fn place(&self, message: &Axes<Runs>, tile: &Tile) -> Place {
        let axes = if self.transposed { [1, 0] } else { [0, 1] };
        let [rows, columns] = axes.map(|axis| {
            let runs = message[axis].slice(tile[axis].clone());
            runs.filter(|run| run.start < NOWHERE)
        });
        // A column-major array has a single panel, so one pair of steps serves for all.
        let size = [self.panels.rows(), self.local_columns];
        let steps = steps(size, self.element, self.layout.is_column_major());
        let mut stretches = Axes::<Vec<Stretch>>::default();
        for run in rows {
            let mut row = run.start;
            while row < run.end() {
                let (panel, offset) = self.panels.at(row / self.split);
                let first = row / self.split - offset;
                let offset = offset * self.split + row % self.split;
                let len = (panel.rows * self.split - offset).min(run.end() - row);
                stretches[0].push(Stretch {
                    at: run.at + (row - run.start),
                    len,
                    offset: panel.buffer.pointer().expose_provenance() + offset as usize * steps[0],
                    panel: first,
                });
                row += len;
            }
        }
        for run in columns {
            assert!(run.end() <= self.local_columns);
            let (at, len, offset) = (run.at, run.len, run.start as usize * steps[1]);
            stretches[1].push(Stretch {
                at,
                len,
                offset,
                panel: 0,
            });
        }
        Place {
            stretches: axes.map(|axis| std::mem::take(&mut stretches[axis])),
            steps: axes.map(|axis| steps[axis]),
        }
    }
}

fn steps([rows, columns]: Axes<u64>, element: usize, column_major: bool) -> Axes<usize> {
    if column_major {
        [element, rows as usize * element]
    } else {
        [columns as usize * element, element]
    }
}

/// A tile's rows or columns `at..at + len`, which are evenly spaced in memory from `offset`.
#[derive(Clone, Copy)]
struct Stretch {
    at: u64,
    len: u64,
    offset: usize,
    /// For a sheet's rows, the first local row of their panel.
    panel: u64,
}

/// Where a tile lies in memory. An element's address is its row's offset plus its column's.
pub struct Place {
    stretches: Axes<Vec<Stretch>>,
    steps: Axes<usize>,
}

impl Place {
    /// The tile with no gaps, at `start`.
    pub fn packed(start: *const u8, tile: &Tile, element: usize, column_major: bool) -> Self {
        let size = tile.each_ref().map(|range| range.end - range.start);
        let offsets = [start.expose_provenance(), 0];
        let whole = |len, offset| {
            vec![Stretch {
                at: 0,
                len,
                offset,
                panel: 0,
            }]
        };
        Self {
            stretches: [0, 1].map(|axis| whole(size[axis], offsets[axis])),
            steps: steps(size, element, column_major),
        }
    }

    /// Copies the elements that both places have.
    ///
    /// # Safety
    /// Both must be places of one tile, in live memory. Nothing else may use that of `to` meanwhile.
    pub unsafe fn copy_to(&self, to: &Self, element: usize) {
        let [rows, columns] = [0, 1].map(|axis| self.overlaps(to, axis));
        for (height, down) in rows {
            for (width, across) in &columns {
                let [from, to] = [(0, self), (1, to)].map(|(side, place)| Strided {
                    address: down[side] + across[side],
                    steps: place.steps,
                });
                // SAFETY: the rectangle is within both places, for which the caller vouches.
                unsafe { copy(element, from, to, [height, *width]) };
            }
        }
    }

    /// The length of each stretch that is unbroken in both places, and its offset in each.
    fn overlaps(&self, other: &Self, axis: usize) -> Vec<(usize, [usize; 2])> {
        let (mut ours, mut theirs) = (&self.stretches[axis][..], &other.stretches[axis][..]);
        let mut overlaps = Vec::new();
        while let ([a, ..], [b, ..]) = (ours, theirs) {
            let (start, end) = (a.at.max(b.at), (a.at + a.len).min(b.at + b.len));
            if start < end {
                let offset = |s: &Stretch, step: usize| s.offset + (start - s.at) as usize * step;
                let offsets = [offset(a, self.steps[axis]), offset(b, other.steps[axis])];
                overlaps.push(((end - start) as usize, offsets));
            }
            if a.at + a.len == end {
                ours = &ours[1..];
            } else {
                theirs = &theirs[1..];
            }
        }
        overlaps
    }
}
