//! Reading and writing an array at integer indices, and finding those of a mask.

mod columns;
pub mod nonzero;
pub mod put;
mod sparse_rows;
pub mod take;

use alchemist_sdk::{Dtype, Error, Parameter, Part, Result};

use super::{arguments, flat, owners};

fn indices_parameter() -> Parameter {
    let help = "Indices along the axes that count as one. Negative ones count from the end.";
    Parameter::array("indices", help).dtypes(&[Dtype::Int64])
}

/// An array as cells, where its first `axes` axes count as one.
#[derive(Clone, Copy)]
struct Cells {
    count: usize,
    per_row: usize,
    width: usize,
}

impl Cells {
    fn new(shape: &[usize], axes: usize) -> Result<Self> {
        Ok(Self {
            count: arguments::size(&shape[..axes])?,
            per_row: arguments::size(&shape[1..axes])?,
            width: arguments::size(&shape[axes..])?,
        })
    }
}

/// Reads the local `indices` from `start` on, into an axis of `length`, and makes none negative.
fn read_indices(indices: &Part<i64>, length: usize, start: usize, to: &mut [i64]) -> Result<()> {
    flat::read(indices, start, to)?;
    let ([least, most], length) = (owners::extremes(to), length as i64);
    if least < -length || most >= length {
        let index = if most >= length { most } else { least };
        return Err(Error::input(format!(
            "index {index} is out of bounds for an axis of length {length}"
        )));
    }
    if least < 0 {
        (to.iter_mut()).for_each(|index| *index += length & (*index >> 63));
    }
    Ok(())
}
