//! Sample sort of a vector.
//!
//! A random sample gives splitters, which cut the keys into buckets of about equal size. Each
//! bucket goes to one rank, which sorts it. A splitter has a position as well as a key, so equal
//! values are shared out like any others. A rank whose share exceeds its memory gets several
//! buckets, one in each pass over the input.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use alchemist_sdk::{Array, Layout, Part, Result};

use super::key::{Keyed, Order};
use super::records::{self, pair};
use crate::eager::post::{Mail, Rounds, Route};
use crate::eager::{flat, place};

/// With this many samples for each, buckets differ by about 3%.
const SAMPLES: usize = 1024;
/// Beyond this, the budget is too small, and the first bucket is refused.
const MOST_PASSES: usize = 256;

/// Collective. The values, sorted.
pub fn values<'j, T: Keyed>(a: &Array<'j>, order: Order) -> Result<Array<'j, T>> {
    sort::<T, T, 1>(a, order)
}

/// Collective. The sorted records of `N` words, decoded.
pub fn sort<'j, T: Keyed, U: Keyed, const N: usize>(
    a: &Array<'j>,
    order: Order,
) -> Result<Array<'j, U>> {
    let (job, a) = (a.job(), place::in_rank_order::<T>(a)?);
    let first = place::range(&a)?.start;
    let read = |start: usize, to: &mut [[i64; N]]| {
        flat::walk(&a, start..start + to.len(), &mut |at, values| {
            records::encode(order, values, first + at, &mut to[at - start..]);
            Ok(())
        })
    };
    let passes = passes(&a, 8 * N, size_of::<U>())?;
    let splitters = splitters(&a, order, N == 1, job.ranks() * passes)?;
    let bucket = |key: i64, local: usize| {
        let own = pair(key, (first + local) as i64);
        splitters.partition_point(|&splitter| splitter <= own)
    };
    let mut sizes = vec![0; job.ranks() * passes];
    if splitters.is_empty() {
        sizes[0] = a.info().local_rows as i64;
    } else {
        flat::walk(&a, flat::all(&a), &mut |at, values| {
            for (&value, local) in values.iter().zip(at..) {
                sizes[bucket(order.key(value, N == 1), local)] += 1;
            }
            Ok(())
        })?;
    }
    job.sum(&mut sizes)?;
    let sizes = &sizes[job.rank() * passes..][..passes];
    let rows = place::blocks(job, sizes.iter().sum::<i64>() as usize)?;
    let mut sorted = job.zeros(&a.info().shape, Layout::rows_of(&rows))?;
    let mut held = job.buffer(N * sizes.iter().fold(0, |most, &size| most.max(size as usize)))?;

    let mut written = 0;
    for (pass, &size) in sizes.iter().enumerate() {
        let mut held = held[..N * size as usize].as_chunks_mut::<N>().0;
        if splitters.is_empty() && job.ranks() == 1 {
            read(0, held)?;
        } else {
            let ranks: Vec<_> = (0..job.ranks() * passes)
                .map(|bucket| {
                    if bucket % passes == pass {
                        bucket / passes
                    } else {
                        job.ranks()
                    }
                })
                .collect();
            deal(&a, &read, |key, local| ranks[bucket(key, local)], held)?;
        }
        let length = held.len();
        records::sort(job, held, length)?;
        flat::walk_mut(&mut sorted, written..written + length, &mut |_, to| {
            records::decode(
                order,
                held.split_off_mut(..to.len()).expect("they match"),
                to,
            );
            Ok(())
        })?;
        written += length;
        job.progress((pass + 1) as f64 / passes as f64);
    }
    Ok(sorted.freeze())
}

/// Collective. How many buckets a rank needs, for records and results of so many bytes.
fn passes<T>(a: &Part<T>, record: usize, result: usize) -> Result<usize> {
    let (job, share) = (a.job(), a.info().rows.div_ceil(a.job().ranks()));
    let beside_result = (job.array_room() as usize).saturating_sub(share * result);
    let room = (job.memory_free() as usize).min(beside_result) / 2;
    let mut passes = [(share * record).div_ceil(room.max(1)).clamp(1, MOST_PASSES) as i64];
    job.max(&mut passes)?;
    Ok(passes[0] as usize)
}

/// Collective. Where each bucket but the first starts. There are none if `a` is empty.
fn splitters<T: Keyed>(
    a: &Part<T>,
    order: Order,
    exact: bool,
    buckets: usize,
) -> Result<Vec<i128>> {
    if buckets == 1 || a.info().rows == 0 {
        return Ok(Vec::new());
    }
    let (first, stride) = (
        place::range(a)?.start,
        (a.info().rows / (SAMPLES * buckets)).max(1),
    );
    let (mut own, random) = (Vec::new(), BuildHasherDefault::<DefaultHasher>::new());
    flat::walk(a, flat::all(a), &mut |at, values| {
        let positions = first + at..first + at + values.len();
        // One of every `stride`, at a random place, since the values may be periodic.
        let picks = (positions.start / stride..positions.end.div_ceil(stride))
            .map(|step| step * stride + random.hash_one(step) as usize % stride);
        for pick in picks.filter(|pick| positions.contains(pick)) {
            own.extend([
                order.key(values[pick - positions.start], exact),
                pick as i64,
            ]);
        }
        Ok(())
    })?;
    let all = place::gather(a.job(), &own)?.concat();
    let mut all: Vec<_> = all
        .chunks(2)
        .map(|sample| pair(sample[0], sample[1]))
        .collect();
    all.sort_unstable();
    Ok((1..buckets)
        .map(|bucket| all[bucket * all.len() / buckets])
        .collect())
}

type Read<'a, const N: usize> = &'a dyn Fn(usize, &mut [[i64; N]]) -> Result<()>;

/// Collective. Sends each local record to the rank that its key and local number give, if there is
/// such a rank. Those that come here fill `held`.
fn deal<T, const N: usize>(
    a: &Part<T>,
    read: Read<N>,
    rank: impl Fn(i64, usize) -> usize,
    held: &mut [[i64; N]],
) -> Result<()> {
    let (job, mut held) = (a.job(), held.as_flattened_mut());
    let rounds = Rounds::new(job, a.info().local_rows, 8 * N, false)?;
    let mut words = job.buffer(N * rounds.each)?;
    let (mut route, mut mail) = (Route::new(job, job.ranks())?, Mail::new(job)?);
    for round in rounds.iter() {
        let records = &mut words.as_chunks_mut::<N>().0[..round.len()];
        read(round.start, records)?;
        route.plan((records.iter().zip(round)).map(|(record, local)| rank(record[0], local)))?;
        let length = N * route.send(&words, N, &mut mail)?.iter().sum::<usize>();
        let to = held.split_off_mut(..length).expect("they were counted");
        to.copy_from_slice(&mail.incoming[..length]);
    }
    Ok(())
}
