//! The banner and the line of sizes.

use crate::text::blocks::Body;
use crate::text::error::{Error, Result, excerpt};
use crate::text::head::Head;
use crate::text::lines::{data_lines, line_end, lines, past, words};
use crate::text::options::Options;
use crate::text::words::Words;

const EXAMPLE: &str = "'%%MatrixMarket matrix coordinate real general'";

/// The most that gzip can shrink anything.
const BEST_COMPRESSION: u128 = 1032;

/// What an entry holds.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Field {
    /// A float.
    Real,
    /// An integer.
    Integer,
    /// Nothing: it is 1.
    Pattern,
}

/// What an entry says of its mirror image.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Symmetry {
    /// Nothing.
    General,
    /// It is the same.
    Symmetric,
    /// It has the other sign.
    Skew,
}

/// What the top of a file declares.
#[derive(Clone, Debug)]
pub struct Header {
    /// Whether entries come with their places.
    pub sparse: bool,
    /// What they hold.
    pub field: Field,
    /// Whether only one triangle is written.
    pub(super) symmetry: Symmetry,
    /// Rows and columns.
    pub shape: [usize; 2],
    /// How many lines of data there must be.
    pub entries: usize,
    pub(super) body: Body,
    pub(super) words: Words,
}

impl Header {
    /// Reads the top of a file. One that claims more than the file can hold is refused.
    pub fn new(head: &Head, options: &Options) -> Result<Self> {
        let text = &head.text[..];
        let (banner, sparse, field, symmetry) = banner(head)?;
        let Some(start) = data_lines(text).find(|&at| at > banner) else {
            return Err(Error::new(
                "the line of sizes is missing; is the file cut off?",
            ));
        };
        let end = past(text, line_end(text, start));
        let samples = data_lines(&text[end..]).flat_map(|at| words(text, end + at));
        let reader = Words::new(head, options, samples);
        let size = |word: &[u8]| usize::try_from(reader.value::<i64>(word, 0).ok()?.0).ok();
        let sizes: Option<Vec<usize>> = words(text, start).map(size).collect();
        let (rows, columns, entries) = match (sizes.as_deref(), sparse) {
            (Some(&[rows, columns, entries]), true) => (rows, columns, entries as u128),
            (Some(&[rows, columns]), false) => (rows, columns, symmetry.values(rows, columns)),
            _ => {
                let wanted = if sparse {
                    "rows, columns and entries"
                } else {
                    "rows and columns"
                };
                let found = excerpt(&head.charset.lossy(&text[start..line_end(text, start)]));
                let message = format!("this line must give the numbers of {wanted}, not {found}");
                return Err(head.error(start, message));
            }
        };
        if symmetry != Symmetry::General && rows != columns {
            let message = format!("a matrix of {rows} × {columns} cannot be symmetric");
            return Err(head.error(start, message));
        }
        // An entry takes a digit and a line end, and the last needs no line end.
        let expansion = if head.compressed { BEST_COMPRESSION } else { 1 };
        if entries > u128::from(head.file_length) * expansion / 2 {
            return Err(head.error(
                start,
                format!(
                    "the header claims {entries} entries, more than a file of {} bytes can hold; \
                     is it cut off or damaged?",
                    head.file_length
                ),
            ));
        }
        Ok(Self {
            sparse,
            field,
            symmetry,
            shape: [rows, columns],
            entries: entries as usize,
            body: head.body(end, None),
            words: reader,
        })
    }

    /// Fails unless the body held as many entries as were declared.
    pub fn check_count(declared: usize, found: usize) -> Result<()> {
        let advice = if found < declared {
            "is it cut off?"
        } else {
            "mend one or the other"
        };
        match found == declared {
            true => Ok(()),
            false => Err(Error::new(format!(
                "the header declares {declared} entries, but the file has {found}; {advice}"
            ))),
        }
    }

    /// The row and column of each value of a dense file, in its order.
    pub fn places(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let ([rows, columns], symmetry) = (self.shape, self.symmetry);
        (0..if rows == 0 { 0 } else { columns }).flat_map(move |column| {
            let first = match symmetry {
                Symmetry::General => 0,
                Symmetry::Symmetric => column,
                Symmetry::Skew => column + 1,
            };
            (first..rows).map(move |row| (row, column))
        })
    }
}

impl Symmetry {
    /// How many values a dense file writes.
    fn values(self, rows: usize, columns: usize) -> u128 {
        let (rows, columns) = (rows as u128, columns as u128);
        match self {
            Self::General => rows * columns,
            Self::Symmetric => rows * (rows + 1) / 2,
            Self::Skew => rows * rows.saturating_sub(1) / 2,
        }
    }
}

/// Where the banner is, and what it says.
fn banner(head: &Head) -> Result<(usize, bool, Field, Symmetry)> {
    let lowered = |at| -> Vec<String> {
        let words = words(&head.text, at).map(|word| head.charset.lossy(word).to_lowercase());
        // Some programs write one percent sign, or a space after them.
        (words.map(|word| word.trim_start_matches('%').to_owned()))
            .filter(|word| !word.is_empty())
            .take(6)
            .collect()
    };
    let (start, words) = (lines(&head.text).map(|line| (line.start, lowered(line.start))))
        .take_while(|(_, words)| {
            words
                .first()
                .is_none_or(|word| word.parse::<u64>().is_err())
        })
        .find(|(_, words)| words.first().is_some_and(|word| word == "matrixmarket"))
        .ok_or_else(|| {
            Error::new(format!(
                "Matrix Market must begin with a line such as {EXAMPLE}"
            ))
        })?;
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let refuse = |message: String| Err(head.error(start, message));
    let unknown = |word| {
        refuse(format!(
            "{} has no place in a banner such as {EXAMPLE}",
            excerpt(word)
        ))
    };
    let (storage, field, symmetry) = match words[1..] {
        _ if words.contains(&"complex") => {
            return refuse("the matrix is complex, and only real numbers are supported".into());
        }
        ["matrix", storage, field, symmetry, ..] => (storage, field, symmetry),
        ["matrix", storage, field] => (storage, field, "general"),
        _ => return refuse(format!("the banner must be like {EXAMPLE}")),
    };
    let sparse = match storage {
        "coordinate" => true,
        "array" => false,
        _ => return unknown(storage),
    };
    let field = match field {
        "real" | "double" => Field::Real,
        "integer" | "unsigned-integer" => Field::Integer,
        "pattern" if sparse => Field::Pattern,
        _ => return unknown(field),
    };
    let symmetry = match symmetry {
        "general" => Symmetry::General,
        "symmetric" | "hermitian" => Symmetry::Symmetric,
        "skew-symmetric" => Symmetry::Skew,
        _ => return unknown(symmetry),
    };
    Ok((line_end(&head.text, start), sparse, field, symmetry))
}
