//! Random numbers that are a pure function of a key and a position.
//!
//! Counter k gives 128 bits, of which positions 2k and 2k + 1 are made.

mod philox;

use std::f64::consts::TAU;

use alchemist_dense::vectorised;
use alchemist_sdk::{Dtype, Error, Result};

use super::block::BlockMut;
use super::libm::function;
use super::loops::map;
use super::number::by_dtype;
use philox::Philox;

/// Counters whose intermediate results are on the stack at once.
const STAGE: usize = 128;

/// From one key to that of the next try. Any odd number that no caller's keys differ by will do.
const RETRY_STEP: u64 = 0x9E37_79B9_7F4A_7C15;

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Distribution {
    /// On [0, 1).
    Uniform,
    /// With mean 0 and variance 1.
    Normal,
    /// From `low` to `high`, both included.
    Integers { low: i64, high: i64 },
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Random {
    distribution: Distribution,
    key: [u64; 2],
    dtype: Dtype,
}

impl Random {
    pub fn new(distribution: Distribution, key: [u64; 2], dtype: Dtype) -> Result<Self> {
        match (distribution, dtype) {
            (Distribution::Integers { low, high }, _) if low > high => Err(Error::input(format!(
                "there are no integers from {low} to {high} to draw"
            ))),
            (Distribution::Integers { .. }, Dtype::Int64)
            | (Distribution::Uniform | Distribution::Normal, Dtype::Float64 | Dtype::Float32) => {
                Ok(Self {
                    distribution,
                    key,
                    dtype,
                })
            }
            _ => Err(Error::input(format!(
                "cannot draw these random numbers as {dtype}: integers are int64, and the rest \
                 float64 or float32"
            ))),
        }
    }

    /// The values at positions `first`, `first + 1` and so on.
    pub fn fill(&self, first: u64, mut out: BlockMut) {
        // Whole pairs go straight to their place.
        let (len, head) = (out.len(), out.len().min(first as usize % 2));
        let tail = head + (len - head) / 2 * 2;
        for single in [0..head, tail..len]
            .into_iter()
            .filter(|range| !range.is_empty())
        {
            let position = first as i64 + single.start as i64;
            self.fill_at(&[position], out.reborrow().slice(single));
        }
        let mut stage = Stage::new(self);
        for start in (head..tail).step_by(2 * STAGE) {
            let counter = (first + start as u64) / 2;
            let pairs = out.reborrow().slice(start..tail.min(start + 2 * STAGE));
            vectorised(
                #[inline(always)]
                || {
                    for (step, place) in stage.counters.iter_mut().enumerate() {
                        *place = counter.wrapping_add(step as u64);
                    }
                },
            );
            stage.draw(pairs);
        }
    }

    /// The values at any `positions`, for twice the work.
    pub fn fill_at(&self, positions: &[i64], mut out: BlockMut) {
        assert!(positions.len() == out.len());
        let (mut stage, mut room) = (Stage::new(self), [0; 2 * STAGE]);
        for (index, positions) in positions.chunks(STAGE).enumerate() {
            let mut pairs = BlockMut::in_words(&mut room, self.dtype, 2 * positions.len());
            map(positions, &mut stage.counters, |at| at as u64 / 2);
            stage.draw(pairs.reborrow());
            let out = out
                .reborrow()
                .slice(index * STAGE..index * STAGE + positions.len());
            by_dtype!(self.dtype, T => {
                let pairs = pairs.values::<T>().as_chunks::<2>().0;
                for ((out, pair), &at) in out.values().iter_mut().zip(pairs).zip(positions) {
                    *out = pair[at as usize % 2];
                }
            })
        }
    }
}

/// A generator with room for its intermediate results.
struct Stage<'r> {
    random: &'r Random,
    philox: Philox,
    counters: [u64; STAGE],
    bits: [[u64; 2]; STAGE],
}

impl<'r> Stage<'r> {
    fn new(random: &'r Random) -> Self {
        Self {
            random,
            philox: Philox::new(random.key[0], random.key[1]),
            counters: [0; STAGE],
            bits: [[0; 2]; STAGE],
        }
    }

    /// Fills `out` with the two values of each of the first counters.
    fn draw(&mut self, out: BlockMut) {
        let count = out.len() / 2;
        self.philox
            .fill(&self.counters[..count], &mut self.bits[..count]);
        let bits = &self.bits[..count];
        match (self.random.distribution, self.random.dtype) {
            (Distribution::Integers { low, high }, _) => self.integers(low, high, out.values()),
            (Distribution::Uniform, Dtype::Float64) => map(bits.as_flattened(), out.values(), unit),
            // Rounding a double could give 1.
            (Distribution::Uniform, _) => map(bits.as_flattened(), out.values(), |bits| {
                (bits >> 40) as i32 as f32 / (1 << 24) as f32
            }),
            (Distribution::Normal, Dtype::Float64) => normal(bits, out.values()),
            (Distribution::Normal, _) => {
                let doubles = &mut [0.0; 2 * STAGE][..2 * count];
                normal(bits, doubles);
                map(doubles, out.values(), |x| x as f32)
            }
        }
    }

    /// Lemire's method ("Fast random integer generation in an interval", 2019). Bits that would
    /// bias the result are drawn again from the same counter, under the next key.
    fn integers(&self, low: i64, high: i64, out: &mut [i64]) {
        let choices = u128::from(high.abs_diff(low)) + 1;
        let biased = ((1 << 64) % choices) as u64;
        let [key, stream] = self.random.key;
        for (index, (out, &bits)) in out.iter_mut().zip(self.bits.as_flattened()).enumerate() {
            let (mut scaled, mut key) = (choices.wrapping_mul(bits.into()), key);
            while (scaled as u64) < biased {
                key = key.wrapping_add(RETRY_STEP);
                let bits = Philox::new(key, stream).at(self.counters[index / 2])[index % 2];
                scaled = choices.wrapping_mul(bits.into());
            }
            *out = low.wrapping_add((scaled >> 64) as i64);
        }
    }
}

/// A multiple of 2⁻⁵² in [0, 1). It is made of bits, since AVX2 cannot convert 64-bit integers.
#[inline(always)]
fn unit(bits: u64) -> f64 {
    f64::from_bits(bits >> 12 | 1_f64.to_bits()) - 1.0
}

/// The Box–Muller transform, which unlike a ziggurat takes the same number of bits every time.
fn normal(bits: &[[u64; 2]], out: &mut [f64]) {
    let mut room = [[0.0; STAGE]; 4];
    let [uniform, radius, cosine, sine] = room.each_mut().map(|part| &mut part[..bits.len()]);
    map(bits, uniform, |bits| 1.0 - unit(bits[0]));
    function!(log(x): f64).map(uniform, sine);
    map(sine, radius, |log| (-2.0 * log).sqrt());
    map(bits, uniform, |bits| TAU * unit(bits[1]));
    function!(cos(x): f64).map(uniform, cosine);
    function!(sin(x): f64).map(uniform, sine);
    vectorised(
        #[inline(always)]
        || {
            let points = radius.iter().zip(&*cosine).zip(&*sine);
            for (out, ((radius, cosine), sine)) in out.as_chunks_mut().0.iter_mut().zip(points) {
                *out = [radius * cosine, radius * sine];
            }
        },
    )
}
