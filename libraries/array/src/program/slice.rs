//! Evenly spaced indices.

use std::ops::Range;

/// `count` indices, `step` apart. The step is never 0.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Slice {
    pub start: usize,
    pub step: isize,
    pub count: usize,
}

impl From<Range<usize>> for Slice {
    fn from(range: Range<usize>) -> Self {
        Self {
            start: range.start,
            step: 1,
            count: range.len(),
        }
    }
}

impl Slice {
    /// The step of a lone index is 1, so that equal slices compare equal.
    pub fn new(start: usize, step: isize, count: usize) -> Self {
        let step = if count > 1 { step } else { 1 };
        Self { start, step, count }
    }

    pub fn at(self, k: usize) -> usize {
        (self.start as isize + self.step * k as isize) as usize
    }

    /// The inverse of [`Self::at`].
    pub fn place_of(self, index: usize) -> usize {
        match self.step {
            1 => index - self.start,
            step => ((index as isize - self.start as isize) / step) as usize,
        }
    }

    /// From the least index to beyond the greatest. There must be one.
    pub fn bounds(self) -> Range<usize> {
        let last = self.at(self.count - 1);
        self.start.min(last)..self.start.max(last) + 1
    }

    /// The indices at these places. It keeps the step, even for one index.
    pub fn part(self, places: Range<usize>) -> Self {
        let count = places.len();
        let start = if count > 0 { self.at(places.start) } else { 0 };
        Self {
            start,
            count,
            ..self
        }
    }

    /// The indices at the places that `places` lists.
    pub fn pick(self, places: Self) -> Self {
        let step = self.step.saturating_mul(places.step);
        Self::new(self.at(places.start), step, places.count)
    }

    /// The places of the indices that lie in `range`.
    pub fn within(self, range: &Range<usize>) -> Range<usize> {
        let before = |distance: usize| match self.step.unsigned_abs() {
            1 => distance.min(self.count),
            step => distance.div_ceil(step).min(self.count),
        };
        let (first, end) = match self.step > 0 {
            true => (
                range.start.saturating_sub(self.start),
                range.end.saturating_sub(self.start),
            ),
            false => (
                (self.start + 1).saturating_sub(range.end),
                (self.start + 1).saturating_sub(range.start),
            ),
        };
        before(first)..before(end.max(first))
    }

    /// The places of the indices that `other` has too, if there are any. Neither is empty.
    pub fn meet(self, other: Self) -> Option<Self> {
        let inside = self.within(&other.bounds());
        // The places k with start + k·step ≡ other.start, modulo the other's step.
        let (modulus, gap) = (
            other.step.unsigned_abs() as i128,
            other.start as i128 - self.start as i128,
        );
        let (divisor, inverse) = bezout((self.step as i128).rem_euclid(modulus), modulus);
        if gap % divisor != 0 {
            return None;
        }
        let period = modulus / divisor;
        let skipped = (gap / divisor * inverse - inside.start as i128).rem_euclid(period);
        let (first, period) = (inside.start + skipped as usize, period as usize);
        let count = inside.end.saturating_sub(first).div_ceil(period);
        (count > 0).then(|| Self::new(first, period as isize, count))
    }
}

/// The greatest common divisor g, and an x with a·x ≡ g modulo b.
fn bezout(a: i128, b: i128) -> (i128, i128) {
    let (mut now, mut next) = ((a, 1), (b, 0));
    while next.0 != 0 {
        let quotient = now.0 / next.0;
        (now, next) = (next, (now.0 % next.0, now.1 - quotient * next.1));
    }
    now
}

#[cfg(test)]
mod tests {
    use super::Slice;

    fn all() -> impl Iterator<Item = Slice> {
        let steps = [-6, -4, -1, 1, 2, 3, 6].into_iter();
        let of = |step| (30..37).flat_map(move |at| [1, 2, 5].map(|n| Slice::new(at, step, n)));
        steps.flat_map(of)
    }

    fn listed(slice: Slice) -> Vec<usize> {
        (0..slice.count).map(|k| slice.at(k)).collect()
    }

    #[test]
    fn places_are_those_found_by_listing() {
        for (a, b) in all().flat_map(|a| all().map(move |b| (a, b))) {
            let shared: Vec<_> = (0..a.count)
                .filter(|&k| listed(b).contains(&a.at(k)))
                .collect();
            assert_eq!(a.meet(b).map(listed).unwrap_or_default(), shared);
            let inside = (0..a.count).filter(|&k| b.bounds().contains(&a.at(k)));
            assert!(a.within(&b.bounds()).eq(inside));
        }
    }
}
