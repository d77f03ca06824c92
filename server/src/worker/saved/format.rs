//! The file of a saved array, as `docs/saved-arrays.md` specifies it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};

use crate::store::{Dtype, KeySpec, Shape, index_bytes};

const MAGIC: &[u8; 8] = b"ALCHARR\n";
const VERSION: u32 = 1;
const PREFIX_BYTES: u64 = 32;
const LONGEST_MANIFEST: u64 = 1 << 30;

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// Differs for each save.
    pub id: String,
    pub stamp: Option<String>,
    pub checksum: String,
    pub dtype: Dtype,
    pub shape: Shape,
    pub sparse: bool,
    pub keys: Option<KeySpec>,
    pub order: Option<String>,
    pub pieces: Vec<Piece>,
}

/// Stored rows that follow each other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub rows: u64,
    pub values: Part,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub columns: Option<Part>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub starts: Option<Part>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub positions: Option<Part>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<Part>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Part {
    pub offset: u64,
    pub bytes: u64,
    pub crc32: u32,
}

/// Why a file cannot be read.
pub enum Fault {
    System(io::Error),
    Damage(String),
    Version(u32),
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::UnexpectedEof => Self::Damage("it is cut off".into()),
            _ => Self::System(cause),
        }
    }
}

/// Fails with the damage unless all is `sound`.
pub fn require(sound: bool, damage: impl FnOnce() -> String) -> Result<(), Fault> {
    sound.then_some(()).ok_or_else(|| Fault::Damage(damage()))
}

impl Piece {
    fn parts(&mut self) -> [Option<&mut Part>; 5] {
        [
            Some(&mut self.values),
            self.columns.as_mut(),
            self.starts.as_mut(),
            self.positions.as_mut(),
            self.keys.as_mut(),
        ]
    }

    /// What it takes in memory, less its labels.
    pub fn bytes(&self) -> u64 {
        let parts = [Some(self.values), self.columns, self.starts];
        parts.iter().flatten().map(|part| part.bytes).sum()
    }
}

impl Manifest {
    pub fn stored_rows(&self) -> u64 {
        let rows = self.pieces.iter().map(|piece| piece.rows);
        rows.fold(0, u64::saturating_add)
    }

    /// Of the kinds of part, in the order of `Piece::parts`.
    fn alignments(&self) -> [u64; 5] {
        let index = index_bytes(self.shape.columns()) as u64;
        [self.dtype.size(), index, 8, 8, 1]
    }

    /// Gives each part its offset, and returns where the last ends. The widest kinds come first, so
    /// that all are aligned with no padding, which no checksum would cover.
    pub fn lay_out(&mut self) -> u64 {
        let (alignments, mut kinds, mut end) = (self.alignments(), [0, 1, 2, 3, 4], PREFIX_BYTES);
        kinds.sort_by_key(|&kind| std::cmp::Reverse(alignments[kind]));
        for kind in kinds {
            for piece in &mut self.pieces {
                if let Some(part) = &mut piece.parts()[kind] {
                    (part.offset, end) = (end, end + part.bytes);
                }
            }
        }
        end
    }

    /// Completes a file whose parts end at `offset`.
    pub fn write(&self, file: &File, offset: u64) -> io::Result<()> {
        let text = serde_json::to_vec(self)?;
        file.write_all_at(&text, offset)?;
        let prefix = [
            &MAGIC[..],
            &VERSION.to_le_bytes(),
            &crc32fast::hash(&text).to_le_bytes(),
            &offset.to_le_bytes(),
            &(text.len() as u64).to_le_bytes(),
        ];
        file.write_all_at(&prefix.concat(), 0)
    }

    /// Every part of the result lies within the file, and has the size that its rows need.
    pub fn read(file: &File, length: u64) -> Result<Self, Fault> {
        let mut prefix = [0; PREFIX_BYTES as usize];
        file.read_exact_at(&mut prefix, 0)?;
        require(prefix.starts_with(MAGIC), || {
            "it does not begin as a saved array does".into()
        })?;
        let [_, both, offset, bytes] =
            [0, 1, 2, 3].map(|word| u64::from_le_bytes(prefix.as_chunks().0[word]));
        let (version, crc) = (both as u32, (both >> 32) as u32);
        if version != VERSION {
            return Err(Fault::Version(version));
        }
        let end = offset.saturating_add(bytes);
        require(end == length && bytes <= LONGEST_MANIFEST, || {
            let how = if length < end { "is cut off" } else { "ends" };
            format!("it {how} at byte {length}, but should have {end}")
        })?;
        let mut text = vec![0; bytes as usize];
        file.read_exact_at(&mut text, offset)?;
        require(crc32fast::hash(&text) == crc, || {
            format!("its manifest, at bytes {offset} to {end}, does not match its checksum")
        })?;
        let manifest: Self = serde_json::from_slice(&text)
            .map_err(|cause| Fault::Damage(format!("its manifest is not valid: {cause}")))?;
        let absent = manifest.shape.rows().checked_sub(manifest.stored_rows());
        require(
            absent.is_some_and(|absent| absent == 0 || manifest.keys.is_none()),
            || "its pieces do not have the rows of its shape".into(),
        )?;
        for (number, piece) in manifest.pieces.iter().enumerate() {
            require(manifest.fits(piece, absent != Some(0), offset), || {
                format!("the parts of piece {number} do not fit its rows, or the file")
            })?;
        }
        Ok(manifest)
    }

    fn fits(&self, piece: &Piece, has_positions: bool, end: u64) -> bool {
        let (alignments, rows) = (self.alignments(), piece.rows);
        let elements = if self.sparse {
            piece.values.bytes / alignments[0]
        } else {
            rows.saturating_mul(self.shape.columns())
        };
        // How many items each kind of part must have.
        let counts = [
            Some(elements),
            self.sparse.then_some(elements),
            self.sparse.then_some(rows + 1),
            has_positions.then_some(rows),
            (self.keys.as_ref()).map(|_| piece.keys.unwrap_or_default().bytes),
        ];
        let mut piece = piece.clone();
        let mut kinds = piece.parts().into_iter().zip(counts).zip(alignments);
        rows > 0
            && kinds.all(|((part, count), size)| {
                let inside = |part: &Part| {
                    part.offset.is_multiple_of(size)
                        && part.offset.saturating_add(part.bytes) <= end
                };
                part.as_deref().is_none_or(inside)
                    && part.map(|part| part.bytes) == count.map(|n| n.saturating_mul(size))
            })
    }
}

impl Fault {
    /// What is wrong with the file, as the end of a sentence about it.
    pub fn describe(&self) -> String {
        match self {
            Self::System(cause) => format!("cannot be read: {cause}"),
            Self::Damage(damage) => format!("is damaged: {damage}; save it again, or restore it"),
            Self::Version(version) => format!(
                "has format version {version}, but this server reads version {VERSION}; upgrade \
                 the server, or if no later release wrote it, it is damaged"
            ),
        }
    }
}
