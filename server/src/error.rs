//! The one error type. Its kind chooses the exception that a client raises.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Input,
    Numerical,
    Memory,
    Access,
    Library,
    Lost,
    /// The other side is of a release that this one cannot follow.
    Version,
    /// Another rank failed, or the command was cancelled. It never reaches a client.
    Stopped,
    /// Also any kind that a later server adds.
    #[serde(other)]
    Protocol,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: Kind,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Makes an [`Error`] from the name of its kind and a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error { kind: $crate::error::Kind::$kind, message: format!($($message)+) }
    };
}

/// Returns an [`error!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err(error!($($error)+));
        }
    };
}

/// Runs `work`, and turns a panic in it into an error, so that the other ranks hear of it.
pub fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(error!(
            Library,
            "the server met a defect of its own; its log has the details"
        ))
    })
}
