//! Rows that are in memory, read and written by window.

use std::ops::Range;
use std::ptr;

use alchemist_sdk::{Index, Indices, Info, RawPanel};

use super::window::{self, Holder};
use crate::program::Slice;

/// Rows with consecutive positions, within one panel.
pub struct Span {
    pub offsets: Range<usize>,
    /// Its first element, unless it is sparse.
    pub data: *mut u8,
    panel: usize,
    /// Its first row's number in the panel.
    row: usize,
}

pub struct Pinned<'a> {
    panels: Vec<RawPanel<'a>>,
    /// Ascending.
    spans: Vec<Span>,
    columns: usize,
    pub bytes: usize,
    is_sparse: bool,
    /// Whether the array has elements that nothing stores.
    pub has_gaps: bool,
}

// SAFETY: a shared `Pinned` only reads its panels' descriptions, and never calls the job. Those who
// write through it vouch that they are alone there.
unsafe impl Sync for Pinned<'_> {}

impl<'a> Pinned<'a> {
    pub fn new(info: &Info, is_full: bool) -> Self {
        Self {
            panels: Vec::new(),
            spans: Vec::new(),
            columns: info.columns,
            bytes: info.dtype.bytes(),
            is_sparse: info.entries.is_some(),
            has_gaps: !is_full || info.entries.is_some(),
        }
    }

    /// Workspace that stands in for these offsets of an array.
    pub fn scratch(room: &'a mut [i64], offsets: Range<usize>, bytes: usize) -> Self {
        assert!(offsets.len() * bytes <= size_of_val(room));
        let span = Span {
            offsets,
            data: room.as_mut_ptr().cast(),
            panel: 0,
            row: 0,
        };
        Self {
            panels: Vec::new(),
            columns: span.offsets.len(),
            spans: vec![span],
            bytes,
            is_sparse: false,
            has_gaps: false,
        }
    }

    pub fn add_panel(&mut self, panel: RawPanel<'a>) {
        self.panels.push(panel);
    }

    /// These positions lie in the last panel, from its row `row` on.
    pub fn add_rows(&mut self, rows: Range<usize>, row: usize) {
        let panel = self.panels.len() - 1;
        let skipped = if self.is_sparse {
            0
        } else {
            row * self.columns
        };
        self.spans.push(Span {
            offsets: rows.start * self.columns..rows.end * self.columns,
            data: self.panels[panel].data().wrapping_add(skipped * self.bytes),
            panel,
            row,
        });
    }

    /// Those that have any of `offsets`.
    pub fn spans(&self, offsets: &Range<usize>) -> &[Span] {
        let before = |span: &Span| span.offsets.end <= offsets.start;
        let rest = &self.spans[self.spans.partition_point(before)..];
        &rest[..rest.partition_point(|span| span.offsets.start < offsets.end)]
    }

    /// Where a window lies, if it is all here and in its own order.
    pub fn find(&self, window: &[Slice], shape: &[usize]) -> Option<*mut u8> {
        let offsets = window::run(window, shape).filter(|_| !self.is_sparse)?;
        let span = self.spans(&offsets).first()?;
        let skipped = offsets.start.checked_sub(span.offsets.start)?;
        (offsets.end <= span.offsets.end).then(|| span.data.wrapping_add(skipped * self.bytes))
    }

    /// `all` is the window of the whole array.
    fn holder<'w>(&self, span: &Span, all: &'w [Slice]) -> Holder<'w> {
        let data = (span.data).wrapping_sub(span.offsets.start.wrapping_mul(self.bytes));
        Holder { window: all, data }
    }

    /// Copies to `to` what is here of its window, and gives the count. Only the entries of sparse
    /// rows are written.
    ///
    /// # Safety
    /// `to` must hold its whole window, and nobody may be writing these rows of it.
    pub unsafe fn read(&self, to: Holder, shape: &[usize], all: &[Slice]) -> usize {
        let mut count = 0;
        for span in self.spans(&window::bounds(to.window, shape)) {
            window::each_piece(to.window, shape, &span.offsets, &mut |piece| {
                count += window::count(piece);
                // SAFETY: the span has the piece, and the caller vouches for `to`.
                unsafe {
                    match self.is_sparse {
                        true => self.scatter(span, piece, shape, to),
                        false => window::transfer(piece, self.holder(span, all), to, self.bytes),
                    }
                }
            });
        }
        count
    }

    /// Copies the window of `from` into these dense rows.
    ///
    /// # Safety
    /// `from` must hold its whole window, and nobody else may be using that part of these rows.
    pub unsafe fn write(&self, from: Holder, shape: &[usize], all: &[Slice]) {
        for span in self.spans(&window::bounds(from.window, shape)) {
            window::each_piece(from.window, shape, &span.offsets, &mut |piece| {
                // SAFETY: the span has the piece, and the caller vouches for `from`.
                unsafe { window::transfer(piece, from, self.holder(span, all), self.bytes) }
            });
        }
    }

    /// # Safety
    /// `span` is sparse and has all of `piece`, and `to` holds a window that has it too.
    unsafe fn scatter(&self, span: &Span, piece: &[Slice], shape: &[usize], to: Holder) {
        let (panel, columns, bytes) = (&self.panels[span.panel], self.columns, self.bytes);
        let (starts, indices) = panel.pattern().expect("it is sparse");
        // A piece has one index of some axes, part of the next, and all of the rest: it is a run.
        let mut target = to.address(piece.iter().copied(), bytes);
        window::each_line(piece, shape, &mut |line| {
            let bounds = line.bounds();
            let mut offset = bounds.start;
            while offset < bounds.end {
                let (row, base) = (offset / columns, offset - offset % columns);
                let own = span.row + row - span.offsets.start / columns;
                let wanted = offset - base..bounds.end - base;
                for entry in entries_among(indices, starts[own]..starts[own + 1], &wanted) {
                    let offset = base + indices.get(entry);
                    let place = line.place_of(offset);
                    if line.at(place) == offset {
                        let (from, to) = (panel.data(), target.wrapping_add(place * bytes));
                        // SAFETY: the panel has this entry, and the line this place.
                        unsafe { ptr::copy_nonoverlapping(from.add(entry * bytes), to, bytes) }
                    }
                }
                let rest = line.part(line.within(&(base + columns..bounds.end)));
                offset = if rest.count > 0 {
                    rest.bounds().start
                } else {
                    bounds.end
                };
            }
            target = target.wrapping_add(line.count * bytes);
        });
    }
}

/// Those of a row's `entries` that lie in `columns`.
pub fn entries_among(
    indices: Indices,
    entries: Range<usize>,
    columns: &Range<usize>,
) -> Range<usize> {
    fn before(row: &[impl Index], column: usize) -> usize {
        row.partition_point(|index| index.get() < column)
    }
    let [first, end] = [columns.start, columns.end].map(|column| match indices {
        Indices::Narrow(indices) => before(&indices[entries.clone()], column),
        Indices::Wide(indices) => before(&indices[entries.clone()], column),
    });
    entries.start + first..entries.start + end
}
