//! Picks a few samples from all ranks, the same on any number of them.
//!
//! A random draw is a race (Efraimidis and Spirakis, 2006): each sample's key is its odds over an
//! exponential number that depends on its position alone, and the largest keys win.

use alchemist_dense::krylov::split_mix;
use alchemist_samples::Sweep;
use alchemist_sdk::{ArrayMut, Buffer, Real, Result};

use super::search::Data;

/// For each sample, its squared distance from the nearest centre, and a whole number.
pub type State<'j> = ArrayMut<'j, f64>;

/// A sample's key, position, weight and whole number.
pub type Pick = [f64; 4];

/// Random numbers, of which any one can be had at once.
#[derive(Clone, Copy)]
pub struct Stream(pub u64);

impl Stream {
    /// Its `i`th number, as the seed of another.
    pub fn fork(self, i: usize) -> Self {
        Self(split_mix(self.0, i as u64 + 1))
    }

    fn exponential(self, i: usize) -> f64 {
        -(((self.fork(i).0 >> 12) as f64 + 0.5) / (1u64 << 52) as f64).ln()
    }
}

impl<'j, T: Real> Data<'_, 'j, T> {
    /// Collective. A state in which all samples are equally far.
    pub fn state(&self) -> Result<State<'j>> {
        let mut state = self.samples.zeros(&[2])?;
        for panel in state.panels_mut() {
            panel?.view_mut().column_mut(0).fill(f64::INFINITY);
        }
        Ok(state)
    }

    /// Collective. The points of up to `count` samples, drawn without replacement with odds of their
    /// weight times their squared distance.
    pub fn draw(
        &self,
        state: &mut State<'j>,
        count: usize,
        stream: Stream,
    ) -> Result<Buffer<'j, f64>> {
        let key = |position: usize, weight: f64, distance: f64| {
            let distance = if distance.is_finite() { distance } else { 1.0 };
            weight * distance / stream.exponential(position)
        };
        self.points_of(&self.top(state, count, &key)?)
    }

    /// Collective. The `count` samples with the largest `key` of their position, weight and squared
    /// distance, in that order. Those with a key of 0 are left out.
    pub fn top(
        &self,
        state: &mut State<'j>,
        count: usize,
        key: &(dyn Fn(usize, f64, f64) -> f64 + Sync),
    ) -> Result<Vec<Pick>> {
        let job = self.samples.job();
        let keep_best = |picks: &mut Vec<Pick>| {
            picks.sort_by(|a, b| b[0].total_cmp(&a[0]).then(a[1].total_cmp(&b[1])));
            picks.truncate(count);
        };
        let mut lanes = vec![(0.0, Vec::new()); self.samples.threads(8 * count)];
        let sweep = Sweep::over(self.samples).writing(state);
        sweep.each(&mut lanes, |(bar, picks), step| {
            for (i, &[distance, tag]) in step.output.as_chunks().0.iter().enumerate() {
                let (position, weight) = (step.position + i, step.weight(i));
                let key = key(position, weight, distance);
                if key > *bar {
                    picks.push([key, position as f64, weight, tag]);
                }
                if picks.len() == 2 * count {
                    keep_best(picks);
                    *bar = picks[count - 1][0];
                }
            }
            Ok(())
        })?;
        let mut own = lanes.into_iter().flat_map(|(_, picks)| picks).collect();
        keep_best(&mut own);
        let mut all = job.buffer(4 * count * job.ranks())?;
        all[4 * count * job.rank()..][..4 * own.len()].copy_from_slice(own.as_flattened());
        job.sum(&mut all)?;
        let mut picks = all
            .as_chunks()
            .0
            .iter()
            .copied()
            .filter(|pick: &Pick| pick[0] > 0.0)
            .collect();
        keep_best(&mut picks);
        Ok(picks)
    }

    /// Collective. Their points, as dense rows on every rank.
    pub fn points_of(&self, picks: &[Pick]) -> Result<Buffer<'j, f64>> {
        let (samples, n) = (self.samples, self.space.features);
        let mut points = samples.job().buffer(picks.len() * n)?;
        let mut scratch = samples.job().buffer(self.space.scratch(samples))?;
        let mut wanted: Vec<_> = picks.iter().map(|pick| pick[1] as usize).zip(0..).collect();
        wanted.sort_unstable();
        samples.each_of(&wanted, |&row: &usize, sample| {
            let read = self.space.read(sample, &mut &mut scratch[..]);
            read.get(0).write(&mut points[row * n..][..n]);
        })?;
        samples.job().sum(&mut points)?;
        Ok(points)
    }
}
