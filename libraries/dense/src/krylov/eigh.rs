//! The k algebraically largest eigenpairs of a symmetric matrix, from one triangle, by Lanczos.
//!
//! A pass costs 2 flops an entry for each of its b vectors, and two sums over the ranks of nb elements.

use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2, Axis, s};
use alchemist_sdk::{Array, ArrayMut, Layout, Result};

use super::ritz::Ritz;
use super::sparse::Sweep;
use super::{Linear, Operator, Plan, Random, Space, lanczos};
use crate::matmul::{inner, tall};
use crate::matrix::{self, Matrix};
use crate::native::{Scalar, blas};
use crate::operand::{Operand, allowance, overflow};
use crate::sparse::{self, Compact, Keep};
use crate::{Region, ranges, rows, signs};

/// Rows that are multiplied from both sides while they are in the cache.
const ROWS_TOGETHER: usize = 64;

/// Collective. The values ascending, and their vectors in rows, of a square `argument`. `None`
/// leaves the work to a direct method: that is faster, or this has not converged and `has_way_out`.
pub fn top<'j, T: Scalar>(
    argument: &'j Array<'j>,
    upper: bool,
    k: usize,
    has_way_out: bool,
) -> Result<Option<(Vec<T>, ArrayMut<'j, T>)>> {
    let (job, n) = (argument.job(), argument.info().rows);
    if k == n {
        return Ok(None);
    }
    let stored = Operand::<T>::with_every_row(argument)?;
    let region = match upper != argument.is_transposed() {
        true => Region::Upper,
        false => Region::Lower,
    };
    // With so many spare rows, there is room for a basis.
    let keep = Keep::Symmetric(2 * k + 4 * sparse::BLOCK);
    let Some(Compact { matrix, rows, .. }) = Compact::of(&stored, keep)? else {
        return by_lanczos(&stored, region, k, has_way_out);
    };
    // This names the place of a bad value.
    stored.largest(region)?;
    let found = by_lanczos(&Operand::computed(matrix), region, k, false)?;
    let spread =
        |(values, x): (_, ArrayMut<T>)| Ok((values, rows.spread(job, &x, (n, Layout::rows()))?));
    found.map(spread).transpose()
}

/// Collective. As `top`, from the `region` of a matrix in rows.
fn by_lanczos<'j, T: Scalar>(
    stored: &Operand<'j, T>,
    region: Region,
    k: usize,
    has_way_out: bool,
) -> Result<Option<(Vec<T>, ArrayMut<'j, T>)>> {
    let (job, n) = (stored.job(), stored.info().rows);
    let a = Linear::within(stored, region);
    let space = Space::even(job, n)?;
    let plan = match Plan::new(&a, &space, k)? {
        Some(plan) if !has_way_out => plan,
        Some(plan) if plan.fits && plan.is_faster(n) => plan.with_way_out(n),
        _ => return Ok(None),
    };
    let mut operator = Symmetric {
        a: &a,
        region,
        space,
        product: match stored.is_sparse() {
            true => Product::Sparse(Sweep::new(&a, false)?),
            false => Product::Dense {
                stored_rows: Space::of(stored)?,
                wholes: Matrix::zeros(job, (plan.block, 2 * n))?,
            },
        },
    };
    if let Some(found) = lanczos::leading_subspace(&mut operator, &plan, 0.0, &mut Random::new(0))?
        && let Some((mut values, mut vectors)) = operator.pairs_within(found.basis)?
    {
        values.iter_mut().for_each(|value| *value /= a.scale());
        if !values.iter().all(|value| value.is_finite()) {
            return Err(overflow::<T>());
        }
        signs::normalise(&mut vectors, None)?;
        return Ok(Some((values, vectors)));
    }
    match has_way_out {
        true => Ok(None),
        false => Err(plan.failure("eigenvalues", "add workers, or raise --memory")),
    }
}

struct Symmetric<'a, 'j, T> {
    a: &'a Linear<'a, 'j, T>,
    region: Region,
    space: Space<'j, T>,
    product: Product<'a, 'j, T>,
}

enum Product<'a, 'j, T> {
    Dense {
        stored_rows: Space<'j, T>,
        /// Xᵀ and Yᵀ, side by side.
        wholes: Matrix<'j, T>,
    },
    Sparse(Sweep<'a, 'j, T>),
}

