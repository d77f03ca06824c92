//! Least squares for a sparse matrix, by LSMR.
//!
//! LSMR converges fastest on unit columns, but then finds the least norm in the wrong units. Units
//! matter only to columns that depend on others. So a first solve, with a known random answer,
//! finds those; they share one weight, and each of the rest is scaled to unit length.

use alchemist_sdk::{Array, Buffer, Error, Layout, Part, Result};

use super::lsmr::{Weighted, distributed_length, length};
use crate::native::Scalar;
use crate::operand::{Operand, Region, unit_scale};
use crate::sparse::Kept;
use crate::{budget, norm, rows, sparse, svd};

/// The iterations for each column or row, whichever are fewer. Exact arithmetic would need one.
const ITERATIONS: usize = 10;
/// Further iterations, if there is no other method to turn to.
const LAST_RESORT: usize = 10_000;
/// Shares of a dense copy that the direct method holds.
const DENSE_SHARES: usize = 4;

pub struct Found<'j, T> {
    pub x: Array<'j, T>,
    /// The sum of squared residuals of each column.
    pub squares: Vec<T>,
    /// It is known only if the columns that are not empty are independent.
    pub rank: Option<usize>,
}

/// Collective. `None` leaves the work to the direct method, on a dense copy: that is small, or
/// `rcond` asks for a truncation, or LSMR has not converged and the copy fits.
pub fn solve<'j, T: Scalar>(
    a: &Operand<'j, T>,
    b: &Part<T>,
    rcond: Option<f64>,
) -> Result<Option<Found<'j, T>>> {
    let (job, (m, n), p) = (a.job(), a.shape(), b.info().columns);
    let size = m.saturating_mul(n);
    let has_way_out = size / job.ranks() <= budget::room::<T>(job)? / DENSE_SHARES;
    if rcond.is_some_and(|rcond| rcond > svd::default_cutoff::<T>(m, n)) {
        sparse::require_dense_room::<T, _>(a, "lstsq with rcond", "leave rcond out")?;
        return Ok(None);
    }
    if size <= budget::ALWAYS_SMALL && has_way_out {
        return Ok(None);
    }
    // This refuses NaN and infinity.
    a.largest(Region::Whole)?;
    let iterations = ITERATIONS * m.min(n) + if has_way_out { 0 } else { LAST_RESORT };
    let give_up = || match has_way_out {
        true => Ok(None),
        false => Err(Error::numerical(format!(
            "lstsq did not converge in {iterations} iterations of LSMR, and a dense copy does not \
             fit in memory; drop columns that nearly depend on others, add workers or raise --memory"
        ))),
    };
    let kept = Kept::if_few_columns(a, 0)?;
    let narrow = kept.as_ref().map(|kept| kept.select(a)).transpose()?;
    let a = narrow.as_ref().unwrap_or(a);
    let mut solver = Solver {
        lengths: norm::of_columns(a)?,
        matrix: Weighted::new(a)?,
        side: job.buffer(a.info().local_rows)?,
        iterations,
    };
    let Some(rank) = solver.weigh(a)? else {
        return give_up();
    };
    let mut x = job.zeros::<T>(&[a.info().columns, p], Layout::row_blocks(0))?;
    let mut squares = Vec::new();
    for column in 0..p {
        let Some((found, residual)) = solver.solve(b, column)? else {
            return give_up();
        };
        squares.push(T::of(residual * residual));
        if x.info().local_rows > 0 {
            let own = &found[x.positions(0)?.start..];
            let mut panel = x.panel_mut(0)?;
            let mut to = panel.view_mut();
            (to.column_mut(column).iter_mut().zip(own)).for_each(|(to, &x)| *to = T::of(x));
        }
    }
    if let Some(kept) = kept {
        x = kept.spread(job, &x, (n, Layout::row_blocks(0)))?;
    }
    let x = x.freeze();
    Ok(Some(Found { x, squares, rank }))
}

