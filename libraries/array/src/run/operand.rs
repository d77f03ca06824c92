//! What an instruction gives, and the steps that only move its elements.

use std::ptr;

use alchemist_sdk::Dtype;

use super::copy::{self, Stride};
use super::window::{self, Holder};
use crate::kernel::Block;
use crate::program::{Slice, View};

/// The result of an instruction: its whole window, or one element that stands for it.
#[derive(Clone, Copy)]
pub struct Operand {
    pub data: *mut u8,
    pub count: usize,
    pub dtype: Dtype,
}

impl Operand {
    /// # Safety
    /// It must be valid, and unchanged while the block is used.
    pub unsafe fn block<'a>(self) -> Block<'a> {
        // SAFETY: the caller vouches for it.
        unsafe { Block::from_raw(self.data, self.dtype, self.count) }
    }

    /// Puts all `count` elements at `data`.
    ///
    /// # Safety
    /// It must be valid. `data` must have room, and be its own place or apart from that.
    pub unsafe fn expand(self, data: *mut u8, count: usize) -> Self {
        // SAFETY: the caller vouches for both.
        unsafe {
            if self.count < count {
                copy::fill(self.data, data, count, self.dtype.bytes());
            } else if self.data != data {
                ptr::copy_nonoverlapping(self.data, data, count * self.dtype.bytes());
            }
        }
        Self {
            data,
            count,
            ..self
        }
    }

    /// # Safety
    /// As for `expand`, which it does only if it must.
    pub unsafe fn whole(self, room: *mut u8, count: usize) -> Self {
        match self.count < count {
            // SAFETY: the caller vouches for both.
            true => unsafe { self.expand(room, count) },
            false => self,
        }
    }
}

/// # Safety
/// `from` holds all of `source`, and `to` is apart from it and holds the view's window.
pub unsafe fn arrange(from: Operand, source: &[Slice], axes: &[Option<usize>], to: Holder) {
    let dense = |window: &[Slice], axis: usize| window::count(&window[axis + 1..]) as isize;
    let strides = axes.iter().enumerate().rev().map(|(own, axis)| Stride {
        count: to.window[own].count,
        from: axis.map_or(0, |axis| dense(source, axis)),
        to: dense(to.window, own),
    });
    // SAFETY: an axis of the view has as many indices as the source's that it runs along.
    unsafe { copy::copy(from.data, to.data, strides, from.dtype.bytes()) }
}

/// Gives `out` the base, with `region`, a window of the view, replaced by the value.
///
/// # Safety
/// `out` holds a window that has the region. It is apart from the value, and the base's own place
/// or apart from that.
pub unsafe fn update(base: Operand, value: Operand, region: &[Slice], view: &View, out: Holder) {
    let part = (0..out.window.len()).map(|axis| {
        let (start, along) = (view.start[axis], view.along(axis));
        let moved = along.map_or(0, |(own, step)| step * region[own].start as isize);
        Slice::new((start as isize + moved) as usize, 1, 1)
    });
    let strides = view
        .axes
        .iter()
        .enumerate()
        .rev()
        .map(|(own, axis)| Stride {
            count: region[own].count,
            from: match value.count {
                1 => 0,
                _ => window::count(&region[own + 1..]) as isize,
            },
            to: axis.map_or(0, |(axis, step)| out.stride(axis, step * region[own].step)),
        });
    let (bytes, count) = (value.dtype.bytes(), window::count(out.window));
    let first = out.address(part, bytes);
    let is_run = (strides.clone()).all(|axis| axis.count == 1 || axis.from == axis.to);
    // SAFETY: the strides reach the elements of the region, on either side. A run of them lies
    // within `out`, and the base is as long.
    unsafe {
        if is_run && base.count == count && base.data != out.data {
            let start = first.offset_from_unsigned(out.data);
            let end = start + value.count * bytes;
            ptr::copy_nonoverlapping(base.data, out.data, start);
            ptr::copy_nonoverlapping(base.data.add(end), out.data.add(end), count * bytes - end);
        } else {
            base.expand(out.data, count);
        }
        copy::copy(value.data, first, strides, bytes);
    }
}
