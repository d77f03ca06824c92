//! Philox4x32-10, of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3"
//! (2011): a keyed bijection of 128-bit counters.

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
    /// vector units multiply.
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
        #[cfg(target_arch = "x86_64")]
        let (counters, out) = if crate::kernel::processor::has_avx2() {
            // SAFETY: the processor has the features that the function was compiled for.
            let done = unsafe { self.fill_avx2(counters, out) };
            (&counters[done..], &mut out[done..])
        } else {
            (counters, out)
        };
        for (out, &counter) in out.iter_mut().zip(counters) {
            *out = self.at(counter);
        }
    }

    /// As `at`, on whole groups of counters. Returns how many counters that was.
    ///
    /// The compiler's own vector loop takes one register of counters at a time, and so waits on
    /// each product. This takes two; more would not fit in the registers.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn fill_avx2(&self, counters: &[u64], out: &mut [[u64; 2]]) -> usize {
        use std::arch::x86_64::*;
        const GROUP: usize = 8;

        let splat = |word: u64| _mm256_set1_epi64x(word as i64);
        let high = |x| _mm256_shuffle_epi32::<0b11_11_01_01>(x);
        let xor = |a, b, c| _mm256_xor_si256(a, _mm256_xor_si256(b, c));
        let join =
            |low, high| _mm256_blend_epi32::<0b1010_1010>(low, _mm256_slli_epi64::<32>(high));
        let (multipliers, stream) = (
            [splat(MULTIPLIERS[0]), splat(MULTIPLIERS[1])],
            splat(self.stream),
        );
        let round = |x: [__m256i; 4], key: [u64; 2]| {
            let first = _mm256_mul_epu32(x[0], multipliers[0]);
            let second = _mm256_mul_epu32(x[2], multipliers[1]);
            [
                xor(high(second), x[1], splat(key[0])),
                second,
                xor(high(first), x[3], splat(key[1])),
                first,
            ]
        };
        let groups = counters.as_chunks::<GROUP>().0;
        for (out, counters) in out.as_chunks_mut::<GROUP>().0.iter_mut().zip(groups) {
            let mut states = [[stream, stream, stream, high(stream)]; GROUP / 4];
            for (x, four) in states.iter_mut().zip(counters.as_chunks::<4>().0) {
                // SAFETY: four words fill a register.
                let four = unsafe { _mm256_loadu_si256(four.as_ptr().cast()) };
                // The unpacking below swaps the middle two back.
                x[0] = _mm256_permute4x64_epi64::<0b11_01_10_00>(four);
                x[1] = high(x[0]);
            }
            // Written out, the rounds need no moves between registers.
            macro_rules! rounds {
                ($($number:literal)*) => {$(
                    let key = self.round_keys[$number];
                    states = [round(states[0], key), round(states[1], key)];
                )*};
            }
            rounds!(0 1 2 3 4 5 6 7 8 9);
            for (x, four) in states.iter().zip(out.as_chunks_mut::<4>().0) {
                let (a, b) = (join(x[0], x[1]), join(x[2], x[3]));
                let pairs = [_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)];
                // SAFETY: both types are 64 plain bytes.
                *four = unsafe { std::mem::transmute::<[__m256i; 2], [[u64; 2]; 4]>(pairs) };
            }
        }
        groups.len() * GROUP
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
        }
    }

    #[test]
    fn vector_lanes_keep_their_order() {
        let philox = Philox::new(u64::MAX / 3, u64::MAX / 7);
        let counters: [u64; 37] = std::array::from_fn(|k| (1 << 32) - 20 + k as u64);
        let mut out = [[0; 2]; 37];
        philox.fill(&counters, &mut out);
        assert_eq!(out, counters.map(|counter| philox.at(counter)));
    }
}
