//! Handles to distributed arrays.
//!
//! An [`Array`] may share its memory with others, so it is never written. An [`ArrayMut`] shares
//! with none, and can be converted or output only once it is frozen into an `Array`.

use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::{ptr, slice};

use alchemist_abi as abi;

use crate::element::{Any, Dtype, Element};
use crate::error::{Error, Result, signed, unsigned};
use crate::job::{Job, callback, sized};
use crate::layout::{Cyclic, Layout};

/// An array's type and sizes. It is stored as a matrix: its first axis by all the others.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Info {
    /// The element type.
    pub dtype: Dtype,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// Rows of the whole matrix.
    pub rows: usize,
    /// Columns of the whole matrix.
    pub columns: usize,
    /// `rows`, less the absent ones, which are zero and take no memory.
    pub stored_rows: usize,
    /// Rows on this rank.
    pub local_rows: usize,
    /// Columns on this rank.
    pub local_columns: usize,
    /// How rows and columns are dealt out, if the array is block-cyclic and this rank in its grid.
    pub cyclic: Option<[Cyclic; 2]>,
    /// The entries of the whole array, if it is sparse.
    pub entries: Option<usize>,
    /// The entries on this rank, or 0 if it is dense.
    pub local_entries: usize,
}

/// Read access to this rank's part of an array. Every kind of handle dereferences to one.
pub struct Part<'j, T> {
    pub(crate) job: &'j Job,
    pub(crate) raw: *const abi::alchemist_array,
    pub(crate) column_major: bool,
    info: Info,
    /// False for an argument, which the routine may ask for again.
    owned: bool,
    element: PhantomData<T>,
}

impl<'j, T> Part<'j, T> {
    /// # Safety
    ///
    /// `raw` must be a live array of `job`, which nothing else releases.
    pub(crate) unsafe fn new(
        job: &'j Job,
        raw: *const abi::alchemist_array,
        owned: bool,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the array.
        let (info, column_major) = unsafe { describe(job, raw) }?;
        Ok(Self {
            job,
            raw,
            column_major,
            info,
            owned,
            element: PhantomData,
        })
    }

    /// The call that the array belongs to.
    pub fn job(&self) -> &'j Job {
        self.job
    }

    /// Its type and sizes.
    pub fn info(&self) -> &Info {
        &self.info
    }

    /// The positions in the whole array of `local_row` and of the local rows that follow it
    /// without a gap.
    pub fn positions(&self, local_row: usize) -> Result<Range<usize>> {
        let (local_row, mut row, mut run) = (signed(local_row)?, 0, 0);
        // SAFETY: the array is live, and the last two are places for the results.
        Error::check(unsafe {
            callback!(self.job, position, self.raw, local_row, &mut row, &mut run)
        })?;
        Ok(unsigned(row)..unsigned(row + run))
    }
}

impl<T> Drop for Part<'_, T> {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: the array is live, and this is its only handle.
            unsafe { callback!(self.job, release, self.raw) }
        }
    }
}

/// The array's description, and whether its panels are column-major.
///
/// # Safety
///
/// `array` must be a live array of `job`.
unsafe fn describe(job: &Job, array: *const abi::alchemist_array) -> Result<(Info, bool)> {
    let mut raw = sized!(alchemist_array_info {});
    // SAFETY: the caller vouches for the array, and `raw` carries its size.
    Error::check(unsafe { callback!(job, describe, array, &mut raw) })?;
    let shape = match unsigned(raw.ndim.into()) {
        0 => &[],
        // SAFETY: the server keeps `ndim` lengths there while the array lives.
        ndim => unsafe { slice::from_raw_parts(raw.shape, ndim) },
    };
    let axis = |block, places, place| Cyclic {
        block: unsigned(block),
        places: unsigned(places),
        place: unsigned(place),
    };
    let column_major = raw.layout == abi::ALCHEMIST_BLOCK_CYCLIC;
    let mut dtypes = Dtype::ALL.into_iter();
    let info = Info {
        dtype: (dtypes.find(|&dtype| dtype as i32 == raw.dtype))
            .ok_or_else(|| Error::library("an element type is unknown; rebuild the plugin"))?,
        shape: shape.iter().copied().map(unsigned).collect(),
        rows: unsigned(raw.rows),
        columns: unsigned(raw.columns),
        stored_rows: unsigned(raw.stored_rows),
        local_rows: unsigned(raw.local_rows),
        local_columns: unsigned(raw.local_columns),
        entries: (raw.storage == abi::ALCHEMIST_SPARSE).then(|| unsigned(raw.entries)),
        local_entries: unsigned(raw.local_entries),
        cyclic: (column_major && raw.grid_row >= 0).then(|| {
            [
                axis(raw.row_block, raw.grid_rows, raw.grid_row),
                axis(raw.column_block, raw.grid_columns, raw.grid_column),
            ]
        }),
    };
    Ok((info, column_major))
}

