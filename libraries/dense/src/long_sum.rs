//! Sums over many rows, whose error does not grow with their number.

use alchemist_sdk::ndarray::ArrayViewMut2;
use alchemist_sdk::{Job, Real, Result};

use crate::matrix::Matrix;

/// Rows that are added in the plain way before `compensate` runs. That touches each element once,
/// so at this spacing it costs under a hundredth of the product.
pub const PLAIN_ROWS: usize = 4096;

/// Moves `recent` into `total`, and leaves in it what was lost to rounding: Kahan's summation.
pub fn compensate<T: Real>(total: &mut [T], recent: &mut [T]) {
    for (total, recent) in total.iter_mut().zip(recent) {
        let sum = *total + *recent;
        let lost = *recent - (sum - *total);
        *recent = if sum.is_finite() { lost } else { T::zero() };
        *total = sum;
    }
}

/// A matrix that is a sum of one term for each row of a distributed array.
pub struct LongSum<'j, T> {
    job: &'j Job,
    recent: Matrix<'j, T>,
    recent_rows: usize,
    /// Short sums do without.
    total: Option<Matrix<'j, T>>,
}

impl<'j, T: Real> LongSum<'j, T> {
    pub fn new(job: &'j Job, shape: (usize, usize)) -> Result<Self> {
        Ok(Self {
            job,
            recent: Matrix::zeros(job, shape)?,
            recent_rows: 0,
            total: None,
        })
    }

    /// The matrix to which the terms of `rows` more rows are to be added.
    pub fn term(&mut self, rows: usize) -> Result<ArrayViewMut2<'_, T>> {
        let mut lent = self.lend(rows)?;
        lent.term(rows);
        Ok(lent.recent)
    }

    /// The sum in a form that another thread can take, for the terms of up to `rows` more rows.
    pub fn lend(&mut self, rows: usize) -> Result<Lent<'_, T>> {
        if self.total.is_none() && self.recent_rows + rows > PLAIN_ROWS {
            self.total = Some(Matrix::zeros(self.job, self.recent.view().dim())?);
        }
        Ok(Lent {
            recent: self.recent.view_mut(),
            recent_rows: &mut self.recent_rows,
            total: self.total.as_mut().map(|total| &mut total.values[..]),
        })
    }

    /// All the terms of `sums`, of which there is at least one, added in their order.
    pub fn merged(sums: impl IntoIterator<Item = Self>) -> Self {
        let merged = sums.into_iter().reduce(|mut first, other| {
            let mut sum = first.recent.view_mut();
            sum += &other.local().view();
            first
        });
        merged.expect("there is a sum")
    }

    /// Collective. The sum over all ranks.
    pub fn finish(self) -> Result<Matrix<'j, T>> {
        let (job, mut sum) = (self.job, self.local());
        job.sum(&mut sum.values)?;
        Ok(sum)
    }

    fn local(mut self) -> Matrix<'j, T> {
        if let Some(total) = self.total {
            let mut sum = self.recent.view_mut();
            sum += &total.view();
        }
        self.recent
    }
}

/// See `LongSum::lend`.
pub struct Lent<'a, T> {
    recent: ArrayViewMut2<'a, T>,
    recent_rows: &'a mut usize,
    total: Option<&'a mut [T]>,
}

impl<T: Real> Lent<'_, T> {
    /// As `LongSum::term`.
    pub fn term(&mut self, rows: usize) -> ArrayViewMut2<'_, T> {
        if let (Some(total), PLAIN_ROWS..) = (&mut self.total, *self.recent_rows) {
            let recent = self.recent.as_slice_memory_order_mut();
            compensate(total, recent.expect("a matrix has no gaps"));
            *self.recent_rows = 0;
        }
        *self.recent_rows += rows;
        self.recent.view_mut()
    }
}
