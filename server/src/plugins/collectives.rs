//! The callbacks by which all ranks together make an array.

use std::hash::Hash;
use std::time::Instant;

use alchemist_abi as abi;

use super::ffi::{self, count};
use super::job::{ArrayRef, Job};
use crate::error::Result;
use crate::layout::{self, Conversion, Target};
use crate::store::{Account, Array, Cycle, Grid, KeyColumn, KeySpec, Shape, Start};
use crate::team::{Team, digest};

impl Job<'_> {
    pub fn target(&mut self, layout: &abi::alchemist_layout) -> Result<Target> {
        Ok(match layout.kind {
            abi::ALCHEMIST_ROWS => Target::Rows(self.rows_of(ArrayRef(layout.rows_of.addr()))?),
            abi::ALCHEMIST_ROW_BLOCKS => Target::RowBlocks {
                local_rows: count(layout.local_rows, "local_rows")?,
            },
            abi::ALCHEMIST_BLOCK_CYCLIC => Target::BlockCyclic(grid(layout, self.team.size())?),
            abi::ALCHEMIST_REPLICATED => Target::Replicated,
            abi::ALCHEMIST_APPENDED => Target::Appended,
            other => return Err(error!(Library, "{other} is not a layout")),
        })
    }

    /// Collective. Does `work`, which counts as redistribution, if all ranks give the same `step`.
    fn together(
        &mut self,
        step: u64,
        work: impl FnOnce(&Team, &Account) -> Result<Array>,
    ) -> Result<Array> {
        let start = Instant::now();
        self.team.agree_on(step, Ok(()))?;
        let result = work(self.team, &self.account);
        self.redistributing += start.elapsed();
        result
    }

    /// Collective.
    pub fn convert(
        &mut self,
        source: Array,
        target: &Target,
        how: Conversion,
        stored_only: bool,
    ) -> Result<Array> {
        let step = digest(("convert", outline(&source), target, how, stored_only));
        self.together(step, |team, account| {
            let stays = matches!(target, Target::Rows(None)) && !how.transpose;
            let mut source = layout::settle(team, account, source, stays)?;
            if stored_only {
                source = source.stored_only(team.rank())?;
            }
            layout::convert(team, account, source, target, how)
        })
    }

    /// Collective.
    pub fn create(
        &mut self,
        dtype: i32,
        shape: Shape,
        target: &Target,
        sparse: bool,
    ) -> Result<Array> {
        let (dtype, appended) = (ffi::dtype_of(dtype)?, matches!(target, Target::Appended));
        ensure!(
            appended || !sparse,
            Library,
            "only an appended array can be created sparse"
        );
        let shape = if appended { shape.with_rows(0)? } else { shape };
        let step = ("create", dtype, &shape, target, sparse);
        self.team.agree_on(step, Ok(()))?;
        let mut array =
            layout::create(self.team, &self.account, dtype, shape, target, Start::Zeros)?;
        array.entries = sparse.then_some(0);
        Ok(array)
    }

    /// Collective.
    pub fn with_keys(&mut self, array: ArrayRef, keys: (KeySpec, KeyColumn)) -> Result<Array> {
        let array = self.array(array)?.clone();
        let step = digest(("with_keys", outline(&array), &keys.0));
        self.together(step, |team, account| {
            layout::with_keys(team, account, array, keys)
        })
    }

    /// Collective.
    pub fn reshape(&mut self, array: ArrayRef, shape: Shape) -> Result<Array> {
        let array = self.array(array)?.clone();
        let step = digest(("reshape", outline(&array), &shape));
        self.together(step, |team, account| {
            layout::reshape(team, account, array, shape)
        })
    }

    /// Collective.
    pub fn with_columns(
        &mut self,
        array: ArrayRef,
        columns: u64,
        rows_of: ArrayRef,
    ) -> Result<Array> {
        let array = self.array(array)?.clone();
        let rows_of = self.rows_of(rows_of)?;
        let target = Target::Rows(rows_of.clone());
        let step = digest(("with_columns", outline(&array), columns, target));
        self.together(step, |team, account| {
            layout::set_columns(team, account, array, columns, rows_of)
        })
    }

    /// Collective. `lists` are the entries' rows, columns and values.
    pub fn matrix_of_entries(&mut self, lists: [ArrayRef; 3], shape: Shape) -> Result<Array> {
        let [rows, columns, values] = lists.map(|list| self.array(list).cloned());
        let lists = [rows?, columns?, values?];
        let step = digest(("from_entries", lists.each_ref().map(outline), &shape));
        self.together(step, |team, account| {
            layout::from_entries(team, account, lists, shape)
        })
    }
}

/// What must be the same on every rank for a collective step on an array.
pub fn outline(array: &Array) -> impl Hash {
    let layout = Target::of(&array.layout);
    let skip = usize::from(matches!(layout, Target::Appended));
    (
        array.dtype,
        array.is_sparse(),
        &array.shape.dimensions()[skip..],
        layout,
    )
}

fn grid(layout: &abi::alchemist_layout, ranks: usize) -> Result<Grid> {
    let parts = |value, name| count(value, name).map(|parts| parts as usize);
    let (rows, columns) = match (
        parts(layout.grid_rows, "grid_rows")?,
        parts(layout.grid_columns, "grid_columns")?,
    ) {
        (0, 0) => Grid::squarest(ranks),
        (0, columns) => ((ranks / columns).max(1), columns),
        (rows, 0) => (rows, (ranks / rows).max(1)),
        given => given,
    };
    ensure!(
        rows.saturating_mul(columns) <= ranks,
        Library,
        "a {rows} × {columns} grid needs more than {ranks} workers"
    );
    let cycle = |block, name, parts| -> Result<Cycle> {
        Ok(Cycle {
            block: if block == 0 {
                Grid::BLOCK
            } else {
                count(block, name)?
            },
            parts,
        })
    };
    Ok(Grid {
        rows: cycle(layout.row_block, "row_block", rows)?,
        columns: cycle(layout.column_block, "column_block", columns)?,
    })
}
