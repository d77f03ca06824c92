//! The loops that apply a function of numbers to blocks.
//!
//! Rust never fuses a product with a sum unasked, so they give the same bits on every processor.

use alchemist_dense::vectorised;
use alchemist_sdk::Element;

use super::block::{Block, BlockMut};

/// The `Kernel` of a function of one or two `$T`s, in vector instructions.
macro_rules! vector_kernel {
    (|$x:ident: $T:ty| -> $R:ty $body:block) => {
        $crate::kernel::Kernel::new::<$R>(1, |operands, out| {
            $crate::kernel::loops::map(operands[0].values(), out.values(), |$x: $T| -> $R {
                $body
            });
            Ok(())
        })
    };
    (|$a:ident: $T:ty, $b:ident| -> $R:ty $body:block) => {
        $crate::kernel::Kernel::new::<$R>(2, |operands, out| {
            $crate::kernel::loops::zip(operands, out, |$a: $T, $b: $T| -> $R { $body });
            Ok(())
        })
    };
}
pub(super) use vector_kernel;

/// The `Kernel` of a function of two `$T`s that has no vector form. These share one loop.
macro_rules! scalar_kernel {
    ($T:ty, $function:expr) => {
        $crate::kernel::Kernel::new::<$T>(2, |operands, out| {
            $crate::kernel::loops::zip_calling::<$T>(operands, out, $function);
            Ok(())
        })
    };
}
pub(super) use scalar_kernel;

pub fn map<T: Copy, R>(values: &[T], out: &mut [R], function: impl Fn(T) -> R) {
    vectorised(
        #[inline(always)]
        || {
            for (out, &x) in out.iter_mut().zip(values) {
                *out = function(x);
            }
        },
    )
}

/// At most one of the two `operands` is a scalar.
pub fn zip<T: Element, R: Element>(
    operands: &[Block],
    out: BlockMut,
    function: impl Fn(T, T) -> R,
) {
    let (a, b, out) = (operands[0].values(), operands[1].values(), out.values());
    if operands[0].is_scalar() {
        let a = a[0];
        map(b, out, move |b| function(a, b))
    } else if operands[1].is_scalar() {
        let b = b[0];
        map(a, out, move |a| function(a, b))
    } else {
        map_pairs(a, b, out, function)
    }
}

pub fn map_pairs<A: Copy, B: Copy, R>(
    a: &[A],
    b: &[B],
    out: &mut [R],
    function: impl Fn(A, B) -> R,
) {
    vectorised(
        #[inline(always)]
        || {
            for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
                *out = function(a, b);
            }
        },
    )
}

#[inline(never)]
pub fn zip_calling<T: Element>(operands: &[Block], out: BlockMut, function: fn(T, T) -> T) {
    let [(a, a_step), (b, b_step)] =
        [operands[0], operands[1]].map(|x| (x.values(), usize::from(!x.is_scalar())));
    for (index, out) in out.values().iter_mut().enumerate() {
        *out = function(a[index * a_step], b[index * b_step]);
    }
}

/// `where`: the second operand where the first is true, else the third.
pub fn select<T: Element>(operands: &[Block], out: BlockMut) {
    let (mask, out) = (operands[0].values::<u8>(), out.values::<T>());
    if operands[0].is_scalar() {
        let chosen = operands[if mask[0] != 0 { 1 } else { 2 }];
        return match chosen.is_scalar() {
            true => out.fill(chosen.values()[0]),
            false => out.copy_from_slice(chosen.values()),
        };
    }
    let (yes, no) = (operands[1].values::<T>(), operands[2].values::<T>());
    let pick = |mask: u8, yes: T, no: T| std::hint::select_unpredictable(mask != 0, yes, no);
    match (operands[1].is_scalar(), operands[2].is_scalar()) {
        (true, true) => {
            let (yes, no) = (yes[0], no[0]);
            map(mask, out, move |mask| pick(mask, yes, no))
        }
        (true, false) => {
            let yes = yes[0];
            map_pairs(mask, no, out, move |mask, no| pick(mask, yes, no))
        }
        (false, true) => {
            let no = no[0];
            map_pairs(mask, yes, out, move |mask, yes| pick(mask, yes, no))
        }
        (false, false) => vectorised(
            #[inline(always)]
            || {
                for (((out, &mask), &yes), &no) in out.iter_mut().zip(mask).zip(yes).zip(no) {
                    *out = pick(mask, yes, no);
                }
            },
        ),
    }
}
