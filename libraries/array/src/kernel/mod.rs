//! The inner loops of `evaluate`, on plain slices. Nothing here allocates or calls MPI.
//!
//! A loop is looked up once, by name and element type, and then runs on blocks whose type is a
//! value. So only the loops themselves are generic. Results are NumPy's, and an element's bits do
//! not depend on its place in a block.

mod block;
mod cast;
mod elementwise;
mod float;
mod integer;
mod libm;
mod loops;
mod maths;
mod number;
mod processor;
mod random;
mod reduce;

pub use block::{Block, BlockMut};
pub use elementwise::Kernel;
pub(crate) use number::by_dtype;
pub use random::{Distribution, Random};
pub use reduce::Reducer;