impl<'j, T: Scalar> Symmetric<'_, 'j, T> {
    /// Collective. The eigenpairs within the span of `basis`, unless their residual is too large.
    fn pairs_within(
        &mut self,
        mut basis: ArrayMut<'j, T>,
    ) -> Result<Option<(Vec<T>, ArrayMut<'j, T>)>> {
        let (job, k, block) = (self.space.job(), basis.info().columns, self.a.block());
        // One block more, of random vectors, shows the size of the matrix.
        let width = k.next_multiple_of(block) + block;
        let mut x = Matrix::zeros(job, (self.space.local_length(), width))?;
        let mut y = Matrix::zeros(job, x.view().dim())?;
        rows::read(&basis, 0, x.view_mut().slice_move(s![.., ..k]))?;
        (self.space).randomise(&mut [x.view_mut()], k..width, &mut Random::new(1));
        for columns in ranges(width, block) {
            let columns = s![.., columns];
            self.apply(x.view().slice(columns), y.view_mut().slice_move(columns))?;
        }
        let norm = |a: ArrayView2<T>| matrix::distributed_norm(job, a);
        let size = norm(y.view().slice(s![.., k..]))? / norm(x.view().slice(s![.., k..]))?;
        let size = size + norm(y.view().slice(s![.., ..k]))?;

        let mut image = self.space.zeros(k)?;
        rows::write(&mut image, 0, y.view().slice(s![.., ..k]))?;
        let projected = inner::multiply(&basis, &image)?;
        let mut residuals = y.view_mut().slice_move(s![.., ..k]);
        let x = x.view().slice_move(s![.., ..k]);
        blas::gemm(
            -T::one(),
            x,
            projected.view(),
            T::one(),
            residuals.view_mut(),
        )?;
        let bound = allowance::<T>(self.space.length() * k) * size;
        if !job.all(norm(residuals.view())? <= bound)? {
            return Ok(None);
        }
        let mut ritz = Ritz::of(job, projected.view())?;
        let ascending = Matrix::copy_of(job, ritz.leading(k)?.slice(s![.., ..;-1]))?;
        tall::multiply_in_place(&mut basis, ascending.view())?;
        Ok(Some((ritz.values.into_iter().rev().collect(), basis)))
    }
}

impl<'j, T: Scalar> Operator<'j, T> for Symmetric<'_, 'j, T> {
    fn matrix(&self) -> &Linear<'_, 'j, T> {
        self.a
    }

    fn space(&self) -> &Space<'j, T> {
        &self.space
    }

    fn is_gram(&self) -> bool {
        false
    }

    fn apply(&mut self, x: ArrayView2<T>, y: ArrayViewMut2<T>) -> Result<()> {
        let (a, n) = (self.a, self.space.length());
        let (stored_rows, wholes) = match &mut self.product {
            Product::Dense {
                stored_rows,
                wholes,
            } => (stored_rows, wholes.view_mut().reversed_axes()),
            Product::Sparse(sweep) => return sweep.symmetric((&self.space, self.region), x, y),
        };
        let (mut whole_x, mut whole_y) = wholes.split_at(Axis(0), n);
        self.space.gather(x, whole_x.view_mut())?;
        whole_y.fill(T::zero());
        let mut scratch = Matrix::zeros(a.job(), (ROWS_TOGETHER, ROWS_TOGETHER))?;
        for (local, run) in stored_rows.runs() {
            for rows in ranges(run.len(), ROWS_TOGETHER) {
                let (row, own) = (
                    local + rows.start,
                    run.start + rows.start..run.start + rows.end,
                );
                let mut diagonal = scratch.reshaped((own.len(), own.len()));
                a.read((row, own.start), diagonal.view_mut())?;
                let others = if self.region == Region::Upper {
                    matrix::mirror_upper(diagonal.view_mut());
                    own.end..n
                } else {
                    matrix::mirror_upper(diagonal.view_mut().reversed_axes());
                    0..own.start
                };
                let (corner, own, others) = ((row, others.start), s![own, ..], s![others, ..]);
                let (one, own_x) = (T::one(), whole_x.slice(own));
                blas::gemm(one, diagonal.view(), own_x, one, whole_y.slice_mut(own))?;
                a.multiply(corner, whole_x.slice(others), whole_y.slice_mut(own))?;
                a.multiply_transposed(corner, own_x, whole_y.slice_mut(others))?;
            }
        }
        self.space.scatter_sum(whole_y, y)
    }
}
