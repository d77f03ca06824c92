//! LSMR (Fong and Saunders, 2011): the y of least norm that minimises ‖M y − b‖, where M is a sparse
//! matrix whose columns are multiplied by weights. The names of scalars are the paper's.
//!
//! An iteration costs 4 flops an entry, and two sums over the ranks: of a number, and of a vector
//! along the columns. Every rank holds those whole, with the same bits, and so decides alike.

use alchemist_sdk::ndarray::{Axis, aview_mut1, aview1};
use alchemist_sdk::{Buffer, Job, Part, Real, Result};

use crate::sparse::{Sums, Thin};

/// M = A diag(`weights`), which must be of moderate scale.
pub struct Weighted<'a, 'j, T> {
    a: Thin<'a, 'j, T>,
    pub weights: Buffer<'j, f64>,
    sums: Sums<'a, 'j, T>,
    scratch: Buffer<'j, f64>,
    /// A little below ‖M‖, once there has been a solve.
    pub norm: f64,
}

impl<'a, 'j, T: Real> Weighted<'a, 'j, T> {
    /// With weights of zero.
    pub fn new(a: &'a Part<'j, T>) -> Result<Self> {
        let zeros = || a.job().buffer(a.info().columns);
        Ok(Self {
            a: Thin::new(a),
            weights: zeros()?,
            scratch: zeros()?,
            sums: Sums::new(a, 1)?,
            norm: 0.0,
        })
    }

    /// u ← M v + `keep` u, in this rank's rows.
    pub fn forward(&mut self, v: &[f64], keep: f64, u: &mut [f64]) -> Result<()> {
        let terms = v.iter().zip(&*self.weights);
        (self.scratch.iter_mut().zip(terms)).for_each(|(to, (v, weight))| *to = v * weight);
        scale(u, keep);
        (self.a).multiply(0, &self.scratch, aview_mut1(u).insert_axis(Axis(1)))
    }

    /// Collective. Aᵀu, with no weights.
    pub fn gradient(&mut self, u: &[f64]) -> Result<&[f64]> {
        (self.a).add_transposed(0, aview1(u).insert_axis(Axis(1)), &mut self.sums)?;
        self.a.finish(&mut self.sums, &mut self.scratch)?;
        Ok(&self.scratch)
    }

    /// Collective. v ← Mᵀu + `keep` v.
    fn backward(&mut self, u: &[f64], keep: f64, v: &mut [f64]) -> Result<()> {
        self.gradient(u)?;
        let terms = self.scratch.iter().zip(&*self.weights);
        (v.iter_mut().zip(terms)).for_each(|(v, (sum, weight))| *v = sum * weight + keep * *v);
        Ok(())
    }

    /// Collective. For this rank's rows of b, which is of moderate scale and is overwritten. `None`
    /// if it has not converged in so many `iterations`.
    pub fn solve(&mut self, u: &mut [f64], iterations: usize) -> Result<Option<Buffer<'j, f64>>> {
        let (job, info) = (self.a.stored.job(), self.a.stored.info());
        let zeros = || job.buffer::<f64>(info.columns);
        let (mut v, mut h, mut h_bar, mut y) = (zeros()?, zeros()?, zeros()?, zeros()?);
        // Below this, the iteration would begin to take rounding errors for singular values.
        let tolerance = (T::epsilon().into() / 2.0).max(16.0 * f64::EPSILON);
        let size = normalise(u, distributed_length(job, u)?);
        self.backward(u, 0.0, &mut v)?;
        let length_of_v = length(&v);
        let mut alpha = normalise(&mut v, length_of_v);
        if alpha == 0.0 {
            return Ok(Some(y));
        }
        h.copy_from_slice(&v);
        let (mut alpha_bar, mut zeta_bar) = (alpha, alpha * size);
        let (mut rho, mut rho_bar, mut c_bar, mut s_bar) = (1.0, 1.0, 1.0, 0.0);
        let mut residual = Residual::new(size);
        for iteration in 1..=iterations {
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
                let entries = info.entries.unwrap_or(0) as f64;
                job.note("LSMR", 4.0 * entries * iteration as f64);
                return Ok((error <= tolerance).then_some(y));
            }
        }
        Ok(None)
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

/// Of a vector of moderate scale.
pub fn length(x: &[f64]) -> f64 {
    aview1(x).dot(&aview1(x)).sqrt()
}

/// Collective. The same, of every rank's part.
pub fn distributed_length(job: &Job, x: &[f64]) -> Result<f64> {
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
