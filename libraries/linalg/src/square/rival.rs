//! Scales that may serve better than those of the rows and then the columns.
//!
//! Where a matrix has many zeros, scaling its rows first can mistake the units of the unknowns for
//! those of the equations. Among scalings that leave no entry above 1, the one that leaves the
//! largest determinant tends to be the best conditioned (Olschowka and Neumaier, 1996), and they
//! can be compared so without factoring. All scales here are logarithms to base 2.

use alchemist_dense::cyclic;
use alchemist_sdk::{ArrayMut, Real, Result};

use super::exponent;

/// A later scaling must raise the determinant by this many bits to be preferred.
const LEAST_GAIN: f64 = 4.0;
/// A sweep is a pass over the matrix, and carries a change of scale one entry further.
const MOST_SWEEPS: usize = 64;
/// A change of scale that is only the rounding of the logarithms.
const NEGLIGIBLE: f64 = 1e-6;

/// Collective. The exponents for the rows and the columns of a finite A, from its `transpose`.
/// `None` if scaling the rows first does about as well.
pub fn find<T: Real>(transpose: &mut ArrayMut<T>) -> Result<Option<[Vec<i64>; 2]>> {
    let ones = vec![0.0; transpose.info().rows];
    let gain = |scales: &[Vec<f64>; 2]| scales.iter().flatten().sum::<f64>();
    let rows = fit(transpose, Side::Rows, &ones)?;
    let columns = fit(transpose, Side::Columns, &rows)?;
    let (mut most, mut best) = (gain(&[rows, columns]), None);

    let columns = fit(transpose, Side::Columns, &ones)?;
    let columns_first = [fit(transpose, Side::Rows, &columns)?, columns];
    for scales in [Some(columns_first), unit_diagonal(transpose)?]
        .into_iter()
        .flatten()
    {
        if gain(&scales) > most + LEAST_GAIN {
            (most, best) = (gain(&scales), Some(scales));
        }
    }
    let rounded = |side: Vec<f64>| side.iter().map(|x| x.round() as i64).collect::<Vec<_>>();
    Ok(best.map(|scales| scales.map(rounded)))
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Rows,
    Columns,
}

/// Collective. The scales of `side` that make its largest entries 1, given those of the `other`.
fn fit<T: Real>(transpose: &mut ArrayMut<T>, side: Side, other: &[f64]) -> Result<Vec<f64>> {
    let mut largest = vec![f64::NEG_INFINITY; other.len()];
    cyclic::update(transpose, |j, i, x| {
        let (own, across) = if side == Side::Rows { (i, j) } else { (j, i) };
        // The exponent spares most entries their logarithm.
        if *x != T::zero() && (exponent::of(*x) + 1) as f64 + other[across] > largest[own] {
            largest[own] = largest[own].max(logarithm(*x) + other[across]);
        }
    })?;
    transpose.job().max(&mut largest)?;
    Ok(largest.into_iter().map(|x| -x).collect())
}

/// Collective. Scales that make the diagonal 1 and no entry larger, if they are soon found. They
/// exist for triangular, definite and diagonally dominant matrices, in any units.
fn unit_diagonal<T: Real>(transpose: &mut ArrayMut<T>) -> Result<Option<[Vec<f64>; 2]>> {
    let diagonal = cyclic::diagonal::<T>(transpose)?;
    if diagonal.contains(&T::zero()) {
        return Ok(None);
    }
    let diagonal: Vec<f64> = diagonal.into_iter().map(logarithm).collect();
    let Some(mut columns) = lower(transpose, Side::Columns, &diagonal)? else {
        return Ok(None);
    };
    // Either side alone leaves entries as large as the diagonal. Their mean leaves fewer.
    if let Some(rows) = lower(transpose, Side::Rows, &diagonal)? {
        for (column, other) in columns.iter_mut().zip(complement(&diagonal, &rows)) {
            *column = f64::midpoint(*column, other);
        }
    }
    Ok(Some([complement(&diagonal, &columns), columns]))
}

/// Collective. Such scales for `side`, by Bellman and Ford's method: it lowers those that suit a
/// definite matrix as little as it must.
fn lower<T: Real>(
    transpose: &mut ArrayMut<T>,
    side: Side,
    diagonal: &[f64],
) -> Result<Option<Vec<f64>>> {
    let start: Vec<f64> = diagonal.iter().map(|d| -d / 2.0).collect();
    let mut scales = start.clone();
    for _ in 0..MOST_SWEEPS {
        let next = fit(transpose, side, &complement(diagonal, &scales))?;
        let has_fallen = |(now, before): (&f64, &f64)| *now < before - NEGLIGIBLE;
        if !next.iter().zip(&scales).any(has_fallen) {
            return Ok(Some(next));
        }
        // If there were such scales, one would stay as it began.
        if next.iter().zip(&start).all(has_fallen) {
            break;
        }
        scales = next;
    }
    Ok(None)
}

/// The scales of the other side that make the diagonal 1.
fn complement(diagonal: &[f64], scales: &[f64]) -> Vec<f64> {
    diagonal.iter().zip(scales).map(|(d, s)| -d - s).collect()
}

fn logarithm<T: Real>(x: T) -> f64 {
    f64::log2(x.abs().into())
}
