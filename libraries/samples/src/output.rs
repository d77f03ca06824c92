//! Results that every rank knows.

use alchemist_sdk::{Element, Job, Layout, Result};

/// Collective. Outputs an array whose elements, in row-major order, every rank can tell.
pub fn output<E: Element>(
    job: &Job,
    name: &str,
    shape: &[usize],
    value: impl Fn(usize) -> E,
) -> Result<()> {
    let mut array = job.zeros(shape, Layout::row_blocks(0))?;
    if array.info().local_rows > 0 {
        let first = array.positions(0)?.start * array.info().columns;
        (array.panel_mut(0)?.view_mut().iter_mut().zip(first..)).for_each(|(to, j)| *to = value(j));
    }
    job.output(name, &array.freeze())
}
