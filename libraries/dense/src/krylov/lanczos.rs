//! The leading eigenvectors of an operator, by block Lanczos (Golub and Underwood, 1977) with full
//! reorthogonalisation and thick restarts (Wu and Simon, 2000). The ranks share the basis by rows.
//!
//! The search goes in stages. Each starts from a random block, orthogonal to the vectors that
//! earlier stages locked, and another follows for either of two reasons:
//!
//! - A stage's rounding errors are ε times its largest eigenvalue, so of a Gram matrix it locks only
//!   those near that. Orthogonal to them, Aᵀ(Ax) is in error by εσ₁σ, not εσ₁², as
//!   bidiagonalisation would be.
//! - A block finds no more copies of a repeated eigenvalue than it has vectors, and no residual
//!   shows that others are missing.

use alchemist_sdk::ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use alchemist_sdk::{ArrayMut, Result};

use super::goal::{Goal, Verdict};
use super::plan::Plan;
use super::ritz::Ritz;
use super::{Operator, Random, orthogonal};
use crate::matrix::{self, Matrix};
use crate::native::{Scalar, blas};
use crate::operand::{magnitude, safe_range};
use crate::rows;

/// The projected eigenproblem of order d takes about as long as this many d³ flops of a pass.
/// Convergence is tested as often as keeps that below a quarter of the time.
const TEST_COST: usize = 4 * 20;

pub(crate) struct Subspace<'j, T> {
    /// Orthonormal.
    pub basis: ArrayMut<'j, T>,
    /// If there was one stage and no restart, the basis in terms of the blocks that were multiplied.
    pub weights: Option<Array2<T>>,
}

/// Collective. The span of the eigenvectors of the `plan.k` largest eigenvalues, or `None` if it has
/// not converged in `plan.passes`. A `tol` of 0 asks for full accuracy.
pub(crate) fn leading_subspace<'j, T: Scalar>(
    operator: &mut dyn Operator<'j, T>,
    plan: &Plan,
    tol: f64,
    random: &mut Random,
) -> Result<Option<Subspace<'j, T>>> {
    let (job, k, block) = (operator.space().job(), plan.k, plan.block);
    let shape = (operator.space().local_length(), k + plan.capacity + block);
    let flops_an_entry = if operator.is_gram() { 4 } else { 2 };
    let flops_in_a_pass = flops_an_entry * block * operator.matrix().entries();
    let mut search = Lanczos {
        goal: Goal::new(k, block, tol, T::epsilon().into(), operator.is_gram()),
        operator,
        plan,
        random,
        basis: Matrix::zeros(job, shape)?,
        passes: 0,
        weights: None,
        flops_in_a_pass,
    };
    let found = loop {
        match search.stage()? {
            Some(verdict) if !verdict.is_final => {}
            verdict => break verdict.is_some(),
        }
    };
    let flops = search.passes as f64 * flops_in_a_pass as f64;
    let method = match search.operator.is_gram() {
        true => "SVD by Lanczos",
        false => "eigenvalues by Lanczos",
    };
    job.note(method, flops);
    if !found {
        return Ok(None);
    }
    // Restarts wear away orthogonality, a few ε each.
    let space = search.operator.space();
    let (mut basis, mut weights) = (space.zeros(k)?, search.weights);
    rows::write(&mut basis, 0, search.basis.view().slice(s![.., ..k]))?;
    let r = orthogonal::orthonormalise(space, &mut basis, 0, search.random)?;
    if let Some(weights) = &mut weights {
        let r = Matrix::copy_of(job, r.mapv(T::of).view())?;
        blas::divide_by_upper(weights.view_mut(), r.view())?;
    }
    Ok(Some(Subspace { basis, weights }))
}

struct Lanczos<'a, 'j, T> {
    operator: &'a mut dyn Operator<'j, T>,
    plan: &'a Plan,
    goal: Goal,
    random: &'a mut Random,
    /// This rank's rows of the locked vectors, then of the stage's own, then of its next block.
    basis: Matrix<'j, T>,
    passes: usize,
    weights: Option<Array2<T>>,
    flops_in_a_pass: usize,
}

