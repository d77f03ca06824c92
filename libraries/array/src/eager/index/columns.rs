//! Indices along axes after the first. Every rank has them all, and no row moves.

use std::ops::Range;

use alchemist_sdk::{Array, Element, Layout, NewRows, Part, Result};

use super::read_indices;
use crate::eager::{arguments, flat, place};
use crate::kernel::by_dtype;

/// A row is some lines, each of `length` cells of `width` elements.
struct Selection<'a> {
    indices: &'a [i64],
    length: usize,
    width: usize,
    /// Of the result.
    shape: Vec<usize>,
}

/// Collective.
pub fn take<'j>(a: &Array<'j>, indices: &Array, axes: Range<usize>) -> Result<Array<'j>> {
    let old = &a.info().shape;
    let length = arguments::size(&old[axes.clone()])?;
    let mut wanted = a.job().buffer(arguments::size(&indices.info().shape)?)?;
    read_indices(
        &*indices.convert(Layout::replicated()).shared()?,
        length,
        0,
        &mut wanted,
    )?;
    let selection = Selection {
        indices: &wanted,
        length,
        width: arguments::size(&old[axes.end..])?,
        shape: [&old[..axes.start], &indices.info().shape, &old[axes.end..]].concat(),
    };
    a.job().note("columns by index", 0.0);
    by_dtype!(a.info().dtype, T => select::<T>(a, &selection))
}

fn select<'j, T: Element>(a: &Array<'j>, selection: &Selection) -> Result<Array<'j>> {
    let a = place::as_stored::<T>(a)?;
    let taken = match a.is_sparse() {
        true => sparse(&a, selection),
        false => dense(&a, selection),
    };
    taken.map(Array::untyped)
}

fn dense<'j, T: Element>(a: &Part<'j, T>, selection: &Selection) -> Result<Array<'j, T>> {
    let Selection {
        indices,
        length,
        width,
        ..
    } = *selection;
    let mut taken = a.job().zeros(&selection.shape, Layout::rows_of(a))?;
    let work = |from: &[T], to: &mut [T]| {
        let lines = to.chunks_exact_mut(indices.len() * width);
        for (from, to) in from.chunks_exact(length * width).zip(lines) {
            for (&index, to) in indices.iter().zip(to.chunks_exact_mut(width)) {
                flat::copy(&from[index as usize * width..][..width], to);
            }
        }
    };
    flat::zip(a, &mut taken, |from, to| {
        flat::in_shares(a.job(), from.len() / (length * width), from, to, &work)
    })?;
    Ok(taken.freeze())
}

fn sparse<'j, T: Element>(a: &Part<'j, T>, selection: &Selection) -> Result<Array<'j, T>> {
    let (
        job,
        Selection {
            indices,
            length,
            width,
            ..
        },
    ) = (a.job(), selection);
    let mut pairs = job.buffer::<i64>(2 * indices.len())?;
    let pairs = pairs.as_chunks_mut::<2>().0;
    (pairs.iter_mut().zip(*indices).zip(0..)).for_each(|((pair, &old), new)| *pair = [old, new]);
    pairs.sort_unstable();
    let mut taken = job.sparse_appender_of(arguments::size(&selection.shape[1..])?)?;
    let mut new = NewRows::default();
    for panel in a.sparse_panels() {
        job.check_cancelled()?;
        let panel = panel?;
        for row in 0..panel.view().rows() {
            for (column, value) in panel.view().row(row) {
                let (cell, within) = (column / width, column % width);
                let (line, old) = (cell / length, (cell % length) as i64);
                let rest = &pairs[pairs.partition_point(|pair| pair[0] < old)..];
                for pair in rest.iter().take_while(|pair| pair[0] == old) {
                    let cell = line * indices.len() + pair[1] as usize;
                    new.entry(cell * width + within, value);
                }
            }
            new.end_row();
            new.flush_at(job.panel_weight(), &mut taken)?;
        }
    }
    new.flush_at(0, &mut taken)?;
    taken.finish_as(a)?.reshape(&selection.shape)
}
