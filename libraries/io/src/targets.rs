//! A selection in reverse, for formats whose entries come in any order.

use crate::pick::Indices;

/// For each index in a file, the positions in the result that take it.
pub enum Targets {
    Steps {
        first: i64,
        step: i64,
        length: i64,
    },
    /// Each index with its position, ascending.
    Pairs(Vec<(usize, usize)>),
}

impl Targets {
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
            },
            Indices::List(ref list) => {
                let mut pairs: Vec<_> = list.iter().copied().zip(0..).collect();
                pairs.sort_unstable();
                Self::Pairs(pairs)
            }
        }
    }

    pub fn of(&self, index: usize) -> impl Iterator<Item = usize> {
        let (single, pairs) = match *self {
            Self::Steps {
                first,
                step,
                length,
            } => {
                let distance = index as i64 - first;
                let position = match step {
                    1 => Some(distance),
                    _ => (distance % step == 0).then_some(distance / step),
                };
                (position.filter(|at| (0..length).contains(at)), &[][..])
            }
            Self::Pairs(ref pairs) => {
                (None, &pairs[pairs.partition_point(|pair| pair.0 < index)..])
            }
        };
        let several = pairs
            .iter()
            .take_while(move |pair| pair.0 == index)
            .map(|pair| pair.1);
        single
            .map(|position| position as usize)
            .into_iter()
            .chain(several)
    }
}
