//! The rows of an array that is to be written.

use std::ops::Range;

use alchemist_sdk::{Array, Element, Layout, Part, Result};

/// Local rows whose positions are consecutive.
#[derive(Clone)]
pub struct Stretch {
    pub rows: Range<usize>,
    /// Of the first, in the array.
    pub position: usize,
}

/// All of this rank's rows, in stretches of at most `longest`.
pub fn stretches<T>(array: &Part<T>, longest: usize) -> Result<Vec<Stretch>> {
    let (mut stretches, mut first) = (Vec::new(), 0);
    while first < array.info().local_rows {
        let positions = array.positions(first)?;
        let (position, end) = (positions.start, first + positions.len().min(longest));
        stretches.push(Stretch {
            rows: first..end,
            position,
        });
        first = end;
    }
    Ok(stretches)
}

/// Collective. `array` in rows, with zeros for the absent ones. It is copied only if there are any.
pub fn every_row<'j, T: Element>(array: &Array<'j>, sparse: bool) -> Result<Array<'j, T>> {
    let rows = array.info().rows;
    let even = array.job().zeros::<u8>(&[rows, 0], Layout::rows())?;
    let layout = match array.info().stored_rows == rows {
        true => Layout::rows(),
        false => Layout::rows_of(&even),
    };
    array.convert(layout).sparse(sparse).shared()
}
