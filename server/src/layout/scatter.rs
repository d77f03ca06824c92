//! Makes a sparse array of entries that any rank holds. It is to sparse arrays what `redistribute`
//! is to dense ones.
//!
//! The entries go by twice, in bounded rounds: their rows, to be counted, and then all of each,
//! straight to its place. So a rank needs room only for its result, and a count for each row.

mod deliver;

use self::deliver::{BATCH, deliver};
use super::entries::Entry;
use super::plan;
use super::target::{Target, granted};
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
    let drafts = drafts(account, dtype, columns, counts, target.is_contiguous());
    drop(room);
    let mut drafts = granted(team, drafts)?;

    widths[1..].copy_from_slice(&[index_bytes(columns), dtype.size() as usize]);
    deliver(team, (&layout, &held), widths, entries, |batch| {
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
    })?;
    let mut panels = Panels::default();
    let sorted =
        (drafts.into_iter()).try_for_each(|(_, draft)| draft.checked().map(|p| panels.push(p)));
    granted(team, sorted)?;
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

/// Room for rows of so many entries, as panels with the first local row of each.
fn drafts(
    account: &Account,
    dtype: Dtype,
    columns: u64,
    mut counts: &[u64],
    contiguous: bool,
) -> Result<Vec<(u64, Draft)>> {
    let bytes = |rows: usize, entries| Draft::bytes(dtype, columns, rows as u64, entries);
    // So that a refusal states the whole size.
    account.check(bytes(counts.len(), counts.iter().sum()))?;
    let (mut drafts, mut first) = (Vec::new(), 0);
    while !counts.is_empty() {
        let mut size = 0;
        let fitting = counts.iter().take_while(|&&count| {
            size += bytes(1, count);
            contiguous || size <= account.panel_bytes()
        });
        let rows = fitting.count().max(1);
        drafts.push((
            first,
            Draft::for_counts(account, dtype, columns, &counts[..rows])?,
        ));
        (first, counts) = (first + rows as u64, &counts[rows..]);
    }
    Ok(drafts)
}
