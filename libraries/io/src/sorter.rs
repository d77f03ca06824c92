//! Makes a sparse array of entries that come in any order, in little more than its own memory.
//!
//! Each rank's range of rows is cut into stripes. Entries wait, packed, in a bin for each stripe.
//! The server then sorts one bin at a time, which holds that stripe of every rank, and the bin is
//! freed as the array grows.

use alchemist_sdk::{Appender, Array, Buffer, Csr, Element, Job, Layout, Result, SparseAppender};

use crate::{dense, value};

/// Sorting a bin takes four times its share of the result.
const MOST_BINS: usize = 64;
/// Entries and rows of one rank that are worth a bin, unless the budget is small.
const BATCH: usize = 1 << 17;
/// The server gives a smaller panel's memory back to the heap, and not to the system.
const LEAST_PANEL_BYTES: usize = 128 << 10;
const MOST_PANEL_BYTES: usize = 4 << 20;

pub struct Sorter<'j, T> {
    job: &'j Job,
    shape: [usize; 2],
    /// Rows of a rank, and of a stripe.
    range: usize,
    stripe: usize,
    packing: Packing,
    bins: Vec<Bin<'j>>,
    values: std::marker::PhantomData<T>,
}

/// An entry's row within its bin and its column take as few bytes as they need, before its value.
#[derive(Clone, Copy)]
struct Packing {
    column_bits: u32,
    place_bytes: usize,
}

struct Bin<'j> {
    panels: Appender<'j, u8>,
    waiting: Buffer<'j, u8>,
    filled: usize,
}

impl<'j, T: Element> Sorter<'j, T> {
    /// Collective. `expected` is roughly how many entries all the ranks will add.
    pub fn new(job: &'j Job, shape: [usize; 2], expected: usize) -> Result<Self> {
        let each = expected.saturating_add(shape[0]) / job.ranks();
        let range = shape[0].div_ceil(job.ranks()).max(1);
        let mut count =
            [(each / BATCH.min(job.panel_weight())).clamp(1, MOST_BINS.min(range)) as i64];
        job.max(&mut count)?;
        let count = count[0] as usize;
        let stripe = range.div_ceil(count);
        let bits = |count: usize| usize::BITS - count.leading_zeros();
        let packing = Packing {
            column_bits: bits(shape[1]),
            place_bytes: (bits(stripe * job.ranks()) + bits(shape[1])).div_ceil(8) as usize,
        };
        let bytes = (each / count / 4).clamp(LEAST_PANEL_BYTES, MOST_PANEL_BYTES);
        let bytes = bytes.min(job.memory_free() as usize / 4 / count).max(1);
        let bin = |_| {
            Ok(Bin {
                panels: job.appender(&[])?,
                waiting: job
                    .buffer(bytes.next_multiple_of(packing.place_bytes + size_of::<T>()))?,
                filled: 0,
            })
        };
        Ok(Self {
            bins: (0..count).map(bin).collect::<Result<_>>()?,
            values: std::marker::PhantomData,
            job,
            shape,
            range,
            stripe,
            packing,
        })
    }

    /// Adds an entry, which lies within the shape. Those that share a place are added up.
    pub fn push(&mut self, row: usize, column: usize, value: T) -> Result<()> {
        let (rank, row) = (row / self.range, row % self.range);
        let (bin, row) = (row / self.stripe, rank * self.stripe + row % self.stripe);
        let (bin, width) = (&mut self.bins[bin], self.packing.place_bytes);
        let place = (row as u128) << self.packing.column_bits | column as u128;
        let record = &mut bin.waiting[bin.filled..][..width + size_of::<T>()];
        record[..width].copy_from_slice(&place.to_le_bytes()[..width]);
        record[width..].copy_from_slice(value::bytes(&[value]));
        bin.filled += record.len();
        match bin.filled == bin.waiting.len() {
            true => bin.flush(),
            false => Ok(()),
        }
    }

    /// Collective.
    pub fn finish(self) -> Result<Array<'j, T>> {
        let (job, [rows, columns]) = (self.job, self.shape);
        let closed = |mut bin: Bin<'j>| bin.flush().and_then(|()| bin.panels.freeze());
        let mut bins: Vec<_> = self.bins.into_iter().map(closed).collect::<Result<_>>()?;
        if bins.len() == 1 {
            return self.packing.sorted(bins.remove(0), self.shape);
        }
        let mut array = job.sparse_appender()?;
        let mut left = rows.saturating_sub(job.rank() * self.range).min(self.range);
        for bin in bins {
            let stripes = (self.packing).sorted::<T>(bin, [self.stripe * job.ranks(), columns])?;
            let mine = stripes.convert(Layout::row_blocks(self.stripe));
            let (mine, count) = (mine.sparse(true).shared::<T>()?, left.min(self.stripe));
            drop(stripes);
            append(job, &mut array, mine.sparse_panel(0)?.view(), count)?;
            left -= count;
        }
        array.finish(columns)
    }
}

impl Bin<'_> {
    fn flush(&mut self) -> Result<()> {
        let waiting = &self.waiting[..std::mem::take(&mut self.filled)];
        dense::values(&mut self.panels.append(waiting.len())?).copy_from_slice(waiting);
        Ok(())
    }
}

impl Packing {
    /// Collective. The matrix that a bin holds.
    fn sorted<'j, T: Element>(self, bin: Array<'j, u8>, shape: [usize; 2]) -> Result<Array<'j, T>> {
        let (mut entries, width) = (bin.job().entries()?, self.place_bytes);
        let (mut rows, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let mut panels = bin.panels().peekable();
        while let Some(panel) = panels.next() {
            let panel = panel?;
            let bytes = panel.view().to_slice().expect("rows have no gaps");
            for record in bytes.chunks_exact(width + size_of::<T>()) {
                let (mut place, mut value) = ([0; 16], [T::default()]);
                place[..width].copy_from_slice(&record[..width]);
                value::bytes_mut(&mut value).copy_from_slice(&record[width..]);
                let place = u128::from_le_bytes(place);
                rows.push((place >> self.column_bits) as i64);
                columns.push((place & ((1 << self.column_bits) - 1)) as i64);
                values.push(value[0]);
            }
            if values.len() * size_of::<i64>() >= LEAST_PANEL_BYTES || panels.peek().is_none() {
                entries.extend(&rows, &columns, &values)?;
                rows.clear();
                columns.clear();
                values.clear();
            }
        }
        drop(panels);
        drop(bin);
        entries.finish(shape)
    }
}

/// Appends the first `count` of `rows`, in panels.
fn append<T: Element>(
    job: &Job,
    array: &mut SparseAppender<T>,
    rows: Csr<T>,
    count: usize,
) -> Result<()> {
    let (mut starts, most) = (&rows.starts[..=count], job.panel_weight());
    while starts.len() > 1 {
        let candidates = &starts[..(starts.len() - 1).min(most)];
        let count = candidates.partition_point(|start| start - starts[0] < most);
        array.append(Csr {
            starts: &starts[..=count],
            ..rows
        })?;
        starts = &starts[count..];
    }
    Ok(())
}
