//! The normal equations of centred columns, where they are as good as QR.
//!
//! Their error is about εκ², so κ is estimated. While κ² is small the solution stands. Beyond that
//! it is corrected once from its true residuals, which squares the error (Björck, 1987). Beyond
//! that again, the caller turns to QR.

use alchemist_dense::matrix::{self, Matrix};
use alchemist_dense::native::blas::{self, Half};
use alchemist_dense::native::{lapack, threads};
use alchemist_dense::svd::Vectors;
use alchemist_sdk::ndarray::{Array2, ArrayView2, ArrayViewMut2, aview1, s};
use alchemist_sdk::{Job, Result};

use super::{Fit, tall};
use crate::linear::block::view_mut;
use crate::linear::design::Design;

/// Bounds on κ²: for a solution that stands, for one that is corrected (whose singular values then
/// keep 9 digits each), and for an inverse that means something.
const MOST_AS_IT_IS: f64 = 32.0;
const MOST_CORRECTED: f64 = 1e7;
const MOST_INVERTED: f64 = 1e13;
/// Steps of the power method. From a random start they come within a small factor.
const POWER_STEPS: usize = 6;

/// The penalised Gram matrix, as D RᵀR D with unit columns in R.
struct Factor<'j> {
    job: &'j Job,
    /// On rank 0.
    r: Matrix<'j, f64>,
    d: Vec<f64>,
    /// κ², or infinity.
    condition: f64,
}

/// Collective. False if the table is too ill-conditioned.
pub fn solve(design: &Design, gram: Matrix<f64>, fit: &mut Fit) -> Result<bool> {
    let (width, targets) = (design.width(), fit.targets);
    for (group, l2) in targets.groups() {
        let factor = Factor::new(design, &gram, l2)?;
        if factor.condition > MOST_CORRECTED {
            return Ok(false);
        }
        let mut theta = design.job.buffer(group.len() * width)?;
        let sides = gram
            .view()
            .slice_move(s![..width, width + group.start..width + group.end]);
        view_mut(&mut theta, width).assign(&sides.t());
        factor.solve(&mut theta)?;
        if factor.condition > MOST_AS_IT_IS {
            let flops = 4.0 * (design.table.entries() * group.len()) as f64;
            design.job.note("refinement", flops);
            let mut errors = targets.slopes(design, group.clone(), &theta)?.transposed;
            for (errors, theta) in errors.chunks_mut(width).zip(theta.chunks(width)) {
                for ((error, x), root) in errors.iter_mut().zip(theta).zip(roots(design, l2)) {
                    *error += root * (root * x);
                }
            }
            factor.solve(&mut errors)?;
            (theta.iter_mut().zip(&*errors)).for_each(|(x, error)| *x -= error);
        }
        fit.record(design, group, &theta);
        if fit.wants_spectrum && l2 == 0.0 {
            let rank = design.length.iter().filter(|&&length| length > 0.0).count();
            fit.record_spectrum(design.table, rank, &factor.singular_values(design)?);
        }
    }
    Ok(true)
}

/// Collective. The diagonal of the inverse of the raw, penalised XᵀWX, with a column of ones if
/// there is an `intercept`. A column that is left out has infinity. Empty if the rest is singular.
pub fn variances(
    design: &Design,
    gram: &Matrix<f64>,
    l2: f64,
    intercept: bool,
) -> Result<Vec<f64>> {
    let (job, n, factor) = (
        design.job,
        design.width() - 1,
        Factor::new(design, gram, l2)?,
    );
    if factor.condition > MOST_INVERTED {
        return Ok(Vec::new());
    }
    let mut variances = vec![0.0; n + 1];
    threads::alone(job, (n as f64).powi(3), || {
        let mut sides = Matrix::zeros(job, (n, n + 1))?;
        let mut sides = sides.view_mut();
        for (j, mean) in design.means().enumerate() {
            let unit = design.scale[j] / factor.d[j];
            (sides[(j, j)], sides[(j, n)]) = (unit, mean * unit);
        }
        blas::solve_triangle(factor.r.view().t(), Half::Lower, sides.view_mut())?;
        for (j, column) in sides.columns().into_iter().enumerate() {
            let besides = match design.length.get(j) {
                None => 1.0,
                Some(0.0) => f64::INFINITY,
                Some(_) => 0.0,
            };
            variances[j] = (column.dot(&column) + besides) / design.table.total_weight;
        }
        Ok(())
    })?;
    job.broadcast(0, &mut variances)?;
    let table = design.table;
    let of_feature = |feature| {
        table
            .column(feature)
            .map_or(f64::INFINITY, |j| variances[j])
    };
    let of_features = (0..table.features).map(of_feature);
    Ok(of_features
        .chain(intercept.then_some(variances[n]))
        .collect())
}

