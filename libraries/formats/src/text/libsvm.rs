//! LIBSVM and SVMlight: on each line a label, and then `index:value` for each feature.

use crate::text::blocks::{Body, Records};
use crate::text::error::{Error, Guess, Stop};
use crate::text::head::Head;
use crate::text::lines::{data_lines, digits, ends_line, picked, skip_padding, word_end, words};
use crate::text::options::Options;
use crate::text::words::Words;

/// How to read one file.
#[derive(Clone, Debug)]
pub struct Samples {
    body: Body,
    words: Words,
}

/// How features are numbered.
#[derive(Clone, Copy, Debug)]
pub struct Numbering {
    /// The index of the first: 0 or 1.
    pub base: u64,
    /// How many there are, if the user has said.
    pub features: Option<usize>,
}

/// Parsed rows, in compressed sparse form. A row's indices may be in any order, and repeat.
#[derive(Debug, PartialEq)]
pub struct Rows {
    /// One for each row.
    pub labels: Vec<f64>,
    /// Where each row's entries begin, and where the last row's end.
    pub starts: Vec<usize>,
    /// Counted from 0.
    pub indices: Vec<u64>,
    /// One for each index.
    pub values: Vec<f64>,
}

impl Default for Rows {
    fn default() -> Self {
        Self {
            labels: Vec::new(),
            starts: vec![0],
            indices: Vec::new(),
            values: Vec::new(),
        }
    }
}

impl Records for Samples {
    fn body(&self) -> &Body {
        &self.body
    }

    fn count(&self, block: &[u8]) -> Result<usize, Error> {
        Ok(data_lines(block).count())
    }
}

impl Samples {
    /// Learns from `head` how numbers are written.
    pub fn new(head: &Head, options: &Options) -> Self {
        let text = &head.text[..];
        // Labels prove nothing, because a comma in one more likely parts several.
        let values = {
            (data_lines(text).flat_map(|at| words(text, at).take_while(|word| word[0] != b'#')))
                .filter_map(|word| word.splitn(2, |&byte| byte == b':').nth(1))
        };
        let words = Words::new(head, options, values);
        Self {
            body: head.body(0, None),
            words,
        }
    }

    /// Whether `head` holds samples, and one has several features, so that it is no table of times.
    pub fn are_in(head: &Head) -> bool {
        let numbering = Numbering {
            base: 0,
            features: None,
        };
        (Self::new(head, &Options::default()).parse(&head.text, None, numbering))
            .is_ok_and(|rows| rows.starts.windows(2).any(|ends| ends[1] - ends[0] > 1))
    }

    /// The rows of `block`, or those at the ascending positions `wanted`, which may repeat.
    pub fn parse(
        &self,
        block: &[u8],
        wanted: Option<&[usize]>,
        numbering: Numbering,
    ) -> Result<Rows, Stop> {
        let mut rows = Rows::default();
        for start in picked(data_lines(block), wanted) {
            let (label, mut end) = self.label(block, start)?;
            for column in 1.. {
                let at = skip_padding(block, end);
                if ends_line(block, at) || block[at] == b'#' {
                    break;
                }
                let flaw = |message| Error::at(block, at, message).in_column(column);
                let Some((index, colon)) =
                    digits(block, at).filter(|&(_, end)| block.get(end) == Some(&b':'))
                else {
                    end = self.query(block, at).map_err(flaw)?;
                    continue;
                };
                let value;
                (value, end) = self.value(block, colon + 1).map_err(flaw)?;
                rows.indices
                    .push(numbering.position(index).map_err(|stop| match stop {
                        Stop::Flaw(error) => flaw(error.message).into(),
                        retry => retry,
                    })?);
                rows.values.push(value);
            }
            rows.labels.push(label);
            rows.starts.push(rows.values.len());
        }
        Ok(rows)
    }

    fn label(&self, text: &[u8], at: usize) -> Result<(f64, usize), Error> {
        self.value(text, at).map_err(|message| {
            let (word, shown) = (&text[at..word_end(text, at)], self.words.shown(text, at));
            let message = if word.contains(&b':') {
                format!("the line begins with {shown}, where its label should be")
            } else if word.contains(&b',') {
                format!(
                    "{shown} is several labels, which is not supported; pass decimal=\",\" if it is \
                     one number, or format=\"csv\" if the file is a table"
                )
            } else {
                format!("{message}; pass skip_rows if the line is a title")
            };
            Error::at(text, at, message).in_column(0)
        })
    }

    /// A comment may follow a value with no space between.
    #[inline]
    fn value(&self, text: &[u8], at: usize) -> Result<(f64, usize), String> {
        self.words.value(text, at).or_else(|message| {
            let word = &text[at..word_end(text, at)];
            let comment = memchr::memchr(b'#', word).ok_or(message)?;
            self.words.value(&text[..at + comment], at)
        })
    }

    /// The end of a word that is no feature, which only a query's id may be.
    fn query(&self, text: &[u8], at: usize) -> Result<usize, String> {
        match text[at..].starts_with(b"qid:") {
            true => Ok(word_end(text, at)),
            false => Err(format!(
                "{} is not index:value, with a whole index of 0 or more",
                self.words.shown(text, at)
            )),
        }
    }
}

impl Numbering {
    #[inline]
    fn position(self, index: u64) -> Result<u64, Stop> {
        let position = index
            .checked_sub(self.base)
            .ok_or(Stop::Retry(Guess::OneBased))?;
        let message = match self.features {
            Some(features) if position >= features as u64 => format!(
                "index {index} is beyond n_features={features}, counting from {}; raise it or leave \
                 it out",
                self.base
            ),
            None if position >= i64::MAX as u64 => format!("index {index} is too large"),
            _ => return Ok(position),
        };
        Err(Error::new(message).into())
    }
}
