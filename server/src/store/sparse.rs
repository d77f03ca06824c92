//! Sparse panels, in compressed rows: where each row starts, and each entry's column and value.

use std::ops::Range;

use super::plain::{self, Words};
use super::{Account, Buffer, Dtype, Panel};
use crate::error::Result;

/// Up to this many columns, an index is a valid 32-bit integer whether signed or not.
pub const NARROW_COLUMNS: u64 = 1 << 31;

/// The size of a column index. Sparse products are bound by memory, so it is no more than needed.
pub fn index_bytes(columns: u64) -> usize {
    if columns <= NARROW_COLUMNS { 4 } else { 8 }
}

/// Where a panel's entries lie. In each row the columns strictly ascend. Panels that differ only
/// in their values share it.
#[derive(Debug)]
pub struct Pattern {
    starts: Buffer,
    indices: Buffer,
    width: usize,
}

impl Pattern {
    pub(super) fn new(starts: Buffer, indices: Buffer, width: usize) -> Self {
        Self {
            starts,
            indices,
            width,
        }
    }

    pub(super) fn buffers(&self) -> [&Buffer; 2] {
        [&self.starts, &self.indices]
    }

    /// From 0, with one more than there are rows.
    pub fn starts(&self) -> &[u64] {
        plain::numbers(self.starts.bytes())
    }

    pub fn indices(&self) -> &[u8] {
        self.indices.bytes()
    }

    pub fn columns(&self) -> Words<'_> {
        let (bytes, width) = (self.indices(), self.width);
        Words { bytes, width }
    }

    pub fn entries(&self) -> u64 {
        self.columns().len() as u64
    }
}

/// Compressed rows that belong to someone else. Row i has entries `starts[i]..starts[i + 1]`.
#[derive(Clone, Copy)]
pub struct Csr<'a> {
    pub starts: &'a [u64],
    pub columns: Words<'a>,
    pub values: Words<'a>,
}

impl Csr<'_> {
    pub fn rows(self) -> usize {
        self.starts.len() - 1
    }

    /// The column and the value of each entry.
    #[inline]
    pub fn row(self, i: usize) -> impl Iterator<Item = (u64, u64)> + Clone {
        let entries = self.starts[i] as usize..self.starts[i + 1] as usize;
        entries.map(move |entry| (self.columns.get(entry), self.values.get(entry)))
    }

    /// Some rows, with their zeros.
    pub fn to_dense(self, account: &Account, rows: Range<u64>, row_bytes: u64) -> Result<Buffer> {
        let mut dense = account.buffer((rows.end - rows.start).saturating_mul(row_bytes))?;
        for (i, row) in rows.enumerate() {
            let line = &mut dense.bytes_mut()[i * row_bytes as usize..];
            for (column, value) in self.row(row as usize) {
                plain::set(line, self.values.width, column as usize, value);
            }
        }
        Ok(dense)
    }
}

/// A sparse panel that is being filled. Its rows may be unsorted, and may repeat a column.
pub struct Draft {
    account: Account,
    dtype: Dtype,
    columns: u64,
    pattern: Pattern,
    values: Buffer,
}

impl Draft {
    pub fn bytes(dtype: Dtype, columns: u64, rows: u64, entries: u64) -> u64 {
        let each = dtype.size() + index_bytes(columns) as u64;
        (entries.saturating_mul(each)).saturating_add(rows.saturating_mul(8))
    }

    /// To be filled, all of it, through `parts`.
    pub fn new(
        account: &Account,
        dtype: Dtype,
        columns: u64,
        rows: u64,
        entries: u64,
    ) -> Result<Self> {
        let width = index_bytes(columns);
        let pattern = Pattern {
            starts: account.buffer(rows.saturating_add(1).saturating_mul(8))?,
            indices: account.dirty_buffer(entries.saturating_mul(width as u64))?,
            width,
        };
        Ok(Self {
            account: account.clone(),
            dtype,
            columns,
            pattern,
            values: account.dirty_buffer(entries.saturating_mul(dtype.size()))?,
        })
    }

    /// The values, their columns, and where each row ends.
    pub fn parts(&mut self) -> [&mut [u8]; 3] {
        let Pattern {
            starts, indices, ..
        } = &mut self.pattern;
        [
            self.values.bytes_mut(),
            indices.bytes_mut(),
            &mut starts.bytes_mut()[8..],
        ]
    }

    /// To be filled through `push`, with `counts[i]` entries in row i.
    pub fn for_counts(
        account: &Account,
        dtype: Dtype,
        columns: u64,
        counts: &[u64],
    ) -> Result<Self> {
        let (rows, entries) = (counts.len() as u64, counts.iter().sum());
        let mut draft = Self::new(account, dtype, columns, rows, entries)?;
        // Each row's end begins at its start, and `push` moves it on.
        let mut start = 0;
        for (end, count) in plain::numbers_mut(draft.parts()[2]).iter_mut().zip(counts) {
            (*end, start) = (start, start + count);
        }
        Ok(draft)
    }

    #[inline]
    pub fn push(&mut self, row: usize, column: u64, value: u64) {
        let entry = self.claim(row);
        self.set(entry, column, value);
    }

