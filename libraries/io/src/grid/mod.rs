//! N-dimensional arrays of one type, as `.npy`, HDF5 and NetCDF store them.

mod flat;
mod gather;
pub mod store;
mod tiles;

use std::path::Path;

use alchemist_formats::binary::Scalar;
use alchemist_sdk::{Array, Job, Result};

pub use flat::Flat;
pub use gather::Gather;
pub use tiles::Tiling;

use crate::dense::Dense;
use crate::pick::{Indices, Run};
use crate::request::Request;
use crate::share::{Band, Block, Share};
use crate::sheet::Sheet;
use crate::value::{self, Value, in_type};
use crate::{crew, fault};

/// A task reads about this much. Threads seldom meet in a huge page then, and stop promptly.
const BAND_BYTES: usize = 16 << 20;
const MOST_AXES: usize = 32;

/// The array in one file.
pub struct Grid<'a> {
    pub path: &'a Path,
    pub shape: &'a [usize],
    pub scalar: Scalar,
}

/// What to read of one grid.
pub struct Wanted<'a> {
    /// Ascending.
    pub rows: &'a Indices,
    /// Of the second axis, in the order of their sources.
    pub columns: &'a [Run],
    /// Values in a row of the result.
    pub width: usize,
}

/// The grids of some files, and the way to read them.
pub trait Source: Sync {
    fn grid(&self, file: usize) -> Grid<'_>;

    /// Rows that are best read by one task come in multiples of this.
    fn grain(&self, file: usize) -> usize;

    /// Fills `out` with the rows that are wanted.
    fn fill<T: Value>(&self, file: usize, wanted: &Wanted, out: &mut Sheet<T>) -> Result<()>;
}

impl Grid<'_> {
    /// The shape with at least two axes.
    fn axes(&self) -> Vec<usize> {
        let mut axes = self.shape.to_vec();
        axes.resize(axes.len().max(2), 1);
        axes
    }

    /// Values in a row. [`Grid::bytes`] has shown that it cannot overflow.
    fn width(&self) -> usize {
        self.shape.iter().skip(1).product()
    }

    /// Fails if the shape is absurd.
    pub fn bytes(&self) -> Result<u64> {
        if self.shape.len() > MOST_AXES {
            return Err(fault::at(
                self.path,
                format!("it has over {MOST_AXES} dimensions"),
            ));
        }
        self.scalar.bytes_for(self.shape).ok_or_else(|| {
            let shape = describe(self.shape);
            fault::at(
                self.path,
                format!("the header is damaged: it claims a shape of {shape}"),
            )
        })
    }
}

fn describe(shape: &[usize]) -> String {
    let lengths: Vec<String> = shape.iter().map(usize::to_string).collect();
    format!(
        "({}{})",
        lengths.join(", "),
        if shape.len() == 1 { "," } else { "" }
    )
}

/// Collective. Reads what `request` selects of the grids, stacked along their first axis.
pub fn read<'j>(
    job: &'j Job,
    request: &Request,
    source: &impl Source,
) -> Result<(Array<'j>, Share)> {
    let grids: Vec<Grid> = (0..request.files.len())
        .map(|file| source.grid(file))
        .collect();
    check_stack(&grids, request)?;
    let share = Share::new(job, &request.rows, grids.iter().map(|grid| grid.axes()[0]))?;
    let columns = request
        .column_positions()?
        .resolve(grids[0].axes()[1], "column")?;
    let mut shape = grids[0].axes();
    shape[..2].copy_from_slice(&[share.total, columns.len()]);
    shape.truncate(grids[0].shape.len());
    if request.squeeze {
        shape.remove(1);
    }
    let blocks = grids.iter().enumerate().map(|(file, grid)| {
        let rows = BAND_BYTES / (grid.width() * grid.scalar.size).max(1);
        let grain = source.grain(file);
        Block {
            rows: grid.axes()[0],
            band_rows: (rows / grain).max(1) * grain,
        }
    });
    let dtype = value::common(grids.iter().map(|grid| grid.scalar));
    let array = in_type!(dtype => read_as(job, source, &shape, &share, &columns, blocks.collect(), request.fill_value))?;
    Ok((array, share))
}

fn check_stack(grids: &[Grid], request: &Request) -> Result<()> {
    let first = &grids[0];
    for grid in grids {
        grid.bytes()?;
        if grid.shape.get(1..) != first.shape.get(1..) {
            let (shape, other) = (describe(grid.shape), describe(first.shape));
            return Err(fault::at(
                grid.path,
                format!(
                    "its shape is {shape}, but that of {} is {other}; only the first axis may differ",
                    first.path.display()
                ),
            ));
        }
    }
    let lacks = match first.shape.len() {
        0 if grids.len() > 1 || !request.rows.is_all() => "rows",
        0 | 1 if !request.column_positions()?.is_all() => "columns",
        _ => return Ok(()),
    };
    Err(fault::at(
        first.path,
        format!(
            "its shape is {}, so it has no {lacks}",
            describe(first.shape)
        ),
    ))
}

fn read_as<'j, T: Value>(
    job: &'j Job,
    source: &impl Source,
    shape: &[usize],
    share: &Share,
    columns: &Indices,
    blocks: Vec<Block>,
    fill_value: Option<f64>,
) -> Result<Array<'j>> {
    let mut array = Dense::<T>::new(job, shape, share.len())?;
    let width = array.width();
    array.fill(|window| {
        let columns = columns.runs(0..columns.len());
        let bands = share.bands_at(window.rows, blocks.iter().copied());
        let sheets = (window.sheet).cut(bands.iter().map(|band| band.rows.len() * width));
        let work = |(): &mut (), (band, mut out): (&Band, Sheet<T>)| {
            let wanted = Wanted {
                rows: &band.rows,
                columns: &columns,
                width,
            };
            source.fill(band.block, &wanted, &mut out)?;
            if let Some(fill) = fill_value.map(T::of_float) {
                (out.into_parts().flatten())
                    .for_each(|value| *value = if value.is_missing() { fill } else { *value });
            }
            Ok(())
        };
        let tasks = bands.iter().zip(sheets).collect();
        crew::run(job, window.progress, tasks, || (), work)
    })?;
    Ok(array.restored(share)?.untyped())
}
