//! The callbacks by which a routine pins panels and appends them.

use std::ptr;

use alchemist_abi as abi;

use super::describe::beyond;
use super::ffi::{self, count};
use super::job::{ArrayRef, Job};
use crate::error::Result;
use crate::store::plain::Words;
use crate::store::{Array, Csr, Draft, Dtype, Intent, Layout, NARROW_COLUMNS, Panel, index_bytes};

impl Job<'_> {
    fn appended(&mut self, reference: ArrayRef, sparse: bool) -> Result<&mut Array> {
        let array = &mut self.held(reference)?.array;
        ensure!(
            matches!(array.layout, Layout::Appended) && array.is_sparse() == sparse,
            Library,
            "append and shorten need a dense ALCHEMIST_APPENDED array, and append_sparse a sparse one"
        );
        Ok(array)
    }

    pub fn append(&mut self, reference: ArrayRef, rows: u64) -> Result<abi::alchemist_panel> {
        let account = self.account.clone();
        let array = self.appended(reference, false)?;
        let first = array.panels.rows();
        let buffer = account.buffer(rows.saturating_mul(array.row_bytes()))?;
        array.shape.set_rows(first + rows)?;
        array.panels.push(Panel::dense(rows, buffer));
        self.pin_from(reference, first, Intent::Write)
    }

    pub fn shorten(&mut self, reference: ArrayRef, rows: u64) -> Result<()> {
        let array = self.appended(reference, false)?;
        let had = array.panels.iter().last().map_or(0, |last| last.rows);
        ensure!(
            rows <= had,
            Library,
            "a panel of {had} rows cannot be shortened to {rows}"
        );
        let mut last = (array.panels.pop())
            .ok_or_else(|| error!(Library, "shorten needs a last panel that is not in use"))?;
        last.rows = rows;
        last.buffer.truncate((rows * array.row_bytes()) as usize);
        array.panels.push(last);
        array.shape.set_rows(array.panels.rows())
    }

    /// # Safety
    /// The pointers in `raw` must be null or as `alchemist.h` describes them.
    pub unsafe fn append_sparse(
        &mut self,
        reference: ArrayRef,
        raw: &abi::alchemist_panel,
    ) -> Result<()> {
        let account = self.account.clone();
        let array = self.appended(reference, true)?;
        // SAFETY: the caller vouches for them.
        let csr = unsafe { read_csr(raw, array.dtype)? };
        let used = csr.starts[0] as usize..csr.starts[csr.rows()] as usize;
        let needed = used.map(|entry| csr.columns.get(entry)).max().unwrap_or(0);
        // The array may yet turn out to be narrow. If not, its indices widen when it is settled.
        let bound = if needed < NARROW_COLUMNS {
            NARROW_COLUMNS
        } else {
            u64::MAX
        };
        let columns = array.shape.columns();
        ensure!(
            needed < columns || csr.starts[0] == csr.starts[csr.rows()],
            Input,
            "a sparse entry is in column {needed}, but the array has {columns} columns"
        );
        let panel = Draft::copy_of(&account, array.dtype, columns.min(bound), csr)?.checked()?;
        array.shape.set_rows(array.panels.rows() + panel.rows)?;
        let added = panel
            .pattern
            .as_ref()
            .map_or(0, |pattern| pattern.entries());
        array.entries = array.entries.map(|entries| entries + added);
        array.panels.push(panel);
        Ok(())
    }

    /// Only a writable array is pinned for writing.
    pub fn pin(
        &mut self,
        reference: ArrayRef,
        local_row: u64,
        intent: Intent,
    ) -> Result<abi::alchemist_panel> {
        let held = self.held(reference)?;
        let intent = if held.is_writable {
            intent
        } else {
            Intent::Read
        };
        let rows = held.array.panels.rows();
        if local_row > 0 && local_row >= rows {
            return Err(beyond(local_row, rows));
        }
        self.pin_from(reference, local_row, intent)
    }

    /// Gives a panel of no rows at the end of the array.
    fn pin_from(
        &mut self,
        reference: ArrayRef,
        local_row: u64,
        intent: Intent,
    ) -> Result<abi::alchemist_panel> {
        let rank = self.team.rank();
        let array = self.array(reference)?;
        let (local_rows, columns) = array.layout.local_shape(&array.shape, rank);
        let column_major = array.layout.is_column_major();
        let mut pinned = abi::alchemist_panel {
            data: ptr::dangling_mut::<u64>().cast(),
            columns: columns as i64,
            leading: if column_major { local_rows } else { columns }.max(1) as i64,
            ..Default::default()
        };
        if array.is_sparse() {
            (pinned.starts, pinned.indices) = (&0, pinned.data);
            pinned.index_bytes = index_bytes(columns) as i32;
        }
        if local_row >= local_rows {
            return Ok(pinned);
        }
        let (panel, offset) = array.panels.at(local_row);
        (pinned.data, pinned.rows) = (panel.buffer.pointer().cast(), (panel.rows - offset) as i64);
        if let Some(pattern) = &panel.pattern {
            pinned.entries = pattern.entries() as i64;
            pinned.starts = pattern.starts()[offset as usize..].as_ptr().cast();
            pinned.indices = pattern.indices().as_ptr().cast();
            pinned.index_bytes = pattern.columns().width as i32;
        } else {
            let skipped = offset * array.dtype.size() * if column_major { 1 } else { columns };
            pinned.data = pinned.data.wrapping_byte_add(skipped as usize);
        }
        let panel = panel.clone();
        pinned.pin = self.keep_pinned(panel.pin_to(&self.account, intent)?, panel);
        Ok(pinned)
    }
}

/// # Safety
/// The pointers in `raw` must be null or as `alchemist.h` describes them.
unsafe fn read_csr(raw: &abi::alchemist_panel, dtype: Dtype) -> Result<Csr<'_>> {
    let (rows, entries) = (count(raw.rows, "rows")?, count(raw.entries, "entries")?);
    ensure!(
        [4, 8].contains(&raw.index_bytes),
        Library,
        "index_bytes must be 4 or 8"
    );
    let words = |first: *const u8, width: u64| {
        // SAFETY: the caller vouches for so many indices and values.
        let bytes = unsafe { ffi::items(first, entries.saturating_mul(width))? };
        let width = width as usize;
        Result::Ok(Words { bytes, width })
    };
    // SAFETY: the caller vouches for a start more than there are rows.
    let starts = unsafe { ffi::items(raw.starts.cast::<u64>(), rows + 1)? };
    ensure!(
        starts.is_sorted() && starts[rows as usize] <= entries,
        Library,
        "the starts of a sparse panel's rows must ascend, and lie within its {entries} entries"
    );
    Ok(Csr {
        starts,
        columns: words(raw.indices.cast(), raw.index_bytes as u64)?,
        values: words(raw.data.cast(), dtype.size())?,
    })
}