    /// The next entry of `row`, for `set`. Its memory starts on its way to the cache, so where rows
    /// come in any order it pays to claim many entries before setting the first.
    #[inline(always)]
    pub fn claim(&mut self, row: usize) -> usize {
        let end = &mut plain::numbers_mut::<u64>(self.pattern.starts.bytes_mut())[row + 1];
        let entry = std::mem::replace(end, *end + 1) as usize;
        prefetch(self.pattern.indices(), entry * self.pattern.width);
        prefetch(self.values.bytes(), entry * self.dtype.size() as usize);
        entry
    }

    #[inline(always)]
    pub fn set(&mut self, entry: usize, column: u64, value: u64) {
        let Pattern { indices, width, .. } = &mut self.pattern;
        plain::set(indices.bytes_mut(), *width, entry, column);
        plain::set(
            self.values.bytes_mut(),
            self.dtype.size() as usize,
            entry,
            value,
        );
    }

    /// Its starts must ascend and lie within its entries, and its columns must fit the width.
    pub fn copy_of(account: &Account, dtype: Dtype, columns: u64, csr: Csr) -> Result<Self> {
        let (first, rows) = (csr.starts[0], csr.rows());
        let count = csr.starts[rows] - first;
        let mut draft = Self::new(account, dtype, columns, rows as u64, count)?;
        let width = draft.pattern.width;
        let [values, indices, ends] = draft.parts();
        values.copy_from_slice(
            &csr.values.bytes[first as usize * csr.values.width..][..values.len()],
        );
        for entry in 0..count as usize {
            plain::set(
                indices,
                width,
                entry,
                csr.columns.get(first as usize + entry),
            );
        }
        for (end, given) in plain::numbers_mut(ends).iter_mut().zip(&csr.starts[1..]) {
            *end = given - first;
        }
        Ok(draft)
    }

    /// Checks what was written, sorts each row, and adds up the entries that share a place.
    pub fn checked(mut self) -> Result<Panel> {
        let (starts, entries) = (self.pattern.starts(), self.pattern.entries());
        ensure!(
            starts.is_sorted() && starts.last() == Some(&entries),
            Input,
            "the ends of a sparse block's rows must ascend to its number of entries, {entries}"
        );
        let rows = starts.len() as u64 - 1;
        let ascends = match self.pattern.width {
            4 => check_columns::<u32>(&self.pattern, self.columns),
            _ => check_columns::<u64>(&self.pattern, self.columns),
        }?;
        if self.dtype == Dtype::Bool {
            let values = self.values.bytes_mut().iter_mut();
            values.for_each(|byte| *byte = u8::from(*byte != 0));
        }
        if !ascends {
            self.sort_rows()?;
        }
        let Pattern {
            starts,
            indices,
            width,
        } = self.pattern;
        Ok(Panel::sparse(rows, self.values, starts, indices, width))
    }

    fn sort_rows(&mut self) -> Result<()> {
        let starts = self.pattern.starts();
        let longest = starts.windows(2).map(|row| row[1] - row[0]).max();
        // The row, and as much for the sort, which is stable so that sums repeat to the last bit.
        let _room = self.account.reserve(32 * longest.unwrap_or(0))?;
        let (rows, size) = (starts.len() - 1, self.dtype.size() as usize);
        let (mut row, mut read, mut written) = (Vec::new(), 0, 0);
        for i in 0..rows {
            let end = self.pattern.starts()[i + 1] as usize;
            let (columns, bytes) = (self.pattern.columns(), self.values.bytes());
            let values = Words { bytes, width: size };
            row.extend((read..end).map(|entry| (columns.get(entry), values.get(entry))));
            row.sort_by_key(|&(column, _)| column);
            for same in row.chunk_by(|a, b| a.0 == b.0) {
                let sum = (same[1..].iter()).fold(same[0].1, |sum, x| self.dtype.add(sum, x.1));
                self.set(written, same[0].0, sum);
                written += 1;
            }
            plain::numbers_mut(self.pattern.starts.bytes_mut())[i + 1] = written as u64;
            row.clear();
            read = end;
        }
        self.pattern.indices.truncate(written * self.pattern.width);
        self.values.truncate(written * size);
        Ok(())
    }
}

#[inline(always)]
fn prefetch(_bytes: &[u8], _at: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, which is only a hint and never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_bytes.as_ptr().wrapping_add(_at).cast());
    }
}

/// Whether the columns strictly ascend in every row.
fn check_columns<I: plain::Plain + Ord + Into<u64>>(
    pattern: &Pattern,
    columns: u64,
) -> Result<bool> {
    let indices = plain::numbers::<I>(pattern.indices());
    if let Some(column) = indices.iter().copied().max().map(Into::into) {
        let shown = match size_of::<I>() {
            4 => (column as i32).into(),
            _ => column as i64,
        };
        ensure!(
            column < columns,
            Input,
            "a sparse entry is in column {shown}, but the array has {columns} columns"
        );
    }
    let mut rows = pattern.starts().windows(2);
    Ok(rows.all(|row| indices[row[0] as usize..row[1] as usize].is_sorted_by(|a, b| a < b)))
}
