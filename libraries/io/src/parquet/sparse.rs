//! Reading into a sparse array. Memory follows the entries, however wide the vectors are.

use alchemist_sdk::{Array, Job, NewRows, Result};

use super::column::{Column, batches};
use super::plan::Plan;
use super::row::Row;
use crate::destinations::Destinations;
use crate::share::Share;
use crate::sorter::Sorter;
use crate::value::Value;

const BATCH_ROWS: usize = 256;

/// Collective. `None` if there is a null, and `T` has no NaN.
pub fn read_sparse<'j, T: Value>(
    job: &'j Job,
    plan: &Plan,
    share: &Share,
) -> Result<Option<Array<'j>>> {
    let mut runs = vec![Vec::new(); plan.columns.len()];
    plan.pieces
        .iter()
        .for_each(|piece| runs[piece.column].push(piece.run));
    let used: Vec<_> = (runs.iter().enumerate().filter(|(_, runs)| !runs.is_empty()))
        .map(|(column, runs)| (column, Destinations::of_runs(runs)))
        .collect();
    let (mut array, mut waiting) = (job.sparse_appender::<T>()?, NewRows::default());
    // Rows can be appended only in the order that was asked for.
    let shape = [share.total, plan.row_shape[0]];
    let sorter =
        (!job.all(share.is_in_order())?).then(|| Sorter::new(job, shape, plan.bytes() / 8));
    let (mut sorter, mut places) = (sorter.transpose()?, share.positions());
    let (mut last, mut done, mut has_nulls) = (None, 0, false);
    let mut rows: Vec<Vec<(usize, T)>> = Vec::new();
    for band in share.bands(plan.blocks(usize::MAX)) {
        let file = plan.open(plan.groups[band.block].file, &mut last)?;
        let open = |(column, _): &(usize, Destinations)| plan.column(file, band.block, *column);
        let mut columns: Vec<Column<T>> = used.iter().map(open).collect::<Result<_>>()?;
        for (positions, runs) in batches(&band.rows, BATCH_ROWS) {
            rows.resize(positions.len(), Vec::new());
            for (column, (index, targets)) in columns.iter_mut().zip(&used) {
                let (width, mut rows) = (
                    plan.columns[*index].1,
                    rows.iter_mut().zip(positions.clone()),
                );
                column.read(&runs)?;
                let mut null_vector = None;
                column.each_row(&runs, Some(width), |row| {
                    let (entries, position) = rows.next().expect("the batch has this many rows");
                    let mut add = |source, value: Option<&T>| {
                        has_nulls |= value.is_none();
                        let value = value.copied().or(T::MISSING).unwrap_or_default();
                        targets
                            .of(source)
                            .for_each(|target| entries.push((target, value)));
                    };
                    match row {
                        Row::Null if width == 1 => add(0, None),
                        Row::Null => null_vector = null_vector.or(Some(position)),
                        Row::Dense(record) => (record.items().enumerate())
                            .filter(|(_, value)| *value != Some(&T::default()))
                            .for_each(|(source, value)| add(source, value)),
                        Row::Sparse {
                            indices, values, ..
                        } => {
                            (indices.iter().zip(values))
                                .for_each(|(&source, value)| add(source as usize, Some(value)));
                        }
                    }
                })?;
                if let Some(position) = null_vector {
                    let message = "is null; pass sparse as false to read it as NaN";
                    return Err(column.place.fault(band.rows.get(position), message));
                }
            }
            for (row, position) in rows.iter_mut().zip(&mut places) {
                match &mut sorter {
                    Some(sorter) => row.drain(..).try_for_each(|(column, value)| {
                        sorter.push(share.start + position, column, value)
                    })?,
                    None => {
                        row.drain(..)
                            .for_each(|(column, value)| waiting.entry(column, value));
                        waiting.end_row();
                    }
                }
            }
            waiting.flush_at(job.panel_weight(), &mut array)?;
            done += positions.len();
            job.progress(done as f64 / share.len() as f64);
            job.check_cancelled()?;
        }
    }
    waiting.flush_at(0, &mut array)?;
    if !job.all(!has_nulls || T::MISSING.is_some())? {
        return Ok(None);
    }
    let array = sorter.map_or_else(|| array.finish(shape[1]), Sorter::finish)?;
    Ok(Some(array.untyped()))
}
