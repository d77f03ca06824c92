//! Arrays whose element type is a value, for code that has one body for all types.

use std::slice;

use crate::array::{ArrayMut, Part, raw_shape};
use crate::element::{Any, Dtype};
use crate::error::{Result, unsigned};
use crate::job::{Job, callback};
use crate::layout::Layout;
use crate::panel::{Intent, Pin};
use crate::sparse::Indices;

/// Consecutive local rows of either storage, which stay in memory until this is dropped.
pub struct RawPanel<'a>(Pin<'a>);

impl RawPanel<'_> {
    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.0.rows()
    }

    /// The first value, or the first entry's. It is aligned for the element type.
    pub fn data(&self) -> *mut u8 {
        self.0.raw.data.cast()
    }

    /// The starts and indices of [`Csr`](crate::Csr), if the array is sparse.
    pub fn pattern(&self) -> Option<(&[usize], Indices<'_>)> {
        (!self.0.raw.starts.is_null()).then(|| self.0.pattern())
    }
}

impl Pin<'_> {
    /// The panel must be sparse.
    pub(crate) fn pattern(&self) -> (&[usize], Indices<'_>) {
        let (indices, entries) = (self.raw.indices, unsigned(self.raw.entries));
        // SAFETY: the pin keeps so many of each in place, aligned, and nothing writes them.
        unsafe {
            let indices = match self.raw.index_bytes {
                4 => Indices::Narrow(slice::from_raw_parts(indices.cast(), entries)),
                _ => Indices::Wide(slice::from_raw_parts(indices.cast(), entries)),
            };
            let starts = slice::from_raw_parts(self.raw.starts.cast(), self.rows() + 1);
            (starts, indices)
        }
    }
}

impl<T> Part<'_, T> {
    /// Pins the rows from `local_row` to the end of their panel, to be read.
    pub fn raw_panel(&self, local_row: usize) -> Result<RawPanel<'_>> {
        (self.pin(local_row, self.is_sparse(), Intent::Read)).map(RawPanel)
    }
}

impl<T> ArrayMut<'_, T> {
    /// As [`Part::raw_panel`], to be written. The caller keeps its writes apart from other uses.
    pub fn raw_panel_mut(&self, local_row: usize) -> Result<RawPanel<'_>> {
        (self.pin(local_row, self.is_sparse(), Intent::Write)).map(RawPanel)
    }
}

impl Job {
    /// Collective. As [`Job::zeros`].
    pub fn untyped_zeros(
        &self,
        dtype: Dtype,
        shape: &[usize],
        layout: Layout,
    ) -> Result<ArrayMut<'_, Any>> {
        self.create(dtype, shape, layout)
    }

    /// `T` is `Any`, or the type that `dtype` names.
    pub(crate) fn create<T>(
        &self,
        dtype: Dtype,
        shape: &[usize],
        layout: Layout,
    ) -> Result<ArrayMut<'_, T>> {
        let ((ndim, shape), dtype, layout) = (raw_shape(shape)?, dtype as i32, &layout.raw);
        // SAFETY: `shape` has at least `ndim` lengths, the layout borrows the array that it names,
        // and the result is a new array of `T`.
        unsafe {
            self.made(|result| callback!(self, create, dtype, ndim, shape.as_ptr(), layout, result))
        }
        .map(ArrayMut)
    }
}
