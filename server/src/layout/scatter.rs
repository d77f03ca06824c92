//! Makes a sparse array of entries that any rank holds. It is to sparse arrays what `redistribute`
//! is to dense ones.
//!
//! The entries go by twice, in bounded rounds: their rows, to be counted, and then all of each,
//! straight to its place. So a rank needs room only for its result, and a count for each row. On a
//! worker that spills, the second pass is made for one window of the result at a time.

mod deliver;

use std::ops::Range;

use self::deliver::{BATCH, deliver};
use super::entries::Entry;
use super::plan::{self, Owners};
use super::target::{Target, granted};
use super::window::Window;
use crate::error::Result;
use crate::store::{
    Account, Array, Draft, Dtype, Layout, Panels, RowMap, Shape, index_bytes, plain,
};
use crate::team::{Team, digest};

/// Entries come in any order, so shares are off by about 1/√samples: here 3% at worst.
const SAMPLES_PER_RANK: u64 = 1 << 10;
const FEWEST_SAMPLES: u64 = 1 << 15;

/// Collective. Entries that share a place are added up, and those of rows that the target lacks are
/// left out. Rows that must be placed are balanced by their entries. After a refusal of memory the
/// team can go on.
pub fn scatter(
    team: &Team,
    account: &Account,
    entries: impl Iterator<Item = Entry> + Clone,
    dtype: Dtype,
    shape: Shape,
    target: &Target,
) -> Result<Array> {
    let (rows, columns) = (shape.rows(), shape.columns());
    let layout = match target {
        Target::Rows(None) => Layout::Rows(balanced_map(team, entries.clone(), rows)?.into()),
        _ => target.layout(team, rows)?,
    };
    let [held, _] = plan::held(&layout, &shape, team.rank());

    let mut room = granted(team, account.buffer(held.len().saturating_mul(8)))?;
    let counts = plain::numbers_mut::<u64>(room.bytes_mut());
    let mut widths = [index_bytes(rows), 0, 0];
    deliver(team, (&layout, &held), widths, entries.clone(), |batch| {
        batch
            .iter()
            .for_each(|entry| counts[entry.row as usize] += 1);
    })?;
    let bytes = Draft::bytes(dtype, columns, held.len(), counts.iter().sum());
    // The first, so that a refusal states the whole size.
    let (fits, panel_bytes) = match target.is_contiguous() {
        true => (account.check(bytes), u64::MAX),
        false => (account.check_array(bytes), account.panel_bytes()),
    };
    let is_windowed = account.spills() && !target.is_contiguous();
    let window_bytes = if is_windowed {
        Window::room(account)
    } else {
        u64::MAX
    };
    let weight = |count| Draft::bytes(dtype, columns, 1, count);
    let windows: Vec<_> = cut(counts, 0..counts.len(), weight, window_bytes).collect();
    let passes = match is_windowed {
        true => team.max(windows.len().max(1) as u64)? as usize,
        false => 1,
    };

    widths[1..].copy_from_slice(&[index_bytes(columns), dtype.size() as usize]);
    let (mut panels, mut room) = (Panels::default(), Some(room));
    for pass in 0..passes {
        let counts = plain::numbers::<u64>(room.as_ref().expect("it is kept").bytes());
        let own = (windows.get(pass).cloned()).unwrap_or(counts.len()..counts.len());
        let draft = |rows: Range<usize>| {
            let draft = Draft::for_counts(account, dtype, columns, &counts[rows.clone()])?;
            Ok((rows.start as u64, draft))
        };
        let drafts = fits.clone().and_then(|()| {
            cut(counts, own.clone(), weight, panel_bytes)
                .map(draft)
                .collect()
        });
        room.take_if(|_| pass + 1 == passes);
        let mut drafts: Vec<_> = granted(team, drafts)?;
        let (to, receive) = ((&layout, &*held), |batch: &[Entry]| put(&mut drafts, batch));
        match &layout {
            Layout::Rows(map) if passes > 1 => {
                let window = Window::new(team, map, own.start as u64..own.end as u64)?;
                let owner = |row| Owners::Segments(&map.segments).of(row).0;
                let is_due = |entry: &Entry| window.of(owner(entry.row)).contains(&entry.row);
                deliver(team, to, widths, entries.clone().filter(is_due), receive)?;
            }
            _ => deliver(team, to, widths, entries.clone(), receive)?,
        }
        let sorted =
            (drafts.into_iter()).try_for_each(|(_, draft)| draft.checked().map(|p| panels.push(p)));
        granted(team, sorted)?;
    }
    let entries = match layout {
        Layout::Replicated => panels.entries(),
        _ => team.gather_one(panels.entries())?.iter().sum(),
    };
    Ok(Array {
        dtype,
        shape,
        layout,
        panels,
        entries: Some(entries),
    })
}

/// Collective. One range of rows a rank, each with about the same number of entries plus rows.
fn balanced_map(
    team: &Team,
    entries: impl Iterator<Item = Entry> + Clone,
    rows: u64,
) -> Result<RowMap> {
    let ranks = team.size() as u64;
    if ranks == 1 {
        return Ok(RowMap::even(0, 1, rows));
    }
    let total: u64 = team
        .gather_one(entries.clone().count() as u64)?
        .iter()
        .sum();
    let stride = (total / FEWEST_SAMPLES.max(SAMPLES_PER_RANK * ranks)).max(1);
    // One sample from each stride, at a place that varies, since rows often repeat a pattern.
    let place = |sample: u64| sample * stride + digest(sample) % stride;
    let (mut samples, mut next) = (Vec::new(), place(0));
    entries.enumerate().for_each(|(i, entry)| {
        if i as u64 == next {
            samples.push(entry.row);
            next = place(samples.len() as u64);
        }
    });
    let mut samples = team.gather(samples)?.concat();
    samples.sort_unstable();

    let weight_before = |row: u64| row + stride * samples.partition_point(|&s| s < row) as u64;
    let first_of = |rank: u64| {
        let share = u128::from(weight_before(rows)) * u128::from(rank) / u128::from(ranks);
        let (mut low, mut high) = (0, rows);
        while low < high {
            let middle = low.midpoint(high);
            if u128::from(weight_before(middle)) < share {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    };
    let counts = (0..ranks).map(|rank| first_of(rank + 1) - first_of(rank));
    Ok(RowMap::full(team.rank(), counts.enumerate()))
}

/// Cuts `rows`, which have so many entries, into parts of at most `most` bytes or of one row.
fn cut(
    counts: &[u64],
    mut rows: Range<usize>,
    bytes: impl Fn(u64) -> u64,
    most: u64,
) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let (first, mut size) = (rows.next()?, 0);
        let fitting = counts[first..rows.end].iter().take_while(|&&count| {
            size += bytes(count);
            size <= most
        });
        rows.start = first + fitting.count().max(1);
        Some(first..rows.start)
    })
}

/// Puts entries in their `drafts`, each of which comes with its first local row.
#[inline]
fn put(drafts: &mut [(u64, Draft)], batch: &[Entry]) {
    let mut places = [(0, 0); BATCH];
    for i in 0..batch.len() {
        let panel = drafts.partition_point(|(first, _)| *first <= batch[i].row) - 1;
        places[i] = (panel, (batch[i].row - drafts[panel].0) as usize);
    }
    for (panel, at) in &mut places[..batch.len()] {
        *at = drafts[*panel].1.claim(*at);
    }
    for i in 0..batch.len() {
        let (panel, at) = places[i];
        drafts[panel].1.set(at, batch[i].column, batch[i].value);
    }
}