struct Solver<'a, 'j, T> {
    matrix: Weighted<'a, 'j, T>,
    /// Of the columns.
    lengths: Buffer<'j, f64>,
    /// This rank's rows of a right side.
    side: Buffer<'j, f64>,
    iterations: usize,
}

impl<'j, T: Scalar> Solver<'_, 'j, T> {
    /// Collective. Sets the weights, and gives the rank if it is known. `None` if LSMR fails.
    fn weigh(&mut self, a: &Part<T>) -> Result<Option<Option<usize>>> {
        let (matrix, lengths) = (&mut self.matrix, &self.lengths);
        (matrix.weights.iter_mut().zip(&**lengths)).for_each(|(weight, &x)| *weight = inverse(x));
        let filled = lengths.iter().filter(|&&length| length > 0.0).count();
        // A random vector, and then its part in the null space. If there are fewer rows than
        // columns, all count as dependent.
        let (mut null, mut random) = (a.job().buffer(lengths.len())?, fastrand::Rng::with_seed(0));
        for (x, _) in null
            .iter_mut()
            .zip(&**lengths)
            .filter(|(_, length)| **length > 0.0)
        {
            *x = (1.0 + random.f64()).copysign(random.f64() - 0.5);
        }
        if filled <= a.info().rows {
            matrix.forward(&null, 0.0, &mut self.side)?;
            let Some(found) = matrix.solve(&mut self.side, self.iterations)? else {
                return Ok(None);
            };
            (null.iter_mut().zip(&*found)).for_each(|(x, found)| *x -= found);
        }
        let noise = T::epsilon().into().sqrt();
        let dependent = || (0..null.len()).filter(|&j| null[j].abs() > noise);
        let longest = dependent().map(|j| lengths[j]).fold(0.0, f64::max);
        dependent().for_each(|j| matrix.weights[j] = inverse(longest));
        Ok(Some((longest == 0.0).then_some(filled)))
    }

    /// Collective. The solution for a column of `b`, and the length of its residual. `None` unless
    /// a residual that is computed afresh is orthogonal to every column, however short.
    fn solve(&mut self, b: &Part<T>, column: usize) -> Result<Option<(Buffer<'j, f64>, f64)>> {
        let (job, scale) = (b.job(), self.read(b, column)?);
        let size = distributed_length(job, &self.side)?;
        let Some(mut y) = self.matrix.solve(&mut self.side, self.iterations)? else {
            return Ok(None);
        };
        self.read(b, column)?;
        self.matrix.forward(&y, -1.0, &mut self.side)?;
        let residual = distributed_length(job, &self.side)?;
        let norm = self.matrix.norm.max(1.0);
        let bound = T::epsilon().into().powf(2.0 / 3.0) * norm * (size + norm * length(&y));
        let mut slopes = self.matrix.gradient(&self.side)?.iter().zip(&*self.lengths);
        if !slopes.all(|(slope, &length)| (slope * inverse(length)).abs() <= bound) {
            return Ok(None);
        }
        (y.iter_mut().zip(&*self.matrix.weights)).for_each(|(y, weight)| *y = *y * weight / scale);
        Ok(Some((y, residual / scale)))
    }

    /// Collective. Sets the right side to a column of `b` times a power of two, and gives that.
    fn read(&mut self, b: &Part<T>, column: usize) -> Result<f64> {
        rows::walk(b, |start, rows| {
            let places = self.side[start..].iter_mut();
            (places.zip(rows.column(column))).for_each(|(to, &x)| *to = x.into());
            Ok(())
        })?;
        let mut largest = [self.side.iter().fold(0.0, |most: f64, x| most.max(x.abs()))];
        b.job().max(&mut largest)?;
        let scale = unit_scale(largest[0]);
        self.side.iter_mut().for_each(|x| *x *= scale);
        Ok(scale)
    }
}

/// The weight that gives a column of this `length` a length of 1.
fn inverse(length: f64) -> f64 {
    match length > 0.0 {
        true => length.max(f64::MIN_POSITIVE).recip(),
        false => 0.0,
    }
}
