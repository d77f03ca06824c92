//! Turns a graph into passes, and a pass into code for one block. Nothing here touches an array.
//!
//! A pass runs over a *space*, the leading axes of its results, in blocks. A step is computed in a
//! [`Scope`], which says what part of it a block needs. So a view costs nothing: it only changes
//! the scope of the steps below it.

mod code;
mod hasten;
mod registers;
mod schedule;
mod scope;
mod tile;

pub use code::{Action, Code, Instruction};
pub use schedule::{Root, schedule};
pub use scope::{Scope, space_of};
pub use tile::{Area, Grid, fill, whole};
