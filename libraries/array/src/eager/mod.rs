//! The operations that cannot be fused, and so run at once.
//!
//! Each routine is general, and the client composes NumPy's functions from them. Several see an
//! array as a sequence of *cells*: some leading axes count as one, in row-major order, and a cell
//! is all that lies at one index along it. No cell crosses a row.

mod arguments;
mod flat;
mod index;
mod join;
mod keys;
mod order;
mod owners;
mod paired;
mod place;
mod post;
mod scan;
mod stacks;
mod stretches;

use alchemist_sdk::Routine;

pub fn routines() -> impl Iterator<Item = Routine> {
    [
        index::take::routine(),
        index::put::routine(),
        index::nonzero::routine(),
        join::routine(),
        keys::routine(),
        order::sort::routine(),
        order::search::routine(),
        paired::routine(),
        paired::marking_routine(),
        scan::routine(),
        stacks::routine(),
    ]
    .into_iter()
    .map(|routine| routine.pure().any_ranks())
}
