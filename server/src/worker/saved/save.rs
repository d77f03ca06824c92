//! Writes an array's file: each rank its own rows, side by side.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;

use super::format::{Manifest, Part, Piece};
use super::{Edition, Save};
use crate::error::Result;
use crate::store::{Account, Array, plain};
use crate::team::{Team, to_bytes};
use crate::worker::stretch::{Stretch, map_of, stretches, total_bytes};

/// A load deals whole pieces to its ranks, so even a small array has this many.
const FEWEST_PIECES: u64 = 64;
const SMALLEST_PIECE: u64 = 64 << 10;
const LARGEST_PIECE: u64 = 4 << 20;

/// Collective.
pub fn save(
    team: &Team,
    account: &Account,
    array: &Array,
    checksum: String,
    how: &Save,
) -> Result<Edition> {
    let unwritable = |cause| how.name.unwritable(cause);
    let partial = (team.rank() == 0).then(|| how.name.begin(how.overwrite));
    let partial = partial.transpose().map_err(unwritable)?;
    let path = partial.as_ref().map(|partial| partial.path().as_os_str());
    let path = team.exchange(&vec![path.unwrap_or_default().as_bytes(); team.size()])?;
    let path = OsStr::from_bytes(&path[0]);
    let file = File::options().write(true).open(path);
    let file = file.map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => super::not_shared(),
        _ => unwritable(cause),
    })?;

    let each = (total_bytes(array) / FEWEST_PIECES).clamp(SMALLEST_PIECE, LARGEST_PIECE);
    let each = each.min(account.panel_bytes());
    let mut own = Vec::new();
    for whole in stretches(array, team.rank()) {
        for (stretch, _) in whole.cut(account, array, each)? {
            own.push((stretch, outline(account, array, stretch)?));
        }
    }
    let (map, (numbers, pieces)) = (map_of(array), in_order(team, &own)?);
    let mut manifest = Manifest {
        id: how.id.clone(),
        stamp: how.stamp.clone(),
        checksum,
        dtype: array.dtype,
        shape: array.shape.clone(),
        sparse: array.is_sparse(),
        keys: map.keys.as_ref().map(|keys| keys.spec.clone()),
        order: map.order.clone(),
        pieces,
    };
    let end = manifest.lay_out();
    for (stretch, piece) in &mut own {
        ensure!(!team.is_cancelled(), Stopped, "the save was cancelled");
        *piece = manifest.pieces[numbers.partition_point(|&n| n < stretch.stored)].clone();
        write(account, array, *stretch, piece, &file)?.map_err(unwritable)?;
    }
    file.sync_data().map_err(unwritable)?;

    (_, manifest.pieces) = in_order(team, &own)?;
    if let Some(partial) = partial {
        let whole = manifest.write(&file, end).and_then(|()| file.sync_all());
        let named = whole.and_then(|()| how.name.publish(partial, how.overwrite));
        named.map_err(unwritable)?;
    }
    team.agree(Ok(()))?;
    let metadata = file.metadata().map_err(unwritable)?;
    Ok(Edition::of(&manifest, &metadata))
}

/// Collective. All ranks' pieces in the order of their rows, and the number of each one's first.
fn in_order(team: &Team, own: &[(Stretch, Piece)]) -> Result<(Vec<u64>, Vec<Piece>)> {
    let own = own.iter().map(|(at, piece)| (at.stored, piece.clone()));
    let mut all = team.gather_values(&own.collect::<Vec<_>>())?.concat();
    all.sort_unstable_by_key(|(stored, _)| *stored);
    Ok(all.into_iter().unzip())
}

/// A piece whose parts have only their sizes.
fn outline(account: &Account, array: &Array, stretch: Stretch) -> Result<Piece> {
    let (rows, map) = (stretch.rows, map_of(array));
    let part = |bytes| Part {
        bytes,
        ..Part::default()
    };
    let sizes = (array.is_sparse())
        .then(|| {
            stretch.read(account, array, |c| {
                [c.values, c.columns].map(|s| s.len() as u64)
            })
        })
        .transpose()?;
    Ok(Piece {
        rows,
        values: part(sizes.map_or_else(|| rows * array.row_bytes(), |[values, _]| values)),
        columns: sizes.map(|[_, columns]| part(columns)),
        starts: sizes.map(|_| part(8 * (rows + 1))),
        positions: (!map.is_full()).then(|| part(8 * rows)),
        keys: (map.keys.as_ref()).map(|_| part(keys(array, stretch).len() as u64)),
    })
}

fn keys(array: &Array, stretch: Stretch) -> Vec<u8> {
    let mut block = Vec::new();
    if let Some(keys) = &map_of(array).keys {
        keys.local.encode(stretch.locals(), &mut block);
    }
    block
}

/// Writes the parts of `piece` at their offsets, and notes their checksums.
fn write(
    account: &Account,
    array: &Array,
    stretch: Stretch,
    piece: &mut Piece,
    file: &File,
) -> Result<io::Result<()>> {
    let put = |part: &mut Part, bytes: &[u8]| {
        part.crc32 = crc32fast::hash(bytes);
        file.write_all_at(bytes, part.offset)
    };
    stretch.read(account, array, |contents| {
        put(&mut piece.values, contents.values)?;
        if let (Some(columns), Some(starts)) = (&mut piece.columns, &mut piece.starts) {
            put(columns, contents.columns)?;
            let from_zero: Vec<_> = contents.starts_from_zero().collect();
            put(starts, plain::bytes(&from_zero))?;
        }
        if let Some(positions) = &mut piece.positions {
            put(positions, &to_bytes(stretch.positions(array)))?;
        }
        (piece.keys.iter_mut()).try_for_each(|part| put(part, &keys(array, stretch)))
    })
}
