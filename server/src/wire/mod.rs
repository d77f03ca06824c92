//! Everything that crosses a socket or is written for a client. `docs/protocol.md` specifies it.

mod auth;
mod connection;
mod frame;
mod internal;
mod link;
mod notice;
mod patience;
mod profile;
mod request;
mod tls;
mod value;

pub use auth::{Identity, admit};
pub use connection::{Connection, Place};
pub use frame::{Header, Limits, Reader, Writer};
pub use internal::{
    Command, CommandId, GroupId, Outcome, Report, RoutineCall, Stored, Task, Usage,
};
pub use link::{Link, Loss, Reply};
pub use notice::Notices;
pub use patience::Patience;
pub use profile::{Cost, Fetched, Record};
pub use request::*;
pub use tls::{Certificate, speaks_tls};
pub use value::{Argument, ArrayArgument, Output, Value};
