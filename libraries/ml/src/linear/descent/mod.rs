//! Minimises a smooth convex loss plus an elastic net.
//!
//! A step of L-BFGS costs one pass over the rows. With kinks it keeps to an orthant, as in OWL-QN
//! (Andrew and Gao, 2007). A proximal Newton step (Lee, Sun and Saunders, 2014) costs a Hessian,
//! but few are needed however ill-conditioned the problem is. So L-BFGS goes first, and hands over
//! once it has spent what Newton's method would have.
//!
//! Every rank holds the point, with the same bits, and so decides alike.

mod memory;
mod penalty;
mod quadratic;

use std::mem;

use alchemist_dense::matrix::Matrix;
use alchemist_dense::native::threads;
use alchemist_sdk::ndarray::Array1;
use alchemist_sdk::{Buffer, Error, Job, Result};

use self::memory::Memory;
pub use self::penalty::Penalty;
use self::quadratic::Quadratic;

/// The share of the predicted decrease that a step must achieve.
const SUFFICIENT: f64 = 1e-4;
/// Each shortens the step by half at least.
const MOST_TRIALS: usize = 60;
/// A relative decrease that rounding would hide.
const HIDDEN: f64 = 8.0 * f64::EPSILON;
/// Decreases are relative to the objective, or to this much of its first value, since with
/// separable classes it tends to zero.
const LEAST_OBJECTIVE: f64 = 1e-2;

/// A function of θ that is a sum over the rows.
pub trait Loss<'j> {
    /// Collective. Gives the value, and sets `gradient`.
    fn evaluate(&self, theta: &[f64], gradient: &mut [f64]) -> Result<f64>;
    /// Collective. Both triangles.
    fn hessian(&self, theta: &[f64]) -> Result<Matrix<'j, f64>>;
}

pub struct Plan {
    pub most_iterations: usize,
    /// The end is where no slope is above this, and a step would gain less than its square,
    /// relatively. At the last iteration, the first is enough to count as converged.
    pub tolerance: f64,
    /// The iterations before Newton's method takes over.
    pub quasi_newton: usize,
    /// The Hessian's diagonal grows by this much of itself. Where there is no curvature, a step is
    /// then rounding error over this.
    pub damping: f64,
    /// What multiplies the objective's rounding error. Newton's method asks for no smaller gain.
    pub cancellation: f64,
    /// The steps that L-BFGS remembers.
    pub memory: usize,
}

pub struct Minimum<'j> {
    pub theta: Buffer<'j, f64>,
    /// The objective at the start and after each iteration.
    pub history: Vec<f64>,
    pub converged: bool,
}

struct Point<'j> {
    theta: Buffer<'j, f64>,
    /// Of all but the kinks.
    gradient: Buffer<'j, f64>,
    value: f64,
}

struct Descent<'a, 'j> {
    job: &'j Job,
    loss: &'a dyn Loss<'j>,
    penalty: &'a Penalty<'a>,
    point: Point<'j>,
    direction: Buffer<'j, f64>,
}

/// Collective. The coordinates should be scaled so that the Hessian's diagonal is near 1.
pub fn minimise<'j>(
    job: &'j Job,
    loss: &dyn Loss<'j>,
    penalty: &Penalty,
    mut start: Buffer<'j, f64>,
    plan: &Plan,
) -> Result<Minimum<'j>> {
    job.broadcast(0, &mut start)?;
    let size = start.len();
    let point_at = |theta| -> Result<Point> {
        Ok(Point {
            theta,
            gradient: job.buffer(size)?,
            value: 0.0,
        })
    };
    let (mut point, mut other) = (point_at(start)?, point_at(job.buffer(size)?)?);
    point.evaluate(loss, penalty)?;
    if !point.value.is_finite() {
        return Err(Error::numerical(
            "the objective overflows at the start; scale the data down",
        ));
    }
    let (mut history, mut memory) = (vec![point.value], Memory::new(job, plan.memory));
    let mut descent = Descent {
        job,
        loss,
        penalty,
        point,
        direction: job.buffer(size)?,
    };
    let mut progress: f64 = 0.0;
    let converged = loop {
        let (done, is_flat) = (history.len() - 1, descent.steepness() <= plan.tolerance);
        let is_newton = done >= plan.quasi_newton;
        if done == plan.most_iterations {
            break is_flat;
        }
        let decrease = match is_newton {
            true => descent.aim_by_newton(plan.damping)?,
            false => descent.aim_by_memory(&memory),
        };
        let relative = decrease / descent.point.value.max(LEAST_OBJECTIVE * history[0]);
        let hidden = HIDDEN * if is_newton { plan.cancellation } else { 1.0 };
        let goal = plan.tolerance.powi(2).clamp(hidden, 0.5);
        let is_last = decrease <= 0.0 || relative <= HIDDEN || (is_flat && relative <= goal);
        progress = progress.max((relative.ln() / goal.ln()).min(1.0));
        job.progress(progress);
        if !descent.search(decrease, is_newton, &mut other)? {
            break is_last || is_flat || relative <= hidden;
        }
        if !is_newton && !is_last {
            memory.remember(&descent.point, &other)?;
        }
        mem::swap(&mut descent.point, &mut other);
        history.push(descent.point.value);
        if is_last {
            break true;
        }
    };
    Ok(Minimum {
        theta: descent.point.theta,
        history,
        converged,
    })
}

