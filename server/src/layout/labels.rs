//! Collective work on positions and keys: checks that none repeats, and sorts rows across ranks.

use super::plan::Owners;
use crate::error::Result;
use crate::store::{Account, KeyColumn, KeySpec, Keys, RowMap, Run, Runs, segments};
use crate::team::{Team, digest, to_bytes, to_words};

/// Each pass over the keys reads two bytes a row, so a few dozen cost less than sorting them.
const MOST_PASSES: u64 = 32;
const KEYS_IN_A_PASS: u64 = 1 << 14;

/// A message of some runs of rows: their positions, and their keys if they have any.
fn encode(runs: &[Run], keys: Option<&Keys>) -> Vec<u8> {
    let positions = runs.iter().flat_map(|run| [run.start, run.len]);
    let mut message = to_bytes([runs.len() as u64].into_iter().chain(positions));
    if let Some(keys) = keys {
        let mut column = KeyColumn::new(keys.spec.key_type);
        runs.iter()
            .for_each(|run| column.push_from(&keys.local, run.at..run.at + run.len));
        column.encode(0..runs.iter().map(|run| run.len).sum(), &mut message);
    }
    message
}

/// Collective. Sends each rank its share of the rows' labels. Returns the runs that came here,
/// whose `at` points into the keys that came with them.
fn deal(
    team: &Team,
    shares: Vec<Vec<Run>>,
    keys: Option<&Keys>,
) -> Result<(Vec<Run>, Option<KeyColumn>)> {
    let messages: Vec<_> = shares.into_iter().map(|runs| encode(&runs, keys)).collect();
    let (mut runs, mut rows) = (Vec::new(), 0);
    let mut column = keys.map(|keys| KeyColumn::new(keys.spec.key_type));
    let received = team.exchange(&messages)?;
    drop(messages);
    for message in received {
        let (positions, block) = message[8..].split_at(16 * to_words(&message[..8])[0] as usize);
        let before = rows;
        for pair in positions.as_chunks().0.as_chunks::<2>().0 {
            let [start, len] = pair.map(u64::from_le_bytes);
            runs.push(Run {
                at: rows,
                start,
                len,
            });
            rows += len;
        }
        if let Some(column) = &mut column {
            column.decode(rows - before, block)?;
        }
    }
    Ok((runs, column))
}

/// The bytes that `deal` and its caller hold for so many runs and bytes of keys: a run as a
/// `Run` and in two messages, and a key in both messages and two columns.
fn workspace(runs: u64, key_bytes: u64) -> u64 {
    runs * (size_of::<Run>() as u64 + 32) + 4 * key_bytes
}

/// The bytes that `spread` needs.
pub fn spread_workspace(map: &RowMap) -> u64 {
    let key_bytes = map.keys.as_ref().map_or(0, |keys| keys.local.bytes());
    workspace(map.positions.iter().count() as u64, key_bytes)
}

