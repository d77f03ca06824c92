//! C = A B where a factor is a sparse matrix. C is sparse if both are.

use alchemist_sdk::ndarray::{Axis, s};
use alchemist_sdk::{Array, Layout, Result};

use super::{Factor, Product};
use crate::native::Scalar;
use crate::pass::Pass;
use crate::sparse::{self, Kept, Scaled, Thin};
use crate::{budget, matrix};

/// Rows of a dense A that are multiplied together: those of a line of the cache.
const ROWS_TOGETHER: usize = 8;

/// Collective.
pub(super) fn run<'j, T: Scalar>(product: &Product<'j>) -> Result<Array<'j, T>> {
    let Product { a, b, m, k, n, .. } = *product;
    let job = a.array.job();
    if a.is_sparse() && b.is_sparse() {
        return of_sparse(product);
    }
    let entries = |factor: Factor| factor.array.info().entries.unwrap_or(0);
    if a.is_sparse() {
        job.note("sparse by dense", 2.0 * entries(a) as f64 * n as f64);
        return by_dense(a, b, [true, false], product.shape.len());
    }
    job.note("dense by sparse", 2.0 * entries(b) as f64 * m as f64);
    let share = (m.saturating_mul(k.max(n)) / job.ranks()).max(budget::ALWAYS_SMALL);
    let copy = 2 * (entries(b) + n);
    if !a.transposed && copy <= share.min(budget::room::<f64>(job)? / 4) {
        return by_replication(product);
    }
    let transpose = by_dense::<T>(b.t(), a.t(), [false, true], 2)?;
    transpose.convert(Layout::rows()).transposed(true).shared()
}

impl<'j> Factor<'j> {
    /// A sparse vector is used as a dense one.
    pub(super) fn is_sparse(self) -> bool {
        self.array.is_sparse() && self.array.info().shape.len() == 2
    }

    /// Collective. The matrix that it stands for. With `stored_rows`, absent rows are not numbered.
    fn laid<T: Scalar>(self, layout: Layout, stored_rows: bool) -> Result<Array<'j, T>> {
        let conversion = self.array.convert(layout).sparse(self.is_sparse());
        conversion
            .stored_rows(stored_rows)
            .transposed(self.transposed)
            .shared()
    }
}

/// Collective. S D, with no copy of S. `is_first` says of each whether it is the first factor of
/// the whole product, whose absent rows are left out of the result.
fn by_dense<'j, T: Scalar>(
    s: Factor<'j>,
    d: Factor<'j>,
    is_first: [bool; 2],
    ndim: usize,
) -> Result<Array<'j, T>> {
    let (job, stored_rows) = (s.array.job(), is_first[1] && d.transposed);
    let mut c;
    if s.transposed {
        let s = s.t().laid::<T>(Layout::rows(), false)?;
        let d = d.laid::<T>(Layout::rows_of(&s), stored_rows)?;
        c = job.zeros(
            &[s.info().columns, d.info().columns][..ndim],
            Layout::rows(),
        )?;
        Thin::new(&s).transposed_times(&d, &mut c)?;
    } else {
        let s = s.laid::<T>(Layout::rows(), is_first[0])?;
        let d = d.laid::<T>(Layout::rows(), stored_rows)?;
        c = job.zeros(
            &[s.info().rows, d.info().columns][..ndim],
            Layout::rows_of(&s),
        )?;
        Thin::new(&s).times(&d, &mut c)?;
    }
    Ok(c.freeze())
}

/// Collective. For a small sparse B, which is copied to every rank. The rows of A stay.
fn by_replication<'j, T: Scalar>(product: &Product<'j>) -> Result<Array<'j, T>> {
    let a = product.a.laid::<T>(Layout::rows(), true)?;
    let b = product.b.t().laid::<T>(Layout::replicated(), false)?;
    let panel = b.sparse_panel(0)?;
    let (rows, scale) = (panel.view(), 1.0);
    let mut c = a.job().zeros(&product.shape, Layout::rows_of(&a))?;
    let pass = Pass::over(&a).reporting(0.0..1.0);
    pass.writing(Some(&mut c)).run(|step| {
        let mut c = step.output.expect("C was given");
        let groups = step.rows.axis_chunks_iter(Axis(0), ROWS_TOGETHER);
        for (a, first) in groups.zip((0..).step_by(ROWS_TOGETHER)) {
            let (x, c) = (a.t(), c.slice_mut(s![first..first + a.nrows(), ..]));
            let (x, offsets) = (x.as_standard_layout(), &[0.0; ROWS_TOGETHER][..a.nrows()]);
            let x = x.as_slice().expect("row-major");
            Scaled { rows, scale }.multiply(x, offsets, c.reversed_axes());
        }
        Ok(())
    })?;
    Ok(c.freeze())
}

/// Collective.
fn of_sparse<'j, T: Scalar>(product: &Product<'j>) -> Result<Array<'j, T>> {
    let Product { a, b, m, n, .. } = *product;
    let job = a.array.job();
    if a.transposed && !b.transposed && m > 0 && n > 0 {
        let share = a.array.info().entries.unwrap_or(0) / job.ranks();
        // The result twice, and its sums in two parts.
        let most = share
            .max(budget::ALWAYS_SMALL)
            .min(budget::room::<f64>(job)? / 6);
        if m.saturating_mul(n) <= most {
            let a = a.t().laid::<T>(Layout::rows(), false)?;
            let b = b.laid::<T>(Layout::rows_of(&a), false)?;
            let c = matrix::replicated(job, &[m, n], sparse::inner(&b, &a)?.view().t())?;
            return c.convert(Layout::rows()).sparse(true).shared();
        }
    }
    let a = a.laid::<T>(Layout::rows(), !a.transposed)?;
    if b.transposed {
        // A transpose takes memory for each of its rows, empty or not.
        let stored = b.t().laid::<T>(Layout::rows(), false)?;
        if let Some(kept) = Kept::if_few_columns(&stored, a.info().entries.unwrap_or(0))? {
            let (a, b) = (kept.select(&a)?, kept.select(&stored)?);
            let b = b.convert(Layout::rows()).sparse(true).transposed(true);
            return sparse::multiply(&a, &*b.shared::<T>()?);
        }
    }
    sparse::multiply(&a, &*b.laid::<T>(Layout::rows(), false)?)
}
