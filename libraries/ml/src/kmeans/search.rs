//! A pass that finds each sample's nearest centre: 2k flops an entry.

use alchemist_samples::{Samples, Sweep};
use alchemist_sdk::{ArrayMut, Buffer, Element, Real, Result};

use super::points::{Centres, Point, Points, squared_length};
use super::screen::{Screen, TILE};
use super::space::Space;

/// The `f64` of scratch in a step, which should stay in a second-level cache beside the centres.
const STEP_SCRATCH: usize = 1 << 15;
/// With fewer rows in a step, BLAS spends its time on copying the centres.
const FEWEST_ROWS: usize = 48;
const MOST_ROWS: usize = 1024;
/// Sparse scores that agree to this, over the squared lengths, are a tie. The first centre wins.
const TIE: f64 = 64.0 * f64::EPSILON;

/// The samples of a fit, and their coordinates.
pub struct Data<'a, 'j, T> {
    pub samples: &'a Samples<'j, T>,
    pub space: &'a Space,
}

/// A sample, and its nearest centre.
pub struct Found<'a> {
    pub point: Point<'a>,
    pub weight: f64,
    pub centre: usize,
    centres: &'a Centres<'a>,
}

impl Found<'_> {
    pub fn squared_distance(&self) -> f64 {
        self.centres.squared_distance(self.centre, self.point)
    }
}

impl<'j, T: Real> Data<'_, 'j, T> {
    /// Collective. Has `visit` write each sample's row of `output`, and add to a sum of `length`.
    pub fn search<U: Element>(
        &self,
        centres: &[f64],
        output: &mut ArrayMut<'j, U>,
        length: usize,
        visit: impl Fn(Found, &mut [U], &mut [f64]) + Sync,
    ) -> Result<Buffer<'j, f64>> {
        let Self { samples, space } = *self;
        let (job, centres) = (samples.job(), Centres::new(centres, space.features));
        let (k, n, width) = (centres.count(), centres.n, output.info().columns);
        let (mut narrow, mut transposed);
        let (finder, scratch) = if samples.is_sparse() {
            transposed = job.buffer(n * k)?;
            for (j, row) in transposed.chunks_mut(k).enumerate() {
                (row.iter_mut().enumerate()).for_each(|(c, to)| *to = centres.get(c)[j]);
            }
            (Finder::Sparse(&transposed), 0)
        } else {
            narrow = job.buffer(n * k)?;
            let screen = Screen::new(&centres, &mut narrow);
            (
                Finder::Dense(screen),
                n + Screen::scratch(TILE, k, n) / TILE,
            )
        };
        let height = (STEP_SCRATCH / scratch.max(1)).clamp(FEWEST_ROWS, MOST_ROWS);
        // Scratch for very wide samples takes about as much room as the centres do.
        let most = samples.height().max(k).min(samples.x.info().local_rows);
        let height = height.next_multiple_of(TILE).min(most);
        let scratch = usize::from(scratch > 0) * (height * n + Screen::scratch(height, k, n));
        job.note("nearest centres", 2.0 * samples.entries() * k as f64);
        let sweep = Sweep::over(samples).writing(output).effort(k);
        sweep
            .height(height)
            .scratch(scratch)
            .sum(length, |mut step| {
                let points = space.read(step.rows, &mut step.scratch);
                let mut labels = vec![0; step.count()];
                finder.label(&centres, &points, &mut labels, step.scratch)?;
                for (i, &label) in labels.iter().enumerate() {
                    let (point, centre) = (points.get(i), label as usize);
                    let found = Found {
                        point,
                        weight: step.weight(i),
                        centre,
                        centres: &centres,
                    };
                    visit(found, &mut step.output[i * width..][..width], step.sum);
                }
                Ok(())
            })
    }
}

enum Finder<'a> {
    Dense(Screen<'a>),
    /// The centres, with a row for each feature.
    Sparse(&'a [f64]),
}

impl Finder<'_> {
    fn label(
        &self,
        centres: &Centres,
        points: &Points,
        labels: &mut [u32],
        scratch: &mut [f64],
    ) -> Result<()> {
        let transposed = match (self, points) {
            (Self::Dense(screen), Points::Dense { values, .. }) => {
                return screen.label(centres, values, labels, scratch);
            }
            (Self::Sparse(transposed), _) => transposed,
            _ => unreachable!("the finder suits the samples"),
        };
        let (k, mut scores) = (centres.count(), centres.lengths.clone());
        for (i, label) in labels.iter_mut().enumerate() {
            let Point::Sparse(columns, values) = points.get(i) else {
                unreachable!("the finder suits the samples");
            };
            scores.copy_from_slice(&centres.lengths);
            for (&j, x) in columns.iter().zip(values) {
                let terms = scores.iter_mut().zip(&transposed[j * k..]);
                terms.for_each(|(score, c)| *score -= 2.0 * x * c);
            }
            let (length, mut bar) = (squared_length(values), f64::INFINITY);
            for (c, &score) in scores.iter().enumerate() {
                if score < bar {
                    (bar, *label) = (score - TIE * (length + centres.lengths[c]), c as u32);
                }
            }
        }
        Ok(())
    }
}
