//! Parses one span's blocks on a rank's threads.

use alchemist_formats::text::{self as formats, Block, Blocks, Records, Stop};
use alchemist_sdk::{Error, Job, Result};

use super::span::Span;
use crate::crew;
use crate::pick::Indices;

/// Makes a block's rows, or those at the given positions, into a part. It gives their number too.
pub trait Parse<P, R>: Fn(&P, &[u8], Option<&[usize]>) -> Parsed<R> + Sync {}
impl<P, R, F: Fn(&P, &[u8], Option<&[usize]>) -> Parsed<R> + Sync> Parse<P, R> for F {}

pub type Parsed<R> = std::result::Result<(usize, R), Stop>;

#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// At least this many rows, if there are.
    First(usize),
    /// Ascending.
    These(&'a Indices),
}

struct Task {
    block: Block,
    rows: Option<Vec<usize>>,
    /// How many of the file's bytes it took.
    bytes: u64,
}

enum Halt {
    Stopped(Stop),
    Satisfied,
    Failed(Error),
}

impl Span {
    /// Gives `keep` each part in turn, with the number of the file's bytes that it came from.
    pub fn walk<P: Records, R: Send>(
        &mut self,
        job: &Job,
        plan: &P,
        blocks: Blocks<'_>,
        wanted: Wanted<'_>,
        parse: &impl Parse<P, R>,
        mut keep: impl FnMut(R, u64) -> Result<()>,
    ) -> Result<()> {
        let mut text = blocks.offset()..blocks.offset();
        let work = |task: formats::Result<Task>| {
            let Task { block, rows, bytes } = task?;
            let parsed = match rows.as_deref() {
                Some([]) => None,
                rows => Some(parse(plan, &block.text, rows)?),
            };
            Ok((parsed, block.text.len() as u64, block.lines(), bytes))
        };
        let outcome = crew::stream(job, tasks(plan, blocks, wanted), work, |done| {
            let (parsed, length, lines, bytes) = done.map_err(Halt::Stopped)?;
            (text.end, self.lines) = (text.end + length, self.lines + lines);
            if let Some((rows, part)) = parsed {
                self.rows += rows;
                keep(part, bytes).map_err(Halt::Failed)?;
            }
            match wanted {
                Wanted::First(enough) if self.rows >= enough => Err(Halt::Satisfied),
                _ => Ok(()),
            }
        });
        (self.text, self.lines_above) = (Some(text), plan.body().lines);
        match outcome {
            Ok(()) => {}
            Err(Halt::Stopped(stop)) => self.stop = Some(stop.below(self.lines)),
            Err(Halt::Satisfied) => self.satisfied = true,
            Err(Halt::Failed(error)) => return Err(error),
        }
        Ok(())
    }
}

/// The blocks up to the last that is wanted, or the first that cannot be read.
fn tasks(
    plan: &impl Records,
    mut blocks: Blocks<'_>,
    wanted: Wanted<'_>,
) -> impl Iterator<Item = formats::Result<Task>> {
    let (mut first_row, mut taken, mut ended) = (0, 0, false);
    std::iter::from_fn(move || {
        let position = blocks.file_position();
        let block = if ended { None } else { blocks.next() }?;
        ended = block.is_err();
        Some(block.and_then(|block| {
            let rows = match wanted {
                Wanted::First(_) => None,
                Wanted::These(rows) => {
                    let end = first_row + plan.count(&block.text)?;
                    let here = (taken..rows.count_below(end)).map(|i| rows.get(i) - first_row);
                    let here: Vec<usize> = here.collect();
                    (first_row, taken) = (end, taken + here.len());
                    ended = taken == rows.len();
                    Some(here)
                }
            };
            let bytes = blocks.file_position() - position;
            Ok(Task { block, rows, bytes })
        }))
    })
}
