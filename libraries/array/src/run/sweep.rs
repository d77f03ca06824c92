//! Runs the code of a pass over a rank's share, batch by batch, on all its threads.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use alchemist_dense::together;
use alchemist_sdk::{Buffer, Job, Result};

use super::batch::{Batches, Loads, points};
use super::delay::{Delay, Reach};
use super::fetch::Fetched;
use super::lane::{Context, Lane};
use super::limits::Limits;
use super::pinned::Pinned;
use super::sink::Sink;
use super::value::{Access, Value};
use super::window;
use crate::plan::{Area, Grid, Scope};
use crate::program::{Graph, size};

/// Fewer operations than this take less time than starting a thread.
const LEAST_FOR_A_THREAD: usize = 1 << 18;
/// Instructions between two chances to cancel: a few milliseconds.
const BETWEEN_CHECKS: usize = 1 << 12;
/// Words between two registers. They keep each on its own cache lines, and in other cache sets.
const PADDING: usize = 8;

/// Where a store writes.
pub enum Target<'a, 'j> {
    New(Rc<Value<'j>>),
    /// Over an array that the pass reads.
    Over(Rc<Value<'j>>, Reach),
    /// Room for the store's one row.
    Row(&'a mut [i64]),
}

pub struct Sweep<'a, 'j> {
    pub job: &'j Job,
    pub limits: Limits,
    pub graph: &'a Graph,
    pub loads: Loads<'a, 'j>,
    pub tile: Vec<usize>,
    /// The part of the call that this is.
    pub progress: Range<f64>,
}

/// What a thread keeps from batch to batch.
struct Workspace<'j> {
    registers: Buffer<'j, i64>,
    states: Buffer<'j, i64>,
}

impl<'j> Sweep<'_, 'j> {
    /// Collective.
    pub fn batches(&self, share: Vec<Area>) -> Result<Batches> {
        Batches::new(self.job, self.limits, self.graph, &self.loads, share)
    }

    /// Collective. Gives this rank's states of the sinks.
    pub fn run(
        &self,
        batches: &Batches,
        targets: &mut [Target<'_, 'j>],
        sinks: &[Sink],
    ) -> Result<Buffer<'j, i64>> {
        let (job, code) = (self.job, self.loads.code);
        let lengths = code.register_lengths(&self.tile);
        let lengths: Vec<_> = (lengths
            .iter()
            .map(|n| n.next_multiple_of(PADDING) + PADDING))
        .collect();
        let width = code.scopes.iter().map(Scope::width).max().unwrap_or(1);
        let points: usize = batches.list.iter().flatten().map(|area| points(area)).sum();
        let work = points.saturating_mul(width * code.instructions.len());
        let workspace = |_| {
            let mut states = job.buffer(Sink::words(sinks))?;
            Sink::clear(sinks, &mut states);
            let registers = job.buffer(lengths.iter().sum())?;
            Ok(Workspace { registers, states })
        };
        let threads = (work / LEAST_FOR_A_THREAD).clamp(1, job.threads());
        let mut workspaces = (0..threads).map(workspace).collect::<Result<Vec<_>>>()?;
        let wholes: Vec<_> = (code.scopes.iter().map(|own| window::all_of(&own.shape))).collect();
        let reaches = targets.iter().map(|target| match target {
            Target::Over(_, reach) => Some(*reach),
            _ => None,
        });
        let reaches: Vec<_> = reaches.collect();

        for round in 0..batches.rounds {
            let areas = batches.list.get(round).map_or(&[][..], Vec::as_slice);
            let fetched = match batches.fetches {
                true => Fetched::new(job, &self.loads, areas, batches.is_tight)?,
                false => Fetched::default(),
            };
            let Some(hull) = hull(areas) else { continue };
            let sources = self.pin_sources(&hull, batches.is_tight)?;
            let context = Context {
                code,
                wholes: &wholes,
                sources: code
                    .loads
                    .iter()
                    .map(|load| &sources[&load.source])
                    .collect(),
                fetched: &fetched,
                targets: &self.pin_targets(&hull, targets)?,
                sinks,
            };
            let progress = |done: f64| {
                let (Range { start, end }, rounds) = (self.progress.clone(), batches.rounds as f64);
                job.progress(start + (end - start) * (round as f64 + done) / rounds);
                job.check_cancelled()
            };
            self.on_threads(
                &context,
                areas,
                (&mut workspaces, &lengths),
                &reaches,
                &progress,
            )?;
        }
        let mut states = workspaces.into_iter().map(|workspace| workspace.states);
        let mut merged = states.next().expect("there is a thread");
        states.for_each(|other| Sink::merge(sinks, &mut merged, &other));
        Ok(merged)
    }

