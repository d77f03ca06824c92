//! Conjugate gradients (Hestenes and Stiefel, 1952), for some right sides that share each pass.
//!
//! An iteration costs 2 flops an entry for each right side, and three sums over the ranks: one of
//! n elements a side, and two of inner products. Only a residual computed afresh ends it.

use alchemist_dense::krylov::{Linear, Space};
use alchemist_dense::matrix::Matrix;
use alchemist_dense::native::Scalar;
use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2, Zip, aview1};
use alchemist_sdk::{Error, Result};

/// A fresh residual that is not below this fraction of the one before has met the rounding errors.
const LEAST_GAIN: f64 = 0.7;
/// The residual that rounding alone may leave, in units of ε(‖A‖‖x‖ + ‖b‖).
const ROUNDING: f64 = 100.0;
/// This or less asks for full accuracy, which rounding may limit.
pub const DEFAULT_RTOL: f64 = 1e-12;

#[derive(Clone, Copy)]
pub struct Limits {
    pub rtol: f64,
    pub iterations: usize,
}

/// Collective. This rank's columns of Xᵀ, for its rows of `b`. `a` and `b` are of moderate scale.
pub fn solve<'j, T: Scalar>(
    a: &Linear<'_, 'j, T>,
    space: &Space<'j, T>,
    b: ArrayView2<T>,
    limits: Limits,
    report: impl Fn(f64),
) -> Result<Matrix<'j, T>> {
    let (job, count, epsilon) = (a.job(), b.ncols(), T::epsilon().into());
    let zeros = || Matrix::zeros(job, b.t().dim());
    let (mut x, mut r, mut p, mut q) = (zeros()?, zeros()?, zeros()?, zeros()?);
    let mut whole = Matrix::zeros(job, (count, space.length()))?;
    let mut multiply = |x: &Matrix<T>, y: &mut Matrix<T>| {
        space.gather(x.view().t(), whole.view_mut().reversed_axes())?;
        y.values.fill(T::zero());
        a.multiply((0, 0), whole.view().t(), y.view_mut().reversed_axes())
    };
    let dots = |pairs: &[(&Matrix<T>, &Matrix<T>)]| {
        let mut sums: Vec<f64> = pairs.iter().flat_map(|(x, y)| dots(x, y, count)).collect();
        job.sum(&mut sums).map(|()| sums)
    };
    r.view_mut().assign(&b.t());
    let sizes = dots(&[(&r, &r)])?;
    let goals: Vec<f64> = (sizes.iter().map(|x| x * limits.rtol.max(epsilon).powi(2))).collect();
    // Squared norms: of each residual, and of the last that was computed afresh.
    let (mut squares, mut fresh) = (sizes.clone(), sizes.clone());
    let mut is_open: Vec<bool> = (0..count).map(|j| sizes[j] > goals[j]).collect();
    let (mut iteration, mut norm_of_a) = (0, 0f64);

    while is_open.contains(&true) {
        p.values.copy_from_slice(&r.values);
        while iteration < limits.iterations {
            let is_active: Vec<bool> = (0..count)
                .map(|j| is_open[j] && squares[j] > goals[j])
                .collect();
            if !is_active.contains(&true) {
                break;
            }
            iteration += 1;
            multiply(&p, &mut q)?;
            let sums = dots(&[(&p, &q), (&p, &p)])?;
            let (curvatures, lengths) = sums.split_at(count);
            let mut steps = vec![T::zero(); count];
            for j in (0..count).filter(|&j| is_active[j]) {
                let quotient = curvatures[j] / lengths[j];
                if quotient.is_nan() || quotient <= 0.0 {
                    return Err(indefinite(quotient / a.scale().into(), iteration));
                }
                norm_of_a = norm_of_a.max(quotient);
                steps[j] = T::of(squares[j] / curvatures[j]);
            }
            combine(x.view_mut(), p.view(), &steps, |x, p, step| x + step * p);
            combine(r.view_mut(), q.view(), &steps, |r, q, step| r - step * q);
            let before = std::mem::replace(&mut squares, dots(&[(&r, &r)])?);
            let ratio = |j: usize| {
                if is_active[j] {
                    squares[j] / before[j]
                } else {
                    0.0
                }
            };
            let ratios: Vec<T> = (0..count).map(|j| T::of(ratio(j))).collect();
            combine(p.view_mut(), r.view(), &ratios, |p, r, ratio| r + ratio * p);
            let digits = |j: usize| (squares[j] / sizes[j]).ln() / (goals[j] / sizes[j]).ln();
            report((0..count).map(digits).fold(1.0, f64::min).max(0.0));
        }

        multiply(&x, &mut q)?;
        Zip::from(r.view_mut())
            .and(b.t())
            .and(q.view())
            .for_each(|r, &b, &q| *r = b - q);
        squares = dots(&[(&r, &r), (&x, &x)])?;
        let lengths = squares.split_off(count);
        for j in 0..count {
            is_open[j] &= squares[j].is_nan() || squares[j] > goals[j];
            let is_gaining = squares[j] < LEAST_GAIN * LEAST_GAIN * fresh[j];
            fresh[j] = squares[j];
            if !is_open[j] || (is_gaining && iteration < limits.iterations) {
                continue;
            }
            let residual = (squares[j] / sizes[j]).sqrt();
            let rounding = ROUNDING * epsilon * (1.0 + norm_of_a * (lengths[j] / sizes[j]).sqrt());
            let wants_best = limits.rtol <= DEFAULT_RTOL || limits.rtol < epsilon;
            let is_best = wants_best && residual <= rounding.min(epsilon.powf(0.25));
            if !is_best {
                return Err(unconverged(residual, iteration, limits, epsilon));
            }
            is_open[j] = false;
        }
    }
    let flops = 2.0 * a.entries() as f64 * (count * iteration) as f64;
    job.note("conjugate gradients", flops);
    Ok(x)
}

