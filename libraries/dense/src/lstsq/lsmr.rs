//! LSMR (Fong and Saunders, 2011): the y of least norm that minimises ‖M y − b‖, where M is a
//! matrix whose columns are multiplied by weights. The names of scalars are the paper's.
//!
//! An iteration costs 4 flops an entry, and two sums over the ranks: of a number, and of a vector
//! along the columns. Every rank holds those whole, with the same bits, and so decides alike.

use alchemist_sdk::ndarray::aview1;
use alchemist_sdk::{Buffer, Job, Result};

/// The iterations to allow for each column or row, whichever are fewer. Exact arithmetic would need
/// one.
pub const ITERATIONS: usize = 10;
/// Further iterations, if there is no other method to turn to.
pub const LAST_RESORT: usize = 10_000;
/// Below this tolerance, the iteration would begin to take rounding errors for singular values.
const LEAST_TOLERANCE: f64 = 16.0 * f64::EPSILON;

/// A matrix A, of which this rank has some rows.
pub trait Products {
    /// u ← u + A v, in this rank's rows.
    fn add_product(&mut self, v: &[f64], u: &mut [f64]) -> Result<()>;
    /// Collective. v ← Aᵀu.
    fn transposed(&mut self, u: &[f64], v: &mut [f64]) -> Result<()>;
    /// The numbers that a product reads, over all ranks.
    fn entries(&self) -> usize;
}

/// M = A diag(`weights`), which must be of moderate scale.
pub struct Weighted<'a, 'j> {
    job: &'j Job,
    a: &'a mut dyn Products,
    pub weights: Buffer<'j, f64>,
    scratch: Buffer<'j, f64>,
    /// A little below ‖M‖, once there has been a solve.
    pub(super) norm: f64,
}

/// A solve ends at this backward error, or after so many iterations.
#[derive(Clone, Copy)]
pub struct Limits {
    pub tolerance: f64,
    pub iterations: usize,
}

/// Where a solve ended.
pub struct Iterate<'j> {
    pub y: Buffer<'j, f64>,
    pub iterations: usize,
    pub converged: bool,
}

impl<'a, 'j> Weighted<'a, 'j> {
    /// With weights of zero.
    pub fn new(job: &'j Job, a: &'a mut dyn Products, columns: usize) -> Result<Self> {
        Ok(Self {
            job,
            a,
            weights: job.buffer(columns)?,
            scratch: job.buffer(columns)?,
            norm: 0.0,
        })
    }

    /// Collective. Sets the weights with which a solve is fast, and yet gives the least norm in the
    /// units of A. That has so many `rows`, and columns of these `lengths`; `side` is scratch for
    /// this rank's rows. Tells whether the columns that are not empty are independent, or gives
    /// `None` if LSMR fails, and then takes none to be.
    ///
    /// LSMR converges fastest on unit columns, but then finds the least norm in the wrong units.
    /// Units matter only to columns that depend on others. So a first solve, with a known random
    /// answer, finds those; they share one weight, and each of the rest is scaled to unit length.
    pub fn weigh(
        &mut self,
        (rows, lengths): (usize, &[f64]),
        side: &mut [f64],
        limits: Limits,
    ) -> Result<Option<bool>> {
        (self.weights.iter_mut().zip(lengths)).for_each(|(weight, &x)| *weight = inverse(x));
        let filled = || (0..lengths.len()).filter(|&j| lengths[j] > 0.0);
        // A random vector, and then its part in the null space. If there are fewer rows than
        // columns, all count as dependent.
        let (mut null, mut random) = (self.job.buffer(lengths.len())?, fastrand::Rng::with_seed(0));
        filled().for_each(|j| null[j] = (1.0 + random.f64()).copysign(random.f64() - 0.5));
        let mut converged = true;
        if filled().count() <= rows {
            self.forward(&null, 0.0, side)?;
            let found = self.solve(side, limits)?;
            converged = found.converged;
            if converged {
                (null.iter_mut().zip(&*found.y)).for_each(|(x, found)| *x -= found);
            }
        }
        let noise = (2.0 * limits.tolerance).max(f64::EPSILON).sqrt();
        let dependent = || (0..null.len()).filter(|&j| null[j].abs() > noise);
        let longest = dependent().map(|j| lengths[j]).fold(0.0, f64::max);
        dependent().for_each(|j| self.weights[j] = inverse(longest));
        Ok(converged.then_some(longest == 0.0))
    }

    /// u ← M v + `keep` u, in this rank's rows.
    pub(super) fn forward(&mut self, v: &[f64], keep: f64, u: &mut [f64]) -> Result<()> {
        let terms = v.iter().zip(&*self.weights);
        (self.scratch.iter_mut().zip(terms)).for_each(|(to, (v, weight))| *to = v * weight);
        scale(u, keep);
        self.a.add_product(&self.scratch, u)
    }

    /// Collective. Aᵀu, with no weights.
    pub(super) fn gradient(&mut self, u: &[f64]) -> Result<&[f64]> {
        self.a.transposed(u, &mut self.scratch)?;
        Ok(&self.scratch)
    }

    /// Collective. v ← Mᵀu + `keep` v.
    fn backward(&mut self, u: &[f64], keep: f64, v: &mut [f64]) -> Result<()> {
        self.gradient(u)?;
        let terms = self.scratch.iter().zip(&*self.weights);
        (v.iter_mut().zip(terms)).for_each(|(v, (sum, weight))| *v = sum * weight + keep * *v);
        Ok(())
    }

