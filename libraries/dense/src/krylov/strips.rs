//! A(Aᵀ X) for a wide matrix, as a sum over strips of its columns.
//!
//! A strip's rows of Aᵀ X are summed over the ranks between the two products, so it is read twice.

use alchemist_sdk::Result;
use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2};

use super::Upright;
use super::fused::{self, adjusted};
use super::kernel::{self, BLOCK, GROUP, Product, Row, Rows};
use crate::long_sum::compensate;
use crate::matrix::Matrix;
use crate::native::Scalar;
use crate::rows;
use crate::together::share;

/// Columns whose rows of Aᵀ X stay in the cache while all the rows of A pass.
const COLUMNS_IN_CACHE: usize = 2048;

/// Collective. `x` and `y` are this rank's rows of a block and of the result.
pub fn apply<T: Scalar>(a: &Upright<T>, x: ArrayView2<T>, mut y: ArrayViewMut2<T>) -> Result<()> {
    let (job, n, adjustment) = (a.job(), a.matrix.shape().1, a.matrix.adjustment());
    let (threads, length) = (fused::threads(a.matrix), x.len());
    let x = Matrix::copy_of(job, x.t())?;
    let x = x.values.as_chunks::<BLOCK>().0;
    // For each thread, its sum, the part that is yet to be added to that, and its scratch.
    let room = 2 * length + adjustment.map_or(1, |_| GROUP * COLUMNS_IN_CACHE.min(n));
    let mut lanes = Matrix::<T>::zeros(job, (room, threads))?;
    // One product with some panels, for the columns from `start` on, whose rows of Aᵀ X are `z`.
    let multiply = |is_first: bool,
                    panels: &[(usize, ArrayView2<T>)],
                    start: usize,
                    z: &mut [Row<T>],
                    lane: &mut [T]| {
        let (sums, scratch) = lane.split_at_mut(2 * length);
        let (total, recent) = sums.split_at_mut(length);
        for (first, panel) in panels {
            let values = panel.to_slice().expect("row-major");
            let panel = Rows { values, stride: n };
            let columns = start..start + z.len();
            adjusted(panel, columns, adjustment, scratch, |rows, a, source| {
                let rows = first + rows.start..first + rows.end;
                let product = match is_first {
                    true => Product::Transposed {
                        w: &x[rows],
                        y: &mut *z,
                    },
                    false => Product::Plain {
                        x: &*z,
                        w: &mut recent.as_chunks_mut().0[rows],
                    },
                };
                kernel::run(a, source, product);
            });
        }
        compensate(total, recent);
    };

    for strip in a.strips(BLOCK) {
        let mut tile = Matrix::<T>::zeros(job, (BLOCK, strip.len()))?;
        let each = strip.len().div_ceil(threads);
        for is_first in [true, false] {
            rows::in_batches(a.matrix.stored(), usize::MAX, |panels| {
                let parts = tile.values.as_chunks_mut::<BLOCK>().0.chunks_mut(each);
                let shares = (strip.start..)
                    .step_by(each)
                    .zip(parts)
                    .zip(lanes.values.chunks_mut(room));
                share(shares, |((start, part), lane)| {
                    let starts = (start..).step_by(COLUMNS_IN_CACHE);
                    for (start, z) in starts.zip(part.chunks_mut(COLUMNS_IN_CACHE)) {
                        multiply(is_first, panels, start, z, lane);
                    }
                    Ok(())
                })
            })?;
            if is_first {
                job.sum(&mut tile.values)?;
            }
        }
    }
    y.fill(T::zero());
    for lane in lanes.values.chunks(room) {
        for sum in [&lane[..length], &lane[length..2 * length]] {
            y.iter_mut().zip(sum).for_each(|(y, &term)| *y += term);
        }
    }
    Ok(())
}
