//! Matrices that stay sparse: walks over their entries, and their products.
//!
//! Sums are taken in `f64`, whatever the matrix holds. As in SciPy, a zero that is not stored
//! takes no part in a product, and so does not make NaN of an infinity.

mod build;
mod compact;
mod kept;
mod kernel;
mod product;
mod reduce;
mod slab;
mod sums;
mod thin;
mod vectors;
mod walk;

use alchemist_sdk::{Error, Part, Result};

pub use self::build::{add, map_entries, map_rows, merge};
pub(crate) use self::compact::{Compact, Keep};
pub use self::kept::Kept;
pub(crate) use self::kernel::Scaled;
pub(crate) use self::product::multiply;
pub(crate) use self::reduce::inner;
pub(crate) use self::sums::Sums;
pub(crate) use self::thin::{BLOCK, Thin};
pub use self::walk::{cut, each_run, weight};
pub(crate) use self::walk::{each_entry, walk};

/// Collective. Fails if `a` is sparse, and a dense copy in `T` would not fit. `task` needs one.
pub fn require_dense_room<T, U>(a: &Part<U>, task: &str, advice: &str) -> Result<()> {
    if !a.is_sparse() {
        return Ok(());
    }
    let (job, info) = (a.job(), a.info());
    let rows = info.stored_rows.div_ceil(job.ranks());
    let needed = rows as f64 * info.columns as f64 * size_of::<T>() as f64;
    let mut free = [job.memory_free() as f64];
    job.min(&mut free)?;
    if needed <= free[0] {
        return Ok(());
    }
    let [needed, free] = [needed, free[0]].map(|bytes| bytes / f64::from(1 << 20));
    Err(Error::memory(format!(
        "{task} has no sparse form, and a dense copy does not fit: it needs {needed:.1} MiB on \
         each worker, and one has {free:.1} MiB free; {advice}, add workers or raise --memory"
    )))
}
