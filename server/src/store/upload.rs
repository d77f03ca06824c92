//! Rows that have arrived but are not part of an array yet.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Account, Dtype, KeyColumn, KeySpec, Panel, Panels, Reservation, Runs};
use crate::error::Result;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UploadSpec {
    pub dtype: Dtype,
    #[serde(default)]
    pub indexed: bool,
    pub keys: Option<KeySpec>,
    /// The number of columns of the array, if the rows that come are strips of its rows.
    pub fold: Option<u64>,
}

/// Rows with their positions or keys, if the upload has them.
#[derive(Debug)]
pub struct Piece {
    pub columns: u64,
    pub panels: Panels,
    pub positions: Runs,
    pub keys: Option<KeyColumn>,
    labels: Vec<Reservation>,
}

impl Piece {
    pub fn new(spec: &UploadSpec, columns: u64) -> Self {
        Self {
            columns,
            panels: Panels::default(),
            positions: Runs::default(),
            keys: spec.keys.as_ref().map(|keys| KeyColumn::new(keys.key_type)),
            labels: Vec::new(),
        }
    }

    /// Makes a piece of one block: its values, and the positions or keys that followed them.
    pub fn from_panel(
        spec: &UploadSpec,
        account: &Account,
        columns: u64,
        mut panel: Panel,
        labels: &[u8],
    ) -> Result<Self> {
        let (mut piece, rows) = (Self::new(spec, columns), panel.rows);
        if spec.dtype == Dtype::Bool {
            let values = panel.buffer.bytes_mut().iter_mut();
            values.for_each(|byte| *byte = u8::from(*byte != 0));
        }
        piece.panels.push(panel);
        if let Some(keys) = &mut piece.keys {
            keys.decode(rows, labels)?;
        } else {
            for position in labels
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| i64::from_le_bytes(bytes))
            {
                ensure!(
                    (0..i64::MAX).contains(&position),
                    Input,
                    "the row index {position} is out of range: an index is a position, from 0"
                );
                piece.positions.push(position as u64, 1);
            }
        }
        let keys = piece.keys.as_ref().map_or(0, KeyColumn::bytes);
        piece
            .labels
            .push(account.reserve(piece.positions.bytes() + keys)?);
        Ok(piece)
    }

    pub fn rows(&self) -> u64 {
        self.panels.rows()
    }

    /// The values, the keys, and what the budget is charged for the labels.
    pub fn into_rows(self) -> (Panels, Option<KeyColumn>, Vec<Reservation>) {
        (self.panels, self.keys, self.labels)
    }

    pub fn append(&mut self, other: Self) -> Result<()> {
        let rows = other.rows();
        ensure!(
            rows == 0 || other.columns == self.columns,
            Input,
            "row {} has {} values, but earlier rows have {}",
            self.rows(),
            other.columns,
            self.columns
        );
        ensure!(
            rows < i64::MAX as u64 - self.rows(),
            Input,
            "too many rows for 64-bit indices"
        );
        if self.rows() == 0 && rows > 0 {
            *self = other;
            return Ok(());
        }
        self.panels.extend(other.panels);
        self.positions
            .extend(other.positions.iter().map(|run| run.start..run.end()));
        if let (Some(keys), Some(more)) = (&mut self.keys, &other.keys) {
            keys.push_from(more, 0..rows);
        }
        self.labels.extend(other.labels);
        Ok(())
    }
}

/// The pieces staged on one rank for one array, by number.
#[derive(Debug)]
pub struct Upload {
    pub spec: UploadSpec,
    pub pieces: HashMap<u64, Piece>,
}
