//! Streams rows back, straight from their panels.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;
use tokio::io::AsyncWrite;

use super::stretch::map_of;
use super::{Report, Worker};
use crate::error::Result;
use crate::store::{Account, Array, Buffer, Dtype, Intent, Panel, Pin};
use crate::team::to_bytes;
use crate::wire::{Fetched, Get, Header, Patience, Writer};

const BLOCK_BYTES: u64 = 4 << 20;
/// Bounds a block's positions, keys and row ends, where rows are short.
const LABELLED_ROWS: u64 = 1 << 16;

/// The values of a block.
enum Values {
    Omitted,
    /// These bytes of a dense panel.
    Dense(Arc<Panel>, Range<usize>),
    /// Rows of a sparse panel, with their zeros.
    Spread(Buffer),
    /// These entries of a sparse panel, and where each row ends among them.
    Sparse(Arc<Panel>, Dtype, Range<usize>, Vec<u8>),
}

#[derive(Serialize)]
struct Block {
    rows: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    entries: Option<usize>,
    #[serde(skip)]
    values: Values,
    #[serde(skip)]
    labels: Vec<u8>,
    #[serde(skip)]
    _pin: Pin,
}

/// Only the panel being written is held, so a reader that stalls cannot keep a freed array.
pub async fn get(
    worker: &Worker,
    get: &Get,
    patience: Patience,
    writer: &mut Writer<impl AsyncWrite + Unpin>,
) -> Result<()> {
    let (began, owner) = (Instant::now(), worker.owners().get(&get.handle).copied());
    let (mut sent, mut bytes) = (0, 0);
    loop {
        let array = worker.store.array(get.handle)?;
        let account = worker.store.budget.account_for_block("a fetch");
        let (rank, stored_rows, own, get) =
            (worker.rank, array.stored_rows(), account.clone(), *get);
        let next = worker.on_disk(move || Block::next(rank, &own, &array, &get, sent));
        let block = writer.attend(patience, |_| next).await?;
        let parts = block.parts();
        let rest = writer.begin(&Header::ok(&block), &parts).await?;
        sent += block.rows;
        bytes += parts.iter().map(|part| part.len() as u64).sum::<u64>();
        let method = match block.values {
            Values::Omitted => "labels",
            Values::Dense(..) | Values::Spread(_) => "dense rows",
            Values::Sparse(..) => "sparse rows",
        };
        // Once the client has the last byte, its `free` must free and its profile must show this.
        drop((block, account));
        if let Some(context) = owner.filter(|_| sent == get.count) {
            let fetched = Fetched {
                handle: get.handle,
                method: method.into(),
                rows: sent,
                stored_rows,
                bytes,
                seconds: began.elapsed().as_secs_f64(),
                memory_used: worker.store.budget.used(),
            };
            worker.report(Report::Fetched(context, fetched));
        }
        writer.finish(rest).await?;
        if sent == get.count {
            return Ok(());
        }
    }
}

impl Block {
    /// What follows the `sent` rows of `get`.
    fn next(rank: usize, account: &Account, array: &Array, get: &Get, sent: u64) -> Result<Self> {
        let (start, count) = (get.start, get.count);
        let map = map_of(array);
        let first = map.local_row(start + sent, count - sent).ok_or_else(|| {
            error!(
                Input,
                "worker {rank} does not hold {count} stored rows from number {start}"
            )
        })?;
        let (panel, offset) = array.panels.at(first);
        let mut most = (panel.rows - offset).min(count - sent);
        if get.indices || get.keys || get.sparse {
            most = most.min(LABELLED_ROWS);
        }
        let row_bytes = array.row_bytes();
        let dense_rows = BLOCK_BYTES
            .checked_div(row_bytes)
            .unwrap_or(most)
            .clamp(1, most);
        let mut pin = Pin::default();
        let (rows, values) = match panel.csr(array.dtype) {
            _ if !get.values => (most, Values::Omitted),
            None => {
                let bytes =
                    (offset * row_bytes) as usize..((offset + dense_rows) * row_bytes) as usize;
                pin = panel.buffer.pin(account, bytes.clone(), Intent::Read)?;
                (dense_rows, Values::Dense(panel.clone(), bytes))
            }
            Some(csr) if get.sparse => {
                pin = panel.pin(account)?;
                let starts = &csr.starts[offset as usize..=(offset + most) as usize];
                let room = BLOCK_BYTES / (csr.values.width + csr.columns.width) as u64;
                let rows = starts[1..]
                    .partition_point(|end| end - starts[0] <= room)
                    .max(1);
                let ends = to_bytes(starts[1..=rows].iter().map(|end| end - starts[0]));
                let entries = starts[0] as usize..starts[rows] as usize;
                (
                    rows as u64,
                    Values::Sparse(panel.clone(), array.dtype, entries, ends),
                )
            }
            Some(csr) => {
                let _pin = panel.pin(account)?;
                let spread = csr.to_dense(account, offset..offset + dense_rows, row_bytes)?;
                (dense_rows, Values::Spread(spread))
            }
        };

        let mut labels = Vec::new();
        if get.indices {
            let runs = map.positions.slice(first..first + rows);
            labels = to_bytes(runs.flat_map(|run| run.start..run.end()));
        }
        if get.keys {
            let keys = map
                .keys
                .as_ref()
                .ok_or_else(|| error!(Input, "the array has no keys"))?;
            keys.local.encode(first..first + rows, &mut labels);
        }
        let entries = match &values {
            Values::Sparse(_, _, entries, _) => Some(entries.len()),
            _ => None,
        };
        Ok(Self {
            rows,
            entries,
            values,
            labels,
            _pin: pin,
        })
    }

    fn parts(&self) -> Vec<&[u8]> {
        let mut parts = match &self.values {
            Values::Omitted => Vec::new(),
            Values::Dense(panel, bytes) => vec![&panel.buffer.bytes()[bytes.clone()]],
            Values::Spread(buffer) => vec![buffer.bytes()],
            Values::Sparse(panel, dtype, entries, ends) => {
                let csr = panel.csr(*dtype).expect("it is sparse");
                let [values, columns] = [csr.values, csr.columns]
                    .map(|part| &part.bytes[entries.start * part.width..entries.end * part.width]);
                vec![values, columns, &ends[..]]
            }
        };
        parts.push(&self.labels);
        parts
    }
}
