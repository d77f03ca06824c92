//! A pass that stores results, with whatever small reductions go along.

use std::rc::Rc;

use alchemist_sdk::Result;

use super::Engine;
use super::batch::Batches;
use super::delay::Reach;
use super::frame::Frame;
use super::share::{Gaps, Share};
use super::sink::Sink;
use super::sweep::{Sweep, Target};
use super::value::Value;
use crate::kernel::Block;
use crate::plan::{Area, Code, whole};
use crate::program::{Id, Op, size};

/// An array is overwritten if the blocks that wait take this many bytes, or a sixteenth of it.
const MOST_WAITING: usize = 8 << 20;

impl<'j> Engine<'j> {
    /// Collective. It may overwrite the `spent` values.
    pub(super) fn store(&mut self, sweep: &mut Sweep<'_, 'j>, spent: &[Id]) -> Result<()> {
        let (graph, code) = (sweep.graph, sweep.loads.code);
        let mut absent = None;
        if code.stores.len() == 1 && code.sinks.is_empty() {
            absent = Gaps::find(self.job, &mut sweep.loads)?;
        }
        let frames = match absent {
            Some(gaps) if stays_zero(sweep, &gaps)? => vec![gaps.frame],
            _ => (code
                .stores
                .iter()
                .map(|&(id, _)| self.full_frame(graph, id)))
            .collect::<Result<_>>()?,
        };
        let share = Share::of_rows(&frames[0], (0..frames[0].rows()).into(), 0);
        let mut spent = spent.to_vec();
        let stores = code.stores.iter().zip(&frames);
        let reused = stores.map(|(&store, frame)| self.reusable(sweep, store, frame, &mut spent));
        let reused: Vec<_> = reused.collect();

        // The neighbours must have taken their edges before anything is overwritten.
        let is_safe = |batches: &Batches| batches.rounds <= 1 && !batches.any_tight;
        let changed = changed_area(sweep, &reused).map(|area| sweep.batches(share.of(&area)));
        let (batches, overwrites) = match changed.transpose()?.filter(is_safe) {
            Some(batches) => (batches, true),
            None => {
                let batches = sweep.batches(share.of(&whole(code.space())))?;
                let overwrites = is_safe(&batches);
                (batches, overwrites)
            }
        };
        let mut targets = Vec::new();
        for ((&(id, _), frame), reused) in code.stores.iter().zip(&frames).zip(reused) {
            let (value, reach) = match reused.filter(|_| overwrites) {
                Some((source, reach)) => (self.values[&source].clone(), Some(reach)),
                None => (Rc::new(Value::zeros(&graph[id], frame)?), None),
            };
            self.values.insert(id, value.clone());
            targets.push(match reach {
                Some(reach) => Target::Over(value, reach),
                None => Target::New(value),
            });
        }
        let ids: Vec<Id> = code.sinks.iter().map(|sink| sink.0).collect();
        let results = self.results(graph, &ids)?;
        let sinks = Sink::list(graph, &ids, |id| 0..graph[id].size());
        let states = sweep.run(&batches, &mut targets, &sinks)?;
        match sinks.is_empty() {
            true => Ok(()),
            false => Sink::finish(self.job, &sinks, &states, &results),
        }
    }

    /// Takes from `spent` a value that a store can be written over.
    fn reusable(
        &self,
        sweep: &Sweep,
        (id, scope): (Id, usize),
        frame: &Rc<Frame<'j>>,
        spent: &mut Vec<Id>,
    ) -> Option<(Id, Reach)> {
        let (step, code) = (&sweep.graph[id], sweep.loads.code);
        let bytes = step.size().saturating_mul(step.dtype.bytes()) / self.job.ranks();
        let row_bytes = size(step.shape.get(1..)?) * step.dtype.bytes();
        let (at, reach) = spent.iter().enumerate().find_map(|(at, &source)| {
            let (old, value) = (&sweep.graph[source], self.values.get(&source)?);
            let is_alike = (&old.shape, old.dtype) == (&step.shape, step.dtype);
            let fits = is_alike && value.is_writable() && Rc::ptr_eq(&value.frame, frame);
            let reach = fits.then(|| Reach::of(code, source, &code.scopes[scope]))??;
            let waiting = match reach {
                Reach::Own => 0,
                Reach::Rows(rows) => 2 * (rows + sweep.tile[0]) * self.limits.threads,
            };
            let is_cheap =
                waiting.saturating_mul(row_bytes).min(bytes) <= MOST_WAITING.max(bytes / 16);
            is_cheap.then_some((at, reach))
        })?;
        Some((spent.swap_remove(at), reach))
    }
}

/// Collective. Whether the pass's one store is zero in the rows that are absent.
fn stays_zero<'j>(sweep: &Sweep<'_, 'j>, gaps: &Gaps) -> Result<bool> {
    let code = sweep.loads.code;
    let step = &sweep.graph[code.stores[0].0];
    let mut row = sweep.job.buffer(step.size() / step.rows())?;
    let batches = sweep.batches(vec![gaps.sample(&whole(code.space()))])?;

    sweep.run(&batches, &mut [Target::Row(&mut row)], &[])?;
    (sweep.job).all(Block::in_words(&row, step.dtype, row.len()).is_zero())
}

/// The only area that needs a visit, if the pass is an update of the value that it overwrites.
fn changed_area(sweep: &Sweep, reused: &[Option<(Id, Reach)>]) -> Option<Area> {
    let (graph, code): (_, &Code) = (sweep.graph, sweep.loads.code);
    let (&[Some((source, _))], []) = (reused, &code.sinks[..]) else {
        return None;
    };
    let step = &graph[code.stores[0].0];
    let (Op::Update(view), &[base, value]) = (&step.op, &step.of[..]) else {
        return None;
    };
    let axes = (0..code.space().len()).map(|axis| view.slice(axis, &graph[value].shape).bounds());
    (base == source).then(|| axes.collect())
}
