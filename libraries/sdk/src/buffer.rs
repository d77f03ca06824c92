//! Workspace within the memory budget.

use std::ops::{Deref, DerefMut};
use std::{ptr, slice};

use crate::element::Element;
use crate::error::{Error, Result};
use crate::job::{Job, callback};

/// A slice of workspace that counts against the rank's budget until it is dropped.
pub struct Buffer<'j, T> {
    job: &'j Job,
    data: *mut T,
    length: usize,
}

impl Job {
    /// Allocates `length` zeros.
    pub fn buffer<T: Element>(&self, length: usize) -> Result<Buffer<'_, T>> {
        // An empty slice needs an address too.
        let bytes = (length.max(1) as u64).saturating_mul(size_of::<T>() as u64);
        let mut memory = ptr::null_mut();
        // SAFETY: `memory` is a place for the result.
        Error::check(unsafe { callback!(self, allocate, bytes, &mut memory) })?;
        Ok(Buffer {
            job: self,
            data: memory.cast(),
            length,
        })
    }
}

impl<T: Element> Buffer<'_, T> {
    /// Makes it at least `length` long. If it must grow, it becomes all zeros.
    pub fn grow(&mut self, length: usize) -> Result<()> {
        if self.length < length {
            // The old memory goes first, so that the budget need not hold both.
            *self = self.job.buffer(0)?;
            *self = self.job.buffer(length)?;
        }
        Ok(())
    }
}

impl<T> Deref for Buffer<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the memory is ours alone, aligned, and initialised: zeros are an `Element`.
        unsafe { slice::from_raw_parts(self.data, self.length) }
    }
}

impl<T> DerefMut for Buffer<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and the borrow is exclusive.
        unsafe { slice::from_raw_parts_mut(self.data, self.length) }
    }
}

impl<T> Drop for Buffer<'_, T> {
    fn drop(&mut self) {
        // SAFETY: the memory came from `allocate`, and no borrow of it is left.
        unsafe { callback!(self.job, deallocate, self.data.cast()) }
    }
}
