//! Copies between strided layouts.

use std::ptr;

use crate::program::MOST_AXES;

/// A line shorter than this costs more to start than to copy.
const SHORT: usize = 8;

/// One axis of a copy. Strides are in elements.
#[derive(Clone, Copy, Default)]
pub struct Stride {
    pub count: usize,
    pub from: isize,
    pub to: isize,
}

/// Copies elements of `bytes` bytes. The innermost axis comes first, and none is empty.
///
/// # Safety
/// Every element that the strides reach must be aligned and valid, and none may be on both sides.
pub unsafe fn copy(from: *const u8, to: *mut u8, axes: impl Iterator<Item = Stride>, bytes: usize) {
    let lone = Stride {
        count: 1,
        from: 1,
        to: 1,
    };
    let (mut merged, mut used) = ([lone; MOST_AXES], 0usize);
    for axis in axes.filter(|axis| axis.count > 1) {
        let continues = |inner: &&mut Stride| {
            let count = inner.count as isize;
            (axis.from, axis.to) == (inner.from * count, inner.to * count)
        };
        match merged[..used].last_mut().filter(continues) {
            Some(inner) => inner.count *= axis.count,
            None => (merged[used], used) = (axis, used + 1),
        }
    }
    let [inner, outer] = [merged[0], merged[1]];
    if inner.count < SHORT && outer.count > inner.count && !repeats_line(inner, outer) {
        merged.swap(0, 1);
    }
    let axes = &merged[..used.max(2)];
    // SAFETY: these are the caller's elements, in another order.
    unsafe {
        match bytes {
            8 => nest::<u64>(from.cast(), to.cast(), axes),
            4 => nest::<u32>(from.cast(), to.cast(), axes),
            _ => nest::<u8>(from, to, axes),
        }
    }
}

/// Sets `count` elements to the one at `from`, which may be among them.
///
/// # Safety
/// All must be aligned and valid.
pub unsafe fn fill(from: *const u8, to: *mut u8, count: usize, bytes: usize) {
    let (mut word, axis) = (
        0u64,
        Stride {
            count,
            from: 0,
            to: 1,
        },
    );
    let word = (&raw mut word).cast();
    // SAFETY: the caller vouches for the elements, and a word has room for one.
    unsafe {
        ptr::copy_nonoverlapping(from, word, bytes);
        copy(word, to, [axis].into_iter(), bytes);
    }
}

fn repeats_line(inner: Stride, outer: Stride) -> bool {
    (inner.to, outer.from, outer.to) == (1, 0, inner.count as isize)
}

/// # Safety
/// As for [`copy`]. There are at least two axes.
unsafe fn nest<T: Copy>(from: *const T, to: *mut T, axes: &[Stride]) {
    let (&outer, rest) = axes.split_last().expect("there is an axis");
    // SAFETY: every pointer is to an element that the strides reach.
    unsafe {
        if let &[inner] = rest
            && repeats_line(inner, outer)
        {
            line(from, to, inner);
            let (mut done, all) = (inner.count, inner.count * outer.count);
            while done < all {
                ptr::copy_nonoverlapping(to, to.add(done), done.min(all - done));
                done *= 2;
            }
            return;
        }
        let (mut from, mut to) = (from, to);
        for _ in 0..outer.count {
            match rest {
                &[inner] => line(from, to, inner),
                _ => nest(from, to, rest),
            }
            (from, to) = (
                from.wrapping_offset(outer.from),
                to.wrapping_offset(outer.to),
            );
        }
    }
}

/// # Safety
/// As for [`copy`].
#[inline]
unsafe fn line<T: Copy>(mut from: *const T, mut to: *mut T, axis: Stride) {
    // SAFETY: every pointer that is used is to an element that the strides reach.
    unsafe {
        match (axis.from, axis.to) {
            (1, 1) => ptr::copy_nonoverlapping(from, to, axis.count),
            (0, 1) => std::slice::from_raw_parts_mut(to, axis.count).fill(*from),
            (-1, 1) => (0..axis.count).for_each(|k| *to.add(k) = *from.sub(k)),
            _ => {
                for _ in 0..axis.count {
                    *to = *from;
                    (from, to) = (from.wrapping_offset(axis.from), to.wrapping_offset(axis.to));
                }
            }
        }
    }
}
