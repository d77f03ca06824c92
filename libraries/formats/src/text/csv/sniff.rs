//! Finds a table's delimiter.

use super::sample::{Class, Record, commonest, records};
use crate::text::dialect::{Delimiter, Dialect, Quoting};
use crate::text::head::Head;
use crate::text::lines::{data_lines, line_end, past};
use crate::text::notation::is_written_number;
use crate::text::options::Options;

/// Records on which each delimiter is tried.
const TRIAL: usize = 100;

/// In order of preference. A comma is more often within a field than the ones before it are.
const CANDIDATES: [Delimiter; 5] = [
    Delimiter::Byte(b'\t'),
    Delimiter::Byte(b';'),
    Delimiter::Byte(b'|'),
    Delimiter::Byte(b','),
    Delimiter::Spaces,
];

/// The dialect of `head`, and where the table may begin: below Excel's `sep=;`, if that is there.
pub(super) fn dialect(head: &Head, options: &Options) -> (Dialect, usize) {
    let (declared, start) = declaration(&head.text).unzip();
    let start = start.unwrap_or(0);
    let delimiter = (options.delimiter.or(declared)).unwrap_or_else(|| likeliest(head, options));
    (with_escape(head, start, delimiter), start)
}

fn declaration(text: &[u8]) -> Option<(Delimiter, usize)> {
    let end = line_end(text, 0);
    let line = &text[..end];
    let (word, rest) = line
        .strip_prefix(b"\"")
        .unwrap_or(line)
        .split_at_checked(4)?;
    let (&delimiter, rest) = rest.split_first()?;
    let valid = word.eq_ignore_ascii_case(b"sep=")
        && b",;\t|:".contains(&delimiter)
        && rest.iter().all(|b| *b == delimiter || b"\" ".contains(b));
    valid.then(|| (Delimiter::Byte(delimiter), past(text, end)))
}

fn likeliest(head: &Head, options: &Options) -> Delimiter {
    // In TSV, a line such as 1,5 is one number.
    let is_number = |at| {
        is_written_number(
            head.charset
                .lossy(&head.text[at..line_end(&head.text, at)])
                .trim_end(),
        )
    };
    if options.is_tsv && data_lines(&head.text).all(is_number) {
        return Delimiter::Byte(b'\t');
    }
    let decimal_comma = options.decimal == Some(b',');
    // A table of one column has no delimiter, so any will do that is not in its numbers.
    let default = Delimiter::Byte(if decimal_comma { b';' } else { b',' });
    let occurs = |delimiter: &Delimiter| match *delimiter {
        Delimiter::Byte(byte) => memchr::memchr(byte, &head.text).is_some(),
        Delimiter::Spaces => memchr::memchr3(b' ', b'\t', 0xa0, &head.text).is_some(),
    };
    let candidates: Vec<Delimiter> = (CANDIDATES.into_iter())
        .filter(|delimiter| *delimiter == default || occurs(delimiter))
        .collect();
    if candidates.len() == 1 {
        return default;
    }
    let score = |delimiter: Delimiter| {
        let dialect = with_escape(head, 0, delimiter);
        let sample: Vec<Record<'_>> = records(head, 0, dialect).take(TRIAL).collect();
        let (fitting, numeric) = fit(&sample, dialect, delimiter == default);
        let splits = sample.last().is_some_and(|last| last.entries.len() > 1);
        // With decimal commas, a comma is the delimiter only if the numbers are in quotes.
        let quoted =
            || (sample.iter().flat_map(|r| &r.entries)).any(|e| e.quoting == Quoting::Whole);
        let allowed = !(decimal_comma && delimiter == Delimiter::Byte(b',')) || quoted();
        (allowed, fitting, numeric, fitting == 0 && splits)
    };
    let best = candidates.into_iter().rev().max_by_key(|&d| score(d));
    best.unwrap_or(default)
}

/// How many records make a table with numbers in it, and whether it has nothing else.
fn fit(sample: &[Record<'_>], dialect: Dialect, may_be_absent: bool) -> (usize, bool) {
    let dangling = |record: &Record<'_>| {
        (record.entries.iter())
            .any(|e| e.quoting == Quoting::None && e.text.ends_with([',', ';', '|']))
    };
    let is_data = |record: &Record<'_>| {
        record.has_number() && !(dialect.delimiter == Delimiter::Spaces && dangling(record))
    };
    let data = || sample.iter().filter(|record| is_data(record));
    let Some((width, count)) = commonest(data()) else {
        return (0, false);
    };
    if width == 1 && !may_be_absent {
        return (0, false);
    }
    let fits = |record: &Record<'_>| (record.reach()..=record.entries.len()).contains(&width);
    let first = sample
        .iter()
        .position(|r| is_data(r) && r.entries.len() == width);
    let above = first.and_then(|first| sample[..first].last());
    // R's header has no name for the first column.
    let header =
        above.is_some_and(|above| fits(above) || (width > 2 && above.reach() + 1 == width));
    let numeric = data()
        .filter(|r| fits(r))
        .all(|r| r.count(Class::Text) == 0);
    (count + usize::from(header), numeric)
}

/// Backslashes escape if the quotes make no sense otherwise.
fn with_escape(head: &Head, start: usize, delimiter: Delimiter) -> Dialect {
    let dialect = |backslash| Dialect {
        delimiter,
        backslash,
    };
    let broken = |backslash| {
        (records(head, start, dialect(backslash)).flat_map(|record| record.entries))
            .any(|entry| matches!(entry.quoting, Quoting::Partial | Quoting::Unclosed))
    };
    let occurs = memchr::memmem::find(&head.text, b"\\\"").is_some();
    dialect(occurs && broken(false) && !broken(true))
}
