//! CSV, TSV, and tables whose columns are parted by spaces.

mod doubt;
mod explain;
mod header;
mod key;
mod parse;
mod rows;
mod sample;
mod select;
mod sniff;
mod table;

pub use key::{Keys, header_line, print_text_key};
pub use parse::Rows;
pub use select::{Columns, Selection};
pub use table::Table;
