//! Least squares for a sparse matrix, by LSMR.

use alchemist_sdk::ndarray::{Axis, aview_mut1, aview1};
use alchemist_sdk::{Array, Buffer, Error, Layout, Part, Real, Result};

use super::lsmr::{
    ITERATIONS, LAST_RESORT, Limits, Products, Weighted, distributed_length, inverse, length,
};
use crate::native::Scalar;
use crate::operand::{Operand, unit_scale};
use crate::sparse::{Kept, Sums, Thin};
use crate::{Region, budget, norm, rows, sparse, svd};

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
    let mut stored = Stored(Thin::new(a), Sums::new(a, 1)?);
    let mut solver = Solver {
        lengths: norm::of_columns(a)?,
        matrix: Weighted::new(job, &mut stored, a.info().columns)?,
        side: job.buffer(a.info().local_rows)?,
        limits: Limits {
            tolerance: T::epsilon().into() / 2.0,
            iterations,
        },
    };
    let columns = (a.info().rows, &solver.lengths[..]);
    let Some(are_independent) = solver
        .matrix
        .weigh(columns, &mut solver.side, solver.limits)?
    else {
        return give_up();
    };
    let rank = are_independent.then(|| solver.lengths.iter().filter(|&&x| x > 0.0).count());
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

struct Stored<'a, 'j, T>(Thin<'a, 'j, T>, Sums<'a, 'j, T>);

impl<T: Real> Products for Stored<'_, '_, T> {
    fn add_product(&mut self, v: &[f64], u: &mut [f64]) -> Result<()> {
        self.0.multiply(0, v, aview_mut1(u).insert_axis(Axis(1)))
    }

    fn transposed(&mut self, u: &[f64], v: &mut [f64]) -> Result<()> {
        let Self(a, sums) = self;
        a.add_transposed(0, aview1(u).insert_axis(Axis(1)), sums)?;
        a.finish(sums, v)
    }

    fn entries(&self) -> usize {
        self.0.stored.info().entries.unwrap_or(0)
    }
}

struct Solver<'a, 'j> {
    matrix: Weighted<'a, 'j>,
    /// Of the columns.
    lengths: Buffer<'j, f64>,
    /// This rank's rows of a right side.
    side: Buffer<'j, f64>,
    limits: Limits,
}

impl<'j> Solver<'_, 'j> {
    /// Collective. The solution for a column of `b`, and the length of its residual. `None` unless
    /// a residual that is computed afresh is orthogonal to every column, however short.
    fn solve<T: Real>(
        &mut self,
        b: &Part<T>,
        column: usize,
    ) -> Result<Option<(Buffer<'j, f64>, f64)>> {
        let (job, scale) = (b.job(), self.read(b, column)?);
        let size = distributed_length(job, &self.side)?;
        let found = self.matrix.solve(&mut self.side, self.limits)?;
        if !found.converged {
            return Ok(None);
        }
        let mut y = found.y;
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
    fn read<T: Real>(&mut self, b: &Part<T>, column: usize) -> Result<f64> {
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
