//! The nearest centre of each dense point, at the speed of `f32` and with the answer of `f64`.
//!
//! One product in `f32` gives ‖c‖² − 2x·c for a block of points, within a known error. Where that
//! leaves more than one centre in the running, those few are measured exactly.

use std::array::from_fn;

use alchemist_dense::native::blas;
use alchemist_dense::vectorised;
use alchemist_sdk::Result;
use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2, s};

use super::points::{Centres, squared_distance, sum_of_squares};

/// Points whose scores are searched together, in registers.
pub const TILE: usize = 16;

/// Distances that agree to this are a tie, which the first centre wins. Centres differ in their
/// last digits from one number of ranks to another, and labels should not.
const TIE: f64 = 1e-13;
/// Covers what is lost to underflow in `f32`, where coordinates are near 1 at most.
const UNDERFLOW: f32 = 1e-30;
/// The most centres from which the pivot is taken.
const PIVOT_SAMPLE: usize = 31;

pub struct Screen<'a> {
    /// What points and centres count from, since the error grows with their lengths: the median of
    /// the centres, which a far one does not drag.
    pivot: Vec<f64>,
    /// −2c, row after row.
    doubled: &'a [f32],
    /// ‖c‖², less its share of the error.
    floors: Vec<f32>,
    /// The error of a score, over ‖x‖² + ‖c‖².
    error: f32,
}

impl<'a> Screen<'a> {
    /// `table` is as long as the centres.
    pub fn new(centres: &Centres, table: &'a mut [f32]) -> Self {
        let (k, n) = (centres.count(), centres.n);
        let mut column = Vec::new();
        let median = |j: usize| {
            column.clear();
            let sample = (0..k).step_by(k.div_ceil(PIVOT_SAMPLE));
            column.extend(sample.map(|c| centres.get(c)[j]));
            let middle = column.len() / 2;
            *column.select_nth_unstable_by(middle, f64::total_cmp).1
        };
        let pivot: Vec<f64> = (0..n).map(median).collect();
        // A roundoff for each term; beyond a few hundred, BLAS sums in blocks.
        let roundoffs = (n as f32).min(32.0 * (n as f32).sqrt()) + 16.0;
        let error = roundoffs * f32::EPSILON / 2.0;
        let mut floors = Vec::with_capacity(k);
        for (centre, row) in centres.values.chunks(n).zip(table.chunks_mut(n)) {
            for ((to, x), pivot) in row.iter_mut().zip(centre).zip(&pivot) {
                *to = (2.0 * (pivot - x)) as f32;
            }
            floors.push(squared_distance(centre, &pivot) as f32 * (1.0 - error));
        }
        Self {
            pivot,
            doubled: table,
            floors,
            error,
        }
    }

    /// The `f64` of scratch that `label` needs for `count` points.
    pub fn scratch(count: usize, k: usize, n: usize) -> usize {
        ((n + 1) * count + k * count.next_multiple_of(TILE)).div_ceil(2)
    }

    pub fn label(
        &self,
        centres: &Centres,
        points: &[f64],
        labels: &mut [u32],
        scratch: &mut [f64],
    ) -> Result<()> {
        let (k, n, count) = (centres.count(), centres.n, labels.len());
        // SAFETY: every pattern of bits is an `f32`, and is an `f64` again.
        let mut scratch = unsafe { scratch.align_to_mut::<f32>() }.1;
        let stride = count.next_multiple_of(TILE);
        let [narrow, scores, lengths] = [n * count, k * stride, count]
            .map(|length| scratch.split_off_mut(..length).expect("there is room"));
        vectorised(
            #[inline(always)]
            || {
                let rows = points.chunks_exact(n).zip(narrow.chunks_exact_mut(n));
                for ((point, row), length) in rows.zip(&mut *lengths) {
                    for ((to, x), pivot) in row.iter_mut().zip(point).zip(&self.pivot) {
                        *to = (x - pivot) as f32;
                    }
                    *length = sum_of_squares(row, row, |x, _| x);
                }
                for (scores, &floor) in scores.chunks_exact_mut(stride).zip(&self.floors) {
                    scores.fill(floor);
                }
            },
        );
        // A centre's scores lie together, so that the search runs on several points at once.
        let doubled = ArrayView2::from_shape((k, n), self.doubled).expect("it has this size");
        let narrow = ArrayView2::from_shape((count, n), &*narrow).expect("it has this size");
        let all = ArrayViewMut2::from_shape((k, stride), &mut *scores).expect("it has this size");
        let used = all.slice_move(s![.., ..count]);
        blas::gemm(1.0, doubled, narrow.t(), 1.0, used)?;
        for first in (0..count).step_by(TILE) {
            let (nearest, best, second) = vectorised(
                #[inline(always)]
                || two_least(&scores[first..], stride),
            );
            for (i, at) in (first..count).zip(0..TILE) {
                labels[i] = nearest[at];
                let size = lengths[i] + self.floors[nearest[at] as usize];
                let reach = best[at] + (2.25 * self.error * size + UNDERFLOW);
                if second[at] <= reach {
                    let rivals = (0..k).filter(|c| scores[c * stride + i] <= reach);
                    labels[i] = nearest_of(rivals, centres, &points[i * n..][..n]);
                }
            }
        }
        Ok(())
    }
}

/// For a tile of points: the centre with the least score, that score, and the next.
#[inline(always)]
fn two_least(scores: &[f32], stride: usize) -> ([u32; TILE], [f32; TILE], [f32; TILE]) {
    let (mut nearest, mut best, mut second) =
        ([0; TILE], [f32::INFINITY; TILE], [f32::INFINITY; TILE]);
    for (c, scores) in scores.chunks(stride).enumerate() {
        let scores: &[f32; TILE] = scores.first_chunk().expect("the stride is whole tiles");
        // Whole arrays are replaced, since stores to single elements become slow masked ones.
        let wins = |i: usize| scores[i] < best[i];
        let losers: [f32; TILE] = from_fn(|i| {
            if scores[i] > best[i] {
                scores[i]
            } else {
                best[i]
            }
        });
        nearest = from_fn(|i| if wins(i) { c as u32 } else { nearest[i] });
        second = from_fn(|i| {
            if losers[i] < second[i] {
                losers[i]
            } else {
                second[i]
            }
        });
        best = from_fn(|i| if wins(i) { scores[i] } else { best[i] });
    }
    (nearest, best, second)
}

fn nearest_of(rivals: impl Iterator<Item = usize>, centres: &Centres, point: &[f64]) -> u32 {
    let (mut least, mut nearest) = (f64::INFINITY, 0);
    for c in rivals {
        let distance = squared_distance(point, centres.get(c));
        if distance < least * (1.0 - TIE) {
            (least, nearest) = (distance, c as u32);
        }
    }
    nearest
}
