//! Methods that only multiply a matrix by a few vectors, and so never copy it.
//!
//! [`Linear`] is a matrix as they read it, and a [`Space`] says how vectors are spread over the
//! ranks. A symmetric [`Operator`] is made of the two, and Lanczos knows nothing else of the matrix.

pub mod eigh;
mod fused;
mod goal;
pub(crate) mod gram;
mod kernel;
pub(crate) mod lanczos;
mod linear;
pub mod orthogonal;
mod plan;
mod ritz;
mod space;
mod sparse;
mod strips;
mod upright;

use alchemist_sdk::Result;
use alchemist_sdk::ndarray::{ArrayView2, ArrayViewMut2};

pub use self::linear::{Centre, Linear};
pub(crate) use self::plan::Plan;
pub use self::space::{Random, Space, split_mix};
pub(crate) use self::upright::Upright;

/// A symmetric matrix that is known by its products.
pub(crate) trait Operator<'j, T> {
    /// What it is made of.
    fn matrix(&self) -> &Linear<'_, 'j, T>;

    fn space(&self) -> &Space<'j, T>;

    /// Whether it is a Gram matrix, whose eigenvalues are the squares of what is wanted.
    fn is_gram(&self) -> bool;

    /// Collective. Sets `y` to the product with `x`. Each is this rank's rows of one block.
    fn apply(&mut self, x: ArrayView2<T>, y: ArrayViewMut2<T>) -> Result<()>;
}