/// This rank's terms of the inner products of `count` pairs of vectors, which are rows.
fn dots<T: Scalar>(x: &Matrix<T>, y: &Matrix<T>, count: usize) -> Vec<f64> {
    // Several sums for each vector, so that an addition need not wait for the one before.
    let mut sums = vec![0.0; 8usize.next_multiple_of(count)];
    for (x, y) in x.values.chunks(sums.len()).zip(y.values.chunks(sums.len())) {
        (sums.iter_mut().zip(x).zip(y)).for_each(|((sum, &x), &y)| *sum += x.into() * y.into());
    }
    (0..count)
        .map(|j| sums[j..].iter().step_by(count).sum())
        .collect()
}

/// Replaces each element of `x` by `rule` of it, that of `y`, and the factor of their vector.
fn combine<T: Scalar>(
    x: ArrayViewMut2<T>,
    y: ArrayView2<T>,
    factors: &[T],
    rule: impl Fn(T, T, T) -> T,
) {
    let both = Zip::from(x.reversed_axes()).and(y.t());
    match factors {
        &[factor] => both.for_each(|x, &y| *x = rule(*x, y, factor)),
        _ => (both.and_broadcast(aview1(factors))).for_each(|x, &y, &by| *x = rule(*x, y, by)),
    }
}

fn indefinite(quotient: f64, iteration: usize) -> Error {
    Error::numerical(format!(
        "the matrix is not positive definite: iteration {iteration} of cg found a unit vector p \
         with pᵀAp = {quotient:.2e}; use solve or lstsq"
    ))
}

fn unconverged(residual: f64, iteration: usize, limits: Limits, epsilon: f64) -> Error {
    let goal = match limits.rtol < epsilon {
        true => "the goal is the least that rounding allows".into(),
        false => format!("rtol is {:.2e}", limits.rtol),
    };
    let advice = match iteration < limits.iterations {
        true => "rounding errors allow no less; raise rtol, or use solve",
        false => "check that the matrix is symmetric, raise maxiter or rtol, or use solve",
    };
    Error::numerical(format!(
        "cg did not converge: after {iteration} iterations the relative residual is \
         {residual:.2e}, and {goal}; {advice}"
    ))
}
