//! Walks a rank's part of a stored array in bounded steps, as plain bytes.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::store::{Account, Array, Draft, RowMap};

/// Stored rows that follow each other, and lie in one panel.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stretch {
    /// The number of the first among all stored rows, and among this rank's.
    pub stored: u64,
    pub local: u64,
    pub rows: u64,
}

/// A stretch's part of its panel.
pub struct Contents<'a> {
    pub values: &'a [u8],
    /// These two are empty if it is dense. `starts` has one more than there are rows, and need not
    /// begin at 0.
    pub columns: &'a [u8],
    pub starts: &'a [u64],
}

impl Contents<'_> {
    pub fn starts_from_zero(&self) -> impl Iterator<Item = u64> {
        self.starts.iter().map(|start| start - self.starts[0])
    }
}

/// On all ranks, less the labels.
pub fn total_bytes(array: &Array) -> u64 {
    let rows = array.stored_rows();
    match array.entries {
        Some(entries) => Draft::bytes(array.dtype, array.shape.columns(), rows, entries),
        None => rows.saturating_mul(array.row_bytes()),
    }
}

pub fn map_of(array: &Array) -> &RowMap {
    array.row_map().expect("stored arrays are in rows")
}

/// This rank's rows, in order, in the longest stretches.
pub fn stretches(array: &Array, rank: usize) -> Vec<Stretch> {
    let (mut all, mut local) = (Vec::new(), 0);
    for segment in map_of(array).segments.iter().filter(|s| s.rank == rank) {
        let (mut stored, end) = (segment.stored, segment.stored + segment.count);
        while stored < end {
            let (panel, offset) = array.panels.at(local);
            let rows = (panel.rows - offset).min(end - stored);
            all.push(Stretch {
                stored,
                local,
                rows,
            });
            (stored, local) = (stored + rows, local + rows);
        }
    }
    all
}

impl Stretch {
    pub fn locals(self) -> Range<u64> {
        self.local..self.local + self.rows
    }

    /// Some of its rows, counted from its first.
    pub fn part(self, rows: Range<u64>) -> Self {
        Self {
            stored: self.stored + rows.start,
            local: self.local + rows.start,
            rows: rows.end - rows.start,
        }
    }

    /// Has `act` look at its contents, which stay in memory for that long.
    pub fn read<T>(
        self,
        account: &Account,
        array: &Array,
        act: impl FnOnce(Contents) -> T,
    ) -> Result<T> {
        let (panel, offset) = array.panels.at(self.local);
        let _pin = panel.pin(account)?;
        let (first, end) = (offset as usize, (offset + self.rows) as usize);
        Ok(act(match panel.csr(array.dtype) {
            Some(csr) => {
                let (from, to) = (csr.starts[first] as usize, csr.starts[end] as usize);
                let [values, columns] = [csr.values, csr.columns]
                    .map(|words| &words.bytes[from * words.width..to * words.width]);
                Contents {
                    values,
                    columns,
                    starts: &csr.starts[first..=end],
                }
            }
            None => {
                let each = array.row_bytes() as usize;
                Contents {
                    values: &panel.buffer.bytes()[first * each..end * each],
                    columns: &[],
                    starts: &[],
                }
            }
        }))
    }

    /// In parts of about equal size, each of at most about `bytes` or of one row, with their sizes.
    pub fn cut(self, account: &Account, array: &Array, bytes: u64) -> Result<Vec<(Self, u64)>> {
        let even = |before: &dyn Fn(u64) -> u64| {
            let total = before(self.rows);
            let each = total.div_ceil(total.div_ceil(bytes).max(1));
            let (mut parts, mut first) = (Vec::new(), 0);
            while first < self.rows {
                let goal = before(first) + each;
                let (mut low, mut high) = (first + 1, self.rows);
                while low < high {
                    let middle = low.midpoint(high);
                    if before(middle) < goal {
                        low = middle + 1;
                    } else {
                        high = middle;
                    }
                }
                let end = if each == 0 { self.rows } else { low };
                parts.push((self.part(first..end), before(end) - before(first)));
                first = end;
            }
            parts
        };
        if !array.is_sparse() {
            return Ok(even(&|row| row * array.row_bytes()));
        }
        let (dtype, columns) = (array.dtype, array.shape.columns());
        self.read(account, array, |Contents { starts, .. }| {
            let entries = |row| starts[row as usize] - starts[0];
            even(&|row| Draft::bytes(dtype, columns, row, entries(row)))
        })
    }

    pub fn positions(self, array: &Array) -> impl Iterator<Item = u64> {
        let runs = map_of(array).positions.slice(self.locals());
        runs.flat_map(|run| run.start..run.end())
    }
}
