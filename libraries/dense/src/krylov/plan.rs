//! Whether Lanczos suits a problem, and how large its basis and how long its run may be.

use alchemist_sdk::{Error, Result};

use super::sparse::Sweep;
use super::{Linear, Space};
use crate::budget;
use crate::native::Scalar;

/// The basis holds twice the wanted vectors, and this many blocks more. The usual top-20 problem
/// then converges with one restart or none.
const SPARE_BLOCKS: usize = 20;
/// With fewer blocks than this beyond the wanted vectors, a restart has no room.
const LEAST_SPARE_BLOCKS: usize = 3;
/// To keep within `LEAN_BYTES` the basis gives up spare vectors, but not below this many.
const LEAN_SPARE_VECTORS: usize = 48;
/// The workspace that a rank takes freely, besides a tenth of its share of the matrix.
const LEAN_BYTES: usize = 48 << 20;

#[derive(Clone, Copy)]
pub struct Plan {
    pub k: usize,
    pub block: usize,
    /// The largest order of the projected problem.
    pub capacity: usize,
    /// When to give up.
    pub passes: usize,
    /// Whether the workspace is within the budget.
    pub fits: bool,
    /// The elements that a rank may take besides, to save time.
    pub spare: usize,
}

impl Plan {
    /// Collective. For `k` eigenvectors in `space`, of an operator made of `a`. `None` if the basis
    /// would be the whole space, where a direct method does the same work better.
    pub fn new<T: Scalar>(a: &Linear<T>, space: &Space<T>, k: usize) -> Result<Option<Self>> {
        let (job, n, block) = (a.job(), space.length(), a.block());
        let least = k + LEAST_SPARE_BLOCKS * block;
        if n < k + least + block {
            return Ok(None);
        }
        let mut rows = [space.local_length() as i64];
        job.max(&mut rows)?;
        // The basis and the result, and the projected problem with LAPACK's workspace.
        let workspace = |capacity: usize| {
            rows[0] as usize * (2 * k + capacity + block) + 4 * (capacity + block).pow(2)
        };
        let most = (2 * k + SPARE_BLOCKS * block).min(n - k - block);
        let largest = |least: usize, limit| {
            let fitting = (least..=most).rfind(|&capacity| workspace(capacity) <= limit);
            fitting.unwrap_or(least.min(most))
        };
        let lean = LEAN_BYTES / size_of::<T>() + a.entries() / job.ranks() / 10;
        let for_products = a.thin().map_or(0, |_| Sweep::<T>::workspace(a.shape().1));
        let room = budget::room::<T>(job)?.saturating_sub(for_products);
        let capacity =
            largest(k + LEAN_SPARE_VECTORS.max(k / 2), lean).min(largest(least, room / 4 * 3));
        Ok(Some(Self {
            k,
            block,
            capacity,
            passes: 1000 + 10 * n,
            fits: workspace(capacity) <= room,
            spare: lean.min(room / 4).saturating_sub(workspace(capacity)),
        }))
    }

    /// Whether it should beat a direct method in `n` dimensions: it takes about 200 + 4k products
    /// with a vector, against the work of about n.
    pub fn is_faster(&self, n: usize) -> bool {
        n >= 25 * self.block + 4 * self.k
    }

    /// Gives up at a few times the cost of the direct method that will then take over.
    pub fn with_way_out(self, n: usize) -> Self {
        let passes = 4 * n / self.block;
        Self { passes, ..self }
    }

    /// The error for `values` that were not found, with what to do.
    pub fn failure(&self, values: &str, advice: &str) -> Error {
        Error::numerical(format!(
            "the top {} {values} did not converge in {} passes of Lanczos, and a direct method \
             does not fit in memory; {advice}",
            self.k, self.passes
        ))
    }
}
