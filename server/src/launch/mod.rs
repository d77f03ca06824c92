//! Starts and ends one rank.

mod address;
mod claim;
mod crash;
mod environment;
mod flags;
mod interconnect;
mod leader;
mod lifetime;
mod resources;
mod serve;
mod signals;
mod supervision;

pub use address::host_name;
pub use claim::{check_unclaimed, supervisor_socket};
pub use environment::set_thread_variables;
pub use flags::ServeFlags;
pub use resources::{host_memory, usable_cores};
pub use serve::{Owner, serve};
pub use signals::termination;
pub use supervision::{Fault, Handover, Note};
