//! One rank's share of the selected rows. It is read in the files' order, whatever order was asked
//! for, and then put right in place.

use std::ops::Range;

use alchemist_sdk::{Error, Job, Result};

use crate::pick::{Indices, Pick};

/// Rows that are stored together: a file, or one of its row groups.
#[derive(Clone, Copy)]
pub struct Block {
    pub rows: usize,
    /// No band crosses a multiple of this.
    pub band_rows: usize,
}

/// Rows of one block that are read by one task.
pub struct Band {
    pub block: usize,
    /// Ascending, and counted from the block's start.
    pub rows: Indices,
}

enum Order {
    Kept,
    Reversed,
    /// For each position, the row that was read for it.
    Taken(Vec<usize>),
}

pub struct Share {
    /// How many rows all the ranks select.
    pub total: usize,
    /// The position of this rank's first.
    pub start: usize,
    ascending: Indices,
    order: Order,
}

impl Share {
    /// An even share of what `pick` selects from blocks of these `lengths`.
    pub fn new(job: &Job, pick: &Pick, lengths: impl IntoIterator<Item = usize>) -> Result<Self> {
        let start = |total, rank| (total as u128 * rank as u128 / job.ranks() as u128) as usize;
        Self::at(pick, lengths, |total| {
            start(total, job.rank())..start(total, job.rank() + 1)
        })
    }

    /// The share at the `positions` that are given for the total.
    pub fn at(
        pick: &Pick,
        lengths: impl IntoIterator<Item = usize>,
        positions: impl FnOnce(usize) -> Range<usize>,
    ) -> Result<Self> {
        let rows = (lengths.into_iter().try_fold(0, usize::checked_add))
            .ok_or_else(|| Error::input("the files claim more rows than can be counted"))?;
        let all = pick.resolve(rows, "row")?;
        let positions = positions(all.len());
        let (ascending, order) = sorted(all.part(positions.clone(), 0));
        Ok(Self {
            start: positions.start,
            total: all.len(),
            ascending,
            order,
        })
    }

    pub fn len(&self) -> usize {
        self.ascending.len()
    }

    /// Whether the order of reading is the one that was asked for.
    pub fn is_in_order(&self) -> bool {
        matches!(self.order, Order::Kept)
    }

    /// The share in the order of reading.
    pub fn bands(&self, blocks: impl IntoIterator<Item = Block>) -> Vec<Band> {
        self.bands_at(0..self.len(), blocks)
    }

    /// The same, for some `places` in that order.
    pub fn bands_at(
        &self,
        places: Range<usize>,
        blocks: impl IntoIterator<Item = Block>,
    ) -> Vec<Band> {
        let (mut bands, mut start, mut next) = (Vec::new(), 0, places.start);
        let below = |bound| self.ascending.count_below(bound).min(places.end);
        for (block, Block { rows, band_rows }) in blocks.into_iter().enumerate() {
            let last = below(start + rows);
            while next < last {
                let band = (self.ascending.get(next) - start) / band_rows;
                let end = (band + 1).saturating_mul(band_rows).min(rows);
                let positions = next..below(start + end);
                next = positions.end;
                let rows = self.ascending.part(positions, start);
                bands.push(Band { block, rows });
            }
            start += rows;
        }
        bands
    }

    /// For each of this rank's positions in turn, its row's place in the order of reading.
    pub fn places(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).map(|position| match &self.order {
            Order::Kept => position,
            Order::Reversed => self.len() - 1 - position,
            Order::Taken(places) => places[position],
        })
    }

    /// The reverse: for each place in the order of reading, its position among this rank's.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        let mut taken = Vec::new();
        if let Order::Taken(places) = &self.order {
            taken.resize(places.len(), 0);
            (places.iter().zip(0..)).for_each(|(&place, position)| taken[place] = position);
        }
        // The other orders are their own inverses.
        (self.places().enumerate()).map(move |(i, place)| *taken.get(i).unwrap_or(&place))
    }

    /// Takes rows from the order of reading to the one that was asked for, by `swap`.
    pub fn restore(&self, mut swap: impl FnMut(usize, usize)) {
        match &self.order {
            Order::Kept => {}
            Order::Reversed => (0..self.len() / 2).for_each(|i| swap(i, self.len() - 1 - i)),
            Order::Taken(places) => {
                let mut settled = vec![false; places.len()];
                for mut position in 0..places.len() {
                    settled[position] = true;
                    while !std::mem::replace(&mut settled[places[position]], true) {
                        swap(position, places[position]);
                        position = places[position];
                    }
                }
            }
        }
    }
}

fn sorted(rows: Indices) -> (Indices, Order) {
    match rows {
        Indices::Steps { step, length, .. } if step < 0 => {
            let (first, step) = (rows.get(length - 1), step.saturating_neg());
            (
                Indices::Steps {
                    first,
                    step,
                    length,
                },
                Order::Reversed,
            )
        }
        Indices::List(list) if !list.is_sorted() => {
            let mut pairs: Vec<(usize, usize)> = list.into_iter().zip(0..).collect();
            pairs.sort_unstable();
            let mut places = vec![0; pairs.len()];
            for (place, &(_, position)) in pairs.iter().enumerate() {
                places[position] = place;
            }
            let ascending = pairs.into_iter().map(|(row, _)| row).collect();
            (Indices::List(ascending), Order::Taken(places))
        }
        _ => (rows, Order::Kept),
    }
}