    /// Collective. For this rank's rows of b, which is of moderate scale and is overwritten.
    pub fn solve(&mut self, u: &mut [f64], limits: Limits) -> Result<Iterate<'j>> {
        let (job, columns) = (self.job, self.weights.len());
        let zeros = || job.buffer::<f64>(columns);
        let end = |y, iterations, converged| {
            Ok(Iterate {
                y,
                iterations,
                converged,
            })
        };
        let (mut v, mut h, mut h_bar, mut y) = (zeros()?, zeros()?, zeros()?, zeros()?);
        let tolerance = limits.tolerance.max(LEAST_TOLERANCE);
        let size = normalise(u, distributed_length(job, u)?);
        self.backward(u, 0.0, &mut v)?;
        let length_of_v = length(&v);
        let mut alpha = normalise(&mut v, length_of_v);
        if alpha == 0.0 {
            return end(y, 0, true);
        }
        h.copy_from_slice(&v);
        let (mut alpha_bar, mut zeta_bar) = (alpha, alpha * size);
        let (mut rho, mut rho_bar, mut c_bar, mut s_bar) = (1.0, 1.0, 1.0, 0.0);
        let mut residual = Residual::new(size);
        for iteration in 1..=limits.iterations {
            self.forward(&v, -alpha, u)?;
            let beta = normalise(u, distributed_length(job, u)?);
            self.norm = self.norm.max(alpha.hypot(beta));
            self.backward(u, -beta, &mut v)?;
            let length_of_v = length(&v);
            alpha = normalise(&mut v, length_of_v);

            let (before, (c, s, next)) = (rho * rho_bar, rotation(alpha_bar, beta));
            let (theta, theta_bar) = (s * alpha, s_bar * next);
            (rho, alpha_bar) = (next, c * alpha);
            (c_bar, s_bar, rho_bar) = rotation(c_bar * rho, theta);
            let zeta = c_bar * zeta_bar;
            zeta_bar *= -s_bar;
            let steps = [
                theta_bar * rho / before,
                zeta / (rho * rho_bar),
                theta / rho,
            ];
            for (((h_bar, y), h), v) in h_bar.iter_mut().zip(&mut *y).zip(&mut *h).zip(&*v) {
                *h_bar = *h - steps[0] * *h_bar;
                *y += steps[1] * *h_bar;
                *h = v - steps[2] * *h;
            }

            // The backward errors of y, as a solution and as a minimiser.
            let residual = residual.next((c, s), theta_bar, rho_bar, zeta);
            let error = (residual / (size + self.norm * length(&y)))
                .min(zeta_bar.abs() / (self.norm * residual));
            job.progress((error.ln() / tolerance.ln()).clamp(0.0, 1.0));
            if error <= tolerance || error.is_nan() {
                job.note("LSMR", 4.0 * self.a.entries() as f64 * iteration as f64);
                return end(y, iteration, error <= tolerance);
            }
        }
        end(y, limits.iterations, false)
    }
}

/// The recurrences that give ‖b − M y‖ with no pass.
#[derive(Default)]
struct Residual {
    beta_dots: f64,
    beta_dot: f64,
    rho_dot: f64,
    tau: f64,
    theta: f64,
    zeta: f64,
}

impl Residual {
    fn new(beta: f64) -> Self {
        Self {
            beta_dots: beta,
            rho_dot: 1.0,
            ..Self::default()
        }
    }

    fn next(&mut self, (c, s): (f64, f64), theta_bar: f64, rho_bar: f64, zeta: f64) -> f64 {
        let beta_hat = c * self.beta_dots;
        self.beta_dots *= -s;
        let (c, s, rho) = rotation(self.rho_dot, theta_bar);
        self.tau = (self.zeta - self.theta * self.tau) / rho;
        (self.theta, self.rho_dot, self.zeta) = (s * rho_bar, c * rho_bar, zeta);
        self.beta_dot = c * beta_hat - s * self.beta_dot;
        let tau_dot = (zeta - self.theta * self.tau) / self.rho_dot;
        (self.beta_dot - tau_dot).hypot(self.beta_dots)
    }
}

/// The cosine and sine that take (x, y) to (r, 0), and r.
fn rotation(x: f64, y: f64) -> (f64, f64, f64) {
    let r = x.hypot(y);
    (x / r, y / r, r)
}

/// The weight that gives a column of this `length` a length of 1.
pub(super) fn inverse(length: f64) -> f64 {
    match length > 0.0 {
        true => length.max(f64::MIN_POSITIVE).recip(),
        false => 0.0,
    }
}

/// Of a vector of moderate scale.
pub(super) fn length(x: &[f64]) -> f64 {
    aview1(x).dot(&aview1(x)).sqrt()
}

/// Collective. The same, of every rank's part.
pub(super) fn distributed_length(job: &Job, x: &[f64]) -> Result<f64> {
    let mut squares = [length(x).powi(2)];
    job.sum(&mut squares)?;
    Ok(squares[0].sqrt())
}

/// Divides `x` by its `length` unless that is zero, and gives the length.
fn normalise(x: &mut [f64], length: f64) -> f64 {
    if length > 0.0 {
        scale(x, length.recip());
    }
    length
}

fn scale(x: &mut [f64], factor: f64) {
    x.iter_mut().for_each(|x| *x *= factor);
}
