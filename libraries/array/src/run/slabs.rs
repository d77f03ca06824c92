//! A pass that only reduces. A large result is done a slab of cells at a time.

use std::ops::Range;
use std::rc::Rc;

use alchemist_sdk::Result;

use super::Engine;
use super::share::{Gaps, Share};
use super::sink::Sink;
use super::sweep::Sweep;
use super::value::Value;
use super::window;
use crate::plan::{Area, Grid, fill, whole};
use crate::program::{Graph, Id, Slice};

impl<'j> Engine<'j> {
    /// Whether a reduction's states leave room for others in one thread's cache.
    pub(super) fn is_small(&self, graph: &Graph, id: Id) -> bool {
        graph[id].size().saturating_mul(graph.reducer(id).0.words()) <= self.limits.states / 2
    }

    /// Collective. Makes the values of reductions, to be filled.
    pub(super) fn results(&mut self, graph: &Graph, ids: &[Id]) -> Result<Vec<Rc<Value<'j>>>> {
        let result = |&id: &Id| {
            let value = Rc::new(Value::zeros(&graph[id], &self.full_frame(graph, id)?)?);
            self.values.insert(id, value.clone());
            Ok(value)
        };
        ids.iter().map(result).collect()
    }

    /// Collective. The sinks are all small, or all reduce the same axes of one shape.
    pub(super) fn reduce(&mut self, sweep: &mut Sweep<'_, 'j>) -> Result<()> {
        let (job, graph, code) = (self.job, sweep.graph, sweep.loads.code);
        let ids: Vec<Id> = code.sinks.iter().map(|sink| sink.0).collect();
        let results = self.results(graph, &ids)?;
        let is_reduced = |axis| ids.iter().all(|&id| graph.reducer(id).1.contains(&axis));
        let gaps = Gaps::find(job, &mut sweep.loads)?.filter(|gaps| is_reduced(gaps.share.axis));
        let free = gaps.is_none().then(|| Share::free(job, &sweep.loads));
        let share = (free.as_ref().or(gaps.as_ref().map(|gaps| &gaps.share))).expect("one is set");

        let is_small = self.is_small(graph, ids[0]);
        let slabs = match is_small {
            true => vec![whole(code.space())],
            false => self.slabs(sweep, &ids, share),
        };
        let mut rounds = [slabs.len() as i64];
        if !is_small {
            job.max(&mut rounds)?;
        }
        let (rounds, Range { start, end }) = (rounds[0] as usize, sweep.progress.clone());
        let at = |round: usize| start + (end - start) * round as f64 / rounds as f64;
        for round in 0..rounds {
            sweep.progress = at(round)..at(round + 1);
            let slab = slabs.get(round);
            let sinks = Sink::list(graph, &ids, |id| match slab {
                Some(_) if is_small => 0..graph[id].size(),
                Some(slab) => cells(graph, id, slab),
                None => 0..0,
            });
            let areas = slab.map(|slab| share.of(slab)).unwrap_or_default();
            let mut states = sweep.run(&sweep.batches(areas)?, &mut [], &sinks)?;
            if let Some(gaps) = gaps.as_ref().filter(|gaps| gaps.count > 0) {
                let sample = slab
                    .filter(|_| job.rank() == 0)
                    .map(|slab| gaps.sample(slab));
                let batches = sweep.batches(sample.into_iter().collect())?;
                let mut one = sweep.run(&batches, &mut [], &sinks)?;
                for Sink { reducer, words, .. } in &sinks {
                    let (states, one) = (&mut states[words.clone()], &mut one[words.clone()]);
                    reducer.merge_often(states, one, gaps.count);
                }
            }
            Sink::finish(job, &sinks, &states, &results)?;
        }
        Ok(())
    }

    /// This rank's. Each has consecutive cells, and all that is reduced into them.
    fn slabs(&self, sweep: &Sweep, ids: &[Id], share: &Share) -> Vec<Area> {
        let (graph, space) = (sweep.graph, sweep.loads.code.space());
        let (reduced, shape) = (graph.reducer(ids[0]).1, &graph[graph[ids[0]].of[0]].shape);
        let kept = |axis: &usize| !reduced.contains(axis);
        let words: usize = ids.iter().map(|&id| graph.reducer(id).0.words()).sum();
        let each: usize = (space.len()..shape.len())
            .filter(kept)
            .map(|axis| shape[axis])
            .product();
        let areas = match kept(&share.axis) {
            true => share.of(&whole(space)),
            false => vec![whole(space)],
        };
        let mut slabs = Vec::new();
        for area in &areas {
            let is_cut = |axis| kept(&axis) && (!kept(&share.axis) || axis >= share.axis);
            let lengths =
                (0..space.len()).map(|axis| if is_cut(axis) { area[axis].len() } else { 1 });
            let mut tile = vec![1; space.len()];
            fill(
                &mut tile,
                &lengths.collect::<Vec<_>>(),
                self.limits.states / words / each,
            );
            (0..space.len())
                .filter(|axis| !kept(axis))
                .for_each(|axis| tile[axis] = space[axis]);
            let grid = Grid { area, tile: &tile };
            for number in 0..grid.count() {
                slabs.push(Area::new());
                grid.block(number, slabs.last_mut().expect("it was added"));
            }
        }
        slabs
    }
}

fn cells(graph: &Graph, id: Id, slab: &Area) -> Range<usize> {
    let mut window = window::all_of(&graph[graph[id].of[0]].shape);
    (window.iter_mut().zip(slab)).for_each(|(all, own)| *all = Slice::from(own.clone()));
    window.drain(graph.reducer(id).1);
    window::run(&window, &graph[id].shape).expect("a slab's cells are consecutive")
}
