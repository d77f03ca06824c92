//! An array with the cells at some indices replaced. Each rank sends its values to their owners.

use alchemist_sdk::{
    Array, ArrayMut, Element, Error, Job, Layout, Parameter, Part, Result, Routine,
};

use super::{Cells, indices_parameter, read_indices};
use crate::eager::owners::Owners;
use crate::eager::post::{Mail, Rounds, Route};
use crate::eager::stretches::Stretches;
use crate::eager::{arguments, flat, place};

pub fn routine() -> Routine {
    let help = "A copy of a, with its keys, in which what take would give is replaced by the \
                values. Where an index repeats, the last value wins.";
    Routine::new("put", help, run)
        .parameter(Parameter::array("a", "Any array."))
        .parameter(indices_parameter())
        .parameter(Parameter::array(
            "values",
            "Of a's type, and the shape that take would give.",
        ))
        .parameter(Parameter::int("axes", "How many count as one. The default is 1.").optional())
}

fn run(job: &Job) -> Result<()> {
    let (a, indices) = (
        arguments::array(job, "a")?,
        arguments::array(job, "indices")?,
    );
    let values: Array = job.argument("values")?;
    let axes = arguments::count(job, "axes", 1, a.info().shape.len())?;
    let shape = [&indices.info().shape, &a.info().shape[axes..]].concat();
    arguments::same_type(&a, &values)?;
    arguments::require(values.info().shape == shape, || {
        format!(
            "the values must have the shape {shape:?}, not {:?}",
            values.info().shape
        )
    })?;
    let cells = Cells::new(&a.info().shape, axes)?;
    job.note("cells to their indices", 0.0);
    job.output("changed", &typed!(a => put(&a, &indices, &values, cells))?)
}

/// Collective.
fn put<'j, T: Element>(
    a: &Array<'j>,
    indices: &Array,
    values: &Array,
    cells: Cells,
) -> Result<Array<'j>> {
    let (job, width) = (a.job(), cells.width);
    let a = place::whole::<T>(a)?;
    if width == 0 {
        return Ok(a.untyped());
    }
    indices.check_paired(values)?;
    // In rank order, the last value is the last that the highest rank sends.
    let indices = place::in_rank_order::<i64>(indices)?;
    let values: Array<T> = place::onto(values, &*place::blocks(job, indices.info().local_rows)?)?;
    let owners = Owners::of_cells(&a, cells.per_row)?;
    let mut changed = a.convert(Layout::rows()).writable::<T>()?;
    let pieces = pieces(&changed, cells)?;
    let holders = Owners::new(pieces.iter().map(|piece| piece.first).zip(0..));
    let mut writers = job.buffer::<u8>(match job.ranks() {
        1 => 0,
        _ => 2 * a.info().local_rows * cells.per_row,
    })?;
    let writers = writers.as_chunks_mut::<2>().0;
    u16::try_from(job.ranks()).map_err(|_| Error::input("put needs fewer than 65,536 workers"))?;

    let spilled = !Stretches::new(&a)?.fit();
    let rounds = Rounds::new(
        job,
        flat::all(&indices).len(),
        width * size_of::<T>(),
        spilled,
    )?;
    let (mut wanted, mut given) = (job.buffer(rounds.each)?, job.buffer(rounds.each * width)?);
    let mut to_ranks = Route::new(job, job.ranks())?;
    let mut to_pieces = Route::new(job, pieces.len().max(1))?;
    let (mut places, mut news) = (Mail::new(job)?, Mail::new(job)?);
    for round in rounds.iter() {
        let (wanted, given) = (
            &mut wanted[..round.len()],
            &mut given[..round.len() * width],
        );
        read_indices(&indices, cells.count, round.start, wanted)?;
        flat::read(&values, round.start * width, given)?;
        to_ranks.plan(wanted.iter().map(|&cell| owners.of(cell)))?;
        to_ranks.send(wanted, 1, &mut places)?;
        let mut ends = to_ranks.send(given, width, &mut news)?;
        let count = ends.iter_mut().fold(0, |start, end| {
            *end += start;
            *end
        });

        let places = &places.incoming[..count];
        to_pieces.plan(places.iter().map(|&cell| holders.of(cell)))?;
        let mut order = to_pieces.order();
        for (piece, &count) in pieces
            .iter()
            .zip(&to_pieces.counts)
            .filter(|pair| *pair.1 > 0)
        {
            let items = order.split_off(..count).expect("the counts add up");
            piece.open(&mut changed, width, &mut |to| {
                for &item in items {
                    let (item, at) = (
                        item as usize,
                        (places[item as usize] - piece.first) as usize,
                    );
                    if let Some(writer) = writers.get_mut(piece.local + at) {
                        let sender = ends.partition_point(|&end| end <= item) as u16;
                        if sender < u16::from_ne_bytes(*writer) {
                            continue;
                        }
                        *writer = sender.to_ne_bytes();
                    }
                    flat::copy(
                        &news.incoming[item * width..][..width],
                        &mut to[at * width..][..width],
                    );
                }
            })?;
        }
    }
    Ok(changed.freeze().untyped())
}

/// Cells that are consecutive both in the whole array and in one panel.
struct Piece {
    first: i64,
    /// The number of the first among this rank's cells.
    local: usize,
    count: usize,
}

impl Piece {
    fn open<T: Element>(
        &self,
        a: &mut ArrayMut<T>,
        width: usize,
        write: &mut dyn FnMut(&mut [T]),
    ) -> Result<()> {
        let elements = self.local * width..(self.local + self.count) * width;
        flat::walk_mut(a, elements, &mut |_, values| {
            write(values);
            Ok(())
        })
    }
}

fn pieces<T: Element>(a: &Part<T>, cells: Cells) -> Result<Vec<Piece>> {
    let (mut pieces, mut row) = (Vec::new(), 0);
    while row < a.info().local_rows {
        let run = a.positions(row)?;
        let rows = run.len().min(a.panel(row)?.view().nrows());
        pieces.push(Piece {
            first: (run.start * cells.per_row) as i64,
            local: row * cells.per_row,
            count: rows * cells.per_row,
        });
        row += rows;
    }
    Ok(pieces)
}
