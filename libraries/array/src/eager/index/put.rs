//! An array with the cells at some indices replaced. Each rank sends its values to their owners.

use std::ops::Range;

use alchemist_sdk::{Array, ArrayMut, Buffer, Element, Job, Layout, Parameter, Result, Routine};

use super::{Cells, indices_parameter, read_indices};
use crate::eager::owners::Owners;
use crate::eager::post::{Mail, Rounds, Route};
use crate::eager::stretches::Stretches;
use crate::eager::{arguments, flat, place};
use crate::kernel::by_dtype;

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
    job.output(
        "changed",
        &by_dtype!(a.info().dtype, T => put::<T>(&a, &indices, &values, cells))?,
    )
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
    let mut target = Target::new(&a, cells)?;
    let (items, spilled) = (flat::all(&indices).len(), !Stretches::new(&a)?.fit());
    let mut rounds = Rounds::new(job, items, width * size_of::<T>(), spilled)?;
    // A later round may bring a value that comes earlier.
    if job.ranks() > 1 && rounds.count > 1 && !target.note_senders()? {
        rounds.take_turns(job)?;
    }
    let (mut wanted, mut given) = (job.buffer(rounds.each)?, job.buffer(rounds.each * width)?);
    let mut route = Route::new(job, job.ranks())?;
    let (mut places, mut news) = (Mail::new(job)?, Mail::new(job)?);
    for round in rounds.iter() {
        let (wanted, given) = (
            &mut wanted[..round.len()],
            &mut given[..round.len() * width],
        );
        read_indices(&indices, cells.count, round.start, wanted)?;
        flat::read(&values, round.start * width, given)?;
        if job.ranks() == 1 {
            target.write(wanted, given, &[round.len()])?;
            continue;
        }
        route.plan(wanted.iter().map(|&cell| owners.of(cell)))?;
        route.send(wanted, 1, &mut places)?;
        let counts = route.send(given, width, &mut news)?;
        target.write(&places.incoming, &news.incoming, &counts)?;
    }
    Ok(target.array.freeze().untyped())
}

/// Cells that are consecutive both in the whole array and in one panel.
struct Piece {
    first: i64,
    /// Their numbers among this rank's cells.
    local: Range<usize>,
}

/// This rank's part of the copy. It is written a piece at a time, so that one panel is pinned.
struct Target<'j, T> {
    array: ArrayMut<'j, T>,
    width: usize,
    pieces: Vec<Piece>,
    holders: Owners,
    route: Route<'j>,
    /// Two bytes for each cell, with the highest rank that has written it; or none.
    senders: Buffer<'j, u8>,
}

impl<'j, T: Element> Target<'j, T> {
    /// Collective.
    fn new(a: &Array<'j, T>, Cells { per_row, width, .. }: Cells) -> Result<Self> {
        let array = a.convert(Layout::rows()).writable::<T>()?;
        let (mut pieces, mut row) = (Vec::new(), 0);
        while row < array.info().local_rows {
            let run = array.positions(row)?;
            let end = row + run.len().min(array.panel(row)?.view().nrows());
            let (first, local) = ((run.start * per_row) as i64, row * per_row..end * per_row);
            pieces.push(Piece { first, local });
            row = end;
        }
        Ok(Self {
            holders: Owners::new(pieces.iter().map(|piece| piece.first).zip(0..)),
            route: Route::new(a.job(), pieces.len().max(1))?,
            senders: a.job().buffer(0)?,
            array,
            width,
            pieces,
        })
    }

    /// Collective. From now on a cell keeps the highest rank's value, if there is room to see to it.
    fn note_senders(&mut self) -> Result<bool> {
        let (job, bytes) = (
            self.array.job(),
            2 * flat::all(&self.array).len() / self.width,
        );
        let fits = bytes <= job.memory_free() as usize / 4 && u16::try_from(job.ranks()).is_ok();
        let fits = job.all(fits)?;
        self.senders.grow(if fits { bytes } else { 0 })?;
        Ok(fits)
    }

    /// Puts `values` at `places`. So many `counts` of them come from each rank in turn.
    fn write(&mut self, places: &[i64], values: &[T], counts: &[usize]) -> Result<()> {
        let (width, senders) = (self.width, self.senders.as_chunks_mut::<2>().0);
        let places = &places[..counts.iter().sum()];
        (self.route).plan(places.iter().map(|&cell| self.holders.of(cell)))?;
        let mut order = self.route.order();
        for (Piece { first, local }, &count) in self.pieces.iter().zip(&self.route.counts) {
            let items = order.split_off(..count).expect("the counts add up");
            let elements = local.start * width..if count > 0 { local.end * width } else { 0 };
            flat::walk_mut(&mut self.array, elements, &mut |_, to| {
                let (mut sender, mut end) = (0, counts[0]);
                for item in items.iter().map(|&item| item as usize) {
                    let at = (places[item] - first) as usize;
                    if let Some(highest) = senders.get_mut(local.start + at) {
                        while end <= item {
                            (sender, end) = (sender + 1, end + counts[sender + 1]);
                        }
                        if sender < u16::from_ne_bytes(*highest).into() {
                            continue;
                        }
                        *highest = (sender as u16).to_ne_bytes();
                    }
                    flat::copy(
                        &values[item * width..][..width],
                        &mut to[at * width..][..width],
                    );
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
