//! Slices whose element type is a value.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

use alchemist_sdk::{Dtype, Element};

use super::number::{Number, by_dtype};

/// A `&[T]`.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    data: *const u8,
    len: usize,
    dtype: Dtype,
    is_scalar: bool,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: it stands for a shared slice of plain numbers.
unsafe impl Send for Block<'_> {}
// SAFETY: as above.
unsafe impl Sync for Block<'_> {}

impl<'a> Block<'a> {
    pub fn new<T: Element>(values: &'a [T]) -> Self {
        // SAFETY: the parts are those of a slice.
        unsafe { Self::from_raw(values.as_ptr().cast(), T::DTYPE, values.len()) }
    }

    /// The first `len` elements of untyped room.
    #[inline]
    pub fn in_words(words: &'a [i64], dtype: Dtype, len: usize) -> Self {
        assert!(len * dtype.bytes() <= size_of_val(words));
        // SAFETY: they fit, no element needs more alignment, and any bits are an element.
        unsafe { Self::from_raw(words.as_ptr().cast(), dtype, len) }
    }

    /// # Safety
    /// `data` is aligned, and `len` elements there can be read and are not written during `'a`.
    #[inline]
    pub unsafe fn from_raw(data: *const u8, dtype: Dtype, len: usize) -> Self {
        Self {
            data,
            len,
            dtype,
            is_scalar: false,
            borrow: PhantomData,
        }
    }

    #[inline]
    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len);
        let data = self.data.wrapping_add(range.start * self.dtype.bytes());
        // SAFETY: the range lies within this block.
        unsafe { Self::from_raw(data, self.dtype, range.len()) }
    }

    #[inline]
    pub fn values<T: Element>(self) -> &'a [T] {
        assert!(self.dtype == T::DTYPE);
        // SAFETY: the block was made of such a slice.
        unsafe { slice::from_raw_parts(self.data.cast(), self.len) }
    }

    /// Whether it is all zeros, of either sign.
    pub fn is_zero(self) -> bool {
        by_dtype!(self.dtype, T => !self.values::<T>().iter().any(|value| value.is_true()))
    }

    /// The first element, as an operand that stands for every element of the result.
    #[inline]
    pub fn scalar(self) -> Self {
        Self {
            is_scalar: true,
            ..self.slice(0..1)
        }
    }

    #[inline]
    pub(super) fn address(&self) -> *const u8 {
        self.data
    }

    #[inline]
    pub(super) fn is_scalar(&self) -> bool {
        self.is_scalar
    }
}

/// A `&mut [T]`.
pub struct BlockMut<'a>(Block<'a>, PhantomData<&'a mut [u8]>);

impl<'a> BlockMut<'a> {
    pub fn new<T: Element>(values: &'a mut [T]) -> Self {
        // SAFETY: the parts are those of an exclusive slice.
        unsafe { Self::from_raw(values.as_mut_ptr().cast(), T::DTYPE, values.len()) }
    }

    /// The first `len` elements of untyped room.
    #[inline]
    pub fn in_words(words: &'a mut [i64], dtype: Dtype, len: usize) -> Self {
        assert!(len * dtype.bytes() <= size_of_val(words));
        // SAFETY: they fit, no element needs more alignment, and any bits are an element.
        unsafe { Self::from_raw(words.as_mut_ptr().cast(), dtype, len) }
    }

    /// # Safety
    /// `data` is aligned, and nothing else touches the `len` elements there during `'a`.
    #[inline]
    pub unsafe fn from_raw(data: *mut u8, dtype: Dtype, len: usize) -> Self {
        // SAFETY: the caller promises more than that needs.
        Self(unsafe { Block::from_raw(data, dtype, len) }, PhantomData)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len
    }

    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        Self(self.0.slice(range), PhantomData)
    }

    #[inline]
    pub fn values<T: Element>(self) -> &'a mut [T] {
        assert!(self.0.dtype == T::DTYPE);
        // SAFETY: the block was made of such a slice, and is given up for it.
        unsafe { slice::from_raw_parts_mut(self.0.data.cast_mut().cast(), self.0.len) }
    }

    #[inline]
    pub fn reborrow(&mut self) -> BlockMut<'_> {
        BlockMut(self.0, PhantomData)
    }

    #[inline]
    pub fn as_block(&self) -> Block<'_> {
        self.0
    }
}
