//! Picks the method of a product that moves least, of those that fit in memory.

use alchemist_sdk::{Info, Job, Result};

use super::Product;
use crate::{budget, cyclic};

/// A matrix may be copied to every rank if it is this many times smaller than a rank's share of
/// the three, so that the copy stays a small part of the memory.
const SHARE_OVER_COPY: f64 = 4.0;
/// Costs are in elements that are broadcast. On one host, redistributing an element takes as long
/// as two of those, and one of those as long as a hundred flops.
const REDISTRIBUTION: f64 = 2.0;
const FLOP: f64 = 0.01;

pub enum Method {
    /// B is copied to every rank.
    Tall,
    /// Every rank has a term of all of C.
    Inner,
    /// SUMMA, on the rows where they lie.
    Rows,
    /// SUMMA, on a block-cyclic grid.
    Grid,
}

impl Product<'_> {
    /// The elements of A, B and C in a rank's even share.
    pub(super) fn shares(&self, ranks: usize) -> [f64; 3] {
        let stored = |info: &Info| info.stored_rows as f64 * info.columns as f64;
        let (a, b) = (stored(self.a.array.info()), stored(self.b.array.info()));
        [a, b, self.m as f64 * self.n as f64].map(|size| size / ranks as f64)
    }
}

impl Method {
    /// Collective.
    pub(super) fn pick<T>(job: &Job, product: &Product) -> Result<Self> {
        let ([room, in_rows], ranks) = (budget::rooms::<T>(job)?, job.ranks() as f64);
        let [m, k, n] = [product.m, product.k, product.n].map(|size| size as f64);
        let [a, b, c] = product.shares(job.ranks());
        let small = largest_copy(a + b + c);
        let tall = k * n + moved(m * k / ranks, product.a.transposed);
        let inner = m * n + moved(a, !product.a.transposed) + moved(b, product.b.transposed);
        let tall_serves = k * n <= small.min(room) && tall + c <= in_rows;
        let inner_serves = m * n <= small.min((room - c) / 2.0) && inner + m * n + c <= in_rows;
        match (tall_serves, inner_serves) {
            (true, true) if inner < tall => Ok(Self::Inner),
            (true, _) => Ok(Self::Tall),
            (false, true) => Ok(Self::Inner),
            (false, false) => Self::pick_summa(job, product, [room, in_rows]),
        }
    }

    /// Collective. Rows cost no redistribution, but every rank receives all of B.
    fn pick_summa(job: &Job, product: &Product, [room, in_rows]: [f64; 2]) -> Result<Self> {
        let (left, ranks) = (product.a.array.info(), job.ranks() as f64);
        let mut most_rows = [left.local_rows as i64];
        if !product.a.transposed {
            job.max(&mut most_rows)?;
        } else if left.stored_rows == left.rows {
            most_rows = [product.m.div_ceil(job.ranks()) as i64];
        } else {
            // Only the grid leaves out absent rows along the inner index.
            return Ok(Self::Grid);
        }
        let [m, k, n] = [product.m, product.k, product.n].map(|size| size as f64);
        let ([a, b, c], most_rows) = (product.shares(job.ranks()), most_rows[0] as f64);

        let copies = moved(a, product.a.transposed) + moved(b, product.b.transposed);
        let uneven = FLOP * 2.0 * (most_rows - m / ranks) * k * n;
        let rows_cost = k * n * (1.0 - 1.0 / ranks) + REDISTRIBUTION * copies + uneven;
        let rows_memory = copies + most_rows * n + 2.0 * (most_rows + n);

        let (p, q) = cyclic::grid_shape(job.ranks(), product.m, product.n);
        let (p, q) = (p as f64, q as f64);
        let slabs = k * (m / p * (1.0 - 1.0 / q) + n / q * (1.0 - 1.0 / p));
        let grid_cost = slabs + REDISTRIBUTION * (a + b + c);
        let grid_memory = c + c.max(a + b + 2.0 * (m / p + n / q));

        let by_rows = match rows_memory.max(grid_memory) <= room {
            true => rows_cost <= grid_cost,
            false => rows_memory <= grid_memory || (grid_memory > room && rows_memory <= in_rows),
        };
        Ok(if by_rows { Self::Rows } else { Self::Grid })
    }
}

/// Collective. Whether every rank may hold `copied`, in a product with `kept`.
pub(super) fn may_be_copied<T>(job: &Job, copied: &Info, kept: &Info) -> Result<bool> {
    let size = |rows: usize, columns: usize| rows as f64 * columns as f64;
    let (copy, ranks) = (size(copied.rows, copied.columns), job.ranks() as f64);
    let (a, c) = (
        size(kept.rows, kept.columns),
        size(kept.rows, copied.columns),
    );
    let [room, in_rows] = budget::rooms::<T>(job)?;
    let is_small = copy <= largest_copy((a + c) / ranks).min(room);
    Ok(copy == 0.0 || is_small && copy + c / ranks <= in_rows)
}

fn largest_copy(shares: f64) -> f64 {
    (shares / SHARE_OVER_COPY).max(budget::ALWAYS_SMALL as f64)
}

fn moved(share: f64, moves: bool) -> f64 {
    if moves { share } else { 0.0 }
}