impl<'j> Point<'j> {
    /// Collective.
    fn evaluate(&mut self, loss: &dyn Loss<'j>, penalty: &Penalty) -> Result<()> {
        self.value = loss.evaluate(&self.theta, &mut self.gradient)?;
        self.value += penalty.evaluate(&self.theta, &mut self.gradient);
        Ok(())
    }

    /// The subgradient of least norm.
    fn slopes(&self, penalty: &Penalty) -> impl Iterator<Item = f64> {
        let places = self.theta.iter().zip(&*self.gradient);
        (places.zip(penalty.kinks())).map(|((&x, &slope), kink)| kink.steepest(x, slope))
    }
}

impl<'j> Descent<'_, 'j> {
    fn steepness(&self) -> f64 {
        (self.point.slopes(self.penalty)).fold(0.0, |most, slope| most.max(slope.abs()))
    }

    /// Sets the direction, and gives the decrease along it to first order.
    fn aim_by_memory(&mut self, memory: &Memory) -> f64 {
        self.job.note("L-BFGS", 0.0);
        let slopes = || self.point.slopes(self.penalty);
        (self.direction.iter_mut().zip(slopes())).for_each(|(way, slope)| *way = -slope);
        memory.apply(&mut self.direction);
        let places = self.point.theta.iter().zip(self.penalty.kinks());
        let mut decrease = 0.0;
        for ((way, slope), (&x, kink)) in self.direction.iter_mut().zip(slopes()).zip(places) {
            if kink.holds(x) && *way * slope >= 0.0 {
                *way = 0.0;
            }
            decrease -= *way * slope;
        }
        decrease
    }

    /// Collective. As `aim_by_memory`.
    fn aim_by_newton(&mut self, damping: f64) -> Result<f64> {
        let (job, penalty, point) = (self.job, self.penalty, &self.point);
        let (mut hessian, flops) = (
            self.loss.hessian(&point.theta)?,
            (point.theta.len() as f64).powi(3) / 3.0,
        );
        job.note("Newton's method", flops);
        // Far from the minimum the curvature may underflow.
        let least = (damping * self.steepness()).max(f64::MIN_POSITIVE);
        let diagonal = hessian.view_mut().into_diag().into_iter();
        for (curvature, strength) in diagonal.zip(penalty.quadratic.iter().cycle()) {
            *curvature = (*curvature + strength).max(least);
        }
        let target = &mut self.direction;
        target.copy_from_slice(&point.theta);
        threads::alone(job, flops, || {
            let model = Quadratic {
                hessian: hessian.view(),
                damping,
                gradient: Array1::from(point.gradient.to_vec()),
                theta: target,
            };
            model.minimise(job, penalty)
        })?;
        job.broadcast(0, target)?;
        let places = point.theta.iter().zip(&*point.gradient);
        let mut decrease = 0.0;
        for ((to, (&x, slope)), kink) in target.iter_mut().zip(places).zip(penalty.kinks()) {
            decrease += kink.value(x) - kink.value(*to) - slope * (*to - x);
            *to -= x;
        }
        Ok(decrease)
    }

    /// Collective. Sets `trial` to a lower point in the direction. False if there is none.
    fn search(&self, decrease: f64, may_cross: bool, trial: &mut Point<'j>) -> Result<bool> {
        let (point, mut length) = (&self.point, 1.0);
        for _ in 0..MOST_TRIALS {
            let moves = point.theta.iter().zip(&*self.direction);
            let places = trial.theta.iter_mut().zip(self.penalty.kinks());
            for ((to, kink), (&x, way)) in places.zip(moves) {
                *to = match may_cross {
                    true => x + length * way,
                    false => kink.stop(x, length * way),
                };
            }
            trial.evaluate(self.loss, self.penalty)?;
            let (rise, expected) = (trial.value - point.value, length * decrease);
            if rise <= HIDDEN * point.value - SUFFICIENT * expected {
                return Ok(true);
            }
            if expected <= HIDDEN * point.value {
                break;
            }
            // The minimiser of the parabola through what is known. `max` passes over NaN.
            let share = (expected / (2.0 * (rise + expected))).max(0.1);
            length *= share.min(0.5);
        }
        Ok(false)
    }
}
