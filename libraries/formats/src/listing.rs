//! The names in a file, for a message.

use std::fmt::Display;

/// The first of `names`, quoted, and how many more there are.
pub fn listed(names: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 50;
    let mut names = names.into_iter();
    let shown: Vec<_> = (names.by_ref().take(SHOWN))
        .map(|name| format!("'{name}'"))
        .collect();
    match names.count() {
        0 if shown.is_empty() => "none".into(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
