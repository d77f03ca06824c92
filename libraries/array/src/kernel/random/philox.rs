//! Philox4x32-10, of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3"
//! (2011): a keyed bijection of 128-bit counters.

use crate::kernel::vector::vectorised;

const ROUNDS: usize = 10;
const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];
const LOW: u64 = u32::MAX as u64;

#[derive(Clone, Copy)]
pub struct Philox {
    round_keys: [[u64; 2]; ROUNDS],
    /// The upper half of every counter.
    stream: u64,
}

impl Philox {
    pub fn new(key: u64, stream: u64) -> Self {
        let halves = [key as u32, (key >> 32) as u32];
        let round_keys = std::array::from_fn(|round| {
            [0, 1].map(|k| {
                halves[k]
                    .wrapping_add(KEY_STEPS[k].wrapping_mul(round as u32))
                    .into()
            })
        });
        Self { round_keys, stream }
    }

    /// Each 32-bit word sits in 64 bits, whose upper half is ignored. That is the form in which
    /// vector units multiply, so a loop of these needs no shuffles.
    #[inline(always)]
    pub fn at(&self, counter: u64) -> [u64; 2] {
        let mut x = [counter, counter >> 32, self.stream, self.stream >> 32];
        for key in &self.round_keys {
            let first = (x[0] & LOW).wrapping_mul(MULTIPLIERS[0]);
            let second = (x[2] & LOW).wrapping_mul(MULTIPLIERS[1]);
            x = [
                (second >> 32) ^ (x[1] ^ key[0]),
                second,
                (first >> 32) ^ (x[3] ^ key[1]),
                first,
            ];
        }
        [x[0] & LOW | x[1] << 32, x[2] & LOW | x[3] << 32]
    }

    pub fn fill(&self, counters: &[u64], out: &mut [[u64; 2]]) {
        vectorised(
            #[inline(always)]
            || {
                let this = *self;
                for (out, &counter) in out.iter_mut().zip(counters) {
                    *out = this.at(counter);
                }
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::Philox;

    /// The known answers that come with the authors' Random123, as counter, key and result.
    #[rustfmt::skip]
    const KNOWN: [([u32; 4], [u32; 2], [u32; 4]); 3] = [
        ([0; 4], [0; 2], [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]),
        ([u32::MAX; 4], [u32::MAX; 2], [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]),
        (
            [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
            [0xa4093822, 0x299f31d0],
            [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
        ),
    ];

    #[test]
    fn gives_the_published_answers_in_every_lane() {
        let join = |words: &[u32]| u64::from(words[0]) | u64::from(words[1]) << 32;
        for (counter, key, result) in KNOWN {
            let philox = Philox::new(join(&key), join(&counter[2..]));
            let expected = [join(&result), join(&result[2..])];
            let mut out = [[0; 2]; 37];
            philox.fill(&[join(&counter); 37], &mut out);
            assert_eq!(out, [expected; 37]);
            assert_eq!(philox.at(join(&counter)), expected);
        }
    }
}
