//! Reads what a job prints: notes for the supervisor, the ranks' log, and anything else.

use std::io::Write;

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::sync::mpsc::UnboundedSender;

use crate::launch::Note;
use crate::log;

const LINES_QUOTED: usize = 12;

/// How the lines of Hydra's banner on a crash begin, and the rules around Open MPI's. Hydra blames
/// the first rank, whichever died.
const BANNER: [&str; 6] = [
    "-----",
    "=====",
    "=   ",
    "YOUR APPLICATION TERMINATED",
    "This typically refers to",
    "Please see the FAQ page",
];

/// Reads to the end. Gives the first lines that are neither notes nor the ranks' log.
pub async fn read(stream: impl AsyncRead + Unpin, notes: UnboundedSender<Note>) -> String {
    let (mut lines, mut first) = (BufReader::new(stream).split(b'\n'), Vec::new());
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        let (line, note) = Note::split(&line);
        _ = note.map(|note| notes.send(note));
        if log::is_event(line) {
            _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
        } else if line.trim().is_empty() || BANNER.iter().any(|start| line.starts_with(start)) {
            continue;
        } else {
            tracing::warn!(from = "job", "{line}");
            first.extend((first.len() < LINES_QUOTED).then(|| line.to_owned()));
        }
    }
    first.join("\n")
}
