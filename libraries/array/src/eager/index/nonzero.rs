//! Where a mask is true.

use alchemist_sdk::{Dtype, Job, Layout, Parameter, Part, Result, Routine};

use crate::eager::order::key::Order;
use crate::eager::order::sample;
use crate::eager::stretches::{Rows, Stretch, Stretches};
use crate::eager::{arguments, flat, place};

/// Positions are found in a block of this many, which stays in the cache.
const BLOCK: usize = 1 << 13;

pub fn routine() -> Routine {
    let help = "The row-major positions of the true elements of a mask, ascending.";
    let mask = Parameter::array("mask", "Any array of bool.").dtypes(&[Dtype::Bool]);
    Routine::new("nonzero", help, run).parameter(mask.sparse())
}

fn run(job: &Job) -> Result<()> {
    let mask = arguments::array(job, "mask")?;
    arguments::size(&mask.info().shape)?;
    job.note("positions of a mask", 0.0);

    let mask = place::as_stored::<u8>(&mask)?;
    let mut count = 0;
    each_stretch(&mask, &mut |stretch| {
        count += match stretch.rows {
            Rows::Dense(flags) => count_true(flags),
            Rows::Sparse(rows) => count_true(&rows.values[rows.entries()]),
        };
        Ok(())
    })?;
    let rows = place::blocks(job, count)?;
    let mut positions = job.zeros(&rows.info().shape[..1], Layout::rows_of(&rows))?;
    let (mut written, mut span) = (0, Vec::new());
    find(&mask, &mut |found| {
        if let (Some(&first), Some(&last)) = (found.first(), found.last()) {
            span = vec![span.first().copied().unwrap_or(first), last];
        }
        written += found.len();
        flat::write(&mut positions, written - found.len(), found)
    })?;

    let mut positions = positions.freeze();
    // The ranks' rows may alternate.
    if !place::gather(job, &span)?.concat().is_sorted() {
        positions = sample::values(&positions.untyped(), Order::ASCENDING)?;
    }
    let even = place::even(&mask, positions.info().rows)?;
    job.output("positions", &place::onto::<i64, _, _>(&positions, &even)?)
}

fn count_true(flags: &[u8]) -> usize {
    // A narrow sum that cannot overflow fills the vector registers.
    let count =
        |part: &[u8]| (part.iter()).fold(0u8, |n, &flag| n.wrapping_add((flag != 0).into()));
    flags.chunks(128).map(|part| usize::from(count(part))).sum()
}

fn each_stretch(mask: &Part<u8>, visit: &mut dyn FnMut(&Stretch<u8>) -> Result<()>) -> Result<()> {
    let each = &mut |stretches: &[Stretch<u8>]| stretches.iter().try_for_each(&mut *visit);
    Stretches::new(mask)?.visit(0..mask.info().rows, each)
}

/// Shows this rank's positions, some at a time.
fn find(mask: &Part<u8>, found: &mut dyn FnMut(&[i64]) -> Result<()>) -> Result<()> {
    let (mut block, columns) = (vec![0; BLOCK], mask.info().columns);
    each_stretch(mask, &mut |stretch| {
        let first = stretch.positions.start * columns;
        match stretch.rows {
            Rows::Dense(flags) => {
                for (flags, first) in flags.chunks(BLOCK).zip((first..).step_by(BLOCK)) {
                    let mut count = 0usize;
                    // A branch on each flag would often be mispredicted.
                    for (&flag, position) in flags.iter().zip(first..first + flags.len()) {
                        block[count % BLOCK] = position as i64;
                        count = count.wrapping_add(usize::from(flag != 0));
                    }
                    found(&block[..count])?;
                }
                Ok(())
            }
            Rows::Sparse(rows) => {
                let mut count = 0;
                for row in 0..rows.rows() {
                    for (column, _) in rows.row(row).filter(|entry| entry.1 != 0) {
                        block[count] = (first + row * columns + column) as i64;
                        count = (count + 1) % BLOCK;
                        if count == 0 {
                            found(&block)?;
                        }
                    }
                }
                found(&block[..count])
            }
        }
    })
}
