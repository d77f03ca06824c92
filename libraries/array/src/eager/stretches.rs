//! Random access to a rank's rows by position, on as many pinned panels as the budget allows.

use std::ops::Range;

use alchemist_sdk::{Csr, Element, Panel, Part, Result, SparsePanel};

use super::place::{self, Run};

/// Rows that are consecutive both in position and in memory.
pub struct Stretch<'a, T> {
    pub positions: Range<usize>,
    pub rows: Rows<'a, T>,
}

pub enum Rows<'a, T> {
    Dense(&'a [T]),
    Sparse(Csr<'a, T>),
}

enum Pinned<'a, T> {
    Dense(Panel<'a, T>),
    Sparse(SparsePanel<'a, T>),
}

impl<T: Element> Pinned<'_, T> {
    /// Its rows, and about its bytes.
    fn size(&self) -> (usize, usize) {
        match self {
            Self::Dense(panel) => (panel.view().nrows(), panel.view().len() * size_of::<T>()),
            Self::Sparse(panel) => {
                let rows = panel.view();
                (rows.rows(), 8 * rows.rows() + 16 * rows.values.len())
            }
        }
    }

    fn rows(&self, rows: Range<usize>) -> Rows<'_, T> {
        match self {
            Self::Dense(panel) => {
                let (n, all) = (panel.view().ncols(), panel.view().to_slice());
                Rows::Dense(&all.expect("rows have no gaps")[rows.start * n..rows.end * n])
            }
            Self::Sparse(panel) => Rows::Sparse(panel.view().slice(rows)),
        }
    }
}

pub struct Stretches<'a, T> {
    array: &'a Part<'a, T>,
    runs: Vec<Run>,
}

impl<'a, T: Element> Stretches<'a, T> {
    pub fn new(array: &'a Part<'a, T>) -> Result<Self> {
        let runs = place::runs(array)?;
        Ok(Self { array, runs })
    }

    /// Whether all of this rank's rows can be pinned at once.
    pub fn fit(&self) -> bool {
        let info = self.array.info();
        let bytes = match info.entries {
            Some(_) => 16 * info.local_entries,
            None => info.local_rows * info.columns * size_of::<T>(),
        };
        bytes <= self.room()
    }

    /// The bytes to pin at once.
    fn room(&self) -> usize {
        self.array.job().memory_free() as usize / 2
    }

    /// Shows the local rows that have these `positions`, ascending, some stretches at a time.
    pub fn visit(
        &self,
        positions: Range<usize>,
        visit: &mut dyn FnMut(&[Stretch<T>]) -> Result<()>,
    ) -> Result<()> {
        let (mut row, end) = (self.below(positions.start), self.below(positions.end));
        while row < end {
            self.array.job().check_cancelled()?;
            let (mut pins, mut bytes, room) = (Vec::new(), 0, self.room());
            while row < end && bytes <= room {
                let pin = match self.array.is_sparse() {
                    true => Pinned::Sparse(self.array.sparse_panel(row)?),
                    false => Pinned::Dense(self.array.panel(row)?),
                };
                let (rows, size) = pin.size();
                pins.push((row..end.min(row + rows), pin));
                (row, bytes) = (row + rows, bytes + size);
            }
            let mut stretches = Vec::new();
            for (rows, pin) in &pins {
                let first = self.runs.partition_point(|run| run.local_row <= rows.start) - 1;
                for run in self.runs[first..]
                    .iter()
                    .take_while(|run| run.local_row < rows.end)
                {
                    let from = rows.start.max(run.local_row);
                    let to = rows.end.min(run.local_row + run.positions.len());
                    let position = run.positions.start + from - run.local_row;
                    stretches.push(Stretch {
                        positions: position..position + to - from,
                        rows: pin.rows(from - rows.start..to - rows.start),
                    });
                }
            }
            visit(&stretches)?;
        }
        Ok(())
    }

    /// How many local rows lie below `position`.
    fn below(&self, position: usize) -> usize {
        let runs = self
            .runs
            .partition_point(|run| run.positions.start < position);
        self.runs[..runs].last().map_or(0, |run| {
            run.local_row + run.positions.end.min(position) - run.positions.start
        })
    }
}
