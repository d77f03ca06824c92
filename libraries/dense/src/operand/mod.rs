//! The matrix that a factorisation works on: its checks, and its scale.
//!
//! Looking at every element costs a pass over the matrix. The fast methods skip it, since NaN,
//! infinity or an extreme scale shows in what they compute; they come here when in doubt.

mod bad_value;
mod magnitudes;

use std::ops::{Deref, Range, RangeInclusive};

use alchemist_sdk::{Array, Buffer, Dtype, Error, Layout, Parameter, Real, Result};

pub use self::bad_value::{name_first_bad_value, name_first_bad_value_in, name_first_value};
pub use self::magnitudes::magnitudes;
use crate::{rows, sparse};

const FACTOR: &str = "factor a matrix";

/// The parameter `a` of a factorisation.
pub fn parameter() -> Parameter {
    Parameter::array(
        "a",
        "A matrix with no NaN or infinity. Absent rows are left out.",
    )
    .dtypes(&[Dtype::Float64, Dtype::Float32])
}

/// The rows and columns that a factorisation of `argument` sees.
pub fn shape(routine: &str, argument: &Array) -> Result<(usize, usize)> {
    let info = argument.info();
    match (info.shape.len(), argument.is_transposed()) {
        (2, false) => Ok((info.stored_rows, info.columns)),
        (2, true) => Ok((info.columns, info.rows)),
        (ndim, _) => {
            let advice = match ndim {
                ..2 => "reshape it",
                _ => "stacks of matrices are not supported, so call it on each",
            };
            Err(Error::input(format!(
                "{routine} needs a matrix, with 2 dimensions, but this array has {ndim}; {advice}"
            )))
        }
    }
}

/// The part of a stored matrix that is used.
#[derive(Clone, Copy, PartialEq)]
pub enum Region {
    Whole,
    Lower,
    Upper,
}

impl Region {
    /// Its columns in `row`, of `n`.
    pub fn columns(self, row: usize, n: usize) -> Range<usize> {
        match self {
            Self::Whole => 0..n,
            Self::Lower => 0..row + 1,
            Self::Upper => row..n,
        }
    }
}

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
    pub fn transposed(&self) -> Result<Self> {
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
                    largest[0] = largest[0].max(if x.is_nan() { T::infinity() } else { x.abs() });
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
    pub fn safe_scale(&self, region: Region) -> Result<Option<T>> {
        let largest = self.largest(region)?;
        let is_safe = largest == T::zero() || safe_range().contains(&largest);
        Ok((!is_safe).then(|| unit_scale(largest)))
    }

    /// Collective. If there is a `safe_scale`, a copy that is multiplied by it, and that scale.
    pub fn rescaled(&self) -> Result<Option<(Self, T)>> {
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
                    let size = if x.is_nan() { T::infinity() } else { x.abs() };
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
        name_first_bad_value_in::<T>(argument, act, |i, j| {
            let (i, j) = if argument.is_transposed() {
                (j, i)
            } else {
                (i, j)
            };
            region.columns(i, usize::MAX).contains(&j)
        })
    }
}

/// Magnitudes whose squares can be summed over any matrix, and still hold ε⁴ of themselves.
pub fn safe_range<T: Real>() -> RangeInclusive<T> {
    let epsilon = T::epsilon();
    T::min_positive_value().sqrt() / epsilon / epsilon..=T::max_value().sqrt() * epsilon
}

/// The error for a factor that is too large for its type.
pub fn overflow<T: Real>() -> Error {
    Error::numerical(format!(
        "the result is too large for {}; scale the matrix down",
        T::DTYPE
    ))
}

/// The error for an inverse or a solution that is too large for its type.
pub fn inverse_overflow<T: Real>() -> Error {
    Error::numerical(format!(
        "the result is too large for {}; scale the matrix up",
        T::DTYPE
    ))
}

/// A power of two that takes `largest` near 1. Its inverse is a normal number too.
pub fn unit_scale<T: Real>(largest: T) -> T {
    if largest == T::zero() {
        return T::one();
    }
    let limit = -T::min_positive_value().into().log2().round();
    let exponent = largest.into().log2().floor().clamp(-limit, limit);
    T::of(0.5f64.powi(exponent as i32))
}
