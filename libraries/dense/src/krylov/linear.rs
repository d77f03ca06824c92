//! This rank's rows of a matrix, as products with a few vectors read them.
//!
//! A scale, a centre or a shift is applied as the rows are read, so that none needs a copy.

use std::cell::Cell;

use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2, s};
use alchemist_sdk::{Job, Layout, Result};

use super::kernel;
use crate::matrix::Matrix;
use crate::native::{Scalar, blas};
use crate::operand::Operand;
use crate::sparse::{self, Thin};
use crate::{Region, rows};

/// Elements that are adjusted at a time, and then multiplied while they are in the cache.
const ELEMENTS_IN_CACHE: usize = 1 << 16;

/// Takes from each column its centre, and leaves values that are finite and of moderate scale.
pub trait Centre<T>: Sync {
    /// Sets `to` from a part of a row that starts at column `first`.
    fn write(&self, first: usize, row: &[T], to: &mut [T]);
}

/// What is done to the stored values.
#[derive(Clone, Copy)]
pub(super) enum Adjustment<'a, T> {
    Scale(T),
    Centre(&'a dyn Centre<T>),
}

impl<T: Scalar> Adjustment<'_, T> {
    /// As `Centre::write`.
    pub fn write(self, first: usize, row: &[T], to: &mut [T]) {
        match self {
            Self::Scale(scale) => to.iter_mut().zip(row).for_each(|(to, &x)| *to = x * scale),
            Self::Centre(centre) => centre.write(first, row, to),
        }
    }
}

/// A block of it is named by its `corner`, a local row and a column, and has the size that the
/// other arguments imply.
pub struct Linear<'a, 'j, T> {
    stored: &'a Operand<'j, T>,
    region: Region,
    centre: Option<&'a dyn Centre<T>>,
    /// What is taken from every row of a sparse matrix.
    shift: Option<&'a [f64]>,
    scale: Cell<Option<T>>,
    is_known_safe: Cell<bool>,
}

impl<'a, 'j, T: Scalar> Linear<'a, 'j, T> {
    pub fn new(stored: &'a Operand<'j, T>) -> Self {
        Self::within(stored, Region::Whole)
    }

    /// For a caller that uses nothing outside `region`.
    pub(super) fn within(stored: &'a Operand<'j, T>, region: Region) -> Self {
        Self {
            stored,
            region,
            centre: None,
            shift: None,
            scale: Cell::new(None),
            is_known_safe: Cell::new(false),
        }
    }

    pub fn centred(stored: &'a Operand<'j, T>, centre: &'a dyn Centre<T>) -> Self {
        Self {
            centre: Some(centre),
            is_known_safe: Cell::new(true),
            ..Self::new(stored)
        }
    }

    /// A sparse matrix that is finite and of moderate scale, with `shift` taken from every row.
    pub fn shifted(stored: &'a Operand<'j, T>, shift: &'a [f64]) -> Self {
        Self {
            shift: Some(shift),
            is_known_safe: Cell::new(true),
            ..Self::new(stored)
        }
    }