/// A read-only array. Convert an argument to fix its element type and layout.
pub struct Array<'j, T = Any> {
    pub(crate) part: Part<'j, T>,
    pub(crate) transposed: bool,
}

impl<T> Array<'_, T> {
    /// Whether the client passed this argument's transpose. See
    /// [`Parameter::takes_transposed`](crate::Parameter::takes_transposed).
    pub fn is_transposed(&self) -> bool {
        self.transposed
    }

    /// Fails unless row i of this argument is known to belong with row i of `other`.
    pub fn check_paired<U>(&self, other: &Array<'_, U>) -> Result<()> {
        // SAFETY: both arrays are live.
        Error::check(unsafe { callback!(self.job, check_paired, self.raw, other.raw) })
    }
}

impl<'j, T> Array<'j, T> {
    /// The same array with its element type left open, for code that takes an argument.
    pub fn untyped(mut self) -> Array<'j> {
        let part = Part {
            job: self.part.job,
            raw: self.part.raw,
            column_major: self.part.column_major,
            info: self.part.info.clone(),
            owned: std::mem::take(&mut self.part.owned),
            element: PhantomData,
        };
        Array {
            part,
            transposed: self.transposed,
        }
    }
}

impl<'j, T> From<Part<'j, T>> for Array<'j, T> {
    fn from(part: Part<'j, T>) -> Self {
        let transposed = false;
        Self { part, transposed }
    }
}

impl<'j, T> Deref for Array<'j, T> {
    type Target = Part<'j, T>;

    fn deref(&self) -> &Self::Target {
        &self.part
    }
}

/// An array that may be written.
pub struct ArrayMut<'j, T>(pub(crate) Part<'j, T>);

impl<'j, T> ArrayMut<'j, T> {
    /// Ends the writing, so that the array can be converted or output.
    pub fn freeze(self) -> Array<'j, T> {
        self.0.into()
    }
}

impl<'j, T> Deref for ArrayMut<'j, T> {
    type Target = Part<'j, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// An array to which each rank adds its own rows. Once it is converted, given keys or output, they
/// are in rank order, and have been evened out if the shares were very unequal.
pub struct Appender<'j, T>(pub(crate) Part<'j, T>);

impl<'j, T> Appender<'j, T> {
    /// Ends the appending. The [`Info`] of the result counts only this rank's rows.
    pub fn freeze(mut self) -> Result<Array<'j, T>> {
        // SAFETY: the array is live.
        (self.0.info, _) = unsafe { describe(self.0.job, self.0.raw) }?;
        Ok(ArrayMut(self.0).freeze())
    }
}

impl Job {
    /// Collective. Makes an array of zeros.
    pub fn zeros<T: Element>(&self, shape: &[usize], layout: Layout) -> Result<ArrayMut<'_, T>> {
        self.create(T::DTYPE, shape, layout)
    }

    /// Runs a collective callback that gives an array.
    ///
    /// # Safety
    ///
    /// If `call` succeeds, it must have given a new handle to an array of `T`.
    pub(crate) unsafe fn made<T>(
        &self,
        call: impl FnOnce(*mut *const abi::alchemist_array) -> abi::alchemist_status,
    ) -> Result<Part<'_, T>> {
        let mut raw = ptr::null();
        self.collectively(|| call(&mut raw))?;
        // SAFETY: the caller vouches for the handle.
        unsafe { Part::new(self, raw, true) }
    }

    /// Collective. Makes an array with no rows yet, whose other axes are `row_shape`.
    pub fn appender<T: Element>(&self, row_shape: &[usize]) -> Result<Appender<'_, T>> {
        let layout = Layout::of_kind(abi::ALCHEMIST_APPENDED);
        Ok(Appender(self.zeros(&[&[0], row_shape].concat(), layout)?.0))
    }
}

/// The server refuses too many dimensions, with its own message.
pub(crate) fn raw_shape(shape: &[usize]) -> Result<(i32, Vec<i64>)> {
    let lengths = shape.iter().copied().map(signed).collect::<Result<_>>()?;
    Ok((i32::try_from(shape.len()).unwrap_or(i32::MAX), lengths))
}
