//! This rank's term of Aᵀ(A X), in one pass over its rows, which its threads share.

use std::ops::Range;

use alchemist_sdk::Result;
use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2};

use super::kernel::{self, BLOCK, GROUP, Product, Row, Rows};
use super::linear::{Adjustment, Linear};
use crate::long_sum::compensate;
use crate::matrix::Matrix;
use crate::native::Scalar;
use crate::together::share;
use crate::{ranges, rows};

/// Rows that are added in the plain way before the sum is compensated.
const PLAIN_ROWS: usize = 27 * GROUP;
/// Elements of A that a thread takes at a time: some milliseconds, so that starting it costs
/// little, and a cancellation is heard soon.
const ELEMENTS_FOR_A_THREAD: usize = 1 << 23;

/// How many threads a pass over this rank's rows is worth.
pub(super) fn threads<T: Scalar>(a: &Linear<T>) -> usize {
    let elements = a.stored().info().local_rows * a.shape().1;
    (a.job().threads()).min(1 + 16 * elements / ELEMENTS_FOR_A_THREAD)
}

pub struct Fused<'j, T> {
    /// Xᵀ, and after a pass the transposed result.
    x: Matrix<'j, T>,
    /// For each thread, its sum and the part that is yet to be added to that.
    sums: Matrix<'j, T>,
}

impl<'j, T: Scalar> Fused<'j, T> {
    pub fn new(a: &Linear<'_, 'j, T>) -> Result<Self> {
        let (job, n) = (a.job(), a.shape().1);
        Ok(Self {
            x: Matrix::zeros(job, (a.block(), n))?,
            sums: Matrix::zeros(job, (2 * a.block() * n, threads(a)))?,
        })
    }

    /// The place for X.
    pub fn input(&mut self) -> ArrayViewMut2<'_, T> {
        self.x.view_mut().reversed_axes()
    }

    /// Replaces X by the result. Unless it is empty, `image` gets this rank's rows of A X.
    pub fn run(&mut self, a: &Linear<T>, image: &mut [T]) -> Result<ArrayViewMut2<'_, T>> {
        let (threads, adjustment) = (self.sums.view().ncols(), a.adjustment());
        let image = &mut image.as_chunks_mut().0;
        let room = adjustment.map_or(1, |_| GROUP * a.shape().1);
        let mut scratch = Matrix::zeros(a.job(), (room, threads))?;
        self.sums.values.fill(T::zero());
        rows::in_batches(a.stored(), threads * ELEMENTS_FOR_A_THREAD, |batch| {
            let panels = batch.iter().map(|(_, panel)| panel.view());
            self.add(panels, image, adjustment, &mut scratch)
        })?;
        self.x.values.fill(T::zero());
        for part in self.sums.values.chunks(self.x.values.len()) {
            (self.x.values.iter_mut().zip(part)).for_each(|(y, &x)| *y += x);
        }
        Ok(self.input())
    }

    /// Adds the terms of these panels to `sums`, sharing the rows among the threads. Their rows of
    /// A X are cut from the front of `image`.
    fn add<'p>(
        &mut self,
        panels: impl Iterator<Item = ArrayView2<'p, T>>,
        image: &mut &mut [Row<T>],
        adjustment: Option<Adjustment<T>>,
        scratch: &mut Matrix<T>,
    ) -> Result<()> {
        let (x, length) = (self.x.values.as_chunks::<BLOCK>().0, self.x.values.len());
        let (n, room) = (x.len(), scratch.view().nrows());
        let panels = panels.map(|panel| panel.to_slice().expect("row-major"));
        let slabs = panels.flat_map(|rows| rows.chunks(PLAIN_ROWS * n));
        let slabs = slabs.map(|rows| (rows, image.split_off_mut(..rows.len() / n)));
        let mut slabs: Vec<_> = slabs.collect();
        let places = (self.sums.values.chunks_mut(2 * length)).zip(scratch.values.chunks_mut(room));
        let each = slabs.len().div_ceil(places.len()).max(1);
        share(
            slabs.chunks_mut(each).zip(places),
            |(slabs, (sums, scratch))| {
                let (total, recent) = sums.split_at_mut(length);
                let mut unkept = [[T::zero(); BLOCK]; PLAIN_ROWS];
                for (slab, image) in slabs {
                    let w = image.as_deref_mut().unwrap_or(&mut unkept);
                    let y = recent.as_chunks_mut().0;
                    let slab = Rows {
                        values: slab,
                        stride: n,
                    };
                    adjusted(slab, 0..n, adjustment, scratch, |rows, a, source| {
                        let (w, y) = (&mut w[rows], &mut *y);
                        kernel::run(a, source, Product::Both { x, w, y });
                    });
                    compensate(total, recent);
                }
                Ok(())
            },
        )
    }
}

/// Shows `columns` of whole rows to `visit`: which rows, their values, and their source. With an
/// adjustment they come a group at a time, through `scratch`.
pub(super) fn adjusted<T: Scalar>(
    Rows { values, stride }: Rows<T>,
    columns: Range<usize>,
    adjustment: Option<Adjustment<T>>,
    scratch: &mut [T],
    mut visit: impl FnMut(Range<usize>, Rows<T>, Rows<T>),
) {
    let (count, width) = (values.len() / stride, columns.len());
    for rows in ranges(count, adjustment.map_or(count, |_| GROUP)) {
        let values =
            &values[rows.start * stride + columns.start..(rows.end - 1) * stride + columns.end];
        let source = Rows { values, stride };
        let Some(adjustment) = adjustment else {
            return visit(rows, source, source);
        };
        for (row, to) in values.chunks(stride).zip(scratch.chunks_mut(width)) {
            adjustment.write(columns.start, &row[..width], to);
        }
        let (values, stride) = (&scratch[..rows.len() * width], width);
        visit(rows, Rows { values, stride }, source);
    }
}
