//! Passes over a block-cyclic copy that find how large its entries are.

use alchemist_dense::cyclic;
use alchemist_dense::operand::{self, magnitudes};
use alchemist_sdk::{ArrayMut, Real, Result};

use super::argument::Square;
use super::place::Place;

/// Collective. The largest magnitude in `a`, or with `upper` in its upper triangle.
pub fn largest<T: Real>(a: &mut ArrayMut<T>, upper: bool) -> Result<T> {
    let mut largest = [T::zero()];
    cyclic::each_column(a, |j, column, down| {
        let end = if upper { down.local(j + 1) } else { usize::MAX };
        largest[0] = largest[0].max(magnitudes(&column[..end.min(column.len())]).0);
    })?;
    a.job().max(&mut largest)?;
    Ok(largest[0])
}

#[derive(Clone, Copy, PartialEq)]
pub enum Triangle {
    Lower,
    Upper,
}

/// Collective. A copy at `place` with the triangle `read` of a symmetric matrix as its triangle
/// `kept`, and zeros in the other; and its largest magnitude. Refuses NaN and infinity in `read`.
pub fn copy_triangle<'j, T: Real>(
    a: &Square<'j>,
    place: Place,
    read: Triangle,
    kept: Triangle,
) -> Result<(ArrayMut<'j, T>, T)> {
    let (mut copy, mut largest) = (a.copy(place.layout(), read != kept)?, [T::zero()]);
    cyclic::each_column(&mut copy, |j, column, down| {
        let (above, below) =
            column.split_at_mut(down.local(j + usize::from(kept == Triangle::Upper)));
        let (kept, other) = match kept {
            Triangle::Upper => (above, below),
            Triangle::Lower => (below, above),
        };
        largest[0] = largest[0].max(magnitudes(kept).0);
        other.fill(T::zero());
    })?;
    copy.job().max(&mut largest)?;
    if largest[0].is_finite() {
        return Ok((copy, largest[0]));
    }
    let is_read = |i: usize, j: usize, _: T| i == j || (i < j) == (read == Triangle::Upper);
    Err(operand::name_first_value::<T>(
        a.matrix(),
        operand::FACTOR,
        &is_read,
    )?)
}