/// Of the quadratic penalty on each coordinate, which itself may overflow.
fn roots(design: &Design, l2: f64) -> impl Iterator<Item = f64> {
    design.factors().map(move |factor| l2.sqrt() * factor)
}

impl<'j> Factor<'j> {
    /// Collective.
    fn new(design: &Design<'_, 'j>, gram: &Matrix<f64>, l2: f64) -> Result<Self> {
        let (job, n, gram) = (design.job, design.width() - 1, gram.view());
        let length = |(j, root): (usize, f64)| match gram[(j, j)] {
            0.0 => 1.0,
            squares => root.hypot(squares.sqrt()),
        };
        let d: Vec<f64> = roots(design, l2).enumerate().map(length).collect();
        let order = if job.rank() == 0 { n } else { 0 };
        let (mut r, mut condition) = (Matrix::zeros(job, (order, order))?, [f64::INFINITY]);
        let flops = (n as f64).powi(3) / 3.0;
        job.note("Cholesky", flops);
        threads::alone(job, flops, || {
            for (j, column) in r.values.chunks_mut(n).enumerate() {
                (0..j).for_each(|i| column[i] = gram[(i, j)] / d[i] / d[j]);
                column[j] = 1.0;
            }
            if r.values.iter().all(|x| x.is_finite()) && lapack::cholesky(r.view_mut())? {
                let r = r.view();
                let largest = power(n, |x| {
                    let mut y = Array2::zeros((n, 1));
                    blas::multiply(r, x.view(), y.view_mut())?;
                    blas::multiply(r.t(), y.view(), x)
                })?;
                // `min` turns NaN into infinity.
                condition[0] = (largest * power(n, |x| substitute(r, x))?).min(f64::INFINITY);
            }
            Ok(())
        })?;
        job.broadcast(0, &mut condition)?;
        Ok(Self {
            job,
            r,
            d,
            condition: condition[0],
        })
    }

    /// Collective. Solves for each row of `sides`, whose last column, the constant's, is zero.
    fn solve(&self, sides: &mut [f64]) -> Result<()> {
        let n = self.d.len();
        threads::alone(self.job, (2 * n * sides.len()) as f64, || {
            let (mut sides, d) = (
                view_mut(sides, n + 1).slice_move(s![.., ..n]),
                aview1(&self.d),
            );
            sides /= &d;
            substitute(self.r.view(), sides.view_mut().reversed_axes())?;
            sides /= &d;
            Ok(())
        })?;
        self.job.broadcast(0, sides)
    }

    /// Collective. Of the raw columns, if there is no penalty.
    fn singular_values(self, design: &Design) -> Result<Vec<f64>> {
        let (job, n) = (self.job, self.d.len());
        let mut r = if job.rank() == 0 {
            self.r
        } else {
            Matrix::zeros(job, (n, n))?
        };
        job.broadcast(0, &mut r.values)?;
        for (j, mut column) in r.view_mut().columns_mut().into_iter().enumerate() {
            column *= self.d[j] * design.length[j];
        }
        Ok(tall::svd(job, r.view(), Vectors::None)?.s)
    }
}

/// X ← (RᵀR)⁻¹ X.
fn substitute(r: ArrayView2<f64>, mut x: ArrayViewMut2<f64>) -> Result<()> {
    blas::solve_triangle(r.t(), Half::Lower, x.view_mut())?;
    blas::solve_triangle(r, Half::Upper, x)
}

/// An estimate from below of the norm of the symmetric matrix that `apply` applies to a column.
fn power(n: usize, apply: impl Fn(ArrayViewMut2<f64>) -> Result<()>) -> Result<f64> {
    let (mut x, mut norm) = (Array2::zeros((n, 1)), 1.0);
    matrix::randomise(x.view_mut(), &mut fastrand::Rng::with_seed(0));
    for _ in 0..POWER_STEPS {
        x /= norm;
        apply(x.view_mut())?;
        norm = matrix::norm(&x);
    }
    Ok(norm)
}
