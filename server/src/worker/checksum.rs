//! The checksum by which a client knows that a source still gives the same array.
//!
//! Each kind of datum is one stream in row order. The CRCs of a stream's parts combine into that of
//! the whole, so the result does not depend on the ranks or on how the rows came.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use crc32fast::Hasher;
use sha2::{Digest, Sha256};

use super::stretch::{Stretch, map_of, stretches};
use crate::error::Result;
use crate::store::{Account, Array, KeyType, plain};
use crate::team::Team;

/// The values, the columns and the row lengths of sparse rows, the positions, and the keys' words
/// and text.
const STREAMS: usize = 6;

/// Of each stream, the CRC and the length.
type Sums = [[u64; 2]; STREAMS];

/// Collective.
pub fn checksum(team: &Team, account: &Account, array: &Array) -> Result<String> {
    let mut parts = Vec::new();
    for stretch in stretches(array, team.rank()) {
        if known_crc(array, stretch).is_some() {
            parts.push(stretch);
        } else {
            let cut = stretch.cut(account, array, account.panel_bytes())?;
            parts.extend(cut.into_iter().map(|(part, _)| part));
        }
    }
    let own = sum_all(account, array, &parts, team.threads())?;
    let words = own.iter().flat_map(|(stored, sums)| {
        let sums = sums.as_flattened().iter().copied();
        [*stored].into_iter().chain(sums)
    });
    let all = team.gather(words)?.concat();
    let mut all: Vec<_> = all.chunks(1 + 2 * STREAMS).collect();
    all.sort_unstable_by_key(|part| part[0]);
    let mut streams: [Hasher; STREAMS] = Default::default();
    for part in all {
        for (stream, &[crc, bytes]) in streams.iter_mut().zip(part[1..].as_chunks().0) {
            stream.combine(&Hasher::new_with_initial_len(crc as u32, bytes));
        }
    }
    let keys = map_of(array).keys.as_ref().map(|keys| &keys.spec);
    let facts = (array.dtype, &array.shape, array.entries, keys);
    let text = serde_json::to_vec(&(facts, streams.map(Hasher::finalize)));
    Ok(hex::encode(
        &Sha256::digest(text.expect("it has no map"))[..16],
    ))
}

/// Each part's sums, with the number of its first row.
fn sum_all(
    account: &Account,
    array: &Array,
    parts: &[Stretch],
    threads: usize,
) -> Result<Vec<(u64, Sums)>> {
    let next = AtomicUsize::new(0);
    let work = || -> Result<Vec<_>> {
        std::iter::from_fn(|| parts.get(next.fetch_add(1, Relaxed)))
            .map(|&part| Ok((part.stored, sum(account, array, part)?)))
            .collect()
    };
    thread::scope(|scope| {
        // This thread does what a refused one would have.
        let helpers: Vec<_> = (1..threads.min(parts.len()))
            .flat_map(|_| thread::Builder::new().spawn_scoped(scope, work))
            .collect();
        let mut all = work()?;
        for helper in helpers {
            all.extend(helper.join().expect("summing does not panic")?);
        }
        Ok(all)
    })
}

/// That of a dense panel which was summed as it came in.
fn known_crc(array: &Array, part: Stretch) -> Option<u32> {
    let (panel, _) = array.panels.at(part.local);
    panel.buffer.crc.filter(|_| panel.rows == part.rows)
}

fn sum(account: &Account, array: &Array, part: Stretch) -> Result<Sums> {
    let (mut sums, map) = (Sums::default(), map_of(array));
    if let Some(crc) = known_crc(array, part) {
        sums[0] = [crc.into(), part.rows * array.row_bytes()];
    } else {
        part.read(account, array, |contents| {
            sums[0] = of_bytes(contents.values);
            sums[1] = of_bytes(contents.columns);
            sums[2] = of_words(contents.starts.windows(2).map(|row| row[1] - row[0]));
        })?;
    }
    if !map.is_full() {
        sums[3] = of_words(part.positions(array));
    }
    if let Some(keys) = &map.keys {
        let (words, text) = keys.local.parts();
        let (first, end) = (part.local as usize, part.locals().end as usize);
        if keys.spec.key_type == KeyType::Int64 {
            sums[4] = of_bytes(plain::bytes(&words[first..end]));
        } else {
            let start_of = |row: usize| row.checked_sub(1).map_or(0, |i| words[i] as usize);
            sums[4] = of_words((first..end).map(|i| (start_of(i + 1) - start_of(i)) as u64));
            sums[5] = of_bytes(&text[start_of(first)..start_of(end)]);
        }
    }
    Ok(sums)
}

fn of_bytes(bytes: &[u8]) -> [u64; 2] {
    [crc32fast::hash(bytes).into(), bytes.len() as u64]
}

fn of_words(mut words: impl Iterator<Item = u64>) -> [u64; 2] {
    let (mut crc, mut bytes, mut batch) = (Hasher::new(), 0, Vec::new());
    loop {
        batch.clear();
        batch.extend(words.by_ref().take(2048));
        if batch.is_empty() {
            return [crc.finalize().into(), bytes];
        }
        crc.update(plain::bytes(&batch));
        bytes += 8 * batch.len() as u64;
    }
}
