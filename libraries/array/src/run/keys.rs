//! The keys of a slice of rows.

use alchemist_sdk::{Array, Keys, Result};

use super::frame::Frame;
use crate::program::Slice;

/// Collective. An array with the rows of `target`, which are those `rows` of `source`, and their
/// keys if they have any.
pub fn take<'j>(source: &Frame<'j>, rows: Slice, target: &Frame<'j>) -> Result<Option<Array<'j>>> {
    let Some((name, keys)) = source.handle.keys()? else {
        return Ok(None);
    };
    // Each run of keys follows its first place and its count, and each string its length.
    let message = |wanted: &Vec<_>| {
        let mut message = Vec::new();
        for (run, first) in source.among(0..source.rows()) {
            for wanted in wanted {
                let held = Slice::from(rows.within(&run));
                let places = held.part(held.within(wanted));
                if places.count > 0 {
                    message.extend(
                        [places.start, places.count]
                            .map(usize::to_ne_bytes)
                            .concat(),
                    );
                }
                for row in (0..places.count).map(|k| first + rows.at(places.at(k)) - run.start) {
                    match &keys {
                        Keys::Int(keys) => message.extend(keys[row].to_ne_bytes()),
                        Keys::Text(keys) => {
                            message.extend(keys.get(row).len().to_ne_bytes());
                            message.extend(keys.get(row).as_bytes());
                        }
                    }
                }
            }
        }
        message
    };
    let messages: Vec<Vec<u8>> = target.everyones.iter().flatten().map(message).collect();
    let received = source.handle.job().exchange(&messages)?;
    drop(messages);

    let (is_text, mut runs) = (matches!(keys, Keys::Text(_)), Vec::new());
    for mut rest in received.iter().map(|message| &message[..]) {
        while !rest.is_empty() {
            let (first, count) = (word(&mut rest), word(&mut rest));
            runs.push((first, count, rest));
            (0..count).for_each(|_| _ = key(&mut rest, is_text));
        }
    }
    runs.sort_unstable_by_key(|run| run.0);
    let each = (runs.into_iter())
        .flat_map(|(_, count, mut rest)| (0..count).map(move |_| key(&mut rest, is_text)));
    let text = |key| str::from_utf8(key).expect("it was a string");
    let own = match is_text {
        true => Keys::Text(each.map(text).collect()),
        false => Keys::Int(each.map(|mut key| word(&mut key) as i64).collect()),
    };
    target.handle.with_keys(name, &own).map(Some)
}

fn word(message: &mut &[u8]) -> usize {
    let (word, rest) = message.split_first_chunk().expect("it was sent");
    *message = rest;
    usize::from_ne_bytes(*word)
}

fn key<'a>(message: &mut &'a [u8], is_text: bool) -> &'a [u8] {
    let length = if is_text { word(message) } else { 8 };
    message.split_off(..length).expect("it was sent")
}
