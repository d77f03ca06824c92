//! A dense result whose shape is known. Only as much of it is pinned at once as the budget allows,
//! so the rest may spill.

use std::ops::Range;

use alchemist_sdk::{Array, ArrayMut, Element, Job, Layout, Panel, PanelMut, Result};

use crate::share::Share;
use crate::sheet::Sheet;

pub struct Dense<'j, T> {
    array: ArrayMut<'j, T>,
    /// The bytes to pin at once.
    room: usize,
}

/// Local rows that are pinned together.
pub struct Window<'a, T> {
    pub rows: Range<usize>,
    pub sheet: Sheet<'a, T>,
    /// The part of the whole work that they are.
    pub progress: Range<f64>,
}

impl<'j, T: Element> Dense<'j, T> {
    /// Collective. Zeros, in rank order. If `local_rows` is 0 everywhere, shares are even.
    pub fn new(job: &'j Job, shape: &[usize], local_rows: usize) -> Result<Self> {
        let free = job.memory_free() as usize;
        let rows = shape.first().copied().unwrap_or(1);
        // Row blocks would be one panel each, so they only show where the rows go.
        let places = job.zeros::<u8>(&[rows, 0], Layout::row_blocks(local_rows))?;
        let array = job.zeros(shape, Layout::rows_of(&places))?;
        let bytes = array.info().local_rows * array.info().columns * size_of::<T>();
        // A panel may be rounded up by a sixteenth.
        let room = match bytes + bytes / 16 <= free {
            true => usize::MAX,
            false => free / 2,
        };
        Ok(Self { array, room })
    }

    /// Values in a row.
    pub fn width(&self) -> usize {
        self.array.info().columns
    }

    /// The position in the array of this rank's first row.
    pub fn start(&self) -> Result<usize> {
        match self.array.info().local_rows {
            0 => Ok(0),
            _ => Ok(self.array.positions(0)?.start),
        }
    }

    /// Has `fill` write this rank's rows, unless they have no values.
    pub fn fill(&mut self, mut fill: impl FnMut(Window<T>) -> Result<()>) -> Result<()> {
        let (height, width) = (self.array.info().local_rows, self.width());
        let (mut panels, mut rows) = (self.array.panels_mut(), 0..0);
        while rows.end < height && width > 0 {
            let mut pinned = Vec::new();
            rows.start = rows.end;
            for panel in &mut panels {
                let mut panel = panel?;
                let count = panel.view_mut().nrows();
                pinned.push(panel);
                rows.end += count;
                if (rows.len() + count) * width * size_of::<T>() > self.room {
                    break;
                }
            }
            fill(Window {
                rows: rows.clone(),
                sheet: pinned.iter_mut().map(values).collect(),
                progress: rows.start as f64 / height as f64..rows.end as f64 / height as f64,
            })?;
        }
        Ok(())
    }

    /// Copies whole rows to the local `row` and those after it.
    pub fn write(&mut self, mut row: usize, mut rows: &[T]) -> Result<()> {
        let width = self.width();
        while !rows.is_empty() {
            let mut panel = self.array.panel_mut(row)?;
            let out = values(&mut panel);
            let length = out.len().min(rows.len());
            out[..length].copy_from_slice(&rows[..length]);
            (row, rows) = (row + length / width, &rows[length..]);
        }
        Ok(())
    }

    /// The array as it was written.
    pub fn freeze(self) -> Array<'j, T> {
        self.array.freeze()
    }

    /// Collective. The array, which was written in the order of reading, in the order that `share`
    /// asks for.
    pub fn restored(mut self, share: &Share) -> Result<Array<'j, T>> {
        let (job, width) = (self.array.job(), self.width());
        if !job.all(share.is_in_order() || self.room == usize::MAX)? {
            return self.copied_in_order(share);
        }
        if !share.is_in_order() {
            self.fill(|mut all| {
                share.restore(|a, b| all.sheet.swap_rows(a, b, width));
                Ok(())
            })?;
        }
        Ok(self.freeze())
    }

    /// Collective. Swapping rows would fetch a panel for each; this takes one pass a window.
    fn copied_in_order(self, share: &Share) -> Result<Array<'j, T>> {
        let (width, read) = (self.width(), self.freeze());
        let mut ordered = Self::new(read.job(), &read.info().shape, share.len())?;
        ordered.room = ordered.room.min(read.job().memory_free() as usize / 2);
        ordered.fill(|mut window| {
            let mut pinned: Option<(usize, Panel<T>)> = None;
            let moves = share.positions().enumerate();
            for (place, position) in moves.filter(|(_, to)| window.rows.contains(to)) {
                pinned.take_if(|(first, panel)| place >= *first + panel.view().nrows());
                let (first, panel) = match &pinned {
                    Some(pinned) => pinned,
                    None => {
                        read.job().check_cancelled()?;
                        pinned.insert((place, read.panel(place)?))
                    }
                };
                let rows = panel.view().to_slice().expect("rows have no gaps");
                window.sheet.at((position - window.rows.start) * width)[..width]
                    .copy_from_slice(&rows[(place - first) * width..][..width]);
            }
            Ok(())
        })?;
        Ok(ordered.freeze())
    }
}

pub fn values<'p, T>(panel: &'p mut PanelMut<T>) -> &'p mut [T] {
    panel.view_mut().into_slice().expect("rows have no gaps")
}