impl<T: Scalar> Lanczos<'_, '_, T> {
    /// Collective. Iterates until it can lock what it has found. `None` if the passes run out.
    fn stage(&mut self) -> Result<Option<Verdict>> {
        let (job, first) = (self.operator.space().job(), self.goal.locked.len());
        let (block, capacity) = (self.plan.block, self.plan.capacity);
        let pieces = &mut [self.basis.view_mut()];
        (self.operator.space()).randomise(pieces, first..first + block, self.random);
        self.extend(first, 0)?;
        // The lower triangle of the projected operator, and below it the next block's coupling.
        let mut projected = Matrix::zeros(job, (capacity + block, capacity))?;
        let (mut order, mut untested_flops, mut coupled) = (0, 0, first);
        while self.passes < self.plan.passes {
            let next = first + order + block;
            self.apply(next)?;
            // Only the entries that exact arithmetic would give are kept. Rounding errors in the
            // others would hold up the estimates of the residuals.
            let weights = self.extend(next, coupled)?;
            let place = s![order..order + 2 * block, order..order + block];
            let weights = weights.slice(s![next - block.., ..]).mapv(T::of);
            projected.view_mut().slice_move(place).assign(&weights);
            (order, coupled) = (order + block, next - block);

            let is_full = order + block > capacity;
            untested_flops += self.flops_in_a_pass / job.ranks();
            if !is_full && untested_flops < TEST_COST * order.pow(3) {
                continue;
            }
            untested_flops = 0;
            let mut ritz = Ritz::of(job, projected.view().slice(s![..order + block, ..order]))?;
            let values: Vec<f64> = ritz.values.iter().map(|&value| value.into()).collect();
            let coupling = ritz.coupling.view();
            let residuals: Vec<f64> = coupling.columns().into_iter().map(matrix::norm).collect();
            let (verdict, progress) = self.goal.judge(&values, &residuals);
            job.progress(progress);
            if let Some(verdict) = verdict {
                let is_unbroken = verdict.is_final && order == self.passes * block;
                let weights = self.rotate(&mut ritz, verdict.converged)?;
                self.weights = is_unbroken.then(|| weights.as_standard_layout().into_owned());
                for (from, to) in self.goal.lock(&values[..verdict.converged]) {
                    self.move_column(from, to);
                }
                return Ok(Some(verdict));
            }
            if is_full {
                (order, coupled) = (self.restart(&mut ritz, projected.view_mut())?, first);
            }
        }
        Ok(None)
    }

    /// Collective. Sets the block at column `at` to the operator times the block before it.
    fn apply(&mut self, at: usize) -> Result<()> {
        let columns = s![.., at - self.plan.block..at + self.plan.block];
        let both = self.basis.view_mut().slice_move(columns);
        let (x, mut y) = both.split_at(Axis(1), self.plan.block);
        self.operator.apply(x.view(), y.view_mut())?;
        self.passes += 1;
        if self.passes == 1 {
            // The product with a random block shows NaN, infinity or an extreme scale.
            let mut largest = [y.iter().copied().map(magnitude).fold(T::zero(), T::max)];
            self.operator.space().job().max(&mut largest)?;
            if !safe_range().contains(&largest[0].sqrt()) && self.operator.matrix().make_safe()? {
                self.operator.apply(x.view(), y)?;
            }
        }
        Ok(())
    }

    /// Collective. Makes the block at column `at` orthonormal, and orthogonal to all before it. In
    /// exact arithmetic it would be so already to those before `coupled`.
    fn extend(&mut self, at: usize, coupled: usize) -> Result<Array2<f64>> {
        let (pieces, block) = (&mut [self.basis.view_mut()], at..at + self.plan.block);
        orthogonal::extend(self.operator.space(), pieces, block, coupled, self.random)
    }

    /// Collective. Replaces the stage's vectors by its first `count` Ritz vectors, and gives their
    /// weights.
    fn rotate<'r>(&mut self, ritz: &'r mut Ritz<T>, count: usize) -> Result<ArrayView2<'r, T>> {
        let first = self.goal.locked.len();
        let own = s![.., first..first + ritz.values.len()];
        ritz.rotate(self.basis.view_mut().slice_move(own), count)
    }

    /// Collective. Keeps the wanted Ritz vectors and two fifths of the rest, and gives their number.
    fn restart(&mut self, ritz: &mut Ritz<T>, mut projected: ArrayViewMut2<T>) -> Result<usize> {
        let (Plan { k, block, .. }, first) = (*self.plan, self.goal.locked.len());
        let kept = k + (self.plan.capacity - k) * 2 / 5;
        self.rotate(ritz, kept)?;
        for j in 0..block {
            self.move_column(first + ritz.values.len() + j, first + kept + j);
        }
        projected.fill(T::zero());
        (0..kept).for_each(|i| projected[(i, i)] = ritz.values[i]);
        let mut below = projected.slice_mut(s![kept..kept + block, ..kept]);
        below.assign(&ritz.coupling.view().slice(s![.., ..kept]));
        Ok(kept)
    }

    fn move_column(&mut self, from: usize, to: usize) {
        let n = self.basis.view().nrows();
        (self.basis.values).copy_within(from * n..(from + 1) * n, to * n);
    }
}
