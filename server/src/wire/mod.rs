//! Everything that crosses a socket or is written for a client. `docs/protocol.md` specifies it.

mod auth;
mod connection;
mod frame;
mod internal;
mod link;
mod profile;
mod request;
mod value;

pub use auth::{Identity, admit};
pub use connection::Connection;
pub use frame::{Header, Limits, Reader, Writer};
pub use internal::{Command, CommandId, GroupId, Outcome, Report, Stored, Task, Usage};
pub use link::{Link, Notice, Notices, Reply};
pub use profile::{Cost, Fetched, Record};
pub use request::*;
pub use value::{Argument, ArrayArgument, Output, Value};
