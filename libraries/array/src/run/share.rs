//! Which part of a pass's space each rank takes.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use alchemist_sdk::{Job, Result};

use super::batch::Loads;
use super::frame::Frame;
use crate::plan::{Action, Area};
use crate::program::Slice;

pub struct Share {
    /// The axis of the space that is dealt out.
    pub axis: usize,
    /// This rank's indices along it, ascending.
    pub runs: Vec<Range<usize>>,
}

/// Rows that all the arrays of a pass lack. The pass gives the same for each of them.
pub struct Gaps<'j> {
    pub frame: Rc<Frame<'j>>,
    /// The share that leaves them out.
    pub share: Share,
    /// How many there are along the share's axis, and the first.
    pub count: usize,
    pub first: usize,
}

impl Share {
    /// Index k along `axis` goes to the rank that has the k-th of `rows`.
    pub fn of_rows(frame: &Frame, rows: Slice, axis: usize) -> Self {
        let runs = frame.runs.iter().map(|run| rows.within(run));
        let mut runs: Vec<_> = runs.filter(|run| !run.is_empty()).collect();
        runs.sort_unstable_by_key(|run| run.start);
        Self { axis, runs }
    }

    /// For a pass that stores nothing: the share that leaves its largest load where it is.
    pub fn free(job: &Job, loads: &Loads) -> Self {
        let (code, space) = (loads.code, loads.code.space());
        let placed = (0..code.loads.len()).filter_map(|load| {
            let (axis, rows) = rows_along(loads, load)?;
            let (frame, scope) = (&loads.sources[load].frame, code.loads[load].scope);
            let size = loads.sources[load].info().columns as f64 * rows.count as f64;
            let bytes = size.min(code.scopes[scope].volume()) * loads.bytes(load) as f64;
            frame.is_full().then_some((bytes, frame, rows, axis))
        });
        if let Some((_, frame, rows, axis)) = placed.max_by(|a, b| a.0.total_cmp(&b.0)) {
            return Self::of_rows(frame, rows, axis);
        }
        let enough = |&axis: &usize| space[axis].min(16 * job.ranks());
        let axis = (0..space.len()).rev().max_by_key(enough).unwrap_or(0);
        let each = space[axis].div_ceil(job.ranks());
        let own = job.rank() * each..space[axis].min((job.rank() + 1) * each);
        let runs = (!own.is_empty()).then_some(own).into_iter().collect();
        Self { axis, runs }
    }

    /// This rank's parts of `area`.
    pub fn of(&self, area: &Area) -> Vec<Area> {
        let part = |run: &Range<usize>| {
            let (mut part, all) = (area.clone(), &area[self.axis]);
            part[self.axis] = run.start.max(all.start)..run.end.min(all.end);
            (!part[self.axis].is_empty()).then_some(part)
        };
        self.runs.iter().filter_map(part).collect()
    }
}

/// The axis of the space along which a load takes a row at every index, and those rows.
fn rows_along(loads: &Loads, load: usize) -> Option<(usize, Slice)> {
    let scope = &loads.code.scopes[loads.code.loads[load].scope];
    let rows = scope.axes.first()?;
    let axis = rows.follows?;
    let is_stored_so = scope.shape[0] == loads.sources[load].info().rows;
    (is_stored_so && rows.slice.count == scope.space[axis]).then_some((axis, rows.slice))
}

impl<'j> Gaps<'j> {
    /// Collective. If there are any, the arrays that have them are brought onto one frame.
    pub fn find(job: &'j Job, loads: &mut Loads<'_, 'j>) -> Result<Option<Self>> {
        let code = loads.code;
        let absent = (0..code.loads.len()).filter(|&load| !loads.sources[load].frame.is_full());
        let along = absent.filter_map(|load| Some((load, rows_along(loads, load)?)));
        let stored = |load: usize| loads.sources[load].frame.stored_rows();
        let Some((fullest, (axis, rows))) = along.rev().max_by_key(|own| stored(own.0)) else {
            return Ok(None);
        };
        let frame = loads.sources[fullest].frame.clone();
        let varies = |scope: usize| code.scopes[scope].varies_along(axis);
        let is_alike = code.instructions.iter().all(|own| match own.action {
            Action::Load(load) if varies(own.scope) => {
                let source = &loads.sources[load].frame;
                let lacks_rows = !source.is_full() && source.rows() == frame.rows();
                lacks_rows && rows_along(loads, load) == Some((axis, rows))
            }
            Action::Position | Action::Random(_) => !varies(own.scope),
            Action::Update(_) => code.scopes[own.inner].clip[axis].count == rows.count,
            _ => true,
        });
        let is_whole = rows == (0..frame.rows()).into();
        if !is_alike || !code.stores.is_empty() && (axis > 0 || !is_whole) {
            return Ok(None);
        }
        let mut moved = HashMap::new();
        for (load, source) in code.loads.iter().zip(&loads.sources) {
            let is_apart = varies(load.scope) && source.frame.class != frame.class;
            if is_apart && !moved.contains_key(&load.source) {
                if !frame.covers(&source.frame)? {
                    return Ok(None);
                }
                moved.insert(load.source, Rc::new(source.onto(&frame)?));
            }
        }
        let share = Share::of_rows(&frame, rows, axis);
        let mut held = [share.runs.iter().map(Range::len).sum::<usize>() as i64];
        job.sum(&mut held)?;
        let count = rows.count - held[0] as usize;
        for (load, source) in code.loads.iter().zip(&mut loads.sources) {
            *source = moved.get(&load.source).unwrap_or(source).clone();
        }
        Ok(Some(Self {
            first: frame.first_absent(rows)?,
            frame,
            share,
            count,
        }))
    }

    /// The part of `area` that stands for them all.
    pub fn sample(&self, area: &Area) -> Area {
        let mut sample = area.clone();
        sample[self.share.axis] = self.first..self.first + 1;
        sample
    }
}