    pub(crate) fn shift(&self) -> Option<&'a [f64]> {
        self.shift
    }

    /// The same matrix, if it is sparse.
    pub(super) fn thin(&self) -> Option<Thin<'a, 'j, T>> {
        self.stored.is_sparse().then(|| Thin {
            stored: self.stored,
            scale: self.scale().into(),
            shift: self.shift,
        })
    }

    pub fn job(&self) -> &'j Job {
        self.stored.job()
    }

    pub(crate) fn shape(&self) -> (usize, usize) {
        self.stored.shape()
    }

    /// The values before any adjustment.
    pub(crate) fn stored(&self) -> &'a Operand<'j, T> {
        self.stored
    }

    pub(super) fn adjustment(&self) -> Option<Adjustment<'a, T>> {
        (self.centre.map(Adjustment::Centre)).or(self.scale.get().map(Adjustment::Scale))
    }

    /// Whether it reads as the dense array that is stored.
    pub(crate) fn is_plain(&self) -> bool {
        self.adjustment().is_none() && !self.stored.is_sparse()
    }

    /// The elements that a pass reads, on all ranks: of the matrix, or if they are more, of a vector
    /// along each side.
    pub fn entries(&self) -> usize {
        let (m, n) = self.shape();
        (self.stored.info().entries).map_or_else(|| m * n, |entries| entries.max(m + n))
    }

    /// How many vectors an iteration should multiply at once.
    pub(crate) fn block(&self) -> usize {
        self.thin().map_or(kernel::BLOCK, |_| sparse::BLOCK)
    }

    /// Collective. Refuses NaN and infinity, and from now on scales a matrix whose squares might
    /// overflow or underflow. Says whether that changed it.
    pub fn make_safe(&self) -> Result<bool> {
        if self.is_known_safe.replace(true) {
            return Ok(false);
        }
        let scale = self.stored.safe_scale(self.region)?;
        self.scale.set(scale);
        Ok(scale.is_some())
    }

    /// By how much `make_safe` has multiplied it.
    pub fn scale(&self) -> T {
        self.scale.get().unwrap_or(T::one())
    }

    /// Y ← Y + B X, for the block B at `corner`. If it is sparse, B is whole rows, and X row-major.
    pub fn multiply(
        &self,
        corner: (usize, usize),
        x: ArrayView2<T>,
        mut y: ArrayViewMut2<T>,
    ) -> Result<()> {
        if let Some(thin) = self.thin() {
            return thin.multiply(corner.0, x.as_slice().expect("row-major"), y);
        }
        self.visit(corner, (y.nrows(), x.nrows()), |at, rows| {
            let y = y.slice_mut(s![at..at + rows.nrows(), ..]);
            blas::gemm(T::one(), rows, x, T::one(), y)
        })
    }

    /// X ← X + Bᵀ Y, for the dense block B at `corner`.
    pub(crate) fn multiply_transposed(
        &self,
        corner: (usize, usize),
        y: ArrayView2<T>,
        mut x: ArrayViewMut2<T>,
    ) -> Result<()> {
        self.visit(corner, (y.nrows(), x.nrows()), |at, rows| {
            let y = y.slice(s![at..at + rows.nrows(), ..]);
            blas::gemm(T::one(), rows.t(), y, T::one(), x.view_mut())
        })
    }

    /// Sets `to` to the block at `corner`.
    pub(crate) fn read(&self, corner: (usize, usize), mut to: ArrayViewMut2<T>) -> Result<()> {
        if let Some(thin) = self.thin() {
            return thin.read(corner, to);
        }
        self.visit(corner, to.dim(), |at, rows| {
            to.slice_mut(s![at..at + rows.nrows(), ..]).assign(&rows);
            Ok(())
        })
    }

    /// Collective. A dense copy, unless it `is_plain`.
    pub(crate) fn copy(&self) -> Result<Option<Operand<'j, T>>> {
        if self.is_plain() {
            return Ok(None);
        }
        let task = "an SVD with all or most of its terms";
        sparse::require_dense_room::<T, _>(self.stored, task, "ask for fewer with k")?;
        self.make_safe()?;
        if self.shift.is_none() && self.adjustment().is_none() {
            // The server evens out the rows, which were shared by their entries.
            let copy = self.stored.convert(Layout::rows()).shared()?;
            return Ok(Some(Operand::computed(copy)));
        }
        let shape = &self.stored.info().shape;
        let mut copy = self.job().zeros(shape, Layout::rows_of(self.stored))?;
        rows::walk_mut(&mut copy, |start, rows| self.read((start, 0), rows))?;
        Ok(Some(Operand::computed(copy.freeze())))
    }

    /// Shows a block to `visit`, some rows at a time, with the number in it of the first.
    fn visit(
        &self,
        (start, first): (usize, usize),
        (height, width): (usize, usize),
        mut visit: impl FnMut(usize, ArrayView2<T>) -> Result<()>,
    ) -> Result<()> {
        if height == 0 || width == 0 {
            return Ok(());
        }
        let (mut most, mut adjusted) = (rows::STRIDE, None);
        if let Some(adjustment) = self.adjustment() {
            most = (ELEMENTS_IN_CACHE / width).clamp(16, most).min(height);
            adjusted = Some((adjustment, Matrix::zeros(self.job(), (width, most))?));
        }
        let mut done = 0;
        while done < height {
            self.job().check_cancelled()?;
            let panel = self.stored.panel(start + done)?;
            let count = panel.view().nrows().min(height - done).min(most);
            let rows = panel.view().slice_move(s![..count, first..first + width]);
            if let Some((adjustment, scratch)) = &mut adjusted {
                for (row, to) in rows.outer_iter().zip(scratch.values.chunks_mut(width)) {
                    adjustment.write(first, row.as_slice().expect("row-major"), to);
                }
                visit(done, scratch.reshaped((width, count)).t())?;
            } else {
                visit(done, rows)?;
            }
            done += count;
        }
        Ok(())
    }
}
