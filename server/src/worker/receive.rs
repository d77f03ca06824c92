//! Takes in the blocks that one link puts.

use std::sync::atomic::Ordering::Relaxed;

use tokio::io::AsyncRead;

use super::{Report, Worker};
use crate::error::{Error, Result};
use crate::store::{self, Account, Draft, Handle, KeyType, Panel, Piece, UploadSpec};
use crate::wire::{Put, Reader, Receipt};

/// Values are summed in parts of this size, while each is still in the cache.
const CHECKSUM_STEP: usize = 256 << 10;

/// A staged piece that ends with its link. Dropping it drops its rows.
struct Held<'a> {
    worker: &'a Worker,
    handle: Handle,
    /// `None` once it is kept.
    number: Option<u64>,
}

impl Held<'_> {
    /// Its rows, unless they are kept or their upload is over.
    fn take(&mut self) -> Option<Piece> {
        let (store, number) = (&self.worker.store, self.number.take()?);
        let found = store.with_upload(self.handle, |upload| upload.pieces.remove(&number));
        found.ok()?
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        if let Some(piece) = self.take() {
            self.worker.on_disk_blocking(|| drop(piece));
        }
    }
}

/// A piece that is not finished.
struct Open<'a> {
    held: Held<'a>,
    spec: UploadSpec,
    checksum: crc32fast::Hasher,
    bytes: u64,
}

pub struct Receiver<'a> {
    worker: &'a Worker,
    /// After an error, the rest of the piece gets the same one.
    piece: Option<std::result::Result<Open<'a>, Error>>,
    /// Finished pieces that wait for `keep`.
    held: Vec<Held<'a>>,
}

impl<'a> Receiver<'a> {
    pub fn new(worker: &'a Worker) -> Self {
        Self {
            worker,
            piece: None,
            held: Vec::new(),
        }
    }

    /// Lets the pieces that this link holds outlive it.
    pub fn keep(&mut self) {
        self.held.drain(..).for_each(|mut held| held.number = None);
    }

    /// Reads the block of `put`, unless it fails first. The last block gives the receipt.
    pub async fn put(
        &mut self,
        put: &Put,
        reader: &mut Reader<impl AsyncRead + Unpin>,
    ) -> Result<Option<Receipt>> {
        let mut piece = self.piece.take().unwrap_or_else(|| self.open(put));
        if let Ok(open) = &mut piece
            && let Err(error) = open.extend(put, reader).await
        {
            let rows = open.held.take();
            self.worker.on_disk(|| drop(rows)).await;
            piece = Err(error);
        }
        if put.last {
            let (receipt, mut held) = piece?.finish()?;
            if put.hold {
                self.held.push(held);
            } else {
                held.number = None;
            }
            return Ok(Some(receipt));
        }
        self.piece
            .insert(piece)
            .as_ref()
            .map(|_| None)
            .map_err(Error::clone)
    }

    fn open(&self, put: &Put) -> Result<Open<'a>> {
        let (worker, handle) = (self.worker, put.handle);
        let number = worker.pieces.fetch_add(1, Relaxed);
        let spec = worker.store.with_upload(handle, |upload| {
            upload
                .pieces
                .insert(number, Piece::new(&upload.spec, put.columns));
            upload.spec.clone()
        })?;
        Ok(Open {
            held: Held {
                worker,
                handle,
                number: Some(number),
            },
            spec,
            checksum: crc32fast::Hasher::new(),
            bytes: 0,
        })
    }
}

impl<'a> Open<'a> {
    fn with_piece<T>(&self, act: impl FnOnce(&mut Piece) -> Result<T>) -> Result<T> {
        let found = self
            .held
            .worker
            .store
            .with_upload(self.held.handle, |upload| {
                upload.pieces.get_mut(&self.held.number?).map(act)
            });
        found?.ok_or_else(store::upload_is_over)?
    }

