//! Joins arrays along an axis that they have.

use alchemist_sdk::{
    Array, Element, Error, Job, Layout, NewRows, Parameter, Part, Result, Routine,
};

use super::{arguments, flat, paired, place};
use crate::kernel::by_dtype;

/// Elements of the result that stay in the cache while every input adds its columns.
const BLOCK: usize = 1 << 15;

pub fn routine() -> Routine {
    let help = "The arrays, joined along an axis. The result is sparse if any of them is. Along \
                axis 0 it has no keys, and along another, those of the first that has any.";
    let arrays = "Of one type, and of one shape but for the axis.";
    Routine::new("join", help, run)
        .parameter(Parameter::array("arrays", arrays).sparse().list())
        .parameter(Parameter::int("axis", "The default is 0.").optional())
}

fn run(job: &Job) -> Result<()> {
    let arrays: Vec<Array> = job.list("arrays")?;
    let first = arrays
        .first()
        .filter(|first| !first.info().shape.is_empty());
    let first = first.ok_or_else(|| Error::input("join needs arrays of at least one dimension"))?;
    let axis = arguments::count(job, "axis", 0, first.info().shape.len() - 1)?;
    let mut shape = first.info().shape.clone();
    for a in &arrays[1..] {
        arguments::same_type(first, a)?;
        let own = &a.info().shape;
        let fits =
            own.len() == shape.len() && (0..own.len()).all(|i| i == axis || own[i] == shape[i]);
        arguments::require(fits, || {
            let first = &first.info().shape;
            format!("cannot join the shapes {first:?} and {own:?} along axis {axis}")
        })?;
        shape[axis] = shape[axis].saturating_add(own[axis]);
    }
    job.note("join", 0.0);
    let joined = match axis {
        0 => by_dtype!(first.info().dtype, T => end_to_end::<T>(&arrays)),
        _ => by_dtype!(first.info().dtype, T => side_by_side::<T>(&arrays, axis, &shape)),
    };
    job.output("joined", &joined?)
}

/// Collective. Along axis 0. The arrays move to their places one at a time.
pub fn end_to_end<'j, T: Element>(arrays: &[Array<'j>]) -> Result<Array<'j>> {
    let (job, info) = (arrays[0].job(), arrays[0].info());
    let rows = (arrays.iter()).fold(0, |rows, a| a.info().rows.saturating_add(rows));
    let shape = [&[rows], &info.shape[1..]].concat();
    let even = place::even(&arrays[0], rows)?;
    let (own, is_sparse) = (place::range(&even)?, arrays.iter().any(|a| a.is_sparse()));
    let mut start = 0;
    let parts = arrays.iter().map(|a| {
        let end = start + a.info().rows;
        let count = end.min(own.end).saturating_sub(start.max(own.start));
        start = end;
        let rows = place::blocks(job, count)?;
        a.convert(Layout::rows_of(&rows))
            .sparse(is_sparse)
            .shared::<T>()
    });
    if is_sparse {
        let mut joined = job.sparse_appender_of(info.columns)?;
        for part in parts {
            (part?.sparse_panels()).try_for_each(|panel| joined.append(panel?.view()))?;
        }
        return Ok(joined.finish_as(&even)?.reshape(&shape)?.untyped());
    }
    let (mut joined, mut written) = (job.zeros(&shape, Layout::rows_of(&even))?, 0);
    for part in parts {
        let part = part?;
        let write = &mut |at, values: &[T]| flat::write(&mut joined, written + at, values);
        flat::walk(&part, flat::all(&part), write)?;
        written += flat::all(&part).len();
    }
    Ok(joined.freeze().untyped())
}

/// An input, a line of whose rows is `width` elements of the result's, from `offset` on.
struct Strip<'j, T> {
    array: Array<'j, T>,
    offset: usize,
    width: usize,
}

