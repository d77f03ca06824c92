//! Slices and transposes of a stored sparse matrix, and the clearing of a slice.

use std::ops::Range;

use alchemist_sdk::{Array, Element, Job, Layout, Result};

use super::entries::Entries;
use super::rows::Rows;
use crate::kernel::by_dtype;
use crate::program::{Graph, Id, Op, Slice, View};
use crate::run::Engine;
use crate::run::frame::Positions;
use crate::run::value::Value;

/// Whether a view of a matrix is one too, and repeats nothing.
pub fn is_matrix(view: &View) -> bool {
    matches!(view.axes[..], [Some(_), Some(_)])
}

/// The place of `index` in `slice`, if it has one.
fn find(slice: Slice, index: usize) -> Option<usize> {
    slice.within(&(index..index + 1)).next()
}

impl<'j> Engine<'j> {
    /// Collective.
    pub(super) fn view_sparse(&mut self, graph: &mut Graph, id: Id) -> Result<Value<'j>> {
        let step = graph[id].clone();
        let Op::View(view) = &step.op else {
            unreachable!("it is a view")
        };
        if view.axes[0].is_some_and(|axis| axis.0 == 1) {
            let upright = graph.view(
                id,
                View::permutation([1, 0]),
                &[step.shape[1], step.shape[0]],
            );
            let value = match self.values.get(&upright) {
                Some(value) => value.clone(),
                None => self.view_sparse(graph, upright)?.into(),
            };
            let turned = value.array().convert(Layout::rows()).transposed(true);
            return Value::of(turned.sparse(true).untyped()?);
        }
        let [rows, columns] = [0, 1].map(|axis| view.slice(axis, &step.shape));
        let entries = self.entries(graph, step.of[0])?;
        let (source, positions) = (&entries.frame, entries.frame.positions());
        let select = |own: &mut Rows| {
            let places = places(positions, own, rows);
            own.filter(&|row, column| {
                places[row]
                    .and(find(columns, column as usize))
                    .map(|k| k as u64)
            });
        };
        if rows == (0..source.rows()).into() {
            return entries.collect(source, columns.count, &select);
        }
        let frame = self.full_frame(graph, id)?;
        let held = source
            .runs
            .iter()
            .map(|run| rows.within(run).len())
            .sum::<usize>();
        let mut own = source.runs.iter().map(|run| rows.within(run));
        let is_here = |places: Range<usize>| {
            frame
                .among(places.clone())
                .map(|run| run.0.len())
                .sum::<usize>()
                == places.len()
        };
        let stays = rows.step > 0 && held == frame.handle.info().local_rows && own.all(is_here);
        if self.job.all(stays)? {
            return entries.collect(&frame, columns.count, &|own| {
                select(own);
                let mut kept = [true].into_iter().chain(
                    places(positions, own, rows)
                        .into_iter()
                        .map(|k| k.is_some()),
                );
                own.starts.retain(|_| kept.next() == Some(true));
            });
        }
        let shape = [rows.count, columns.count];
        let array = by_dtype!(step.dtype, T => scatter::<T>(self.job, &entries, &select, rows, shape)
        )?;
        Value::of(array)?.onto(&frame)
    }

    /// Collective. Step `id` sets a view to zero.
    pub(super) fn clear_sparse(&mut self, graph: &mut Graph, id: Id) -> Result<Value<'j>> {
        let step = graph[id].clone();
        let Op::Update(view) = &step.op else {
            unreachable!("it is an update")
        };
        let [rows, columns] = [0, 1].map(|axis| view.slice(axis, &graph[step.of[1]].shape));
        let entries = self.entries(graph, step.of[0])?;
        let positions = entries.frame.positions();
        entries.collect(&entries.frame, step.shape[1], &|own| {
            let places = places(positions, own, rows);
            let is_cleared =
                |row: usize, column| places[row].and(find(columns, column as usize)).is_some();
            own.filter(&|row, column| (!is_cleared(row, column)).then_some(column));
        })
    }
}

/// The place in `slice` of each of `rows`.
fn places(positions: Positions, rows: &Rows, slice: Slice) -> Vec<Option<usize>> {
    let own = positions.from(rows.first).take(rows.count());
    own.map(|position| find(slice, position)).collect()
}

/// Collective. The matrix of the selected entries, whose rows go to their places in `rows`.
fn scatter<'j, T: Element>(
    job: &'j Job,
    entries: &Entries,
    select: &(dyn Fn(&mut Rows) + Sync),
    rows: Slice,
    shape: [usize; 2],
) -> Result<Array<'j>> {
    let mut list = job.entries::<T>()?;
    entries.each(select, &mut |own| {
        let mut owners = Vec::new();
        for (place, &end) in places(entries.frame.positions(), own, rows)
            .iter()
            .zip(&own.starts[1..])
        {
            owners.resize(end, place.unwrap_or(0) as i64);
        }
        let columns: Vec<i64> = own.columns.iter().map(|&column| column as i64).collect();
        list.extend(&owners, &columns, own.values().values())
    })?;
    Ok(list.finish(shape)?.untyped())
}
