//! The matrix that a factorisation works on: its checks, and its scale.
//!
//! Looking at every element costs a pass over the matrix. The fast methods skip it, since NaN,
//! infinity or an extreme scale shows in what they compute; they come here when in doubt.

mod argument;
mod bad_value;
mod limits;
mod magnitudes;

use std::ops::Deref;

use alchemist_sdk::{Array, Buffer, Error, Layout, Real, Result};

pub use self::argument::{parameter, shape, terms};
pub use self::bad_value::{FACTOR, SOLVE, name_first_bad_value, name_first_value};
pub(crate) use self::limits::allowance;
pub use self::limits::{inverse_overflow, overflow, safe_range, unit_scale};
pub(crate) use self::magnitudes::magnitude;
pub use self::magnitudes::magnitudes;
use crate::{Region, rows, sparse};

/// A matrix in rows, none of them absent. It is sparse if its argument is.
pub struct Operand<'j, T> {
    rows: Array<'j, T>,
    /// The argument that it came from, in which a bad value is to be named, and what such a value
    /// prevents.
    argument: Option<(&'j Array<'j>, &'static str)>,
}

impl<'j, T> Deref for Operand<'j, T> {
    type Target = Array<'j, T>;

    fn deref(&self) -> &Self::Target {
        &self.rows
    }
}

impl<'j, T: Real> Operand<'j, T> {
    /// Collective. The matrix that `argument` stands for, or with `transpose` its transpose.
    pub fn of_argument(argument: &'j Array<'j>, transpose: bool) -> Result<Self> {
        let flagged = argument.is_transposed();
        let rows = if flagged && !transpose {
            argument.convert(Layout::rows()).transposed(true)
        } else if flagged && argument.info().stored_rows < argument.info().rows {
            // These are absent columns of the matrix, and each needs its place in the result.
            argument.convert(Layout::row_blocks(0))
        } else {
            let stored = argument.convert(Layout::rows()).stored_rows(true);
            stored.transposed(transpose && !flagged)
        };
        let rows = rows.sparse(argument.is_sparse());
        Ok(Self::computed(rows.shared()?).standing_for(argument, FACTOR))
    }

    /// Collective. `argument` as it is stored, with zeros for its absent rows.
    pub fn with_every_row(argument: &'j Array<'j>) -> Result<Self> {
        let layout = match argument.info().stored_rows < argument.info().rows {
            true => Layout::row_blocks(0),
            false => Layout::rows(),
        };
        let rows = argument.convert(layout).sparse(argument.is_sparse());
        Ok(Self::computed(rows.shared()?).standing_for(argument, FACTOR))
    }

    /// The same matrix, whose bad values are those of `argument`. With one, one cannot `act`.
    pub fn standing_for(self, argument: &'j Array<'j>, act: &'static str) -> Self {
        let argument = Some((argument, act));
        Self { argument, ..self }
    }

    /// Collective. A copy of the transpose.
    pub(crate) fn transposed(&self) -> Result<Self> {
        Ok(Self {
            rows: self.convert(Layout::rows()).transposed(true).shared()?,
            argument: self.argument,
        })
    }

    /// A matrix that was computed from a finite one.
    pub fn computed(rows: Array<'j, T>) -> Self {
        let argument = None;
        Self { rows, argument }
    }

    pub fn shape(&self) -> (usize, usize) {
        (self.info().rows, self.info().columns)
    }

    /// Collective. For each column, the power of two that brings its largest element near 1.
    /// Refuses NaN and infinity.
    pub fn column_scales(&self) -> Result<Buffer<'j, T>> {
        let mut scales = self.column_maxima()?;
        scales.iter_mut().for_each(|x| *x = unit_scale(*x));
        Ok(scales)
    }

    /// Collective. The largest magnitude in `region`. Refuses NaN and infinity there.
    pub fn largest(&self, region: Region) -> Result<T> {
        let mut largest = [T::zero()];
        if self.is_sparse() {
            sparse::each_entry(self, |i, j, x| {
                if region.columns(i, usize::MAX).contains(&j) {
                    largest[0] = largest[0].max(magnitude(x));
                }
            })?;
        } else {
            rows::walk(self, |start, rows| {
                for (i, row) in (start..).zip(rows.rows()) {
                    let position = match region {
                        Region::Whole => 0,
                        _ => self.positions(i)?.start,
                    };
                    let row = row.to_slice().expect("row-major");
                    largest[0] =
                        largest[0].max(magnitudes(&row[region.columns(position, row.len())]).0);
                }
                Ok(())
            })?;
        }
        self.job().max(&mut largest)?;
        match largest[0].is_finite() {
            true => Ok(largest[0]),
            false => Err(self.refusal(region)?),
        }
    }

    /// Collective. If the largest element of `region` is outside `safe_range`, the power of two that
    /// brings it near 1. Refuses NaN and infinity there.
    pub(crate) fn safe_scale(&self, region: Region) -> Result<Option<T>> {
        let largest = self.largest(region)?;
        let is_safe = largest == T::zero() || safe_range().contains(&largest);
        Ok((!is_safe).then(|| unit_scale(largest)))
    }

    /// Collective. If there is a `safe_scale`, a copy that is multiplied by it, and that scale.
    pub(crate) fn rescaled(&self) -> Result<Option<(Self, T)>> {
        let Some(scale) = self.safe_scale(Region::Whole)? else {
            return Ok(None);
        };
        let mut copy = self.convert(Layout::rows()).writable::<T>()?;
        rows::walk_mut(&mut copy, |_, mut rows| {
            rows *= scale;
            Ok(())
        })?;
        Ok(Some((Self::computed(copy.freeze()), scale)))
    }

    /// Collective. The largest magnitude in each column. Refuses NaN and infinity.
    pub fn column_maxima(&self) -> Result<Buffer<'j, T>> {
        let mut maxima = self.job().buffer::<T>(self.info().columns)?;
        rows::walk(self, |_, rows| {
            for row in rows.rows() {
                for (most, x) in maxima.iter_mut().zip(row.as_slice().expect("row-major")) {
                    let size = magnitude(*x);
                    *most = if size > *most { size } else { *most };
                }
            }
            Ok(())
        })?;
        self.job().max(&mut maxima)?;
        match maxima.iter().all(|x| x.is_finite()) {
            true => Ok(maxima),
            false => Err(self.refusal(Region::Whole)?),
        }
    }

    /// Collective. The error for a matrix that is not finite in `region`.
    fn refusal(&self, region: Region) -> Result<Error> {
        let Some((argument, act)) = self.argument else {
            return Ok(overflow::<T>());
        };
        name_first_value::<T>(argument, act, &|i, j, _| {
            let (i, j) = if argument.is_transposed() {
                (j, i)
            } else {
                (i, j)
            };
            region.columns(i, usize::MAX).contains(&j)
        })
    }
}
