//! The extremes, means and spreads of columns, by the corrected two-pass algorithm (Chan, Golub and
//! LeVeque, 1983). Each pass over the matrix ends in reductions of a few numbers a column.

use alchemist_dense::long_sum::LongSum;
use alchemist_dense::matrix::Matrix;
use alchemist_dense::operand::unit_scale;
use alchemist_dense::{rows, sparse};
use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2};
use alchemist_sdk::{Array, Buffer, Dtype, Error, Layout, Parameter, Part, Real, Result};

pub fn parameter() -> Parameter {
    Parameter::array(
        "a",
        "One row for each observation, and one column for each variable.",
    )
    .dtypes(&[Dtype::Float64, Dtype::Float32])
    .sparse()
}

/// Collective. The stored rows of `argument`, of which `routine` needs at least `least`. A sparse
/// vector becomes dense.
pub fn observations<'j, T: Real>(
    routine: &str,
    argument: &Array<'j>,
    least: usize,
) -> Result<Array<'j, T>> {
    let count = argument.info().stored_rows;
    if count < least {
        let rows = if least == 1 { "row" } else { "rows" };
        return Err(Error::input(format!(
            "{routine} needs at least {least} {rows}, but the array has {count}"
        )));
    }
    let is_sparse = argument.is_sparse() && argument.info().shape.len() > 1;
    let rows = argument.convert(Layout::rows()).stored_rows(true);
    rows.sparse(is_sparse).shared()
}

fn each_row<T: Real>(rows: ArrayView2<T>, mut visit: impl FnMut(&[T])) {
    rows.rows()
        .into_iter()
        .for_each(|row| visit(row.as_slice().expect("row-major")));
}

/// Collective. `N` sums for each column, as the rows of the result. `terms` has the column's number
/// and a value.
pub fn sums<'j, T: Real, const N: usize>(
    a: &Part<'j, T>,
    terms: impl Fn(usize, f64) -> [f64; N] + Sync,
) -> Result<Matrix<'j, f64>> {
    if a.is_sparse() {
        let add = |j: usize, x: f64, times: f64, sums: &mut [f64]| {
            (sums.iter_mut().zip(terms(j, x))).for_each(|(sum, term)| *sum += times * term);
        };
        let mut sums = sparse::column_sums(a, N, |j, x, sums| add(j, x, 1.0, sums))?;
        let columns = sums.values.chunks_mut(N).enumerate();
        for ((j, sums), &zeros) in columns
            .zip(&*unstored(a)?)
            .filter(|(_, zeros)| **zeros > 0.0)
        {
            add(j, 0.0, zeros, sums);
        }
        return Ok(sums);
    }
    let mut sums = LongSum::new(a.job(), (N, a.info().columns))?;
    rows::walk(a, |_, rows| {
        let mut term = sums.term(rows.nrows())?;
        let sums = term
            .as_slice_memory_order_mut()
            .expect("contiguous")
            .as_chunks_mut::<N>()
            .0;
        each_row(rows, |row| {
            for (j, (sums, &x)) in sums.iter_mut().zip(row).enumerate() {
                sums.iter_mut()
                    .zip(terms(j, x.into()))
                    .for_each(|(sum, term)| *sum += term);
            }
        });
        Ok(())
    })?;
    sums.finish()
}

/// Collective. How many zeros of each column a sparse matrix leaves out.
fn unstored<'j, T: Real>(a: &Part<'j, T>) -> Result<Buffer<'j, f64>> {
    let mut counts = sparse::column_sums(a, 1, |_, _, count| count[0] += 1.0)?.values;
    (counts.iter_mut()).for_each(|count| *count = a.info().rows as f64 - *count);
    Ok(counts)
}

/// Of a column with NaN, both extremes are NaN.
pub struct Extremes<'j> {
    pub min: Buffer<'j, f64>,
    pub max: Buffer<'j, f64>,
    /// A power of two that brings the column's largest magnitude near 1, so that neither sums nor
    /// squares overflow or underflow.
    pub scale: Buffer<'j, f64>,
}

impl<'j> Extremes<'j> {
    /// Collective.
    pub fn of<T: Real>(a: &Part<'j, T>) -> Result<Self> {
        let (job, n) = (a.job(), a.info().columns);
        let (mut min, mut max, mut nan) = (job.buffer(n)?, job.buffer(n)?, job.buffer::<u8>(n)?);
        min.fill(f64::INFINITY);
        max.fill(f64::NEG_INFINITY);
        let take = |min: &mut f64, max: &mut f64, nan: &mut u8, x: f64| {
            *min = if x < *min { x } else { *min };
            *max = if x > *max { x } else { *max };
            *nan |= u8::from(x.is_nan());
        };
        if a.is_sparse() {
            let mut take = |j: usize, x: f64| take(&mut min[j], &mut max[j], &mut nan[j], x);
            sparse::each_entry(a, |_, j, x| take(j, x.into()))?;
            let zeros = unstored(a)?;
            (0..n)
                .filter(|&j| zeros[j] > 0.0)
                .for_each(|j| take(j, 0.0));
        } else {
            rows::walk(a, |_, rows| {
                each_row(rows, |row| {
                    let columns = min.iter_mut().zip(&mut *max).zip(&mut *nan).zip(row);
                    columns.for_each(|(((min, max), nan), &x)| take(min, max, nan, x.into()));
                });
                Ok(())
            })?;
        }
        job.min(&mut min)?;
        job.max(&mut max)?;
        job.max(&mut nan)?;
        let mut scale = job.buffer(n)?;
        for j in 0..n {
            if nan[j] != 0 {
                (min[j], max[j]) = (f64::NAN, f64::NAN);
            }
            let largest = max[j].max(-min[j]);
            scale[j] = if largest.is_finite() {
                unit_scale(largest)
            } else {
                1.0
            };
        }
        Ok(Self { min, max, scale })
    }
}

