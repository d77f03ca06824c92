//! Access to an array's values, a pinned panel at a time.

use std::marker::PhantomData;

use alchemist_abi as abi;
use ndarray::{ArrayView2, ArrayViewMut2, Ix2, ShapeBuilder, StrideShape};

use crate::array::{Appender, ArrayMut, Part};
use crate::element::Element;
use crate::error::{Error, Result, signed, unsigned};
use crate::job::{Job, callback, sized};

/// Keeps a panel of either storage in memory.
pub(crate) struct Pin<'a> {
    job: &'a Job,
    pub(crate) raw: abi::alchemist_panel,
}

impl<'a> Pin<'a> {
    fn by(
        job: &'a Job,
        pin: impl FnOnce(&mut abi::alchemist_panel) -> abi::alchemist_status,
    ) -> Result<Self> {
        let mut raw = sized!(alchemist_panel {});
        Error::check(pin(&mut raw))?;
        Ok(Self { job, raw })
    }

    pub(crate) fn rows(&self) -> usize {
        unsigned(self.raw.rows)
    }
}

impl Drop for Pin<'_> {
    fn drop(&mut self) {
        // SAFETY: the panel is pinned, and no view of it is left.
        unsafe { callback!(self.job, unpin, &self.raw) }
    }
}

/// What the holder of a pin will do.
#[derive(Clone, Copy)]
pub(crate) enum Intent {
    Read,
    Write,
}

/// Pins the local panels in turn.
pub(crate) fn in_turn<'a, T>(
    part: &'a Part<T>,
    sparse: bool,
    intent: Intent,
) -> impl Iterator<Item = Result<Pin<'a>>> {
    let (mut next, end) = (0, part.info().local_rows);
    std::iter::from_fn(move || {
        let pin = (next < end).then(|| part.pin(next, sparse, intent))?;
        next = pin.as_ref().map_or(end, |pin| next + pin.rows());
        Some(pin)
    })
}

/// Consecutive local rows of a dense array, which stay in memory until this is dropped.
pub struct Panel<'a, T> {
    pin: Pin<'a>,
    column_major: bool,
    values: PhantomData<&'a [T]>,
}

impl<T> Panel<'_, T> {
    /// The values: column-major for a block-cyclic array, and else row-major with no gaps.
    pub fn view(&self) -> ArrayView2<'_, T> {
        // SAFETY: the pin keeps this shape of `T` in place. The panel borrows its array, so no
        // `PanelMut` of it exists.
        unsafe { ArrayView2::from_shape_ptr(self.shape(), self.pin.raw.data.cast()) }
    }

    fn shape(&self) -> StrideShape<Ix2> {
        let shape = (self.pin.rows(), unsigned(self.pin.raw.columns));
        let leading = unsigned(self.pin.raw.leading);
        match (shape.0 == 0 || shape.1 == 0, self.column_major) {
            (true, _) => shape.set_f(self.column_major).into(),
            (false, true) => shape.strides((1, leading)),
            (false, false) => shape.strides((leading, 1)),
        }
    }
}

/// A [`Panel`] that may be written.
pub struct PanelMut<'a, T>(Panel<'a, T>);

impl<T> PanelMut<'_, T> {
    /// The values, in the order of [`Panel::view`].
    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, T> {
        // SAFETY: the pin keeps this shape of `T` in place. The array shares its memory with no
        // other, and this panel holds the only borrow of it.
        unsafe { ArrayViewMut2::from_shape_ptr(self.0.shape(), self.0.pin.raw.data.cast()) }
    }
}

impl<T> Part<'_, T> {
    /// Fails unless the array has the storage in which the caller will read the panel.
    pub(crate) fn pin(&self, local_row: usize, sparse: bool, intent: Intent) -> Result<Pin<'_>> {
        if sparse != self.is_sparse() {
            return Err(Error::library(
                "a dense array is read with panels(), and a sparse one with sparse_panels()",
            ));
        }
        let row = signed(local_row)?;
        // SAFETY: the array is live, and the panel carries its size.
        Pin::by(self.job, |panel| unsafe {
            match intent {
                Intent::Read => callback!(self.job, pin_to_read, self.raw, row, panel),
                Intent::Write => callback!(self.job, pin, self.raw, row, panel),
            }
        })
    }
}

impl<T: Element> Part<'_, T> {
    /// Pins the rows of a dense array from `local_row` to the end of their panel. Row 0 can always
    /// be pinned, and gives the whole local part in every layout but rows.
    pub fn panel(&self, local_row: usize) -> Result<Panel<'_, T>> {
        self.pin(local_row, false, Intent::Read)
            .map(|pin| self.dense(pin))
    }

    /// Pins the local panels of a dense array in turn.
    pub fn panels(&self) -> impl Iterator<Item = Result<Panel<'_, T>>> {
        in_turn(self, false, Intent::Read).map(|pin| pin.map(|pin| self.dense(pin)))
    }

    fn dense<'a>(&'a self, pin: Pin<'a>) -> Panel<'a, T> {
        Panel {
            pin,
            column_major: self.column_major,
            values: PhantomData,
        }
    }
}

impl<T: Element> ArrayMut<'_, T> {
    /// As [`Part::panel`], for writing.
    pub fn panel_mut(&mut self, local_row: usize) -> Result<PanelMut<'_, T>> {
        let pin = self.0.pin(local_row, false, Intent::Write)?;
        Ok(PanelMut(self.0.dense(pin)))
    }

    /// As [`Part::panels`], for writing. No two of them overlap.
    pub fn panels_mut(&mut self) -> impl Iterator<Item = Result<PanelMut<'_, T>>> {
        let part = &self.0;
        in_turn(part, false, Intent::Write).map(|pin| Ok(PanelMut(part.dense(pin?))))
    }
}

impl<T: Element> Appender<'_, T> {
    /// Adds a panel of `rows` rows of zeros to this rank's part.
    pub fn append(&mut self, rows: usize) -> Result<PanelMut<'_, T>> {
        let (part, rows) = (&self.0, signed(rows)?);
        // SAFETY: the array is live, and the panel carries its size.
        let pin = Pin::by(part.job, |raw| unsafe {
            callback!(part.job, append, part.raw, rows, raw)
        });
        pin.map(|pin| PanelMut(part.dense(pin)))
    }

    /// Keeps only the first `rows` rows of the panel that was appended last.
    pub fn shorten(&mut self, rows: usize) -> Result<()> {
        let (part, rows) = (&self.0, signed(rows)?);
        // SAFETY: the array is live, and the exclusive borrow shows that no view of it is left.
        Error::check(unsafe { callback!(part.job, shorten, part.raw, rows) })
    }
}
