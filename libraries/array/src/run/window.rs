//! Windows: a slice along each axis of an array. None is empty.
//!
//! An *offset* is an element's place in the row-major order of the whole array.

use std::ops::Range;

use super::copy::{Stride, copy};
use crate::program::{Slice, size};

pub fn all_of(shape: &[usize]) -> Vec<Slice> {
    shape.iter().map(|&length| (0..length).into()).collect()
}

pub fn count(window: &[Slice]) -> usize {
    window.iter().map(|slice| slice.count).product()
}

/// From the least offset to beyond the greatest.
pub fn bounds(window: &[Slice], shape: &[usize]) -> Range<usize> {
    let (mut first, mut last) = (0, 0);
    for (slice, length) in window.iter().zip(shape) {
        let own = slice.bounds();
        (first, last) = (first * length + own.start, last * length + own.end - 1);
    }
    first..last + 1
}

/// Its offsets, if they follow each other.
pub fn run(window: &[Slice], shape: &[usize]) -> Option<Range<usize>> {
    let bounds = bounds(window, shape);
    let ascends = window.iter().all(|own| own.step > 0 || own.count == 1);
    (ascends && bounds.len() == count(window)).then_some(bounds)
}

/// Shows its lines in order, each as its offsets. Trailing axes of one index are part of a line.
pub fn each_line(window: &[Slice], shape: &[usize], visit: &mut dyn FnMut(Slice)) {
    fn below(window: &[Slice], shape: &[usize], base: usize, visit: &mut dyn FnMut(Slice)) {
        let Some((&slice, rest)) = window.split_first() else {
            return visit((base..base + 1).into());
        };
        let stride = size(&shape[1..]);
        if count(rest) == 1 {
            let start = base + slice.start * stride + bounds(rest, &shape[1..]).start;
            let step = slice.step.saturating_mul(stride as isize);
            return visit(Slice::new(start, step, slice.count));
        }
        (0..slice.count).for_each(|k| below(rest, &shape[1..], base + slice.at(k) * stride, visit));
    }
    match run(window, shape) {
        Some(offsets) => visit(offsets.into()),
        None => below(window, shape, 0, visit),
    }
}

/// Lists its offsets.
pub fn list(window: &[Slice], shape: &[usize], mut offsets: &mut [i64]) {
    each_line(window, shape, &mut |line| {
        let own = offsets.split_off_mut(..line.count).expect("there is room");
        let mut offset = line.start as i64;
        for place in own {
            (*place, offset) = (offset, offset.wrapping_add(line.step as i64));
        }
    });
}

/// Shows the part of a window whose offsets lie in `range`, as a few windows with the same steps.
pub fn each_piece(
    window: &[Slice],
    shape: &[usize],
    range: &Range<usize>,
    visit: &mut dyn FnMut(&[Slice]),
) {
    /// `range` counts from the start of the subarray that the axes before `axis` choose.
    fn cut(
        piece: &mut [Slice],
        (shape, axis): (&[usize], usize),
        range: Range<usize>,
        visit: &mut dyn FnMut(&[Slice]),
    ) {
        let (slice, stride) = (piece[axis], size(&shape[axis + 1..]));
        let inside = range.start.div_ceil(stride)..range.end / stride;
        piece[axis] = slice.part(slice.within(&inside));
        if piece[axis].count > 0 {
            visit(piece);
        }
        let (first, last) = (range.start / stride, (range.end - 1) / stride);
        for index in [first].into_iter().chain((last > first).then_some(last)) {
            piece[axis] = slice.part(slice.within(&(index..index + 1)));
            if piece[axis].count > 0 && !inside.contains(&index) {
                let base = index * stride;
                let own = range.start.saturating_sub(base)..stride.min(range.end - base);
                cut(piece, (shape, axis + 1), own, visit);
            }
        }
        piece[axis] = slice;
    }
    let own = bounds(window, shape);
    if range.start <= own.start && own.end <= range.end {
        visit(window);
    } else if range.start < own.end && own.start < range.end {
        cut(&mut window.to_vec(), (shape, 0), range.clone(), visit);
    }
}

/// Memory that holds a window in row-major order, or would if it were all there.
#[derive(Clone, Copy)]
pub struct Holder<'a> {
    pub window: &'a [Slice],
    pub data: *mut u8,
}

impl Holder<'_> {
    /// The address of the first element of `part`.
    pub fn address(self, part: impl Iterator<Item = Slice>, bytes: usize) -> *mut u8 {
        let axes = self.window.iter().zip(part);
        let place = axes.fold(0, |at, (own, part)| {
            at * own.count + own.place_of(part.start)
        });
        self.data.wrapping_add(place.wrapping_mul(bytes))
    }

    /// The stride of a part with this step along `axis`.
    pub fn stride(self, axis: usize, step: isize) -> isize {
        let steps = match self.window[axis].step {
            1 => step,
            own => step / own,
        };
        steps.wrapping_mul(count(&self.window[axis + 1..]) as isize)
    }
}

/// Copies `part` of an array from one holder to another.
///
/// # Safety
/// Both must have all of `part` in memory, and they may not overlap.
pub unsafe fn transfer(part: &[Slice], from: Holder, to: Holder, bytes: usize) {
    let axes = part.iter().enumerate().rev().map(|(axis, slice)| Stride {
        count: slice.count,
        from: from.stride(axis, slice.step),
        to: to.stride(axis, slice.step),
    });
    let [source, target] = [from, to].map(|holder| holder.address(part.iter().copied(), bytes));
    // SAFETY: the strides reach the elements of `part`, and no others.
    unsafe { copy(source, target, axes, bytes) }
}
