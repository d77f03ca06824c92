//! The keys that a rank collects as it reads.

use alchemist_formats::text::csv;
use alchemist_sdk::{Array, Job, Keys, Result, Strings};

use crate::share::Share;

/// In the order of reading.
pub enum Labels {
    Int(Vec<i64>),
    Text(Strings<'static>),
}

impl Labels {
    pub fn new(is_text: bool) -> Self {
        match is_text {
            true => Self::Text(Strings::default()),
            false => Self::Int(Vec::new()),
        }
    }

    /// Adds `later`, which has the same type.
    pub fn append(&mut self, later: Self) {
        match (self, later) {
            (Self::Int(all), Self::Int(later)) => all.extend(later),
            (Self::Text(all), Self::Text(later)) => later.iter().for_each(|key| all.push(key)),
            _ => unreachable!("the files' keys were checked to have one type"),
        }
    }

    fn into_keys(self, share: Option<&Share>) -> Keys<'static> {
        match (self, share.filter(|share| !share.is_in_order())) {
            (Self::Int(keys), None) => Keys::Int(keys.into()),
            (Self::Text(keys), None) => Keys::Text(keys),
            (Self::Int(mut keys), Some(share)) => {
                share.restore(|a, b| keys.swap(a, b));
                Keys::Int(keys.into())
            }
            (Self::Text(keys), Some(share)) => {
                Keys::Text(share.places().map(|place| keys.get(place)).collect())
            }
        }
    }
}

impl From<csv::Keys> for Labels {
    fn from(keys: csv::Keys) -> Self {
        match keys {
            csv::Keys::Integer(keys) => Self::Int(keys),
            csv::Keys::Text(keys) => Self::Text(keys.iter().collect()),
        }
    }
}

/// Collective. Outputs `array`, with the named keys if there are any. Unless its rows are in the
/// order of reading, it holds `share`.
pub fn output<T>(
    job: &Job,
    array: &Array<T>,
    share: Option<&Share>,
    keys: Option<(&str, Labels)>,
) -> Result<()> {
    match keys {
        Some((name, labels)) => {
            job.output("array", &array.with_keys(name, &labels.into_keys(share))?)
        }
        None => job.output("array", array),
    }
}
