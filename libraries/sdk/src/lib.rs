//! Write Alchemist plugins in safe Rust. `alchemist new-library NAME --lang rust` starts one.
//!
//! A plugin is a `cdylib` that passes a [`Library`] to [`export!`]. The server runs a routine on
//! every rank of a group at once, and gives each a [`Job`].
//!
//! A function whose comment opens with "Collective" must be called by every rank, in the same
//! order and with the same shapes. Each first checks that no rank has failed, so a routine may
//! return an error or panic anywhere, on any one rank.

#![warn(missing_docs)]

mod array;
mod buffer;
mod collective;
mod convert;
mod element;
mod entries;
mod error;
mod job;
mod keys;
mod layout;
mod mpi;
mod new_rows;
mod panel;
mod parameter;
mod path;
mod sparse;
mod table;
mod untyped;
mod value;

pub use array::{Appender, Array, ArrayMut, Info, Part};
pub use buffer::Buffer;
pub use collective::Team;
pub use convert::Conversion;
pub use element::{Any, Dtype, Element, Real};
pub use entries::{Entries, SparseAppender};
pub use error::{Error, Result};
pub use job::{Job, Level};
pub use keys::{Keys, Strings};
pub use layout::{Cyclic, Grid, Layout};
pub use ndarray;
pub use new_rows::NewRows;
pub use panel::{Panel, PanelMut};
pub use parameter::Parameter;
pub use path::Access;
pub use sparse::{Csr, Index, Indices, SparsePanel, SparsePanelMut};
pub use table::{Library, Routine};
pub use untyped::RawPanel;
pub use value::{Argument, Output};

#[doc(hidden)]
pub use table::publish as __publish;
