//! Says which side to upgrade, when a client and a server cannot talk.

use crate::VERSION as RELEASE;
use crate::error::Error;

/// Who wrote what this process reads.
#[derive(Clone, Copy, Debug)]
pub enum Sender {
    Client,
    Server,
}

impl Sender {
    /// `what` has the version `theirs`, and this process knows only `ours`.
    pub fn mismatch(self, what: &str, theirs: u64, ours: u64) -> Error {
        let (reader, advice) = (self.reader(), self.advice(theirs > ours));
        error!(
            Version,
            "{what} version {theirs}, but {reader} (Alchemist {RELEASE}) has version {ours}; \
             {advice}"
        )
    }

    /// For the name of a request or a type that this release lacks.
    pub fn unknown(self, name: &str) -> Error {
        let (reader, advice) = (self.reader(), self.advice(true));
        error!(
            Version,
            "{reader} (Alchemist {RELEASE}) does not know '{name:.64}'; {advice}"
        )
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Client => "this client",
            Self::Server => "the server",
        }
    }

    fn reader(self) -> &'static str {
        match self {
            Self::Client => Self::Server.name(),
            Self::Server => Self::Client.name(),
        }
    }

    /// Either side's error is shown to the client's user.
    fn advice(self, is_later: bool) -> String {
        let older = if is_later { self.reader() } else { self.name() };
        format!("upgrade {older}")
    }
}
