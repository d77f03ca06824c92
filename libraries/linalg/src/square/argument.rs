//! The argument `a` of a routine that needs a square matrix.
//!
//! n columns need n rows. If the array has that many, absent ones are zero. If not, they are left
//! out, and those that were sent must be as many.

use alchemist_dense::native::threads;
use alchemist_dense::operand;
use alchemist_sdk::{Array, ArrayMut, Dtype, Error, Job, Layout, Parameter, Real, Result};

pub fn parameter() -> Parameter {
    Parameter::array("a", "A square matrix with no NaN or infinity.")
        .dtypes(&[Dtype::Float64, Dtype::Float32])
        .takes_transposed()
}

/// An n × n argument.
pub struct Square<'j> {
    pub n: usize,
    pub argument: Array<'j>,
    /// The rows that were sent, if the others are left out.
    sent: Option<Array<'j>>,
}

impl<'j> Square<'j> {
    /// Collective. Reads the argument, and gives BLAS this rank's threads.
    pub fn read(job: &'j Job, routine: &str) -> Result<Self> {
        threads::set(job.threads());
        let argument: Array = job.argument("a")?;
        let (m, n) = operand::shape(routine, &argument)?;
        let info = argument.info();
        let sent = if info.rows == info.columns {
            None
        } else if m == n {
            let sent = argument.convert(Layout::rows()).stored_rows(true);
            Some(sent.sparse(argument.is_sparse()).untyped()?)
        } else {
            let absent = match info.rows - info.stored_rows {
                count if count == 0 || argument.is_transposed() => String::new(),
                count => format!(", besides {count} absent rows"),
            };
            return Err(Error::input(format!(
                "{routine} needs a square matrix, but this one is {m} × {n}{absent}"
            )));
        };
        Ok(Self { n, argument, sent })
    }

    /// The array of n rows, which may be marked as transposed.
    pub fn matrix(&self) -> &Array<'j> {
        self.sent.as_ref().unwrap_or(&self.argument)
    }

    /// Whether absent rows are left out.
    pub fn is_compacted(&self) -> bool {
        self.sent.is_some()
    }

    /// Collective. A copy of the matrix, or of its transpose. Rows are the columns of the
    /// transpose, so that is the quicker copy to make in a column-major layout.
    pub fn copy<T: Real>(&self, layout: Layout, transpose: bool) -> Result<ArrayMut<'j, T>> {
        let flip = transpose != self.argument.is_transposed();
        self.matrix().convert(layout).transposed(flip).writable()
    }

    /// The layout of a result that has a row for each of the matrix.
    pub fn rows(&self) -> Layout<'_> {
        let info = self.matrix().info();
        match self.argument.is_transposed() || info.stored_rows < info.rows {
            true => Layout::rows(),
            false => Layout::rows_of(self.matrix()),
        }
    }

    /// About the most rows that this rank has in that layout.
    pub fn local_rows(&self) -> usize {
        let even = self.n.div_ceil(self.argument.job().ranks());
        even.max(self.argument.info().local_rows)
    }
}
