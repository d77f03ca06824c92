//! A selection in reverse, for formats whose entries come in any order.

use crate::pick::{Indices, Run};

/// For each index in a file, the positions in the result that take it.
pub enum Destinations {
    Steps {
        first: i64,
        step: i64,
        length: i64,
        /// The position that takes `first`.
        start: usize,
    },
    /// Each index with its position, ascending.
    Pairs(Vec<(usize, usize)>),
}

impl Destinations {
    pub fn new(indices: &Indices) -> Self {
        match *indices {
            Indices::Steps {
                first,
                step,
                length,
            } => Self::Steps {
                first: first as i64,
                step,
                length: length as i64,
                start: 0,
            },
            Indices::List(ref list) => Self::pairs(list.iter().copied().zip(0..)),
        }
    }

    pub fn of_runs(runs: &[Run]) -> Self {
        let pairs = |run: &Run| (run.source..).zip(run.target..).take(run.length);
        match *runs {
            [run] => Self::Steps {
                first: run.source as i64,
                step: 1,
                length: run.length as i64,
                start: run.target,
            },
            _ => Self::pairs(runs.iter().flat_map(pairs)),
        }
    }

    fn pairs(pairs: impl Iterator<Item = (usize, usize)>) -> Self {
        let mut pairs: Vec<_> = pairs.collect();
        pairs.sort_unstable();
        Self::Pairs(pairs)
    }

    #[inline]
    pub fn of(&self, index: usize) -> impl Iterator<Item = usize> {
        let (single, pairs) = match *self {
            Self::Steps {
                first,
                step,
                length,
                start,
            } => {
                let distance = index as i64 - first;
                let position = match step {
                    1 => Some(distance),
                    _ => (distance % step == 0).then_some(distance / step),
                };
                let position = position.filter(|at| (0..length).contains(at));
                (position.map(|at| start + at as usize), &[][..])
            }
            Self::Pairs(ref pairs) => {
                (None, &pairs[pairs.partition_point(|pair| pair.0 < index)..])
            }
        };
        let several = pairs
            .iter()
            .take_while(move |pair| pair.0 == index)
            .map(|pair| pair.1);
        single.into_iter().chain(several)
    }
}
