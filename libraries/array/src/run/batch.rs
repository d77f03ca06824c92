//! Cuts a rank's share of a pass into batches, so that what one must fetch or pin is small.

use std::ops::Range;
use std::rc::Rc;

use alchemist_sdk::{Job, Result};

use super::limits::Limits;
use super::value::Value;
use super::window;
use crate::plan::{Area, Code};
use crate::program::{Graph, Slice};

/// About what a request and its patch take, beside the values.
const REQUEST_BYTES: usize = 256;

/// The loads of a pass.
pub struct Loads<'a, 'j> {
    pub code: &'a Code,
    /// The array that each reads.
    pub sources: Vec<Rc<Value<'j>>>,
}

impl Loads<'_, '_> {
    pub fn shape(&self, load: usize) -> &[usize] {
        &self.code.scopes[self.code.loads[load].scope].shape
    }

    pub fn bytes(&self, load: usize) -> usize {
        self.sources[load].info().dtype.bytes()
    }

    pub fn elsewhere(&self, load: usize, window: &[Slice]) -> usize {
        self.sources[load].elsewhere(window, self.shape(load))
    }

    /// Shows each load that an area needs, and its window.
    pub fn each_window(&self, area: &[Range<usize>], mut visit: impl FnMut(usize, &[Slice])) {
        let mut window = Vec::new();
        for (number, load) in self.code.loads.iter().enumerate() {
            if self.code.scopes[load.scope].window(area, &mut window) > 0 {
                visit(number, &window);
            }
        }
    }

    /// Each array once.
    fn local_bytes(&self) -> usize {
        let sources = self.code.loads.iter().zip(&self.sources);
        let mut sizes: Vec<_> = sources.map(|(at, own)| (at.source, own.bytes())).collect();
        sizes.sort_unstable();
        sizes.dedup();
        sizes.iter().map(|size| size.1).sum()
    }
}

/// How a rank goes through its share.
pub struct Batches {
    pub list: Vec<Vec<Area>>,
    /// The most batches of any rank.
    pub rounds: usize,
    /// Whether any rank fetches anything.
    pub fetches: bool,
    /// Whether this rank's arrays are too large to pin together, so that it fetches its own rows.
    pub is_tight: bool,
    pub any_tight: bool,
}

impl Batches {
    /// Collective.
    pub fn new(
        job: &Job,
        limits: Limits,
        graph: &Graph,
        loads: &Loads,
        share: Vec<Area>,
    ) -> Result<Self> {
        let code = loads.code;
        let point_bytes = (code.stores.iter())
            .map(|&(id, scope)| code.scopes[scope].width() * graph[id].dtype.bytes())
            .sum();
        let points: usize = share.iter().map(|area| points(area)).sum();
        let touched = (points.saturating_mul(point_bytes)).saturating_add(loads.local_bytes());
        let is_tight = limits.spills && touched > job.memory_free() as usize / 4 * 3;

        let (mut far, mut remote) = (vec![is_tight; code.loads.len()], 0usize);
        for area in share.iter().filter(|_| job.ranks() > 1) {
            loads.each_window(area, |load, window| {
                let elsewhere = loads.elsewhere(load, window);
                far[load] |= elsewhere > 0;
                remote = remote.saturating_add(elsewhere.saturating_mul(loads.bytes(load)));
            });
        }
        let list = match is_tight || remote > limits.batch {
            true => {
                let (share, point_bytes) = match is_tight {
                    true => (bands(share, limits, graph, code), point_bytes),
                    false => (share, 0),
                };
                cut(share, limits.batch, |area| {
                    weight(loads, &far, point_bytes, area)
                })
            }
            false => vec![share],
        };
        let mut most =
            [list.len(), usize::from(remote > 0), usize::from(is_tight)].map(|n| n as i64);
        job.max(&mut most)?;
        Ok(Self {
            list,
            rounds: most[0] as usize,
            fetches: most[1] + most[2] > 0,
            is_tight,
            any_tight: most[2] > 0,
        })
    }
}

pub fn points(area: &[Range<usize>]) -> usize {
    area.iter().map(Range::len).product()
}

/// Cuts areas along the rows. A batch pins whole rows of its stores, however little of each it
/// writes, and may reach from one band into the next.
fn bands(share: Vec<Area>, limits: Limits, graph: &Graph, code: &Code) -> Vec<Area> {
    let steps = code.stores.iter().map(|&(id, _)| &graph[id]);
    let row_bytes = steps.map(|step| step.size() / step.rows() * step.dtype.bytes());
    let Some(height) = (limits.room / 4).checked_div(row_bytes.sum()) else {
        return share;
    };
    let (height, mut bands) = (height.max(1), Vec::new());
    for area in share {
        for start in area[0].clone().step_by(height) {
            let mut band = area.clone();
            band[0] = start..area[0].end.min(start.saturating_add(height));
            bands.push(band);
        }
    }
    bands
}

/// The bytes of the `far` loads of an area, and of its stores. Counting also what is local keeps
/// the ranks in step.
fn weight(loads: &Loads, far: &[bool], point_bytes: usize, area: &Area) -> usize {
    let mut bytes = points(area).saturating_mul(point_bytes);
    loads.each_window(area, |load, window| {
        if far[load] {
            let own = window::count(window).saturating_mul(loads.bytes(load));
            bytes = bytes.saturating_add(own).saturating_add(REQUEST_BYTES);
        }
    });
    bytes
}

/// Halves areas until they weigh at most `limit`, as far as that helps, and packs them.
fn cut(mut pending: Vec<Area>, limit: usize, weight: impl Fn(&Area) -> usize) -> Vec<Vec<Area>> {
    let (mut batches, mut room) = (Vec::<Vec<Area>>::new(), 0);
    pending.reverse();
    while let Some(area) = pending.pop() {
        let own = weight(&area);
        let long = (0..area.len()).filter(|&axis| own > limit && area[axis].len() > 1);
        let choices = long.map(|axis| {
            let (mut halves, range) = ([area.clone(), area.clone()], &area[axis]);
            let middle = range.start.midpoint(range.end);
            (halves[0][axis].start, halves[1][axis].end) = (middle, middle);
            let [second, first] = halves.each_ref().map(&weight);
            (
                first.saturating_add(second),
                first.min(second),
                range.len(),
                halves,
            )
        });
        // Of the axes that repeat little, the longest keeps the windows closest to square.
        let best = (choices.filter(|choice| choice.1 < own / 8 * 7))
            .min_by_key(|choice| (choice.0 / (own / 8 * 9 + 1), usize::MAX - choice.2));
        match (best, batches.last_mut()) {
            (Some((.., halves)), _) => pending.extend(halves),
            (None, Some(batch)) if own <= room => {
                room -= own;
                batch.push(area);
            }
            (None, _) => {
                room = limit.saturating_sub(own);
                batches.push(vec![area]);
            }
        }
    }
    batches
}
