//! Finds which of some ranges of integers holds each of many numbers.

use alchemist_sdk::{Array, Element, Layout, Result};

use super::place;

/// The most entries of a guide. It stays in the first cache, and few of them hold a range's start.
const GUIDE: u64 = 2048;

/// Cuts the integers into ranges, each with an owner.
pub struct Owners {
    /// Ascending. The first range, which is not listed, also has all below it.
    starts: Vec<i64>,
    owners: Vec<usize>,
    /// How many starts lie below each multiple of `1 << shift` from `base` on. A binary search of
    /// them all took several times as long.
    guide: Vec<u32>,
    base: i64,
    shift: u32,
}

impl Owners {
    /// From each range's start and owner, ascending.
    pub fn new(ranges: impl IntoIterator<Item = (i64, usize)>) -> Self {
        let (mut starts, mut owners): (Vec<_>, Vec<_>) = ranges.into_iter().unzip();
        if starts.is_empty() {
            (starts, owners) = (vec![0], vec![0]);
        }
        let (span, base) = (
            starts[0].abs_diff(starts[starts.len() - 1]),
            starts.remove(0),
        );
        let shift = u64::BITS - (span / GUIDE).leading_zeros();
        let below = |step| starts.partition_point(|start| start.abs_diff(base) >> shift < step);
        let guide = (0..(span >> shift) + 3)
            .map(|step| below(step) as u32)
            .collect();
        Self {
            starts,
            owners,
            guide,
            base,
            shift,
        }
    }

    /// Collective. The ranks that hold the cells of `a`, of which a row has `per_row`.
    pub fn of_cells<T: Element>(a: &Array<T>, per_row: usize) -> Result<Self> {
        // Without the absent rows, there are few runs.
        let stored = a.convert(Layout::rows()).sparse(a.is_sparse());
        let runs = place::runs(&*stored.stored_rows(true).shared::<T>()?)?;
        let start = |run: &place::Run| Ok((a.positions(run.local_row)?.start * per_row) as i64);
        let own = runs.iter().map(start).collect::<Result<Vec<_>>>()?;
        let mut ranges = Vec::new();
        for (rank, starts) in place::gather(a.job(), &own)?.into_iter().enumerate() {
            ranges.extend(starts.into_iter().map(|start| (start, rank)));
        }
        ranges.sort_unstable();
        Ok(Self::new(ranges))
    }

    #[inline]
    pub fn of(&self, number: i64) -> usize {
        self.owners[self.range_of(number)]
    }

    #[inline]
    fn range_of(&self, number: i64) -> usize {
        let step = (number.max(self.base).wrapping_sub(self.base) as u64 >> self.shift) as usize;
        let step = step.min(self.guide.len() - 2);
        let (first, end) = (self.guide[step] as usize, self.guide[step + 1] as usize);
        first + self.starts[first..end].partition_point(|&start| start <= number)
    }

    /// Whether `numbers` all lie in one of `owner`'s ranges.
    pub fn all_with(&self, owner: usize, numbers: &[i64]) -> bool {
        let [first, last] = extremes(numbers).map(|number| self.range_of(number));
        first == last && self.owners[first] == owner
    }
}

/// The least and the greatest.
pub fn extremes(numbers: &[i64]) -> [i64; 2] {
    let widened = |[least, most]: [i64; 2], &n: &i64| [least.min(n), most.max(n)];
    numbers.iter().fold([i64::MAX, i64::MIN], widened)
}
