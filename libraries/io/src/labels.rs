//! The keys that a rank collects as it reads.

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

    fn into_keys(self, share: &Share) -> Keys<'static> {
        match self {
            Self::Int(mut keys) => {
                share.restore(|a, b| keys.swap(a, b));
                Keys::Int(keys.into())
            }
            Self::Text(keys) if share.is_in_order() => Keys::Text(keys),
            Self::Text(keys) => Keys::Text(share.places().map(|place| keys.get(place)).collect()),
        }
    }
}

/// Collective. Outputs the `array` that holds `share`, with the named keys if there are any.
pub fn output<T>(
    job: &Job,
    array: &Array<T>,
    share: &Share,
    keys: Option<(&str, Labels)>,
) -> Result<()> {
    match keys {
        Some((name, labels)) => {
            job.output("array", &array.with_keys(name, &labels.into_keys(share))?)
        }
        None => job.output("array", array),
    }
}
