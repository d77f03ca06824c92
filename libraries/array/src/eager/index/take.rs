//! The cells of an array at some indices. Each rank asks the owners for those of its own indices.

use alchemist_sdk::{Array, Csr, Element, Job, Layout, Parameter, Result, Routine};

use super::{Cells, columns, indices_parameter, read_indices, sparse_rows};
use crate::eager::owners::{Owners, extremes};
use crate::eager::post::{self, Survey};
use crate::eager::stretches::{Rows, Stretch, Stretches};
use crate::eager::{arguments, flat, place};
use crate::kernel::by_dtype;

/// A result may exceed an even share by this many elements on a rank, or by a quarter.
const SKEW: usize = 1 << 17;

pub fn routine() -> Routine {
    let help = "The array a, with `axes` axes from `axis` on replaced by those of the indices, \
                which number their elements in row-major order. From axis 0 the result has the \
                keys of the indices, and else those of a. It is sparse if a is, unless axes after \
                the first are indexed together with it.";
    Routine::new("take", help, run)
        .parameter(Parameter::array("a", "Any array.").sparse())
        .parameter(indices_parameter())
        .parameter(Parameter::int("axis", "The first indexed axis. The default is 0.").optional())
        .parameter(Parameter::int("axes", "How many count as one. The default is 1.").optional())
}

fn run(job: &Job) -> Result<()> {
    let (a, indices) = (
        arguments::array(job, "a")?,
        arguments::array(job, "indices")?,
    );
    let ndim = a.info().shape.len();
    let axis = arguments::count(job, "axis", 0, ndim - 1)?;
    let axes = arguments::count(job, "axes", 1, ndim - axis)?;
    let taken = match axis {
        0 => by_dtype!(a.info().dtype, T => take::<T>(&a, &indices, axes)),
        _ => columns::take(&a, &indices, axis..axis + axes),
    };
    job.output("taken", &taken?)
}

/// Collective. Along the first `axes` axes.
pub fn take<'j, T: Element>(a: &Array<'j>, indices: &Array<'j>, axes: usize) -> Result<Array<'j>> {
    let (job, a) = (a.job(), place::as_stored::<T>(a)?);
    let cells = Cells::new(&a.info().shape, axes)?;
    let shape = [&indices.info().shape, &a.info().shape[axes..]].concat();
    let indices = spread(indices, cells.width)?;
    let taken = if a.is_sparse() && axes == 1 && a.info().shape.len() > 1 {
        job.note("sparse rows by index", 0.0);
        sparse_rows::take(&a, &indices, cells, &shape)?
    } else {
        job.note("cells by index", 0.0);
        dense_cells(&a, &indices, cells, &shape)?
    };
    Ok(taken.untyped())
}

/// Collective. The indices, on the rows that the result will have.
fn spread<'j>(indices: &Array<'j>, width: usize) -> Result<Array<'j, i64>> {
    let (job, info) = (indices.job(), indices.info());
    let share = info.rows.div_ceil(job.ranks());
    let excess = info.local_rows.saturating_sub(share + share / 4);
    let is_even = excess.saturating_mul(info.columns).saturating_mul(width) <= SKEW;
    match job.all(is_even || indices.keys()?.is_some())? {
        true => place::whole(indices),
        false => place::onto(indices, &*place::even(indices, info.rows)?),
    }
}

/// Collective.
fn dense_cells<'j, T: Element>(
    a: &Array<'j, T>,
    indices: &Array<i64>,
    cells: Cells,
    shape: &[usize],
) -> Result<Array<'j, T>> {
    let job = a.job();
    let mut taken = job.zeros(shape, Layout::rows_of(indices))?;
    if cells.width == 0 {
        return Ok(taken.freeze());
    }
    let copied = post::is_worth_copying(a, arguments::size(shape)?)?;
    let copy = copied.then(|| a.convert(Layout::replicated()).shared::<T>());
    let copy = copy.transpose()?;
    let source = Stretches::new(copy.as_ref().unwrap_or(a))?;
    let is_spread = !copied && job.ranks() > 1;
    let owners = is_spread
        .then(|| Owners::of_cells(a, cells.per_row))
        .transpose()?;
    let survey = Survey {
        questions: &|start, to| read_indices(indices, cells.count, start, to),
        owners: owners.as_ref(),
        answer: &|wanted, to| {
            source.visit(rows_with(wanted, cells), &mut |stretches| {
                let work = |wanted: &[i64], to: &mut [T]| look_up(stretches, cells, wanted, to);
                flat::in_shares(job, wanted.len(), wanted, to, &work)
            })
        },
        width: cells.width,
        few_rounds: !source.fit(),
    };
    survey.run(&mut taken)?;
    Ok(taken.freeze())
}

/// Positions that cover the `wanted` cells.
fn rows_with(wanted: &[i64], cells: Cells) -> std::ops::Range<usize> {
    match extremes(wanted) {
        _ if wanted.is_empty() => 0..0,
        [least, most] => least as usize / cells.per_row..most as usize / cells.per_row + 1,
    }
}

/// Copies those of the `wanted` cells that lie in the `stretches`.
fn look_up<T: Element>(stretches: &[Stretch<T>], cells: Cells, wanted: &[i64], to: &mut [T]) {
    let Cells { per_row, width, .. } = cells;
    let starts = stretches
        .iter()
        .map(|rows| (rows.positions.start * per_row) as i64);
    let (holders, starts) = (Owners::new(starts.clone().zip(0..)), Vec::from_iter(starts));
    let find = |cell: i64| {
        let found = holders.of(cell);
        (
            &stretches[found].rows,
            cell.wrapping_sub(starts[found]) as usize,
        )
    };
    // The addresses come first, so that many reads from memory are then under way at once.
    if width == 1 && matches!(stretches[0].rows, Rows::Dense(_)) {
        let mut found = [None; 256];
        for (wanted, to) in wanted.chunks(found.len()).zip(to.chunks_mut(found.len())) {
            for (&cell, found) in wanted.iter().zip(&mut found) {
                *found = match find(cell) {
                    (Rows::Dense(values), at) => values.get(at),
                    (Rows::Sparse(_), _) => None,
                };
            }
            for (found, to) in found.iter().zip(to) {
                if let Some(&value) = *found {
                    *to = value;
                }
            }
        }
        return;
    }
    for (&cell, to) in wanted.iter().zip(to.chunks_exact_mut(width)) {
        match find(cell) {
            (Rows::Dense(values), at) if at.saturating_mul(width) < values.len() => {
                to.copy_from_slice(&values[at * width..][..width]);
            }
            (&Rows::Sparse(rows), at) if at / per_row < rows.rows() => {
                expand(rows, at / per_row, at % per_row * width, to);
            }
            _ => {}
        }
    }
}

/// Puts in `to` the entries of a row from column `first` on.
fn expand<T: Copy>(rows: Csr<T>, row: usize, first: usize, to: &mut [T]) {
    let (mut low, mut high) = (rows.starts[row], rows.starts[row + 1]);
    while low < high {
        let middle = low.midpoint(high);
        match rows.indices.get(middle) < first {
            true => low = middle + 1,
            false => high = middle,
        }
    }
    for entry in low..rows.starts[row + 1] {
        match to.get_mut(rows.indices.get(entry) - first) {
            Some(to) => *to = rows.values[entry],
            None => break,
        }
    }
}
