//! Opens an array's file on any number of ranks: each checks its share of the pieces, and maps it.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::sync::Arc;

use super::format::{Fault, Manifest, Part, Piece, require};
use super::{Edition, FileState, Name, state_of};
use crate::error::{Error, Result};
use crate::layout;
use crate::store::plain::{self, Words};
use crate::store::{
    Account, Array, Buffer, Dtype, KeyColumn, Layout, Origin, Panel, Panels, RowMap, Runs,
    index_bytes, segments,
};
use crate::team::{Team, digest};

/// A save that lands between two ranks' opening of the name makes them try again.
const MOST_TRIES: usize = 50;

pub struct Opened {
    source: Arc<Source>,
    pub manifest: Manifest,
    pub edition: Edition,
}

#[derive(Debug)]
struct Source {
    name: Name,
    file: File,
    state: FileState,
}

impl Origin for Source {
    fn file(&self) -> &File {
        &self.file
    }

    fn check(&self) -> Result<()> {
        match self.file.metadata() {
            Ok(now) if state_of(&now) == self.state => Ok(()),
            Ok(_) => Err((self.name).fault("has changed since it was loaded; load it again")),
            Err(cause) => Err(self.name.fault(&Fault::System(cause).describe())),
        }
    }
}

/// A piece, and where it belongs.
struct Placed<'a> {
    number: usize,
    piece: &'a Piece,
    /// The number of its first row among the stored ones.
    stored: u64,
    rank: usize,
}

impl Opened {
    /// Collective. All ranks get the same file.
    pub fn new(team: &Team, name: &Name) -> Result<Self> {
        for _ in 0..MOST_TRIES {
            let opened = Self::here(name);
            let id = opened.as_ref().ok().map(|opened| &opened.manifest.id);
            let ids = team.gather_one(digest(id))?;
            if ids.iter().all(|&id| id == ids[0]) {
                return opened;
            }
        }
        Err(super::not_shared())
    }

    fn here(name: &Name) -> Result<Self> {
        let open = || -> std::result::Result<_, Fault> {
            // Opening a pipe of that name would wait for ever.
            let mut options = File::options();
            let file = (options.read(true).custom_flags(libc::O_NONBLOCK)).open(&name.path)?;
            let metadata = file.metadata()?;
            let manifest = Manifest::read(&file, metadata.len())?;
            Ok(Self {
                source: Arc::new(Source {
                    name: name.clone(),
                    file,
                    state: state_of(&metadata),
                }),
                edition: Edition::of(&manifest, &metadata),
                manifest,
            })
        };
        open().map_err(|fault| match fault {
            Fault::System(cause) if cause.kind() == ErrorKind::NotFound => name.missing(),
            fault => name.fault(&fault.describe()),
        })
    }

    /// Collective.
    pub fn array(&self, team: &Team, account: &Account) -> Result<Array> {
        let (manifest, placed) = (&self.manifest, self.deal(team.size()));
        let (mut panels, mut positions) = (Panels::default(), Runs::default());
        let mut keys = (manifest.keys.as_ref()).map(|spec| KeyColumn::new(spec.key_type));
        for at in placed.iter().filter(|at| at.rank == team.rank()) {
            ensure!(!team.is_cancelled(), Stopped, "the load was cancelled");
            panels.push(self.panel(account, at)?);
            match at.piece.positions {
                None => positions.push(at.stored, at.piece.rows),
                Some(part) => {
                    let read = self.read(account, at, "positions", part)?;
                    let listed = plain::numbers::<u64>(read.bytes());
                    let inside = listed.iter().all(|&row| row < manifest.shape.rows());
                    self.require(inside, at, "has a position beyond the shape")?;
                    listed.iter().for_each(|&row| positions.push(row, 1));
                }
            }
            if let Some((keys, part)) = keys.as_mut().zip(at.piece.keys) {
                let read = self.read(account, at, "keys", part)?;
                let decoded = keys.decode(at.piece.rows, read.bytes());
                self.require(decoded.is_ok(), at, "has keys that are not valid")?;
            }
        }

        let mut map = self.map(team, positions)?;
        map.order = manifest.order.clone();
        let entries = manifest.pieces.iter().map(|piece| piece.values.bytes);
        let array = Array {
            dtype: manifest.dtype,
            shape: manifest.shape.clone(),
            layout: Layout::Rows(Arc::new(map.charged(account)?)),
            panels,
            entries: (manifest.sparse).then(|| entries.sum::<u64>() / manifest.dtype.size()),
        };
        match manifest.keys.clone().zip(keys) {
            Some(keys) => layout::with_keys(team, account, array, keys),
            None => Ok(array),
        }
    }

