//! Writes text whose length is known only once it is printed.
//!
//! Each rank prints its rows twice: first to learn where the others' go, and then to write them.
//! It pins one panel at a time.

use alchemist_formats::text::gzipped;
use alchemist_sdk::{Array, Job, Part, Result};

use crate::rows::{Stretch, stretches};
use crate::target::Target;
use crate::{crew, exchange, fault};

/// Values in a piece, which takes up to about 1 MiB as text.
pub const PIECE: usize = 1 << 15;

/// Takes the text of one run.
pub struct Printer<'a> {
    job: &'a Job,
    target: &'a Target,
    /// Where each section's next piece goes.
    offsets: Vec<u64>,
    is_measuring: bool,
}

impl Printer<'_> {
    /// Adds what `print` makes of each piece to the section whose number comes with it.
    pub fn print<P: Send>(
        &mut self,
        pieces: impl Iterator<Item = (usize, P)>,
        print: impl Fn(P, &mut Vec<u8>) + Sync,
    ) -> Result<()> {
        let gzip = self.target.gzip;
        let printed = |(section, piece)| {
            let mut text = Vec::new();
            print(piece, &mut text);
            (section, if gzip { gzipped(&text) } else { text })
        };
        crew::stream(self.job, pieces, printed, |(section, text): (usize, _)| {
            if !self.is_measuring {
                self.target.write_at(&text, self.offsets[section])?;
            }
            self.offsets[section] += text.len() as u64;
            self.job.check_cancelled()
        })
    }
}

/// Collective. Writes `prologue`, and then `sections` that each have some text for every row of
/// `array`. `visit` prints the first rows of a run, such as those of one panel, and gives how many.
pub fn write<T>(
    array: &Part<T>,
    target: &Target,
    (prologue, sections): (&[u8], usize),
    visit: impl Fn(&Stretch, &mut Printer) -> Result<usize>,
) -> Result<()> {
    let (job, runs) = (array.job(), stretches(array, usize::MAX)?);
    let print = |mut run: Stretch, offsets, is_measuring| {
        let mut printer = Printer {
            job,
            target,
            offsets,
            is_measuring,
        };
        while !run.rows.is_empty() {
            let count = visit(&run, &mut printer)?;
            (run.rows.start, run.position) = (run.rows.start + count, run.position + count);
            let done = run.rows.start as f64 / array.info().local_rows as f64;
            job.progress((f64::from(!is_measuring) + done) / 2.0);
        }
        Ok(printer.offsets)
    };
    let measured = |run: &Stretch| {
        // Nothing follows the file's last text, so its length is not needed.
        let is_last = sections == 1 && run.position + run.rows.len() == array.info().rows;
        let lengths = match is_last {
            true => vec![0],
            false => print(run.clone(), vec![0; sections], true)?,
        };
        Ok((run.position, lengths))
    };
    let lengths: Vec<_> = runs.iter().map(measured).collect::<Result<_>>()?;
    let mut places: Vec<(usize, Vec<u64>)> = exchange::gather(job, &lengths)?.concat();
    places.sort_unstable();
    let prologue = match target.gzip {
        true => gzipped(prologue),
        false => prologue.into(),
    };
    let mut end = prologue.len() as u64;
    for section in 0..sections {
        for (_, lengths) in &mut places {
            end += std::mem::replace(&mut lengths[section], end);
        }
    }
    if job.rank() == 0 {
        target.write_at(&prologue, 0)?;
    }
    runs.into_iter().try_for_each(|run| {
        let index = places.partition_point(|(position, _)| *position < run.position);
        print(run, std::mem::take(&mut places[index].1), false).map(drop)
    })
}

/// Text has no place for a third axis.
pub fn require_matrix(array: &Array, target: &Target) -> Result<()> {
    match array.info().shape.len() {
        ..=2 => Ok(()),
        axes => Err(fault::at(
            &target.path,
            format!(
                "the array has {axes} axes, and text holds 2; reshape it, or write HDF5 or .npy"
            ),
        )),
    }
}
