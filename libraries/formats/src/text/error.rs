//! What is wrong with a file, and where.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::lines::count_lines;

/// Characters of a file's text that a message repeats.
const EXCERPT: usize = 40;

/// The result of reading text.
pub type Result<T> = std::result::Result<T, Error>;

/// A flaw in a file or an option. It does not name the file.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub struct Error {
    /// Counted from 1, as an editor does. A parser counts from the start of its block.
    pub line: Option<u64>,
    /// Counted from 0.
    pub(crate) column: Option<usize>,
    /// The cause, and the fix if there is one.
    pub(crate) message: String,
}

impl Error {
    /// A flaw of the whole file.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            line: None,
            column: None,
            message: message.into(),
        }
    }

    /// A flaw in the line that holds `text[offset]`.
    pub(crate) fn at(text: &[u8], offset: usize, message: impl Into<String>) -> Self {
        Self {
            line: Some(count_lines(&text[..offset]) + 1),
            ..Self::new(message)
        }
    }

    pub(crate) fn in_column(self, column: usize) -> Self {
        let column = Some(column);
        Self { column, ..self }
    }

    /// The same flaw, with `lines` more lines above it.
    pub fn below(self, lines: u64) -> Self {
        let line = self.line.map(|line| line + lines);
        Self { line, ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.line, self.column) {
            (Some(line), Some(column)) => write!(formatter, "line {line}, column {column}: ")?,
            (Some(line), None) => write!(formatter, "line {line}: ")?,
            (None, _) => {}
        }
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Why a block was not parsed.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub enum Stop {
    /// The file is wrong.
    Flaw(Error),
    /// The file is right, and must be read again without a guess that its head suggested.
    Retry(Guess),
}

/// What is assumed of a file until a record shows otherwise.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub enum Guess {
    /// That its values are all integers, or all true and false.
    NarrowValues,
    /// That its keys are all integers.
    IntegerKeys,
    /// That it counts its columns from 1.
    OneBased,
}

impl Stop {
    /// The same, with `lines` more lines above a flaw.
    pub fn below(self, lines: u64) -> Self {
        match self {
            Self::Flaw(error) => Self::Flaw(error.below(lines)),
            retry => retry,
        }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Flaw(error)
    }
}

/// `text` in quotes for a message: short, and with invisible characters spelled out.
pub(crate) fn excerpt(text: &str) -> String {
    let shown: String = text.chars().take(EXCERPT).collect();
    let more = if shown.len() < text.len() { "…" } else { "" };
    let shown = shown.escape_debug().to_string().replace("\\\"", "\"");
    format!("'{shown}{more}'")
}