/// Collective. Along a later axis.
fn side_by_side<'j, T: Element>(
    arrays: &[Array<'j>],
    axis: usize,
    shape: &[usize],
) -> Result<Array<'j>> {
    let (rows, is_sparse) = (common_rows(arrays)?, arrays.iter().any(|a| a.is_sparse()));
    let (mut strips, mut line) = (Vec::new(), 0);
    for a in arrays {
        let array = a
            .convert(Layout::rows_of(&rows))
            .sparse(is_sparse)
            .shared()?;
        let (offset, width) = (line, arguments::size(&a.info().shape[axis..])?);
        strips.push(Strip::<T> {
            array,
            offset,
            width,
        });
        line += width;
    }
    strips.retain(|strip| strip.array.info().columns > 0);
    let joined = match is_sparse {
        true => weave_sparse(&strips, line, &rows, shape),
        false => weave(&strips, line, &rows, shape),
    };
    joined.map(Array::untyped)
}

/// Collective. The rows of the array that has keys, or else of the widest, so that least moves.
/// A row is absent only if all the arrays have the same ones in the same places.
fn common_rows<'j>(arrays: &[Array<'j>]) -> Result<Array<'j, u8>> {
    let mut lead = &arrays[0];
    paired::check(arrays)?;
    for a in arrays {
        let is_wider = a.info().columns > lead.info().columns;
        if lead.keys()?.is_none() && (a.keys()?.is_some() || is_wider) {
            lead = a;
        }
    }
    let (job, rows) = (lead.job(), lead.info().rows);
    if !place::is_whole(lead) {
        let (runs, mut alike) = (place::runs(lead)?, true);
        for a in arrays {
            alike &= place::runs(a)? == runs;
        }
        if !job.all(alike)? {
            return place::even(lead, rows);
        }
    }
    Ok(job.zeros(&[rows, 0], Layout::rows_of(lead))?.freeze())
}

fn weave<'j, T: Element>(
    strips: &[Strip<T>],
    line: usize,
    rows: &Part<'j, u8>,
    shape: &[usize],
) -> Result<Array<'j, T>> {
    let mut joined = rows.job().zeros(shape, Layout::rows_of(rows))?;
    let all = flat::all(&joined);
    flat::walk_mut(&mut joined, all, &mut |at, to| {
        let each = BLOCK.div_ceil(line);
        for (to, first) in to.chunks_mut(each * line).zip((at / line..).step_by(each)) {
            for &Strip {
                ref array,
                offset,
                width,
            } in strips
            {
                let elements = first * width..(first + to.len() / line) * width;
                flat::walk(array, elements, &mut |at, from| {
                    let lines = to[(at / width - first) * line..].chunks_exact_mut(line);
                    for (from, to) in from.chunks_exact(width).zip(lines) {
                        flat::copy(from, &mut to[offset..][..width]);
                    }
                    Ok(())
                })?;
            }
        }
        Ok(())
    })?;
    Ok(joined.freeze())
}

fn weave_sparse<'j, T: Element>(
    strips: &[Strip<T>],
    line: usize,
    rows: &Part<'j, u8>,
    shape: &[usize],
) -> Result<Array<'j, T>> {
    let (job, mut new) = (rows.job(), NewRows::default());
    let mut joined = job.sparse_appender_of(arguments::size(&shape[1..])?)?;
    let (mut row, end) = (0, rows.info().local_rows);
    while row < end {
        job.check_cancelled()?;
        let panels = strips.iter().map(|strip| strip.array.sparse_panel(row));
        let panels = panels.collect::<Result<Vec<_>>>()?;
        let count = (panels.iter()).fold(end - row, |count, panel| count.min(panel.view().rows()));
        for i in 0..count {
            for (&Strip { offset, width, .. }, panel) in strips.iter().zip(&panels) {
                for (column, value) in panel.view().row(i) {
                    new.entry(column / width * line + offset + column % width, value);
                }
            }
            new.end_row();
            new.flush_at(job.panel_weight(), &mut joined)?;
        }
        row += count;
    }
    new.flush_at(0, &mut joined)?;
    joined.finish_as(rows)?.reshape(shape)
}