    /// Each rank gets one range of the pieces, and about as many bytes.
    fn deal(&self, ranks: usize) -> Vec<Placed<'_>> {
        let weight = |piece: &Piece| u128::from(piece.bytes()) + 1;
        let total: u128 = self.manifest.pieces.iter().map(weight).sum();
        let (mut stored, mut before) = (0, 0);
        let place = |(number, piece)| {
            let rank = (before * ranks as u128 / total) as usize;
            let placed = Placed {
                number,
                piece,
                stored,
                rank,
            };
            (stored, before) = (stored + piece.rows, before + weight(piece));
            placed
        };
        self.manifest.pieces.iter().enumerate().map(place).collect()
    }

    /// Collective.
    fn map(&self, team: &Team, positions: Runs) -> Result<RowMap> {
        let ends = positions.iter().next().zip(positions.iter().next_back());
        let own = ends.map(|(first, last)| [first.start, last.end(), positions.len()]);
        let all = team.gather(own.into_iter().flatten())?;
        let held = || all.iter().enumerate().filter(|(_, own)| !own.is_empty());
        if !positions.ascends() || !held().is_sorted_by(|(_, a), (_, b)| a[1] <= b[0]) {
            return Err(self.fault(Fault::Damage("its positions do not ascend".into())));
        }
        let segments = segments(held().map(|(rank, own)| (rank, own[0], own[2])));
        let rows = self.manifest.shape.rows();
        Ok(RowMap::new(team.rank(), rows, segments, positions))
    }

    /// Routines trust a panel's contents, so these are checked as a sent block's are.
    fn panel(&self, account: &Account, at: &Placed) -> Result<Panel> {
        let (piece, Manifest { dtype, shape, .. }) = (at.piece, &self.manifest);
        let values = self.read(account, at, "values", piece.values)?;
        let valid = *dtype != Dtype::Bool || values.bytes().iter().all(|&byte| byte <= 1);
        self.require(valid, at, "has a bool that is neither 0 nor 1")?;
        drop(values);
        let mapped = |part: Part| account.mapped(self.source.clone(), part.offset, part.bytes);
        let Some((starts, columns)) = piece.starts.zip(piece.columns) else {
            return Ok(Panel::dense(piece.rows, mapped(piece.values)?));
        };
        let width = index_bytes(shape.columns());
        let read = [
            self.read(account, at, "starts", starts)?,
            self.read(account, at, "columns", columns)?,
        ];
        let bytes = read[1].bytes();
        let valid = is_pattern(
            plain::numbers(read[0].bytes()),
            Words { bytes, width },
            shape.columns(),
        );
        self.require(valid, at, "has entries out of order or out of range")?;
        drop(read);
        let [values, starts, columns] = [piece.values, starts, columns].map(mapped);
        Ok(Panel::sparse(piece.rows, values?, starts?, columns?, width))
    }

    /// A copy of a part that matches its checksum. Reading, unlike a mapping, fails with an error.
    fn read(&self, account: &Account, at: &Placed, kind: &str, part: Part) -> Result<Buffer> {
        let mut copy = account.dirty_buffer(part.bytes)?;
        let read = self
            .source
            .file
            .read_exact_at(copy.bytes_mut(), part.offset);
        read.map_err(|cause| self.fault(cause.into()))?;
        let (from, to) = (part.offset, part.offset + part.bytes);
        let damage =
            format!("has {kind}, at bytes {from} to {to}, that do not match their checksum");
        self.require(crc32fast::hash(copy.bytes()) == part.crc32, at, &damage)?;
        Ok(copy)
    }

    fn require(&self, sound: bool, at: &Placed, damage: &str) -> Result<()> {
        let (number, first, last) = (at.number, at.stored, at.stored + at.piece.rows - 1);
        require(sound, || {
            format!("piece {number} (rows {first} to {last}) {damage}")
        })
        .map_err(|fault| self.fault(fault))
    }

    fn fault(&self, fault: Fault) -> Error {
        self.source.name.fault(&fault.describe())
    }
}

fn is_pattern(starts: &[u64], columns: Words, limit: u64) -> bool {
    let row_ascends = |row: &[u64]| {
        let row = (row[0]..row[1]).map(|entry| columns.get(entry as usize));
        row.chain([limit]).is_sorted_by(|a, b| a < b)
    };
    starts[0] == 0
        && starts.is_sorted()
        && starts.last() == Some(&(columns.len() as u64))
        && starts.windows(2).all(row_ascends)
}
