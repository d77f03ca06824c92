//! Starts and ends servers.

mod address;
mod environment;
mod flags;
mod lifetime;
mod private;
mod resources;
mod serve;
mod storage;

pub use address::host_name;
pub use environment::set_thread_variables;
pub use flags::ServeFlags;
pub use private::{PrivateServer, launch};
pub use resources::{host_memory, usable_cores};
pub use serve::serve;
