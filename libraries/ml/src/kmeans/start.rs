//! Where the iteration starts. Each way gives fewer than k centres if there are no more to find.

use std::ops::Range;

use alchemist_dense::matrix;
use alchemist_samples::{Samples, Sweep};
use alchemist_sdk::ndarray::ArrayView2;
use alchemist_sdk::{Buffer, Layout, Real, Result};

use super::draw::{State, Stream};
use super::lloyd::{Rules, Stop, part};
use super::points::Centres;
use super::search::Data;
use super::space::Space;

/// Gains that agree to this are a tie, which the first candidate wins on any number of ranks.
const TIE: f64 = 1e-10;
/// Candidates that a round of k-means|| draws for each centre, as its authors advise.
const OVERSAMPLING: usize = 2;
/// Rows that stay in the first-level cache beside the candidates of k-means++.
const ROWS_IN_CACHE: usize = 16;
/// For the clustering of the candidates.
const AMONG_CANDIDATES: Rules = Rules {
    max_iter: 30,
    stop: Stop::Total(0.0),
    relocates: false,
};

impl<'j, T: Real> Data<'_, 'j, T> {
    /// Collective. k samples, drawn by their weights.
    pub fn random(&self, k: usize, stream: Stream) -> Result<Buffer<'j, f64>> {
        self.draw(&mut self.state()?, k, stream)
    }

    /// Collective. Greedy k-means++ (Arthur and Vassilvitskii, 2007): each centre is the best of a
    /// few candidates, which takes a pass over the samples.
    pub fn plus_plus(
        &self,
        k: usize,
        stream: Stream,
        progress: Range<f64>,
    ) -> Result<Buffer<'j, f64>> {
        let (job, n) = (self.samples.job(), self.space.features);
        let (mut state, mut centres) = (self.state()?, job.buffer(k * n)?);
        let trials = 2 + (k as f64).ln() as usize;
        for c in 0..k {
            job.progress(part(&progress, c, k));
            let drawn = self.draw(&mut state, if c == 0 { 1 } else { trials }, stream.fork(c))?;
            if drawn.is_empty() {
                return self.joined(&[&centres[..c * n]]);
            }
            let candidates = Centres::new(&drawn, n);
            let gains = self.try_out(&candidates, &mut state)?;
            let is_better = |best: usize, i: usize| gains[i] > gains[best] * (1.0 + TIE);
            let best =
                (1..gains.len()).fold(0, |best, i| if is_better(best, i) { i } else { best });
            self.adopt(&candidates, best, &mut state)?;
            centres[c * n..][..n].copy_from_slice(candidates.get(best));
        }
        job.note(
            "k-means++",
            3.0 * self.samples.entries() * (k * trials) as f64,
        );
        Ok(centres)
    }

    /// Collective. By how much each candidate would lower the cost. A sample's whole number gets a
    /// bit for each that is nearer than its centre.
    fn try_out(&self, candidates: &Centres, state: &mut State<'j>) -> Result<Buffer<'j, f64>> {
        let (samples, space) = (self.samples, self.space);
        let height = ROWS_IN_CACHE.min(samples.height());
        let sweep = Sweep::over(samples).writing(state).height(height);
        let sweep = sweep.scratch(height * space.scratch(samples));
        sweep.sum(candidates.count(), |mut step| {
            let points = space.read(step.rows, &mut step.scratch);
            for i in 0..step.count() {
                let (weight, least, mut nearer) = (step.weight(i), step.output[2 * i], 0u32);
                for (c, gain) in step.sum.iter_mut().enumerate() {
                    let saved = least - candidates.squared_distance(c, points.get(i));
                    nearer |= u32::from(saved > 0.0) << c;
                    *gain += weight * saved.max(0.0);
                }
                step.output[2 * i + 1] = nearer.into();
            }
            Ok(())
        })
    }

    /// Makes a centre of the candidate `c` of `try_out`. It reads only the samples that gain by it.
    fn adopt(&self, candidates: &Centres, c: usize, state: &mut State<'j>) -> Result<()> {
        let (samples, space) = (self.samples, self.space);
        let sweep = Sweep::over(samples)
            .writing(state)
            .scratch(space.scratch(samples));
        sweep.run(|step| {
            for (i, [least, nearer]) in step.output.as_chunks_mut().0.iter_mut().enumerate() {
                if *nearer as u64 >> c & 1 == 1 {
                    let points = space.read(step.rows.only(i), &mut &mut *step.scratch);
                    *least = candidates.squared_distance(c, points.get(0));
                }
            }
            Ok(())
        })
    }

    /// Collective. k-means|| (Bahmani, Moseley, Vattani, Kumar and Vassilvitskii, 2012): a few
    /// passes draw many candidates, which are then clustered by the weight that is nearest to each.
    /// There are more `rounds` if repeated samples leave too few.
    pub fn parallel(
        &self,
        k: usize,
        rounds: usize,
        stream: Stream,
        progress: Range<f64>,
    ) -> Result<Buffer<'j, f64>> {
        let (job, n) = (self.samples.job(), self.space.features);
        let (mut state, mut candidates) = (self.state()?, job.buffer(0)?);
        let mut weights = job.buffer(0)?;
        for round in 0.. {
            if round > rounds && weights.iter().filter(|&&weight| weight > 0.0).count() >= k {
                break;
            }
            job.progress(part(&progress, round.min(rounds), rounds + 1));
            let count = if round == 0 { 1 } else { OVERSAMPLING * k };
            let drawn = self.draw(&mut state, count, stream.fork(round + 1))?;
            if drawn.is_empty() {
                break;
            }
            let earlier = weights.len();
            weights = self.search(
                &drawn,
                &mut state,
                earlier + drawn.len() / n,
                |found, state, sum| {
                    let distance = found.squared_distance();
                    if distance < state[0] {
                        (state[0], state[1]) = (distance, (earlier + found.centre) as f64);
                    }
                    sum[state[1] as usize] += found.weight;
                },
            )?;
            candidates = self.joined(&[&candidates, &drawn])?;
        }
        drop(state);
        job.note("k-means||", 0.0);

        let array = |shape: &[usize], values: &[f64]| {
            let values = ArrayView2::from_shape((shape[0], values.len() / shape[0]), values);
            matrix::replicated(job, shape, values.expect("it has this size"))
        };
        let rows = array(&[weights.len(), n], &{ candidates })?
            .convert(Layout::rows())
            .shared::<f64>()?
            .untyped();
        let weights = array(&[weights.len()], &weights)?.untyped();
        let few = Data {
            samples: &Samples::<f64>::of(&rows, "cluster")?.weighted(Some(weights))?,
            space: &Space::plain(n, self.space.is_cosine),
        };
        let mut centres = few.plus_plus(k, stream.fork(0), progress.end..progress.end)?;
        few.lloyd(
            &mut centres,
            &mut few.labels()?,
            &AMONG_CANDIDATES,
            progress.end..progress.end,
        )?;
        self.joined(&[&centres])
    }

    pub fn joined(&self, parts: &[&[f64]]) -> Result<Buffer<'j, f64>> {
        let mut all = (self.samples.job()).buffer(parts.iter().map(|part| part.len()).sum())?;
        (all.iter_mut().zip(parts.iter().copied().flatten())).for_each(|(to, &x)| *to = x);
        Ok(all)
    }
}