/// Collective. Checks that no two rows have the same key, by sending each to the rank of its hash.
/// It takes a share of the hashes at a time, to need little memory.
pub fn unique_keys(
    team: &Team,
    account: &Account,
    spec: KeySpec,
    local: KeyColumn,
    positions: &Runs,
) -> Result<Keys> {
    let (rows, ranks) = (positions.len(), team.size() as u64);
    let passes = team
        .max(rows.div_ceil(KEYS_IN_A_PASS))?
        .clamp(1, MOST_PASSES);
    let _room = account.reserve(workspace(rows, local.bytes()) / passes)?;
    let mut hashes = account.buffer(2 * rows)?;
    let hashes = hashes.bytes_mut().as_chunks_mut().0;
    let each = || (0..rows).zip(positions.iter().flat_map(|run| run.start..run.end()));
    let mut sum = 0u64;
    for ((at, start), short) in each().zip(&mut *hashes) {
        let hash = digest(local.get(at));
        *short = (hash as u16).to_le_bytes();
        sum = sum.wrapping_add(digest((start, hash)));
    }
    let digest = team.gather_one(sum)?.into_iter().fold(0, u64::wrapping_add);
    let keys = Keys {
        spec,
        local,
        digest,
    };

    let mut first: Option<Repeat> = None;
    for pass in 0..passes {
        let mut shares = vec![Vec::new(); team.size()];
        let hashes = hashes
            .iter()
            .map(|&hash| u64::from(u16::from_le_bytes(hash)));
        for ((at, start), hash) in each().zip(hashes) {
            if (hash * passes) >> u16::BITS == pass {
                shares[(hash % ranks) as usize].push(Run { at, start, len: 1 });
            }
        }
        let (rows, column) = deal(team, shares, Some(&keys))?;
        let found = first_repeat(rows, &column.expect("keys were dealt"));
        first = first.into_iter().chain(found).min();
    }
    // Only the rank that has the earliest repeat reports it, so the message is always the same.
    let earliness = first
        .as_ref()
        .map_or(0, |repeat| i64::MAX as u64 - repeat.again);
    let earliest = team.max(earliness)?;
    match first.filter(|_| earliness == earliest) {
        None => Ok(keys),
        Some(Repeat { again, first, key }) => Err(error!(
            Input,
            "the key {} of column '{}' is repeated, in row {first} and row {again}; keys must be \
             unique",
            keys.spec.key_type.show(&key),
            keys.spec.name
        )),
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Repeat {
    again: u64,
    first: u64,
    key: Vec<u8>,
}

fn first_repeat(mut rows: Vec<Run>, column: &KeyColumn) -> Option<Repeat> {
    rows.sort_unstable_by_key(|row| (column.get(row.at), row.start));
    let twins = rows
        .windows(2)
        .filter(|pair| column.get(pair[0].at) == column.get(pair[1].at));
    let pair = twins.min_by_key(|pair| pair[1].start)?;
    Some(Repeat {
        again: pair[1].start,
        first: pair[0].start,
        key: column.get(pair[0].at).into(),
    })
}

/// Collective. A map of the same rows, in which each rank has one range and an even share of all
/// ranks' `samples`, which are positions. Those of `map` may be in any order, and a repeated one
/// is an error.
pub fn spread(team: &Team, map: &RowMap, samples: impl Iterator<Item = u64>) -> Result<RowMap> {
    let (ranks, held) = (team.size(), &map.positions);
    let mut samples = team.gather(samples)?.concat();
    samples.sort_unstable();
    let first = |rank| {
        samples
            .get(rank * samples.len() / ranks)
            .copied()
            .unwrap_or(0)
    };
    let bounds = segments((0..ranks).map(|rank| (rank, first(rank), 1)));

    let shares = Owners::Segments(&bounds).split(held, ranks);
    let (mut runs, column) = deal(team, shares, map.keys.as_ref())?;
    runs.sort_unstable_by_key(|run| run.start);
    if let Some(pair) = runs.windows(2).find(|pair| pair[0].end() > pair[1].start) {
        let row = pair[1].start;
        return Err(error!(
            Input,
            "the row index {row} is repeated; an index is a position, so each row needs its own"
        ));
    }
    let positions: Runs = runs.iter().map(|run| run.start..run.end()).collect();
    let all = team.gather([runs.first().map_or(0, |run| run.start), positions.len()])?;
    let segments = segments(
        all.iter()
            .enumerate()
            .map(|(rank, own)| (rank, own[0], own[1])),
    );

    let mut spread = RowMap::new(team.rank(), map.rows, segments, positions);
    spread.order = map.order.clone();
    spread.keys = map.keys.as_ref().zip(column).map(|(keys, column)| {
        let mut local = KeyColumn::new(keys.spec.key_type);
        runs.iter()
            .for_each(|run| local.push_from(&column, run.at..run.at + run.len));
        Keys {
            spec: keys.spec.clone(),
            local,
            digest: keys.digest,
        }
    });
    Ok(spread)
}
