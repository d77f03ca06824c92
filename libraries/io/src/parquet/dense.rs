//! Reading into a dense array. A task takes a few columns of one row group, so that it holds a few
//! pages, however wide the table is.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use alchemist_sdk::ndarray::{ArrayViewMut2, Axis};
use alchemist_sdk::{Array, Error, Job, Result};

use super::column::{Column, batches};
use super::file::ParquetFile;
use super::plan::Plan;
use super::select::Piece;
use crate::crew;
use crate::dense::Dense;
use crate::recycle::Recycler;
use crate::share::{Band, Share};
use crate::value::Value;

/// Columns that a task reads together: enough to fill lines of the cache as it writes rows.
const COLUMNS_TOGETHER: usize = 16;
/// A batch of them stays in the cache.
const BATCH_VALUES: usize = 1 << 15;

/// The processor does not foresee writes that are a row apart.
const PREFETCH_ROWS: isize = 16;

/// Consecutive columns of the result.
struct Strip {
    /// Of the plan.
    columns: Vec<usize>,
    /// Their `column` counts in `columns`.
    pieces: Vec<Piece>,
    targets: Range<usize>,
}

fn strips(plan: &Plan) -> Vec<Strip> {
    let mut strips: Vec<Strip> = Vec::new();
    for &Piece { column, run } in &plan.pieces {
        let has_room = |strip: &Strip| {
            strip.columns.len() < COLUMNS_TOGETHER || strip.columns.contains(&column)
        };
        if !strips.last().is_some_and(has_room) {
            strips.push(Strip {
                columns: Vec::new(),
                pieces: Vec::new(),
                targets: run.target..run.target,
            });
        }
        let strip = strips.last_mut().expect("there is one now");
        let index = strip
            .columns
            .iter()
            .position(|&other| other == column)
            .unwrap_or_else(|| {
                strip.columns.push(column);
                strip.columns.len() - 1
            });
        strip.pieces.push(Piece { column: index, run });
        strip.targets.end += run.length;
    }
    strips
}

/// Collective. `None` if there is a null, and `T` has no NaN.
pub fn read_dense<'j, T: Value>(
    job: &'j Job,
    plan: &Plan,
    share: &Share,
) -> Result<Option<Array<'j>>> {
    let shape = [&[share.total], &plan.row_shape[..]].concat();
    let strips = strips(plan);
    check_room::<T>(job, plan)?;
    let mut array = Dense::<T>::new(job, &shape, share.len())?;
    let (width, has_holes) = (array.width(), AtomicBool::new(false));
    array.fill(|window| {
        // To cut a row group costs the later part a pass over the earlier, so it is a last resort.
        let cut = |band_rows| share.bands_at(window.rows.clone(), plan.blocks(band_rows));
        let mut bands = cut(usize::MAX);
        if bands.len() * strips.len() < job.threads() {
            bands = cut(window.rows.len().div_ceil(job.threads()));
        }
        let sheets = (window.sheet).cut(bands.iter().map(|band| band.rows.len() * width));
        let mut tasks = Vec::new();
        for (band, sheet) in bands.iter().zip(sheets) {
            let mut outs: Vec<Vec<_>> = strips.iter().map(|_| Vec::new()).collect();
            for part in sheet.into_parts() {
                let mut right = ArrayViewMut2::from_shape((part.len() / width, width), part)
                    .expect("a part has whole rows");
                for (strip, outs) in strips.iter().zip(&mut outs) {
                    let out;
                    (out, right) = right.split_at(Axis(1), strip.targets.len());
                    outs.push(out);
                }
            }
            tasks.extend((strips.iter().zip(outs)).map(|(strip, outs)| (band, strip, outs)));
        }
        crew::run(
            job,
            window.progress,
            tasks,
            || (None, Recycler::start()),
            |(last, _), (band, strip, outs)| {
                if !has_holes.load(Relaxed) {
                    let file = plan.open(plan.groups[band.block].file, last)?;
                    has_holes.fetch_or(fill(plan, file, band, strip, outs)?, Relaxed);
                }
                Ok(())
            },
        )
    })?;
    match job.all(!has_holes.into_inner())? {
        true => Ok(Some(array.restored(share)?.untyped())),
        false => Ok(None),
    }
}

/// A sparse vector is spread out whole, however little of it is wanted.
fn check_room<T>(job: &Job, plan: &Plan) -> Result<()> {
    let most = job.memory_free() as usize / job.threads() / size_of::<T>();
    let mut columns = plan.pieces.iter().map(|piece| &plan.columns[piece.column]);
    match columns.find(|(_, width)| *width > most.max(BATCH_VALUES)) {
        Some((name, width)) => Err(Error::memory(format!(
            "a dense row of column '{name}' has {width} values, which do not fit; read it as a sparse matrix"
        ))),
        None => Ok(()),
    }
}

/// Gives whether it stopped at a null that `T` cannot mark.
fn fill<T: Value>(
    plan: &Plan,
    file: &ParquetFile,
    band: &Band,
    strip: &Strip,
    mut outs: Vec<ArrayViewMut2<T>>,
) -> Result<bool> {
    let open = |&column: &usize| plan.column(file, band.block, column);
    let mut columns: Vec<Column<T>> = strip.columns.iter().map(open).collect::<Result<_>>()?;
    let widths: Vec<usize> = strip
        .columns
        .iter()
        .map(|&column| plan.columns[column].1)
        .collect();
    let ahead = PREFETCH_ROWS * plan.row_shape.iter().product::<usize>() as isize;
    let mut rows = (outs.iter_mut().flat_map(|out| out.rows_mut()))
        .map(|row| row.into_slice().expect("a row has no gaps"));
    for (positions, runs) in batches(&band.rows, BATCH_VALUES / widths.iter().sum::<usize>()) {
        crew::check_cancelled()?;
        for (column, &width) in columns.iter_mut().zip(&widths) {
            if column.read_matrix(&runs, width)? {
                return Ok(true);
            }
        }
        let matrices: Vec<&[T]> = strip
            .pieces
            .iter()
            .map(|piece| columns[piece.column].matrix())
            .collect();
        let batch = rows.by_ref().take(positions.len()).enumerate();
        if widths.iter().all(|&width| width == 1) {
            batch.for_each(|(i, row)| {
                prefetch(row.as_ptr().wrapping_offset(ahead), row.len());
                row.iter_mut()
                    .zip(&matrices)
                    .for_each(|(to, from)| *to = from[i])
            });
            continue;
        }
        for (i, row) in batch {
            for (Piece { column, run }, matrix) in strip.pieces.iter().zip(&matrices) {
                let from = &matrix[i * widths[*column] + run.source..][..run.length];
                row[run.target - strip.targets.start..][..run.length].copy_from_slice(from);
            }
        }
    }
    Ok(false)
}

/// Hints that `length` values from `start` will be written soon.
#[cfg(target_arch = "x86_64")]
fn prefetch<T>(start: *const T, length: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    for index in (0..length).step_by(64 / size_of::<T>()).chain([length - 1]) {
        // SAFETY: a prefetch reads nothing, so any address will do.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(start.wrapping_add(index).cast()) };
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn prefetch<T>(_: *const T, _: usize) {}
