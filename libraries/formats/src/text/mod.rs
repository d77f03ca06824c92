//! Text formats: CSV and TSV, Matrix Market and LIBSVM.
//!
//! Every format is read in the same three steps. A [`Text`] undoes compression and encoding. The
//! format reads its [`Head`], to learn how the file is written and where its [`Body`] begins. The
//! body comes in [`Blocks`] of whole records, which can be parsed in any order, on any thread.

mod blocks;
#[doc(hidden)]
pub mod check;
pub mod csv;
mod dialect;
mod encoding;
mod error;
mod head;
pub mod libsvm;
mod lines;
pub mod mtx;
mod notation;
mod number;
mod options;
mod print;
mod stream;
mod words;

pub use blocks::{Block, Blocks, Body, Records};
pub use error::{Error, Guess, Result, Stop};
pub use head::Head;
pub use number::{Kind, Value};
pub use options::Options;
pub use print::{Print, gzipped};
pub use stream::{Source, Text};
