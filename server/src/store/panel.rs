//! The pieces in which a rank holds its rows, and in which they spill.

use std::sync::Arc;

use super::memory::footprint;
use super::plain::Words;
use super::{Account, Array, Buffer, Csr, Dtype, Intent, Pattern, Pin};
use crate::error::Result;

/// Once it is in [`Panels`], use it under a pin.
#[derive(Debug)]
pub struct Panel {
    pub rows: u64,
    /// The values: all of them, or those of the entries.
    pub buffer: Buffer,
    /// Set if the panel is sparse.
    pub pattern: Option<Arc<Pattern>>,
}

impl Panel {
    pub fn dense(rows: u64, buffer: Buffer) -> Self {
        let pattern = None;
        Self {
            rows,
            buffer,
            pattern,
        }
    }

    /// Compressed rows that are known to be sound. An index has `width` bytes.
    pub fn sparse(
        rows: u64,
        values: Buffer,
        starts: Buffer,
        indices: Buffer,
        width: usize,
    ) -> Self {
        Self {
            rows,
            buffer: values,
            pattern: Some(Pattern::new(starts, indices, width).into()),
        }
    }

    fn pattern_buffers(&self) -> impl Iterator<Item = &Buffer> {
        self.pattern.iter().flat_map(|pattern| pattern.buffers())
    }

    /// Lets it spill whenever it is not pinned.
    pub fn let_go(&self) {
        self.buffer.let_go();
        self.pattern_buffers().for_each(Buffer::let_go);
    }

    /// Keeps it in memory, to be read. This may wait for the disk, and fail on one rank alone.
    pub fn pin(&self, account: &Account) -> Result<Pin> {
        self.pin_to(account, Intent::Read)
    }

    /// As `pin`. Only its values may be written.
    pub fn pin_to(&self, account: &Account, intent: Intent) -> Result<Pin> {
        let whole = |buffer: &Buffer, intent| buffer.pin(account, 0..buffer.bytes().len(), intent);
        let mut pin = whole(&self.buffer, intent)?;
        for buffer in self.pattern_buffers() {
            pin.join(whole(buffer, Intent::Read)?);
        }
        Ok(pin)
    }

    /// Its entries, if it is sparse.
    pub fn csr(&self, dtype: Dtype) -> Option<Csr<'_>> {
        let (bytes, width) = (self.buffer.bytes(), dtype.size() as usize);
        self.pattern.as_ref().map(|pattern| Csr {
            starts: pattern.starts(),
            columns: pattern.columns(),
            values: Words { bytes, width },
        })
    }
}

/// What new panels hold.
#[derive(Clone, Copy)]
pub enum Start {
    Zeros,
    /// For a caller that overwrites them all.
    Anything,
}

impl Start {
    /// For a copy of `source`, which writes nothing for its absent rows.
    pub fn for_copy_of(source: &Array) -> Self {
        if source.stored_rows() == source.shape.rows() {
            Self::Anything
        } else {
            Self::Zeros
        }
    }
}

/// The panels of one rank, in order. None is without rows.
#[derive(Clone, Debug, Default)]
pub struct Panels {
    list: Vec<Arc<Panel>>,
    /// The local row after each panel's last.
    ends: Vec<u64>,
}

impl Panels {
    /// Dense panels, or a refusal that states their whole size. A `contiguous` one is for code that
    /// needs it whole, so it stays in memory until it is let go.
    pub fn new(
        account: &Account,
        rows: u64,
        row_bytes: u64,
        contiguous: bool,
        start: Start,
    ) -> Result<Self> {
        let each = if contiguous || row_bytes == 0 {
            rows
        } else {
            account.panel_bytes() / row_bytes
        }
        .max(1);
        let cost = |rows: u64| footprint(rows.saturating_mul(row_bytes));
        let total = (rows / each)
            .saturating_mul(cost(each))
            .saturating_add(cost(rows % each));
        match contiguous {
            true => account.check(total)?,
            false => account.check_array(total)?,
        }
        let is_lazy = !contiguous && account.spills() && total > account.unused();
        let mut panels = Self::default();
        while panels.rows() < rows {
            let rows = each.min(rows - panels.rows());
            let buffer = match start {
                _ if is_lazy => account.blank_buffer(rows * row_bytes),
                Start::Zeros => account.buffer(rows * row_bytes),
                Start::Anything => account.dirty_buffer(rows * row_bytes),
            };
            let panel = Panel::dense(rows, buffer?);
            match contiguous {
                true => panels.add(panel.into()),
                false => panels.push(panel),
            }
        }
        Ok(panels)
    }

    pub fn rows(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    /// Of the sparse panels.
    pub fn entries(&self) -> u64 {
        let patterns = self.iter().flat_map(|panel| &panel.pattern);
        patterns.map(|pattern| pattern.entries()).sum()
    }

    /// Lets go of the panel.
    pub fn push(&mut self, panel: impl Into<Arc<Panel>>) {
        let panel = panel.into();
        panel.let_go();
        self.add(panel);
    }

    fn add(&mut self, panel: Arc<Panel>) {
        if panel.rows > 0 {
            self.ends.push(self.rows() + panel.rows);
            self.list.push(panel);
        }
    }

    /// Takes off the last panel, unless something shares it.
    pub fn pop(&mut self) -> Option<Panel> {
        let last = self.list.pop_if(|last| Arc::get_mut(last).is_some())?;
        self.ends.pop();
        Arc::into_inner(last)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Panel>> + Clone {
        self.list.iter()
    }

    /// The panel that has local row `row`, and that row's number in it.
    pub fn at(&self, row: u64) -> (&Arc<Panel>, u64) {
        let i = self.ends.partition_point(|&end| end <= row);
        (&self.list[i], row - (self.ends[i] - self.list[i].rows))
    }
}

impl IntoIterator for Panels {
    type Item = Arc<Panel>;
    type IntoIter = std::vec::IntoIter<Arc<Panel>>;

    fn into_iter(self) -> Self::IntoIter {
        self.list.into_iter()
    }
}

impl Extend<Arc<Panel>> for Panels {
    fn extend<I: IntoIterator<Item = Arc<Panel>>>(&mut self, panels: I) {
        panels.into_iter().for_each(|panel| self.push(panel));
    }
}
