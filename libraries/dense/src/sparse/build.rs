//! Makes a sparse matrix row by row, with its rows where those of another array lie.

use alchemist_sdk::{Array, Csr, Job, Layout, NewRows, Part, Real, Result};

use super::walk::{each_run, walk, walk_range};
use crate::budget;

/// The weight at which new rows are to be flushed. It keeps them a small part of the free memory.
pub(super) fn panel_weight(job: &Job) -> usize {
    (budget::own_room::<f64>(job) / 16 / job.threads()).clamp(1 << 10, 1 << 18)
}

/// Collective. A matrix of `a`'s shape and keys. `make` gets each row of `a`, and the row in its
/// place in `b`, and pushes one.
pub fn map_rows<'j, T: Real, U: Real>(
    a: &Part<'j, T>,
    b: &Part<T>,
    make: impl FnMut(Csr<T>, Csr<T>, &mut NewRows<U>),
) -> Result<Array<'j, U>> {
    map_rows_to(a.info().columns, a, b, make)
}

/// Collective. The same, with another number of `columns`.
pub(super) fn map_rows_to<'j, T: Real, U: Real>(
    columns: usize,
    a: &Part<'j, T>,
    b: &Part<T>,
    mut make: impl FnMut(Csr<T>, Csr<T>, &mut NewRows<U>),
) -> Result<Array<'j, U>> {
    let mut matrix = a.job().sparse_appender_of(columns)?;
    let (mut new, most) = (NewRows::default(), panel_weight(a.job()));
    walk(a, |start, a| {
        walk_range(b, start..start + a.rows(), |at, b| {
            for (i, j) in (at - start..).zip(0..b.rows()) {
                make(a.slice(i..i + 1), b.slice(j..j + 1), &mut new);
                new.flush_at(most, &mut matrix)?;
            }
            Ok(())
        })
    })?;
    new.flush_at(0, &mut matrix)?;
    matrix.finish_as(a)
}

/// Collective. A copy with each value replaced by `rule` of its row's position, its column and it.
pub fn map_entries<'j, T: Real>(
    a: &Array<'j, T>,
    rule: impl Fn(usize, usize, T) -> T,
) -> Result<Array<'j, T>> {
    let mut copy = a.convert(Layout::rows()).sparse(true).writable::<T>()?;
    let mut start = 0;
    for panel in copy.sparse_panels_mut() {
        let mut panel = panel?;
        let count = panel.view().rows();
        each_run(a, start..start + count, |run, first| {
            for (i, position) in run.zip(first..) {
                for entry in panel.view().slice(i - start..i - start + 1).entries() {
                    let column = panel.view().indices.get(entry);
                    let value = &mut panel.values_mut()[entry];
                    *value = rule(position, column, *value);
                }
            }
            Ok(())
        })?;
        start += count;
    }
    Ok(copy.freeze())
}

/// Collective. A + `scale` B, for matrices whose rows lie in the same places.
pub fn add<'j, T: Real>(a: &Part<'j, T>, scale: T, b: &Part<T>) -> Result<Array<'j, T>> {
    map_rows(a, b, |a, b, new| {
        let value =
            |x: Option<T>, y: Option<T>| x.unwrap_or_default() + y.map_or(T::zero(), |y| scale * y);
        new.push(merge(a.row(0), b.row(0)).map(|(j, x, y)| (j, value(x, y))));
    })
}

/// Each column that either of two ascending rows has, and their values there.
pub fn merge<A, B>(
    a: impl Iterator<Item = (usize, A)>,
    b: impl Iterator<Item = (usize, B)>,
) -> impl Iterator<Item = (usize, Option<A>, Option<B>)> {
    let (mut a, mut b) = (a.peekable(), b.peekable());
    std::iter::from_fn(move || {
        let heads = [a.peek().map(|x| x.0), b.peek().map(|y| y.0)];
        let j = heads.into_iter().flatten().min()?;
        let (x, y) = (a.next_if(|x| x.0 == j), b.next_if(|y| y.0 == j));
        Some((j, x.map(|x| x.1), y.map(|y| y.1)))
    })
}
