//! Access to a sparse array's entries, a pinned panel at a time.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

use crate::array::{ArrayMut, Part};
use crate::element::Element;
use crate::error::{Result, unsigned};
use crate::panel::{Intent, Pin, in_turn};

const _: () = assert!(
    size_of::<usize>() == size_of::<i64>(),
    "starts are read as usize"
);

/// Compressed rows. Row i has the entries `starts[i]..starts[i + 1]` of `indices` and `values`.
///
/// In the view of a panel, each row's indices strictly ascend and are below the array's `columns`.
#[derive(Clone, Copy, Debug)]
pub struct Csr<'a, T> {
    /// One more than there are rows.
    pub starts: &'a [usize],
    /// The column of each entry.
    pub indices: Indices<'a>,
    /// The value of each entry.
    pub values: &'a [T],
}

/// Column indices. A panel's are narrow if its array has at most 2³¹ columns.
#[derive(Clone, Copy, Debug)]
pub enum Indices<'a> {
    /// Four bytes each.
    Narrow(&'a [u32]),
    /// Eight bytes each.
    Wide(&'a [u64]),
}

mod sealed {
    pub trait Unsigned {}
    impl Unsigned for u32 {}
    impl Unsigned for u64 {}
}

/// An index of either size, for a kernel that is generic over them.
pub trait Index: sealed::Unsigned + Copy + Send + Sync {
    /// The column.
    fn get(self) -> usize;
}

impl Index for u32 {
    #[inline]
    fn get(self) -> usize {
        self as usize
    }
}

impl Index for u64 {
    #[inline]
    fn get(self) -> usize {
        self as usize
    }
}

impl Indices<'_> {
    /// The column of an entry.
    #[inline]
    pub fn get(self, entry: usize) -> usize {
        match self {
            Self::Narrow(indices) => indices[entry].get(),
            Self::Wide(indices) => indices[entry].get(),
        }
    }
}

impl<T: Copy> Csr<'_, T> {
    /// How many rows there are.
    pub fn rows(self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    /// Some of the rows.
    pub fn slice(self, rows: Range<usize>) -> Self {
        let starts = &self.starts[rows.start..=rows.end];
        Self { starts, ..self }
    }

    /// Where the entries of all the rows lie in `indices` and `values`.
    pub fn entries(self) -> Range<usize> {
        self.starts[0]..self.starts[self.rows()]
    }

    /// The column and the value of each entry in row `i`.
    pub fn row(self, i: usize) -> impl ExactSizeIterator<Item = (usize, T)> + Clone {
        (self.starts[i]..self.starts[i + 1])
            .map(move |entry| (self.indices.get(entry), self.values[entry]))
    }
}

/// Consecutive local rows of a sparse array, which stay in memory until this is dropped.
pub struct SparsePanel<'a, T> {
    pin: Pin<'a>,
    values: PhantomData<&'a [T]>,
}

impl<T> SparsePanel<'_, T> {
    /// The entries.
    pub fn view(&self) -> Csr<'_, T> {
        let ((starts, indices), raw) = (self.pin.pattern(), &self.pin.raw);
        // SAFETY: the pin keeps so many in place, aligned. The panel borrows its array, so nothing
        // writes the values meanwhile.
        let values = unsafe { slice::from_raw_parts(raw.data.cast(), unsigned(raw.entries)) };
        Csr {
            starts,
            indices,
            values,
        }
    }
}

/// A [`SparsePanel`] whose values may be written.
pub struct SparsePanelMut<'a, T>(SparsePanel<'a, T>);

impl<T> SparsePanelMut<'_, T> {
    /// The entries.
    pub fn view(&self) -> Csr<'_, T> {
        self.0.view()
    }

    /// The values of [`Self::view`].
    pub fn values_mut(&mut self) -> &mut [T] {
        let raw = &self.0.pin.raw;
        // SAFETY: the pin keeps them in place. The array shares its values with no other, and this
        // panel holds the only borrow of them.
        unsafe { slice::from_raw_parts_mut(raw.data.cast(), unsigned(raw.entries)) }
    }
}

impl<T> Part<'_, T> {
    /// Whether it is stored as entries, and is read through [`Part::sparse_panels`].
    pub fn is_sparse(&self) -> bool {
        self.info().entries.is_some()
    }
}

impl<T: Element> Part<'_, T> {
    /// As [`Part::panel`], for a sparse array. Unless `local_row` is the first of its panel, the
    /// view's starts may begin above 0.
    pub fn sparse_panel(&self, local_row: usize) -> Result<SparsePanel<'_, T>> {
        let (pin, values) = (self.pin(local_row, true, Intent::Read)?, PhantomData);
        Ok(SparsePanel { pin, values })
    }

    /// Pins the local panels of a sparse array in turn.
    pub fn sparse_panels(&self) -> impl Iterator<Item = Result<SparsePanel<'_, T>>> {
        let values = PhantomData;
        in_turn(self, true, Intent::Read).map(move |pin| Ok(SparsePanel { pin: pin?, values }))
    }
}

impl<T: Element> ArrayMut<'_, T> {
    /// As [`Part::sparse_panels`], for writing the values. No two of them overlap.
    pub fn sparse_panels_mut(&mut self) -> impl Iterator<Item = Result<SparsePanelMut<'_, T>>> {
        let (pins, values) = (in_turn(&self.0, true, Intent::Write), PhantomData);
        pins.map(move |pin| Ok(SparsePanelMut(SparsePanel { pin: pin?, values })))
    }
}
