//! What the user says about a file. Whatever is left out is found from the file.

use crate::text::dialect::Delimiter;
use crate::text::encoding;
use crate::text::error::{Error, Result, excerpt};

/// Checked options for reading text.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether a table's first row holds the names of its columns.
    pub header: Option<bool>,
    /// Lines to pass over at the top of each file, whatever they hold.
    pub skip_rows: u64,
    /// Whether the file is said to be TSV. Its contents may still prove it otherwise.
    pub is_tsv: bool,
    pub(crate) delimiter: Option<Delimiter>,
    pub(crate) decimal: Option<u8>,
    pub(crate) encoding: Option<&'static encoding_rs::Encoding>,
}

impl Options {
    /// Checks the options that are given as text.
    pub fn new(
        delimiter: Option<&str>,
        decimal: Option<&str>,
        encoding: Option<&str>,
    ) -> Result<Self> {
        Ok(Self {
            delimiter: delimiter.map(delimiter_named).transpose()?,
            decimal: decimal.map(decimal_named).transpose()?,
            encoding: encoding.map(encoding::named).transpose()?,
            ..Self::default()
        })
    }
}

fn delimiter_named(name: &str) -> Result<Delimiter> {
    match name.as_bytes() {
        b" " | br"\s+" => Ok(Delimiter::Spaces),
        b"\t" | br"\t" => Ok(Delimiter::Byte(b'\t')),
        &[byte @ (1..=8 | 0x1c..=0x1f)] => Ok(Delimiter::Byte(byte)),
        &[byte] if byte.is_ascii_punctuation() && !b"\"+-.#%\\".contains(&byte) => {
            Ok(Delimiter::Byte(byte))
        }
        _ => Err(Error::new(format!(
            "delimiter must be one character that is no part of a number, such as \",\", \";\" or \
             \"\\t\", or \" \" for runs of spaces; not {}",
            excerpt(name)
        ))),
    }
}

fn decimal_named(name: &str) -> Result<u8> {
    match name.as_bytes() {
        &[mark @ (b'.' | b',')] => Ok(mark),
        _ => Err(Error::new(format!(
            "decimal must be \".\" or \",\", not {}",
            excerpt(name)
        ))),
    }
}
