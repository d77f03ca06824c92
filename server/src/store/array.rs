//! One rank's part of a distributed array.

use std::sync::Arc;

use super::{Dtype, Grid, Panels, RowMap, Shape};
use crate::error::Result;

#[derive(Clone, Debug)]
pub enum Layout {
    /// Row-major panels. Between calls, every array is in this layout.
    Rows(Arc<RowMap>),
    /// One column-major panel.
    BlockCyclic(Grid),
    /// One row-major panel with the whole array.
    Replicated,
    /// Row-major panels whose positions are not settled yet.
    Appended,
}

impl Layout {
    /// The rows and columns that `rank` holds of an array of `shape`.
    pub fn local_shape(&self, shape: &Shape, rank: usize) -> (u64, u64) {
        let (rows, columns) = (shape.rows(), shape.columns());
        match self {
            Self::Rows(map) => (map.positions.len(), columns),
            Self::Replicated | Self::Appended => (rows, columns),
            Self::BlockCyclic(grid) => grid.place(rank).map_or((0, 0), |(row, column)| {
                (
                    grid.rows.count(rows, row),
                    grid.columns.count(columns, column),
                )
            }),
        }
    }

    pub fn is_column_major(&self) -> bool {
        matches!(self, Self::BlockCyclic(_))
    }
}

/// A clone shares the panels.
#[derive(Clone, Debug)]
pub struct Array {
    pub dtype: Dtype,
    pub shape: Shape,
    pub layout: Layout,
    pub panels: Panels,
    /// Set if the array is sparse: the entries of all ranks, or of this one while it is appended.
    pub entries: Option<u64>,
}

impl Array {
    pub fn is_sparse(&self) -> bool {
        self.entries.is_some()
    }

    pub fn row_map(&self) -> Option<&Arc<RowMap>> {
        match &self.layout {
            Layout::Rows(map) => Some(map),
            _ => None,
        }
    }

    pub fn stored_rows(&self) -> u64 {
        self.row_map()
            .map_or(self.shape.rows(), |map| map.stored_rows())
    }

    pub fn row_bytes(&self) -> u64 {
        self.shape.columns().saturating_mul(self.dtype.size())
    }

    /// The same panels under another map, which must give this rank as many rows.
    pub fn relabelled(self, map: Arc<RowMap>) -> Result<Self> {
        Ok(Self {
            shape: self.shape.with_rows(map.rows)?,
            layout: Layout::Rows(map),
            ..self
        })
    }

    /// For an array with a new map, whose rows are in an order as accidental as `source`'s.
    pub fn in_order_of(mut self, source: &Self) -> Self {
        if let (Layout::Rows(map), Some(old)) = (&mut self.layout, source.row_map()) {
            Arc::get_mut(map).expect("the map is new").order = old.order.clone();
        }
        self
    }

    /// The array as if its absent rows did not exist.
    pub fn stored_only(self, rank: usize) -> Result<Self> {
        match self.row_map().map(|map| map.stored_only(rank)) {
            Some(map) => self.relabelled(map),
            None => Ok(self),
        }
    }
}
