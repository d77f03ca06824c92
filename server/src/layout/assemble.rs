//! Makes an array of the pieces that a client commits.
//!
//! Rows stay where they landed, unless their positions are shuffled or one rank has too many.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::balance::{Weight, balance, sorted_map};
use super::convert::moved;
use super::fold::fold;
use super::labels::unique_keys;
use super::storage::with_storage;
use super::target::Target;
use crate::error::Result;
use crate::store::{
    Account, Array, KeyColumn, Layout, Piece, RowMap, Runs, Shape, Upload, segments,
};
use crate::team::Team;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PieceId {
    /// Within the context's group.
    pub rank: usize,
    pub number: u64,
    pub rows: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Commit {
    /// None is without rows.
    pub pieces: Vec<PieceId>,
    /// Its first dimension counts only if `rows_declared`.
    pub shape: Shape,
    pub rows_declared: bool,
    pub order: Option<String>,
    /// Whether to store absent rows as zeros.
    pub fill: bool,
    /// The storage of the array. The blocks that came may have either.
    pub sparse: bool,
}

/// Collective.
pub fn assemble(
    team: &Team,
    account: &Account,
    mut upload: Upload,
    commit: &Commit,
) -> Result<Array> {
    let columns = commit.shape.columns();
    let mut pieces = Vec::new();
    for id in commit.pieces.iter().filter(|id| id.rank == team.rank()) {
        let piece = upload.pieces.remove(&id.number);
        let piece = piece.filter(|piece| (piece.rows(), piece.columns) == (id.rows, columns));
        pieces.push(piece.ok_or_else(|| {
            error!(
                Input,
                "a receipt matches no staged piece: it is listed twice, or was discarded or altered"
            )
        })?);
    }
    let Upload {
        spec,
        pieces: unlisted,
    } = upload;
    drop(unlisted);
    pieces.sort_by_key(|piece| piece.positions.iter().next().map(|run| run.start));

    // The map copies all the positions, and joining the pieces copies the keys of one at a time.
    let positions: u64 = pieces.iter().map(|piece| piece.positions.bytes()).sum();
    let keys = pieces.iter().skip(1).flat_map(|piece| &piece.keys);
    let copies = account.reserve(positions + keys.map(KeyColumn::bytes).max().unwrap_or(0))?;
    let Placed { mut map, sorted } = if spec.indexed {
        place_indexed(team, &pieces)?
    } else {
        let map = RowMap::full(
            team.rank(),
            commit.pieces.iter().map(|id| (id.rank, id.rows)),
        );
        Placed { map, sorted: true }
    };
    let rows = map.rows;
    map.rows = if commit.rows_declared {
        commit.shape.rows()
    } else {
        rows
    };
    let declared = map.rows;
    if spec.indexed {
        ensure!(
            rows <= declared,
            Input,
            "the row index {} is beyond the {declared} rows declared",
            rows - 1
        );
    } else {
        ensure!(
            rows == declared,
            Input,
            "{rows} rows were sent, but {declared} were declared"
        );
    }

    let mut all = Piece::new(&spec, columns);
    for mut piece in pieces {
        piece.positions = Runs::default();
        all.append(piece)?;
    }
    let (panels, keys, labels) = all.into_rows();
    drop(copies);
    if let Some((spec, local)) = spec.keys.zip(keys) {
        map.keys = Some(unique_keys(team, account, spec, local, &map.positions)?);
    }
    drop(labels);
    map.order = commit.order.clone();
    let (shape, map) = (
        commit.shape.with_rows(map.rows)?,
        Arc::new(map.charged(account)?),
    );
    let landed = Array {
        dtype: spec.dtype,
        shape,
        layout: Layout::Rows(map.clone()),
        panels,
        entries: None,
    };
    let landed = with_storage(team, account, landed, commit.sparse, false)?;
    // Sorting also finds a repeated position.
    let in_order = (!sorted).then(|| sorted_map(team, account, &landed, Weight::Stored));
    let in_order = in_order.transpose()?;
    if let Some(columns) = spec.fold {
        drop(in_order);
        fold(team, account, landed, columns)
    } else if commit.fill && !map.is_full() {
        drop(in_order);
        Ok(moved(team, account, &landed, false, &Target::Rows(None))?.in_order_of(&landed))
    } else if let Some(map) = in_order {
        moved(
            team,
            account,
            &landed,
            false,
            &Target::Rows(Some(map.into())),
        )
    } else {
        balance(team, account, landed, Weight::Stored)
    }
}

struct Placed {
    map: RowMap,
    /// If not, the map's segments tell only how many rows each rank has.
    sorted: bool,
}

/// Collective. Maps indexed pieces where they are.
fn place_indexed(team: &Team, pieces: &[Piece]) -> Result<Placed> {
    let outline = |piece: &Piece| {
        let runs = piece.positions.iter();
        let first = runs.clone().map(|run| run.start).min().unwrap_or(0);
        let end = runs.map(|run| run.end()).max().unwrap_or(0);
        [first, end, piece.rows(), piece.positions.ascends().into()]
    };
    let gathered = team.gather(pieces.iter().flat_map(outline))?;
    let mut all: Vec<([u64; 4], usize)> = Vec::new();
    for (rank, words) in gathered.iter().enumerate() {
        all.extend(words.as_chunks().0.iter().map(|&outline| (outline, rank)));
    }
    all.sort_unstable();
    let sorted = all.iter().all(|([.., ascends], _)| *ascends != 0)
        && all.is_sorted_by(|([_, end, ..], _), ([first, ..], _)| end <= first);
    let rows = all.iter().map(|([_, end, ..], _)| *end).max().unwrap_or(0);
    let segments = segments(
        all.iter()
            .map(|&([first, _, count, _], rank)| (rank, first, count)),
    );
    let runs = pieces.iter().flat_map(|piece| piece.positions.iter());
    let map = RowMap::new(
        team.rank(),
        rows,
        segments,
        runs.map(|run| run.start..run.end()).collect(),
    );
    Ok(Placed { map, sorted })
}