    fn pin_sources(&self, hull: &Area, is_tight: bool) -> Result<BTreeMap<usize, Pinned<'_>>> {
        let (loads, mut needs) = (&self.loads, BTreeMap::new());
        for (load, source) in loads.code.loads.iter().zip(&loads.sources) {
            needs.insert(load.source, (source, None::<Range<usize>>));
        }
        loads.each_window(hull, |load, window| {
            let own = window::bounds(window, loads.shape(load));
            let need = needs.get_mut(&loads.code.loads[load].source);
            let all = need.expect("it is there").1.get_or_insert(own.clone());
            *all = all.start.min(own.start)..all.end.max(own.end);
        });
        let pins = needs.into_iter().map(|(id, (source, offsets))| {
            let offsets = offsets.filter(|_| !is_tight).unwrap_or(0..0);
            Ok((id, source.pin(&offsets, Access::Read)?))
        });
        pins.collect()
    }

    fn pin_targets<'t>(
        &self,
        hull: &Area,
        targets: &'t mut [Target<'_, 'j>],
    ) -> Result<Vec<Pinned<'t>>> {
        let stores = targets.iter_mut().zip(&self.loads.code.stores);
        let pins = stores.map(|(target, &(id, _))| {
            let step = &self.graph[id];
            let columns = step.size() / step.rows();
            let offsets = hull[0].start * columns..hull[0].end * columns;
            match target {
                Target::New(value) | Target::Over(value, _) => value.pin(&offsets, Access::Write),
                Target::Row(room) => Ok(Pinned::scratch(room, offsets, step.dtype.bytes())),
            }
        });
        pins.collect()
    }

    /// Each thread takes consecutive blocks, the same ones in every run.
    fn on_threads(
        &self,
        context: &Context,
        areas: &[Area],
        (workspaces, lengths): (&mut [Workspace], &[usize]),
        reaches: &[Option<Reach>],
        progress: &dyn Fn(f64) -> Result<()>,
    ) -> Result<()> {
        let tile = &self.tile[..];
        let grids = || areas.iter().map(|area| Grid { area, tile });
        let (blocks, threads) = (grids().map(Grid::count).sum::<usize>(), workspaces.len());
        let each = blocks.div_ceil(threads);
        let heavy = (size(tile) / 1024).max(1) * context.code.instructions.len();
        let (period, stopped) = ((BETWEEN_CHECKS / heavy).max(1), &AtomicBool::new(false));
        let delay = |(store, reach): (_, &Option<_>)| reach.map(|reach| Delay::new(store, reach));
        let mut delays: Vec<Vec<_>> = Vec::new();
        delays.resize_with(threads, || reaches.iter().enumerate().map(delay).collect());

        let shares = workspaces.iter_mut().zip(&mut delays).enumerate();
        let mut tasks = shares.map(|(thread, (workspace, delays))| {
            let (mut room, states) = (&mut workspace.registers[..], &mut workspace.states[..]);
            let own = blocks.min(thread * each)..blocks.min((thread + 1) * each);
            move |check: &dyn Fn(f64) -> Result<()>| {
                let registers = lengths.iter().filter_map(|&n| room.split_off_mut(..n));
                let mut lane = Lane::new(context, registers.collect(), states, delays);
                let (mut block, mut before) = (Area::new(), 0);
                let outcome = grids().enumerate().try_for_each(|(area, grid)| {
                    let first = before;
                    before += grid.count();
                    for number in own.start.max(first)..own.end.min(before) {
                        if stopped.load(Relaxed) {
                            break;
                        }
                        if number % period == 0 {
                            check(number as f64 / each as f64)?;
                        }
                        grid.block(number - first, &mut block);
                        // SAFETY: the registers were sized for the tile, the threads' blocks are
                        // apart, and every `Target::Over` has its delay.
                        unsafe { lane.run(area, &block) }?;
                    }
                    Ok(())
                });
                outcome.inspect_err(|_| stopped.store(true, Relaxed))
            }
        });
        let mut first = tasks.next().expect("there is a thread");
        let others = tasks.take(blocks.div_ceil(each) - 1);
        together::beside(others.map(|mut task| move || task(&|_| Ok(()))), || {
            first(progress)
        })?;
        for delay in delays.into_iter().flatten().flatten() {
            // SAFETY: the threads have ended, and none failed.
            unsafe { delay.finish(context) }
        }
        Ok(())
    }
}

/// The least area that has them all.
fn hull(areas: &[Area]) -> Option<Area> {
    let mut hull = areas.first()?.clone();
    for (axis, own) in areas.iter().flat_map(|area| area.iter().enumerate()) {
        hull[axis] = hull[axis].start.min(own.start)..hull[axis].end.max(own.end);
    }
    Some(hull)
}
