//! Consecutive rows of a dense array, which may lie in several panels.

/// Values are numbered through all the parts, each of which holds whole rows.
pub struct Sheet<'a, T> {
    /// Each with the number of its first value.
    parts: Vec<(usize, &'a mut [T])>,
}

impl<'a, T> FromIterator<&'a mut [T]> for Sheet<'a, T> {
    fn from_iter<I: IntoIterator<Item = &'a mut [T]>>(parts: I) -> Self {
        let mut end = 0;
        let numbered = parts.into_iter().map(|part| {
            end += part.len();
            (end - part.len(), part)
        });
        Self {
            parts: numbered.collect(),
        }
    }
}

impl<'a, T> Sheet<'a, T> {
    /// The values from number `place` to the end of their part.
    #[inline]
    pub fn at(&mut self, place: usize) -> &mut [T] {
        let (part, offset) = self.find(place);
        &mut self.parts[part].1[offset..]
    }

    pub fn into_parts(self) -> impl Iterator<Item = &'a mut [T]> {
        self.parts.into_iter().map(|(_, part)| part)
    }

    /// Sheets of these `lengths`, from the top down.
    pub fn cut(self, lengths: impl Iterator<Item = usize>) -> impl Iterator<Item = Self> {
        let (mut parts, mut rest) = (self.into_parts(), <&mut [T]>::default());
        lengths.map(move |mut length| {
            let next = || {
                if length > 0 && rest.is_empty() {
                    rest = parts.next()?;
                }
                let taken = rest.split_off_mut(..length.min(rest.len()))?;
                length -= taken.len();
                (!taken.is_empty()).then_some(taken)
            };
            std::iter::from_fn(next).collect()
        })
    }

    /// Swaps two different rows of `width` values.
    pub fn swap_rows(&mut self, a: usize, b: usize, width: usize) {
        let [(upper, i), (lower, j)] = [a.min(b), a.max(b)].map(|row| self.find(row * width));
        let (first, second) = match &mut self.parts[upper..=lower] {
            [(_, only)] => only.split_at_mut(j),
            [(_, first), .., (_, last)] => (&mut **first, &mut last[j..]),
            [] => unreachable!("the rows are in order"),
        };
        first[i..][..width].swap_with_slice(&mut second[..width]);
    }

    #[inline]
    fn find(&self, place: usize) -> (usize, usize) {
        let part = self.parts.partition_point(|(start, _)| *start <= place) - 1;
        (part, place - self.parts[part].0)
    }
}
