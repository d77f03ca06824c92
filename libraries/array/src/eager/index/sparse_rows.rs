//! The rows of a sparse array at some indices.
//!
//! Each rank first asks how long its rows are, so that it can then ask for a bounded number of
//! entries in each round.

use std::ops::Range;

use alchemist_sdk::{Array, Csr, Element, Layout, NewRows, Result};

use super::{Cells, read_indices};
use crate::eager::owners::{Owners, extremes};
use crate::eager::post::{Mail, Rounds, Route, Survey};
use crate::eager::stretches::{Rows, Stretches};
use crate::eager::{arguments, flat};

/// Collective. The result has this `shape`, and the rows of `indices`.
pub(super) fn take<'j, T: Element>(
    a: &Array<'j, T>,
    indices: &Array<i64>,
    cells: Cells,
    shape: &[usize],
) -> Result<Array<'j, T>> {
    let (job, source, owners) = (a.job(), Stretches::new(a)?, Owners::of_cells(a, 1)?);
    let (total, per_row) = (flat::all(indices).len(), indices.info().columns);
    let mut lengths = job.zeros(&indices.info().shape, Layout::rows_of(indices))?;
    let survey = Survey {
        questions: &|start, to| read_indices(indices, cells.count, start, to),
        owners: Some(&owners),
        answer: &|wanted, to| each_row(&source, wanted, |i, _, row| to[i] = row.len() as i64),
        width: 1,
        few_rounds: !source.fit(),
    };
    survey.run(&mut lengths)?;

    // A row weighs as its entries and one more.
    let most = Rounds::size(job, 16, !source.fit())?;
    let (mut wanted, mut sizes) = (job.buffer(most.min(total))?, job.buffer(most.min(total))?);
    let (mut route, mut places) = (Route::new(job, job.ranks())?, job.buffer::<i64>(0)?);
    let (mut asked, mut asked_sizes) = (Mail::new(job)?, Mail::new(job)?);
    let (mut columns, mut values) = (Mail::<i64>::new(job)?, Mail::<T>::new(job)?);
    let mut taken = job.sparse_appender_of(arguments::size(&shape[1..])?)?;
    let (mut new, mut done) = (NewRows::default(), 0);
    let mut end_row = |new: &mut NewRows<T>| {
        new.end_row();
        new.flush_at(job.panel_weight(), &mut taken)
    };
    while !job.all(done == total)? {
        let sizes = &mut sizes[..most.min(total - done)];
        flat::read(&lengths, done, sizes)?;
        let mut weight = 0;
        let fits = |&&size: &&i64| {
            weight += size + 1;
            weight - size <= most as i64
        };
        let count = sizes.iter().take_while(fits).count();
        let (wanted, sizes) = (&mut wanted[..count], &sizes[..count]);
        read_indices(indices, cells.count, done, wanted)?;
        route.plan(wanted.iter().map(|&row| owners.of(row)))?;
        route.send(wanted, 1, &mut asked)?;
        let counts = route.send(sizes, 1, &mut asked_sizes)?;

        let rows: usize = counts.iter().sum();
        let starts = &mut asked_sizes.incoming[..rows];
        let mut rest = &*starts;
        let entries = |&count: &usize| rest.split_off(..count).into_iter().flatten().sum::<i64>();
        let entries: Vec<_> = counts.iter().map(entries).map(|n| n as usize).collect();
        let end = (starts.iter_mut()).fold(0, |start, size| start + std::mem::replace(size, start));
        columns.outgoing.grow(end as usize)?;
        values.outgoing.grow(end as usize)?;
        each_row(&source, &asked.incoming[..rows], |i, held, row| {
            let to = starts[i] as usize..starts[i] as usize + row.len();
            values.outgoing[to.clone()].copy_from_slice(&held.values[row.clone()]);
            for (to, entry) in columns.outgoing[to].iter_mut().zip(row) {
                *to = held.indices.get(entry) as i64;
            }
        })?;
        columns.exchange(&entries, 1)?;
        values.exchange(&entries, 1)?;

        places.grow(count)?;
        (route.order().iter()).fold(0, |start, &item| {
            places[item as usize] = start;
            start + sizes[item as usize]
        });
        for (&start, &size) in places.iter().zip(sizes) {
            let (row, first) = (
                start as usize..(start + size) as usize,
                done % per_row * cells.width,
            );
            for (&column, &value) in columns.incoming[row.clone()]
                .iter()
                .zip(&values.incoming[row])
            {
                new.entry(first + column as usize, value);
            }
            done += 1;
            if done % per_row == 0 {
                end_row(&mut new)?;
            }
        }
    }
    if per_row == 0 {
        (0..indices.info().local_rows).try_for_each(|_| end_row(&mut new))?;
    }
    new.flush_at(0, &mut taken)?;
    taken.finish_as(indices)?.reshape(shape)
}

/// Shows each of the `wanted` rows that is stored here: its number in the list, and its entries.
fn each_row<T: Element>(
    source: &Stretches<T>,
    wanted: &[i64],
    mut visit: impl FnMut(usize, Csr<T>, Range<usize>),
) -> Result<()> {
    if wanted.is_empty() {
        return Ok(());
    }
    let [least, most] = extremes(wanted);
    source.visit(least as usize..most as usize + 1, &mut |stretches| {
        let starts = stretches.iter().map(|rows| rows.positions.start as i64);
        let holders = Owners::new(starts.zip(0..));
        for (i, &position) in wanted.iter().enumerate() {
            let stretch = &stretches[holders.of(position)];
            if let Rows::Sparse(rows) = stretch.rows
                && stretch.positions.contains(&(position as usize))
            {
                let row = position as usize - stretch.positions.start;
                visit(i, rows, rows.starts[row]..rows.starts[row + 1]);
            }
        }
        Ok(())
    })
}