/// Columns that are multiplied by `scale`, and from which a centre is then taken.
pub struct Deviations<'j> {
    pub scale: Buffer<'j, f64>,
    /// The centre is the sum of these two, and so has more digits than one number holds.
    rough: Buffer<'j, f64>,
    fine: Buffer<'j, f64>,
    /// The sum of each column's squared deviations.
    pub squares: Buffer<'j, f64>,
}

impl<'j> Deviations<'j> {
    /// Collective. From each column's mean. Those of a constant column are exactly zero.
    pub fn from_mean<T: Real>(a: &Part<'j, T>, extremes: &Extremes) -> Result<Self> {
        let (mut deviations, count) = (Self::unmeasured(a, extremes)?, a.info().rows as f64);
        let Self {
            scale,
            rough,
            fine,
            squares,
        } = &mut deviations;
        let scale = &**scale;
        let totals = sums(a, |j, x| [x * scale[j]])?;
        for (j, total) in totals.values.iter().enumerate() {
            let (mean, constant) = (total / count, extremes.min[j] == extremes.max[j]);
            rough[j] = if constant {
                extremes.min[j] * scale[j]
            } else {
                mean
            };
        }
        let rough = &**rough;
        let moments = sums(a, |j, x| {
            let deviation = x * scale[j] - rough[j];
            [deviation, deviation * deviation]
        })?;
        for (j, &[first, second]) in moments.values.as_chunks().0.iter().enumerate() {
            fine[j] = if first.is_finite() {
                first / count
            } else {
                0.0
            };
            let corrected = second - first * fine[j];
            squares[j] = if corrected < 0.0 { 0.0 } else { corrected };
        }
        Ok(deviations)
    }

    /// Collective. From zero.
    pub fn from_zero<T: Real>(a: &Part<'j, T>, extremes: &Extremes) -> Result<Self> {
        let mut deviations = Self::unmeasured(a, extremes)?;
        let scale = &*extremes.scale;
        deviations.squares = sums(a, |j, x| [(x * scale[j]).powi(2)])?.values;
        Ok(deviations)
    }

    fn unmeasured<T>(a: &Part<'j, T>, extremes: &Extremes) -> Result<Self> {
        let zeros = || a.job().buffer(extremes.scale.len());
        let mut scale = zeros()?;
        scale.copy_from_slice(&extremes.scale);
        Ok(Self {
            scale,
            rough: zeros()?,
            fine: zeros()?,
            squares: zeros()?,
        })
    }

    /// In the column's own units.
    pub fn centre(&self, column: usize) -> f64 {
        (self.rough[column] + self.fine[column]) / self.scale[column]
    }

    /// Collective. The deviations of all of `a`.
    pub fn copy_of<T: Real>(&self, a: &Part<'j, T>) -> Result<Array<'j>> {
        let mut copy = a.job().zeros::<f64>(&a.info().shape, Layout::rows_of(a))?;
        rows::zip_mut(a, &mut copy, |rows, to| {
            self.write(rows, to);
            Ok(())
        })?;
        Ok(copy.freeze().untyped())
    }

    /// Fills `to` with the deviations of `rows`.
    pub fn write<T: Real>(&self, rows: ArrayView2<T>, mut to: ArrayViewMut2<f64>) {
        for (row, to) in rows.rows().into_iter().zip(to.rows_mut()) {
            let deviations = self.rule().of(0, row.to_slice().expect("row-major"));
            let to = to.into_slice().expect("row-major");
            to.iter_mut().zip(deviations).for_each(|(to, x)| *to = x);
        }
    }

    pub fn rule(&self) -> Rule<'_> {
        Rule {
            scale: &self.scale,
            rough: &self.rough,
            fine: &self.fine,
        }
    }
}

/// How values become [`Deviations`], in a form that threads can share.
#[derive(Clone, Copy)]
pub struct Rule<'a> {
    scale: &'a [f64],
    rough: &'a [f64],
    fine: &'a [f64],
}

impl Rule<'_> {
    /// The deviations of a part of a row that starts at column `first`.
    pub fn of<T: Real>(self, first: usize, row: &[T]) -> impl Iterator<Item = f64> {
        let centres = self.rough[first..].iter().zip(&self.fine[first..]);
        let columns = row.iter().zip(&self.scale[first..]).zip(centres);
        columns.map(|((&x, scale), (rough, fine))| x.into() * scale - rough - fine)
    }
}
