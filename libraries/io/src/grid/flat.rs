//! A grid that lies in a file as it would in memory, and so needs no library to read.

use std::fs::File;

use alchemist_sdk::Result;
use serde::{Deserialize, Serialize};

use super::tiles::Tile;
use super::{Gather, Grid, Wanted};
use crate::fault;
use crate::pick::Run;
use crate::sheet::Sheet;
use crate::value::Value;

/// In Fortran's order each column is a read of its own, which this many rows make worth its cost.
const FORTRAN_GRAIN: usize = 2048;

#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Flat {
    pub offset: u64,
    pub fortran_order: bool,
}

impl Flat {
    /// Fails unless the file is long enough for `grid`.
    pub fn check(self, grid: &Grid) -> Result<()> {
        let needed = self.offset.saturating_add(grid.bytes()?);
        match grid
            .path
            .metadata()
            .map_err(|error| fault::system(grid.path, error))?
            .len()
        {
            length if length >= needed => Ok(()),
            length => Err(fault::at(
                grid.path,
                format!(
                    "the file is cut off at byte {length}, or its header is damaged: a shape of {} \
                     needs {needed} bytes",
                    super::describe(grid.shape)
                ),
            )),
        }
    }

    pub fn grain(self) -> usize {
        if self.fortran_order { FORTRAN_GRAIN } else { 1 }
    }

    pub fn fill<T: Value>(self, grid: &Grid, wanted: &Wanted, out: &mut Sheet<T>) -> Result<()> {
        let file = File::open(grid.path).map_err(|error| fault::system(grid.path, error))?;
        let (gather, axes) = (
            Gather::new(grid.path, &file, self.offset, grid.scalar, out),
            grid.axes(),
        );
        if !self.fortran_order {
            return gather.take(Tile::whole(&axes).runs(&axes, wanted));
        }
        let (rows, inner) = (
            wanted.rows.runs(0..wanted.rows.len()),
            axes[2..].iter().product(),
        );
        let columns = (wanted.columns.iter())
            .flat_map(|run| (0..run.length).map(|i| (run.source + i, run.target + i)));
        let lines = (0..inner).flat_map(|index| {
            let stored = reversed_index(index, &axes[2..]) * axes[1];
            (columns.clone()).map(move |(from, to)| (stored + from, to * inner + index))
        });
        let (height, width) = (axes[0], wanted.width);
        gather.with_stride(width).take(lines.flat_map(|(from, to)| {
            rows.iter().map(move |run| Run {
                source: from * height + run.source,
                target: run.target * width + to,
                length: run.length,
            })
        }))
    }
}

/// Where Fortran's order keeps the element that C's keeps at `index`.
fn reversed_index(mut index: usize, axes: &[usize]) -> usize {
    axes.iter().rev().fold(0, |reversed, &length| {
        let along = index % length;
        index /= length;
        reversed * length + along
    })
}
