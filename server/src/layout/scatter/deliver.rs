//! Carries entries to the ranks that hold their rows, in bounded rounds.

use crate::error::Result;
use crate::layout::entries::Entry;
use crate::layout::plan::Owners;
use crate::store::{Layout, Runs};
use crate::team::Team;

/// Entries that go through each step of their arrival together, so that their waits for memory
/// overlap. Their places then stay in the nearest cache.
pub const BATCH: usize = 128;

/// Collective. Brings each entry to the ranks that hold its row, which give it to `receive` in a
/// batch, with the row's local number. Only the low `widths` bytes of its three fields travel.
pub fn deliver(
    team: &Team,
    (layout, held): (&Layout, &Runs),
    widths: [usize; 3],
    mut entries: impl Iterator<Item = Entry>,
    mut receive: impl FnMut(&[Entry]),
) -> Result<()> {
    let (record, rank) = (Record::new(widths), team.rank());
    let segments = match layout {
        Layout::Rows(map) => Some(Owners::Segments(&map.segments)),
        _ => None,
    };
    // If every rank holds every row, all get the same message.
    let message_for = |peer: usize| segments.map_or(0, |_| peer);
    let mut batch = [Entry {
        row: 0,
        column: 0,
        value: 0,
    }; BATCH];
    // Whether any rank has more to send.
    let mut round = |messages: &mut [Message], more: bool| -> Result<bool> {
        let bytes = |peer| messages[message_for(peer)].filled();
        let sent = (0..team.size()).map(|peer| if peer == rank { &[] } else { bytes(peer) });
        let received = team.exchange(&sent.collect::<Vec<_>>())?;
        for (peer, message) in received.iter().enumerate() {
            let message = if peer == rank { bytes(rank) } else { message };
            let mut rest = message;
            while !rest.is_empty() {
                let mut count = 0;
                while count < BATCH && !rest.is_empty() {
                    let entry = record.read(rest);
                    rest = &rest[record.bytes..];
                    if let Some(row) = held.index_of(entry.row) {
                        batch[count] = Entry { row, ..entry };
                        count += 1;
                    }
                }
                receive(&batch[..count]);
            }
        }
        messages.iter_mut().for_each(|message| message.length = 0);
        Ok(team.max(more.into())? > 0)
    };

    let full = team.round_bytes() - record.bytes;
    let mut messages: Vec<_> = (0..=message_for(team.size() - 1))
        .map(|_| Message {
            room: vec![0; full + Record::MOST_BYTES],
            length: 0,
        })
        .collect();
    entries.try_for_each(|entry| {
        let message = &mut messages[segments.map_or(0, |owners| owners.of(entry.row).0)];
        record.write(entry, &mut message.room[message.length..]);
        message.length += record.bytes;
        match message.length > full {
            true => round(&mut messages, true).map(drop),
            false => Ok(()),
        }
    })?;
    while round(&mut messages, false)? {}
    Ok(())
}

struct Message {
    room: Vec<u8>,
    length: usize,
}

impl Message {
    fn filled(&self) -> &[u8] {
        &self.room[..self.length]
    }
}

/// How an entry travels. Each field is copied as a whole word, since a copy of fixed length is much
/// the faster, and the next field overwrites the excess.
#[derive(Clone, Copy)]
struct Record {
    bytes: usize,
    /// Where the column and the value start.
    starts: [u8; 2],
    masks: [u64; 3],
}

impl Record {
    const MOST_BYTES: usize = 24;

    fn new(widths: [usize; 3]) -> Self {
        Self {
            bytes: widths.iter().sum(),
            starts: [widths[0], widths[0] + widths[1]].map(|start| start as u8),
            masks: widths.map(|width| u64::MAX.unbounded_shr(64 - 8 * width as u32)),
        }
    }

    #[inline(always)]
    fn write(self, entry: Entry, to: &mut [u8]) {
        let mut put = |at: u8, word: u64| to[at.into()..][..8].copy_from_slice(&word.to_le_bytes());
        put(0, entry.row);
        put(self.starts[0], entry.column);
        put(self.starts[1], entry.value);
    }

    #[inline(always)]
    fn read(self, from: &[u8]) -> Entry {
        let mut padded = [0; Self::MOST_BYTES];
        let from = from.first_chunk().unwrap_or_else(|| {
            padded[..from.len()].copy_from_slice(from);
            &padded
        });
        let word = |at: u8| u64::from_le_bytes(*from[at.into()..].first_chunk().expect("padded"));
        Entry {
            row: word(0) & self.masks[0],
            column: word(self.starts[0]) & self.masks[1],
            value: word(self.starts[1]) & self.masks[2],
        }
    }
}
