//! Minimises a convex quadratic plus the kinks of a penalty, on one rank.
//!
//! Coordinate descent (Friedman, Hastie and Tibshirani, 2010) finds which coordinates are zero, but
//! crawls where columns are correlated. So each round ends with a Newton step in the others, which
//! is exact once their signs are right.

use std::iter;

use alchemist_dense::matrix::Matrix;
use alchemist_dense::native::blas::{self, Half};
use alchemist_dense::native::lapack;
use alchemist_sdk::ndarray::{Array1, ArrayView2, Axis, aview_mut1, aview1};
use alchemist_sdk::{Job, Result};

use super::penalty::{Kink, Penalty};

/// Sweeps of coordinate descent in a round.
const SWEEPS: usize = 8;
/// The caller's next iteration goes on from where so many rounds end.
const MOST_ROUNDS: usize = 100;
/// Halvings of a Newton step, before it is taken only as far as the first kink.
const HALVINGS: i32 = 6;
/// What multiplies the damping when Cholesky's method fails, or its step gains nothing.
const MORE_DAMPING: f64 = 32.0;

/// ½ dᵀHd + gᵀd, where d is the way from where `theta` began.
pub struct Quadratic<'a> {
    /// Symmetric, with a positive diagonal.
    pub hessian: ArrayView2<'a, f64>,
    /// As in `Plan`.
    pub damping: f64,
    /// At `theta`.
    pub gradient: Array1<f64>,
    pub theta: &'a mut [f64],
}

impl Quadratic<'_> {
    /// Moves `theta` to the minimiser.
    pub fn minimise(mut self, job: &Job, penalty: &Penalty) -> Result<()> {
        let kinks: Vec<Kink> = penalty.kinks().take(self.theta.len()).collect();
        if penalty.is_smooth() {
            while self.damping < 1.0 && self.newton_step(job, &kinks)?.0 == 0.0 {
                self.damping *= MORE_DAMPING;
            }
            return Ok(());
        }
        let (mut total, mut was_cut) = (0.0, false);
        for _ in 0..MOST_ROUNDS {
            job.check_cancelled()?;
            let swept: f64 = (0..SWEEPS).map(|_| self.sweep(&kinks, was_cut)).sum();
            let (stepped, is_cut) = self.newton_step(job, &kinks)?;
            let (gain, is_whole) = (swept + stepped, !(was_cut || is_cut));
            was_cut = is_cut;
            total += gain;
            let sizes = self.theta.iter().zip(self.hessian.diag());
            let size: f64 = sizes.map(|(x, curvature)| curvature * x * x).sum();
            if is_whole && gain <= 16.0 * f64::EPSILON * (total + 16.0 * f64::EPSILON * size) {
                break;
            }
        }
        Ok(())
    }

    /// Minimises along each coordinate in turn. Gives a lower bound on the gain.
    ///
    /// After a step that `was_cut`, freeing a coordinate would cut the next at the same kink.
    fn sweep(&mut self, kinks: &[Kink], was_cut: bool) -> f64 {
        let mut gain = 0.0;
        for (j, kink) in kinks.iter().enumerate() {
            let (x, curvature) = (self.theta[j], self.hessian[(j, j)]);
            if was_cut && kink.holds(x) {
                continue;
            }
            self.theta[j] = kink.minimiser(x, self.gradient[j], curvature);
            let step = self.theta[j] - x;
            if step != 0.0 {
                self.gradient.scaled_add(step, &self.hessian.column(j));
                gain += curvature * step * step / 2.0;
            }
        }
        gain
    }

    /// Moves the coordinates that no kink holds, none of them across one. Gives the gain, and
    /// whether the first kink cut the step short.
    fn newton_step(&mut self, job: &Job, kinks: &[Kink]) -> Result<(f64, bool)> {
        let is_free = |&j: &usize| !kinks[j].holds(self.theta[j]);
        let free: Vec<usize> = (0..kinks.len()).filter(is_free).collect();
        let slope = |&j: &usize| kinks[j].steepest(self.theta[j], self.gradient[j]);
        let slopes: Vec<f64> = free.iter().map(slope).collect();
        let direction = self.direction(job, &free, &slopes)?;
        let moves = || free.iter().zip(&direction);
        let reaches = moves().map(|(&j, &step)| kinks[j].reach(self.theta[j], step));
        // A little beyond, so that rounding cannot leave the coordinate short of its kink.
        let first = (reaches.fold(1.0, f64::min) * (1.0 + 4.0 * f64::EPSILON)).min(1.0);
        let lengths = (0..=HALVINGS).map(|halvings| 0.5f64.powi(halvings));
        for length in lengths.filter(|&length| length > first).chain([first]) {
            let (mut step, mut change) = (Array1::zeros(kinks.len()), Array1::zeros(kinks.len()));
            for (&j, way) in moves() {
                step[j] = kinks[j].stop(self.theta[j], length * way) - self.theta[j];
            }
            let (from, to) = (step.view(), change.view_mut());
            let (from, to) = (from.insert_axis(Axis(1)), to.insert_axis(Axis(1)));
            blas::multiply(self.hessian, from, to)?;
            let linear: f64 = free.iter().zip(&slopes).map(|(&j, g)| g * step[j]).sum();
            let gain = -linear - step.dot(&change) / 2.0;
            if gain > 0.0 {
                aview_mut1(self.theta).scaled_add(1.0, &step);
                self.gradient += &change;
                return Ok((gain, length == first && first < 1.0));
            }
        }
        Ok((0.0, false))
    }

    /// −H⁻¹ `slopes`, in the `free` coordinates.
    fn direction(&self, job: &Job, free: &[usize], slopes: &[f64]) -> Result<Array1<f64>> {
        let mut direction = -&aview1(slopes);
        let mut factor = Matrix::zeros(job, (free.len(), free.len()))?;
        let dampings = iter::successors(Some(self.damping), |last| Some(last * MORE_DAMPING));
        for damping in dampings.take_while(|&damping| damping < 1.0 && !free.is_empty()) {
            for (column, &j) in factor.values.chunks_mut(free.len()).zip(free) {
                let source = self.hessian.column(j);
                (column.iter_mut().zip(free)).for_each(|(to, &i)| *to = source[i]);
            }
            (factor.view_mut().diag_mut()).mapv_inplace(|x| x * (1.0 + damping));
            if lapack::cholesky(factor.view_mut())? {
                let mut side = direction.view_mut().insert_axis(Axis(1));
                blas::solve_triangle(factor.view().t(), Half::Lower, side.view_mut())?;
                blas::solve_triangle(factor.view(), Half::Upper, side)?;
                break;
            }
        }
        Ok(direction)
    }
}
