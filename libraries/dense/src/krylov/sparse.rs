//! The operators of a sparse matrix, for a block of vectors that every rank holds whole.

use alchemist_sdk::Result;
use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2};

use super::{Linear, Space};
use crate::Region;
use crate::matrix::Matrix;
use crate::native::Scalar;
use crate::sparse::{BLOCK, Sums, Thin};

/// In each method, `x` and `y` are this rank's rows of a block and of the result.
pub struct Sweep<'a, 'j, T> {
    a: &'a Linear<'a, 'j, T>,
    /// A block along the columns, transposed.
    whole: Matrix<'j, T>,
    sums: Sums<'a, 'j, T>,
}

impl<'a, 'j, T: Scalar> Sweep<'a, 'j, T> {
    /// About the elements of workspace for a matrix of `n` columns, with one thread.
    pub fn workspace(n: usize) -> usize {
        n.saturating_mul(BLOCK * (1 + 3 * size_of::<f64>() / size_of::<T>()))
    }

    /// `is_wide` says whether that is the method to be used.
    pub fn new(a: &'a Linear<'a, 'j, T>, is_wide: bool) -> Result<Self> {
        let sums = if is_wide { Sums::new } else { Sums::paired };
        Ok(Self {
            a,
            whole: Matrix::zeros(a.job(), (BLOCK, a.shape().1))?,
            sums: sums(a.stored(), BLOCK)?,
        })
    }

    /// Collective. Aᵀ(A X), in one pass.
    pub fn tall(&mut self, space: &Space<T>, x: ArrayView2<T>, y: ArrayViewMut2<T>) -> Result<()> {
        self.on_whole(space, x, y, Thin::apply_gram)
    }

    /// Collective. A(Aᵀ X), in two.
    pub fn wide(&mut self, x: ArrayView2<T>, mut y: ArrayViewMut2<T>) -> Result<()> {
        let a = self.thin();
        a.add_transposed(0, x, &mut self.sums)?;
        a.finish(&mut self.sums, &mut self.whole.values)?;
        y.fill(T::zero());
        a.multiply(0, &self.whole.values, y)
    }

    /// Collective. S X, where S is symmetric and has the triangle `region` of A.
    pub fn symmetric(
        &mut self,
        (space, region): (&Space<T>, Region),
        x: ArrayView2<T>,
        y: ArrayViewMut2<T>,
    ) -> Result<()> {
        self.on_whole(space, x, y, |a, x, sums| a.apply_symmetric(region, x, sums))
    }

    fn on_whole(
        &mut self,
        space: &Space<T>,
        x: ArrayView2<T>,
        y: ArrayViewMut2<T>,
        apply: impl FnOnce(Thin<'a, 'j, T>, &mut [T], &mut Sums<T>) -> Result<()>,
    ) -> Result<()> {
        space.gather(x, self.whole.view_mut().reversed_axes())?;
        apply(self.thin(), &mut self.whole.values, &mut self.sums)?;
        space.take((0, self.whole.view().t()), (0, y));
        Ok(())
    }

    /// It is read afresh, since the first pass may change the scale.
    fn thin(&self) -> Thin<'a, 'j, T> {
        self.a.thin().expect("the matrix is sparse")
    }
}
