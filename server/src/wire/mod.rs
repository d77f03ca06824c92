//! Links, and all that a client sends or reads. `docs/protocol.md` specifies it.

mod auth;
mod connection;
mod frame;
mod link;
mod notice;
mod patience;
mod profile;
mod request;
mod tls;
mod value;
mod version;

pub use auth::{Identity, admit};
pub use connection::{Connection, Place};
pub use frame::{Header, Limits, Reader, Writer};
pub use link::{Link, Loss, Reply};
pub use notice::Notices;
pub use patience::Patience;
pub use profile::{Cost, Fetched, Record};
pub use request::*;
pub use tls::{Certificate, speaks_tls};
pub use value::{Argument, ArrayArgument, Output, Value};
use version::Sender;
