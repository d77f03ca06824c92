//! Asking the server for an array in another layout, element type, storage or shape.

use alchemist_abi as abi;

use crate::array::{Array, ArrayMut, Part, raw_shape};
use crate::element::Element;
use crate::error::Result;
use crate::job::{Job, callback};
use crate::layout::Layout;

/// A conversion that has yet to run. See [`Array::convert`].
#[must_use]
pub struct Conversion<'a, 'j> {
    job: &'j Job,
    source: *const abi::alchemist_array,
    dtype: i32,
    layout: Layout<'a>,
    flags: i32,
}

impl<'j, T> Array<'j, T> {
    /// Prepares to give this array in `layout`: as its own element type, `f32` or `f64`. The result
    /// is dense unless [`Conversion::sparse`] is asked for.
    pub fn convert<'a>(&'a self, layout: Layout<'a>) -> Conversion<'a, 'j> {
        Conversion {
            job: self.job,
            source: self.raw,
            dtype: self.info().dtype as i32,
            layout,
            flags: 0,
        }
    }

    /// Collective. The same elements, in row-major order, in another shape and in rows. If the
    /// first axis keeps its length, the result shares this array's memory and keys.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        let (job, (ndim, shape)) = (self.job, raw_shape(shape)?);
        // SAFETY: the array is live, `shape` has at least `ndim` lengths, and the result has the
        // element type of `self`.
        unsafe {
            job.made(|result| callback!(job, reshape, self.raw, ndim, shape.as_ptr(), result))
        }
        .map(Array::from)
    }
}

impl<'j> Conversion<'_, 'j> {
    /// Whether to number the stored rows from 0, as if the absent ones did not exist. Otherwise
    /// every layout but rows holds zeros for them.
    pub fn stored_rows(self, enable: bool) -> Self {
        self.with(abi::ALCHEMIST_STORED_ROWS, enable)
    }

    /// Whether to swap rows and columns, after the above.
    pub fn transposed(self, enable: bool) -> Self {
        self.with(abi::ALCHEMIST_TRANSPOSE, enable)
    }

    /// Whether the result is sparse, whatever the source is. A change of storage may even out rows
    /// that the layout would leave where they are.
    pub fn sparse(mut self, enable: bool) -> Self {
        self.layout.raw.storage = if enable { abi::ALCHEMIST_SPARSE } else { 0 };
        self
    }

    /// Collective. Gives a read-only result, which shares the source's memory if nothing moves.
    pub fn shared<T: Element>(self) -> Result<Array<'j, T>> {
        self.run(T::DTYPE as i32).map(Array::from)
    }

    /// Collective. As [`Self::shared`], in the source's element type.
    pub fn untyped(self) -> Result<Array<'j>> {
        let dtype = self.dtype;
        self.run(dtype).map(Array::from)
    }

    /// Collective. Gives a copy that may be written.
    pub fn writable<T: Element>(self) -> Result<ArrayMut<'j, T>> {
        let copy = self.with(abi::ALCHEMIST_WRITABLE, true);
        copy.run(T::DTYPE as i32).map(ArrayMut)
    }

    fn with(mut self, flag: i32, enable: bool) -> Self {
        self.flags = self.flags & !flag | if enable { flag } else { 0 };
        self
    }

    /// `T` is `Any`, or the type that `dtype` names.
    fn run<T>(self, dtype: i32) -> Result<Part<'j, T>> {
        let (job, source, layout, flags) = (self.job, self.source, &self.layout.raw, self.flags);
        let dtype = Some(dtype)
            .filter(|&wanted| wanted != self.dtype)
            .unwrap_or(0);
        // SAFETY: `self` borrows the source, the layout borrows the array that it names, and the
        // server gives the result the element type `T`.
        unsafe { job.made(|result| callback!(job, convert, source, layout, dtype, flags, result)) }
    }
}
