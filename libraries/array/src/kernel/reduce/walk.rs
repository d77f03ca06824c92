//! The orders in which a reduction reads a piece of a block.
//!
//! Each keeps several independent partial results, which the compiler puts in vector registers. A
//! reduction is written once, as one or more folds, and a piece is small enough to stay in the
//! first-level cache between them.

/// The elements of `N` cells, equally many of each.
pub trait Walk<T, const N: usize>: Copy {
    /// The elements in a cell: at least one.
    fn len(self) -> usize;

    /// The first element of each cell.
    fn heads(self) -> [T; N];

    /// For each cell, folds `step(partial, element, cell, index)` over its elements in any order.
    /// Partial results start as `identity`, and are combined by `join`.
    fn fold<A: Copy>(
        self,
        identity: A,
        step: impl Fn(A, T, usize, u32) -> A,
        join: impl Fn(A, A) -> A,
    ) -> [A; N];
}

/// One element.
#[derive(Clone, Copy)]
pub struct Single<T>(pub T);

impl<T: Copy> Walk<T, 1> for Single<T> {
    #[inline(always)]
    fn len(self) -> usize {
        1
    }

    #[inline(always)]
    fn heads(self) -> [T; 1] {
        [self.0]
    }

    #[inline(always)]
    fn fold<A: Copy>(
        self,
        identity: A,
        step: impl Fn(A, T, usize, u32) -> A,
        _: impl Fn(A, A) -> A,
    ) -> [A; 1] {
        [step(identity, self.0, 0, 0)]
    }
}

/// Four AVX registers of doubles, which hide the latency of an addition.
pub const LANES: usize = 16;

/// One cell, whose elements are side by side.
#[derive(Clone, Copy)]
pub struct Run<'a, T>(pub &'a [T]);

impl<T: Copy> Walk<T, 1> for Run<'_, T> {
    #[inline(always)]
    fn len(self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn heads(self) -> [T; 1] {
        [self.0[0]]
    }

    #[inline(always)]
    fn fold<A: Copy>(
        self,
        identity: A,
        step: impl Fn(A, T, usize, u32) -> A,
        join: impl Fn(A, A) -> A,
    ) -> [A; 1] {
        let (rows, rest) = self.0.as_chunks::<LANES>();
        let (mut lanes, mut index) = ([identity; LANES], 0_u32);
        for row in rows {
            for lane in 0..LANES {
                lanes[lane] = step(lanes[lane], row[lane], 0, index | lane as u32);
            }
            index = index.wrapping_add(LANES as u32);
        }
        // Seeing the joins, the compiler would shape the loop's vectors after them, two lanes wide.
        let mut lanes = std::hint::black_box(lanes);
        for half in [8, 4, 2, 1] {
            for lane in 0..half {
                lanes[lane] = join(lanes[lane], lanes[lane + half]);
            }
        }
        let mut tail = identity;
        for (offset, &x) in rest.iter().enumerate() {
            tail = step(tail, x, 0, index | offset as u32);
        }
        [join(lanes[0], tail)]
    }
}

/// A cache line of doubles.
pub const STRIP: usize = 8;

/// `STRIP` neighbouring columns of `rows` rows that are `stride` apart.
#[derive(Clone, Copy)]
pub struct Strip<'a, T> {
    values: &'a [T],
    rows: usize,
    stride: usize,
}

impl<'a, T> Strip<'a, T> {
    #[inline(always)]
    pub fn new(values: &'a [T], rows: usize, stride: usize) -> Self {
        let reach = (rows.checked_sub(1)).and_then(|last| last.checked_mul(stride));
        assert!(values[reach.expect("a strip has a row")..].len() >= STRIP);
        Self {
            values,
            rows,
            stride,
        }
    }
}

impl<T: Copy> Walk<T, STRIP> for Strip<'_, T> {
    #[inline(always)]
    fn len(self) -> usize {
        self.rows
    }

    #[inline(always)]
    fn heads(self) -> [T; STRIP] {
        *self.values.first_chunk().expect("a strip has a row")
    }

    #[inline(always)]
    fn fold<A: Copy>(
        self,
        identity: A,
        step: impl Fn(A, T, usize, u32) -> A,
        _: impl Fn(A, A) -> A,
    ) -> [A; STRIP] {
        let mut cells = [identity; STRIP];
        for index in 0..self.rows {
            let start = index.wrapping_mul(self.stride);
            // SAFETY: `new` saw that the last row ends within `values`.
            let row = unsafe { &*self.values.as_ptr().add(start).cast::<[T; STRIP]>() };
            for cell in 0..STRIP {
                cells[cell] = step(cells[cell], row[cell], cell, index as u32);
            }
        }
        std::hint::black_box(cells)
    }
}

/// `std::array::from_fn`, but sure to be inlined, and so compiled for its caller's instructions.
#[inline(always)]
pub fn each<A: Copy, const N: usize>(value: impl Fn(usize) -> A) -> [A; N] {
    let mut all = [value(0); N];
    for (cell, place) in all.iter_mut().enumerate().skip(1) {
        *place = value(cell);
    }
    all
}
