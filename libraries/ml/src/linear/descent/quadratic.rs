//! Minimises a convex quadratic plus the kinks of a penalty, on one rank.
//!
//! Coordinate descent (Friedman, Hastie and Tibshirani, 2010) finds which coordinates are zero, but
//! crawls where columns are correlated. So each round ends with a Newton step in the others, which
//! is exact once their signs are right.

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
/// The diagonal grows by this much of itself. Where it has no curvature, a step is then rounding
/// error over this, and so still small.
pub const DAMPING: f64 = 1e-11;

/// ½ dᵀHd + gᵀd, where d is the way from where `theta` began.
pub struct Quadratic<'a> {
    /// Symmetric, with a positive diagonal.
    pub hessian: ArrayView2<'a, f64>,
    /// At `theta`.
    pub gradient: Array1<f64>,
    pub theta: &'a mut [f64],
}

impl Quadratic<'_> {
    /// Moves `theta` to the minimiser.
    pub fn minimise(mut self, job: &Job, penalty: &Penalty) -> Result<()> {
        let kinks: Vec<Kink> = penalty.kinks().take(self.theta.len()).collect();
        if penalty.is_smooth() {
            return self.newton_step(job, &kinks).map(drop);
        }
        let mut total = 0.0;
        for _ in 0..MOST_ROUNDS {
            job.check_cancelled()?;
            let swept: f64 = (0..SWEEPS).map(|_| self.sweep(&kinks)).sum();
            let gain = swept + self.newton_step(job, &kinks)?;
            total += gain;
            let sizes = self.theta.iter().zip(self.hessian.diag());
            let size: f64 = sizes.map(|(x, curvature)| curvature * x * x).sum();
            if gain <= 16.0 * f64::EPSILON * (total + 16.0 * f64::EPSILON * size) {
                break;
            }
        }
        Ok(())
    }

    /// Minimises along each coordinate in turn. Gives a lower bound on the gain.
    fn sweep(&mut self, kinks: &[Kink]) -> f64 {
        let mut gain = 0.0;
        for (j, kink) in kinks.iter().enumerate() {
            let (x, curvature) = (self.theta[j], self.hessian[(j, j)]);
            self.theta[j] = kink.minimiser(x, self.gradient[j], curvature);
            let step = self.theta[j] - x;
            if step != 0.0 {
                self.gradient.scaled_add(step, &self.hessian.column(j));
                gain += curvature * step * step / 2.0;
            }
        }
        gain
    }

    /// Moves the coordinates that no kink holds, none of them across one. Gives the gain.
    fn newton_step(&mut self, job: &Job, kinks: &[Kink]) -> Result<f64> {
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
                return Ok(gain);
            }
        }
        Ok(0.0)
    }

    /// −H⁻¹ `slopes`, in the `free` coordinates.
    fn direction(&self, job: &Job, free: &[usize], slopes: &[f64]) -> Result<Array1<f64>> {
        let mut direction = -&aview1(slopes);
        let mut factor = Matrix::zeros(job, (free.len(), free.len()))?;
        for damping in [DAMPING, 1e-8, 1e-5, 1e-2] {
            for (column, &j) in factor.values.chunks_mut(free.len().max(1)).zip(free) {
                let source = self.hessian.column(j);
                (column.iter_mut().zip(free)).for_each(|(to, &i)| *to = source[i]);
            }
            (factor.view_mut().diag_mut()).mapv_inplace(|x| x * (1.0 + damping));
            if !free.is_empty() && lapack::cholesky(factor.view_mut())? {
                let mut side = direction.view_mut().insert_axis(Axis(1));
                blas::solve_triangle(factor.view().t(), Half::Lower, side.view_mut())?;
                blas::solve_triangle(factor.view(), Half::Upper, side)?;
                break;
            }
        }
        Ok(direction)
    }
}
