//! The norms of vectors, (Σ|x|ᵖ)^(1/p), and their limits.
//!
//! One pass over the array, or two where the powers need scaling to stay in range.

mod fold;

use std::ops::Range;

use alchemist_sdk::ndarray::ArrayView2;
use alchemist_sdk::{Array, Buffer, Error, Layout, Part, Real, Result};

use self::fold::{Least, Most, Sum, Vectors, fold_run};
use crate::operand::safe_range;
use crate::rows;

/// Collective. The norms of order `p` along `axes`, which stay with length 1.
pub fn along<'j, T: Real>(a: &Part<'j, T>, axes: Range<usize>, p: f64) -> Result<Array<'j, f64>> {
    let (job, mut shape) = (a.job(), a.info().shape.clone());
    if p == f64::NEG_INFINITY && shape[axes.clone()].contains(&0) {
        return Err(no_least());
    }
    shape[axes.clone()].fill(1);
    let vectors = Vectors::new(a, axes);
    let norms = norms(&vectors, p)?;
    let layout = match vectors.across_ranks {
        true => Layout::rows(),
        false => Layout::rows_of(a),
    };
    let mut result = job.zeros(&shape, layout)?;
    let size = (result.info().local_rows, result.info().columns);
    let norms = ArrayView2::from_shape(size, &norms).expect("there is one for each place");
    rows::write(&mut result, 0, norms)?;
    Ok(result.freeze())
}

/// Collective. The Euclidean norm of each column of a matrix, on every rank.
pub(crate) fn of_columns<'j, T: Real>(a: &Part<'j, T>) -> Result<Buffer<'j, f64>> {
    norms(&Vectors::new(a, 0..1), 2.0)
}

/// The error for a norm that is a minimum over nothing.
pub fn no_least() -> Error {
    Error::input("this norm is the least of no values, since the array is empty; use another ord")
}

/// Collective.
fn norms<'j, T: Real>(vectors: &Vectors<'_, 'j, T>, p: f64) -> Result<Buffer<'j, f64>> {
    let rooted = |mut sums: Buffer<'j, f64>| {
        sums.iter_mut().for_each(|sum| *sum = root(*sum, p));
        sums
    };
    match p {
        f64::INFINITY => return vectors.fold::<Most>(|_, x| x),
        f64::NEG_INFINITY => return vectors.fold::<Least>(|_, x| x),
        0.0 => return vectors.fold::<Sum>(|_, x| f64::from(x != 0.0)),
        1.0 => return vectors.fold::<Sum>(|_, x| x),
        2.0 => {
            let norms = rooted(vectors.fold::<Sum>(|_, x| x * x)?);
            let safe = safe_range();
            if (vectors.array.job()).all(norms.iter().all(|norm| safe.contains(norm)))? {
                return Ok(norms);
            }
        }
        // These powers are nearer 1 than the magnitudes, whose ratios might underflow.
        _ if p.abs() < 1.0 => return vectors.fold::<Sum>(|_, x| x.powf(p)).map(rooted),
        _ => {}
    }
    // Divided by the magnitude with the largest power, every term is at most 1.
    let scales = match p > 0.0 {
        true => vectors.fold::<Most>(|_, x| x)?,
        false => vectors.fold::<Least>(|_, x| x)?,
    };
    let mut norms = rooted(match p {
        2.0 => vectors.fold::<Sum>(|i, x| (x / scales[i]).powi(2))?,
        _ => vectors.fold::<Sum>(|i, x| (x / scales[i]).powf(p))?,
    });
    (norms.iter_mut().zip(&*scales)).for_each(|(norm, &scale)| *norm = unscaled(*norm, scale));
    Ok(norms)
}

/// The Euclidean norm of a slice, free of overflow and underflow.
pub(crate) fn euclidean<T: Real>(x: &[T]) -> f64 {
    let scale = fold_run::<Most, T>(x, &|x| x);
    unscaled(
        fold_run::<Sum, T>(x, &|x| (x / scale).powi(2)).sqrt(),
        scale,
    )
}

fn root(sum: f64, p: f64) -> f64 {
    if p == 2.0 {
        sum.sqrt()
    } else {
        sum.powf(p.recip())
    }
}

/// A scale of zero, infinity or NaN is the norm itself.
fn unscaled(norm: f64, scale: f64) -> f64 {
    if scale > 0.0 && scale.is_finite() {
        norm * scale
    } else {
        scale
    }
}
