//! Small matrices that one rank holds whole.

use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2, ShapeBuilder, s};
use alchemist_sdk::{Array, Buffer, Job, Layout, Real, Result};

/// A column-major matrix in workspace.
pub struct Matrix<'j, T> {
    pub values: Buffer<'j, T>,
    shape: (usize, usize),
}

impl<'j, T: Real> Matrix<'j, T> {
    pub fn zeros(job: &'j Job, shape: (usize, usize)) -> Result<Self> {
        let values = job.buffer(shape.0.saturating_mul(shape.1))?;
        Ok(Self { values, shape })
    }

    pub fn copy_of(job: &'j Job, source: ArrayView2<T>) -> Result<Self> {
        let mut copy = Self::zeros(job, source.dim())?;
        copy.view_mut().assign(&source);
        Ok(copy)
    }

    pub fn view(&self) -> ArrayView2<'_, T> {
        ArrayView2::from_shape(self.shape.f(), &self.values).expect("the buffer has this size")
    }

    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, T> {
        self.reshaped(self.shape)
    }

    /// The same memory as a matrix with no more elements, for scratch.
    pub fn reshaped(&mut self, shape: (usize, usize)) -> ArrayViewMut2<'_, T> {
        ArrayViewMut2::from_shape(shape.f(), &mut self.values).expect("the buffer is large enough")
    }
}

/// Collective. An array of `shape` with `values`, which must be the same on every rank.
pub fn replicated<'j, T: Real>(
    job: &'j Job,
    shape: &[usize],
    values: ArrayView2<T>,
) -> Result<Array<'j, T>> {
    let mut array = job.zeros(shape, Layout::replicated())?;
    array.panel_mut(0)?.view_mut().assign(&values);
    Ok(array.freeze())
}

/// Sets all that lies below the diagonal to zero.
pub(crate) fn keep_upper<T: Real>(mut a: ArrayViewMut2<T>) {
    for j in 0..a.ncols().min(a.nrows()) {
        a.slice_mut(s![j + 1.., j]).fill(T::zero());
    }
}

/// Copies the upper triangle onto the lower.
pub fn mirror_upper<T: Real>(mut a: ArrayViewMut2<T>) {
    for j in 0..a.ncols() {
        let (upper, mut lower) = a.multi_slice_mut((s![..j, j], s![j, ..j]));
        lower.assign(&upper);
    }
}

/// The Euclidean norm, free of overflow and underflow.
pub fn norm<'a, T: Real>(values: impl IntoIterator<Item = &'a T>) -> f64 {
    (values.into_iter()).fold(0.0, |norm: f64, &value| norm.hypot(value.into()))
}

/// Collective. The same, of the values of all ranks.
pub(crate) fn distributed_norm<T: Real>(job: &Job, local: ArrayView2<T>) -> Result<f64> {
    let mut largest = [local.fold(f64::MIN_POSITIVE, |most, &x| most.max(x.into().abs()))];
    job.max(&mut largest)?;
    let mut squares = [local.fold(0.0, |sum, &x| sum + (x.into() / largest[0]).powi(2))];
    job.sum(&mut squares)?;
    Ok(squares[0].sqrt() * largest[0])
}

/// Fills `a` with numbers that are uniform on (−1, 1).
pub fn randomise<T: Real>(mut a: ArrayViewMut2<T>, random: &mut fastrand::Rng) {
    a.map_inplace(|value| *value = T::of(2.0 * random.f64() - 1.0));
}
