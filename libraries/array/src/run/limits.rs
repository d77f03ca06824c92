//! How much memory the parts of a pass may take. All ranks agree on it.

use alchemist_sdk::{Job, Result};

#[derive(Clone, Copy)]
pub struct Limits {
    /// The least free memory of any rank, when the call began.
    pub room: usize,
    pub spills: bool,
    /// The most of any rank.
    pub threads: usize,
    /// Bytes that a rank fetches at a time. Every other rank may ask it for as many.
    pub batch: usize,
    /// Bytes of one thread's registers.
    pub registers: usize,
    /// Words of one thread's states of reductions.
    pub states: usize,
}

impl Limits {
    /// Collective.
    pub fn new(job: &Job) -> Result<Self> {
        let (free, threads) = (job.memory_free().min(1 << 60), job.threads() as i64);
        // Memory that others free meanwhile must not pass for a disk.
        let spills = job.array_room() > job.memory_free().max(free);
        let mut least = [free as i64, -i64::from(spills), -threads];
        job.min(&mut least)?;
        let (room, threads) = (least[0] as usize, -least[2] as usize);
        // Powers of two, so that the order of a sum seldom depends on what else is in memory.
        let part =
            |most: usize, each: usize| most.min(1 << (room / 16 / each).max(1 << 14).ilog2());
        Ok(Self {
            room,
            threads,
            spills: least[1] < 0,
            batch: part((4 << 20).min((16 << 20) / job.ranks()), job.ranks()),
            registers: part((4 << 20).min((32 << 20) / threads), threads),
            states: part(1 << 20, threads) / 8,
        })
    }
}
