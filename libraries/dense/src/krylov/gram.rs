//! MᵀM as an operator, where M is a matrix or its transpose, whichever is not wide.
//!
//! A pass costs 4 flops an entry for each vector. With a block of b vectors and n stored columns,
//! a tall matrix takes two sums over the ranks of nb elements, and a wide one takes one.

use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2, Axis, s};
use alchemist_sdk::{ArrayMut, Result};

use super::fused::Fused;
use super::sparse::Sweep;
use super::{Linear, Operator, Plan, Space, Upright, strips};
use crate::matrix::Matrix;
use crate::native::{Scalar, blas, threads};
use crate::{budget, rows};

enum Product<'a, 'j, T> {
    Tall(Fused<'j, T>),
    Wide,
    Sparse(Sweep<'a, 'j, T>),
}

pub(crate) struct Gram<'a, 'j, T> {
    a: &'a Upright<'a, 'j, T>,
    product: Product<'a, 'j, T>,
    /// This rank's rows of M X, transposed, for the X of each pass in turn, while there is room.
    images: Option<Matrix<'j, T>>,
    passes: usize,
    /// BLAS's, before and after.
    threads: usize,
    /// Whether BLAS is to use one thread between passes. Its threads spin long after small work, on
    /// the cores that the next pass needs.
    is_serial_between: bool,
}

impl<'a, 'j, T: Scalar> Gram<'a, 'j, T> {
    /// Collective.
    pub fn new(a: &'a Upright<'a, 'j, T>, plan: &Plan) -> Result<Self> {
        let (job, n) = (a.job(), a.shape().1);
        let product = match (a.matrix.stored().is_sparse(), a.is_transposed()) {
            (true, is_wide) => Product::Sparse(Sweep::new(a.matrix, is_wide)?),
            (false, true) => Product::Wide,
            (false, false) => Product::Tall(Fused::new(a.matrix)?),
        };
        let is_tall = matches!(product, Product::Tall(_));
        let (rows, passes) = (a.long().local_length(), plan.capacity / plan.block);
        let has_room = is_tall && job.all(rows * plan.capacity <= plan.spare)?;
        let images = has_room.then(|| Matrix::zeros(job, (plan.block, rows * passes)));
        Ok(Self {
            a,
            product,
            images: images.transpose()?,
            passes: 0,
            threads: job.threads(),
            is_serial_between: n * plan.capacity <= budget::ALWAYS_SMALL,
        })
    }

    /// Collective. M X W with no pass, where X is all the blocks that this was applied to, if their
    /// images were kept.
    pub fn image(&self, weights: ArrayView2<T>) -> Result<Option<ArrayMut<'j, T>>> {
        let (block, rows) = (self.a.matrix.block(), self.a.long().local_length());
        let Some(images) =
            (self.images.as_ref()).filter(|_| weights.nrows() == self.passes * block)
        else {
            return Ok(None);
        };
        let mut sum = self.a.long().zeros(weights.ncols())?;
        rows::walk_mut(&mut sum, |start, mut sum| {
            for (pass, weights) in weights.axis_chunks_iter(Axis(0), block).enumerate() {
                let first = pass * rows + start;
                let image = images.view().slice_move(s![.., first..first + sum.nrows()]);
                blas::gemm(T::one(), image.t(), weights, T::one(), sum.view_mut())?;
            }
            Ok(())
        })?;
        Ok(Some(sum))
    }
}

impl<'j, T: Scalar> Operator<'j, T> for Gram<'_, 'j, T> {
    fn matrix(&self) -> &Linear<'_, 'j, T> {
        self.a.matrix
    }

    fn space(&self) -> &Space<'j, T> {
        self.a.short()
    }

    fn is_gram(&self) -> bool {
        true
    }

    fn apply(&mut self, x: ArrayView2<T>, y: ArrayViewMut2<T>) -> Result<()> {
        if self.is_serial_between {
            threads::set(1);
        }
        let fused = match &mut self.product {
            Product::Tall(fused) => fused,
            Product::Wide => return strips::apply(self.a, x, y),
            Product::Sparse(sweep) if self.a.is_transposed() => return sweep.wide(x, y),
            Product::Sparse(sweep) => return sweep.tall(self.a.short(), x, y),
        };
        let length = self.a.long().local_length() * x.ncols();
        let place = self.passes * length..(self.passes + 1) * length;
        let image = (self.images.as_mut()).and_then(|images| images.values.get_mut(place));
        self.passes += 1;
        self.a.short().gather(x, fused.input())?;
        let product = fused.run(self.a.matrix, image.unwrap_or_default())?;
        self.a.short().scatter_sum(product, y)
    }
}

impl<T> Drop for Gram<'_, '_, T> {
    fn drop(&mut self) {
        threads::set(self.threads);
    }
}
