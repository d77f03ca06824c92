//! The curvature that L-BFGS remembers (Liu and Nocedal, 1989).

use std::collections::VecDeque;

use alchemist_sdk::ndarray::{aview_mut1, aview1};
use alchemist_sdk::{Buffer, Job, Result};

use super::Point;

/// A step, and the change in the gradient over it.
struct Pair<'j> {
    step: Buffer<'j, f64>,
    change: Buffer<'j, f64>,
    /// Their inner product.
    curvature: f64,
}

pub struct Memory<'j> {
    job: &'j Job,
    /// The newest is last.
    pairs: VecDeque<Pair<'j>>,
    most: usize,
}

impl<'j> Memory<'j> {
    pub fn new(job: &'j Job, most: usize) -> Self {
        let pairs = VecDeque::new();
        Self { job, pairs, most }
    }

    pub fn remember(&mut self, from: &Point, to: &Point) -> Result<()> {
        let size = from.theta.len();
        let (mut step, mut change) = match self.pairs.len() < self.most {
            true => (self.job.buffer(size)?, self.job.buffer(size)?),
            false => (self.pairs.pop_front().map(|pair| (pair.step, pair.change)))
                .expect("a full memory has a pair"),
        };
        for j in 0..size {
            step[j] = to.theta[j] - from.theta[j];
            // Leaving out what a kink holds gives the curvature of the free coordinates alone.
            change[j] = match step[j] == 0.0 {
                true => 0.0,
                false => to.gradient[j] - from.gradient[j],
            };
        }
        let curvature = dot(&step, &change);
        if curvature > f64::EPSILON * dot(&change, &change) {
            self.pairs.push_back(Pair {
                step,
                change,
                curvature,
            });
        }
        Ok(())
    }

    /// Multiplies `vector` by the estimate of the inverse Hessian.
    pub fn apply(&self, vector: &mut [f64]) {
        let Some(newest) = self.pairs.back() else {
            return;
        };
        let (mut vector, mut shares) = (aview_mut1(vector), Vec::new());
        for pair in self.pairs.iter().rev() {
            let share = aview1(&pair.step).dot(&vector) / pair.curvature;
            vector.scaled_add(-share, &aview1(&pair.change));
            shares.push(share);
        }
        vector *= newest.curvature / dot(&newest.change, &newest.change);
        for (pair, share) in self.pairs.iter().zip(shares.iter().rev()) {
            let excess = aview1(&pair.change).dot(&vector) / pair.curvature;
            vector.scaled_add(share - excess, &aview1(&pair.step));
        }
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    aview1(a).dot(&aview1(b))
}