    async fn extend(
        &mut self,
        put: &Put,
        reader: &mut Reader<impl AsyncRead + Unpin>,
    ) -> Result<()> {
        let &Put {
            handle,
            rows,
            columns,
            entries,
            ..
        } = put;
        ensure!(
            handle == self.held.handle,
            Protocol,
            "a link must finish one piece before it begins another"
        );
        let (dtype, payload) = (self.spec.dtype, reader.unread());
        let bytes = match entries {
            Some(entries) => Draft::bytes(dtype, columns, rows, entries),
            None => rows.saturating_mul(columns).saturating_mul(dtype.size()),
        };
        let fits = reader.unread().checked_sub(bytes).is_some_and(|labels| {
            match (
                self.spec.keys.as_ref().map(|keys| keys.key_type),
                self.spec.indexed,
            ) {
                (Some(KeyType::String), _) => labels >= rows.saturating_mul(4),
                (Some(KeyType::Int64), _) | (None, true) => labels == rows.saturating_mul(8),
                (None, false) => labels == 0,
            }
        });
        ensure!(
            fits,
            Protocol,
            "a payload of {payload} bytes is not a block of {rows} × {columns} {dtype}{}",
            entries.map_or(String::new(), |entries| format!(" with {entries} entries"))
        );

        let worker = self.held.worker;
        let account = (worker.store.budget).account_for_block("the array being sent");
        let own = account.clone();
        let room_for_labels = worker.on_disk(move || own.reserve(payload - bytes)).await?;
        let panel = self.values(&account, put, bytes, reader).await?;
        let labels = reader.rest().await?;
        drop(room_for_labels);
        let spec = self.spec.clone();
        let block = move || Piece::from_panel(&spec, &account, columns, panel, &labels);
        let block = worker.on_disk(block).await?;
        self.with_piece(|piece| piece.append(block))?;
        self.bytes += payload;
        Ok(())
    }

    /// Reads the first `bytes` of a block, straight into their final memory.
    async fn values(
        &mut self,
        account: &Account,
        put: &Put,
        bytes: u64,
        reader: &mut Reader<impl AsyncRead + Unpin>,
    ) -> Result<Panel> {
        let (worker, dtype, account) = (self.held.worker, self.spec.dtype, account.clone());
        let &Put { rows, columns, .. } = put;
        let Some(entries) = put.entries else {
            let mut values = worker.on_disk(move || account.dirty_buffer(bytes)).await?;
            values.crc = Some(self.read(values.bytes_mut(), reader).await?);
            return Ok(Panel::dense(rows, values));
        };
        let draft = move || Draft::new(&account, dtype, columns, rows, entries);
        let mut draft = worker.on_disk(draft).await?;
        for part in draft.parts() {
            self.read(part, reader).await?;
        }
        worker.on_disk(|| draft.checked()).await
    }

    /// Gives the CRC of what it read.
    async fn read(
        &mut self,
        into: &mut [u8],
        reader: &mut Reader<impl AsyncRead + Unpin>,
    ) -> Result<u32> {
        let mut crc = crc32fast::Hasher::new();
        for part in into.chunks_mut(CHECKSUM_STEP) {
            reader.payload(part).await?;
            crc.update(part);
        }
        self.checksum.combine(&crc);
        Ok(crc.finalize())
    }

    fn finish(self) -> Result<(Receipt, Held<'a>)> {
        let (rows, columns) = self.with_piece(|piece| Ok((piece.rows(), piece.columns)))?;
        let worker = self.held.worker;
        worker.report(Report::Staged {
            handle: self.held.handle,
            rows,
            bytes: self.bytes,
        });
        let receipt = Receipt {
            incarnation: worker.identity.incarnation.clone(),
            rank: worker.rank,
            piece: self.held.number.expect("it was open"),
            rows,
            columns,
            checksum: self.checksum.finalize(),
        };
        Ok((receipt, self.held))
    }
}
