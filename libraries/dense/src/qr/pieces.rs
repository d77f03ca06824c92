//! The R of a matrix that is made in bounded pieces of rows, and never stored whole.

use alchemist_sdk::{Array, Layout, Result};

use crate::native::Scalar;
use crate::operand::Operand;
use crate::rows;

/// A piece should have this many rows for each column, so that merging costs little.
pub const PIECE_ASPECT: usize = 4;

/// Collective. R, replicated. There is at least one piece; each is in rows, and is not wide.
pub fn triangle_of<'j, T: Scalar>(
    mut pieces: impl Iterator<Item = Result<Array<'j, T>>>,
) -> Result<Array<'j, T>> {
    let first = triangle(pieces.next().expect("there is a piece")?)?;
    pieces.try_fold(first, |before, piece| merge(&before, &triangle(piece?)?))
}

/// Collective.
fn triangle<T: Scalar>(a: Array<'_, T>) -> Result<Array<'_, T>> {
    let r = super::tall(&Operand::computed(a), false)?.r;
    r.convert(Layout::replicated()).shared()
}

/// Collective. The R of one replicated triangle on top of another.
fn merge<'j, T: Scalar>(top: &Array<'j, T>, bottom: &Array<'j, T>) -> Result<Array<'j, T>> {
    let n = top.info().columns;
    let mut stack = top.job().zeros(&[2 * n, n], Layout::replicated())?;
    rows::write(&mut stack, 0, top.panel(0)?.view())?;
    rows::write(&mut stack, n, bottom.panel(0)?.view())?;
    triangle(stack.freeze().convert(Layout::rows()).shared()?)
}
