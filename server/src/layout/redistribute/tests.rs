//! Plays every rank's part in one process, so that thousands of layouts can be tried.

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::store::{Budget, Cycle, Dtype, Grid, Panel, Panels, RowMap, Shape, segments};

const SIDE: usize = 40;

#[derive(Clone, Debug)]
enum Kind {
    /// Each row's rank, or `None` if it is absent.
    Rows(Vec<Option<usize>>),
    BlockCyclic([u64; 2], [usize; 2]),
    Replicated,
}

fn kinds() -> impl Strategy<Value = Kind> {
    let stretch = (proptest::option::weighted(0.8, 0..6usize), 1..9usize);
    let rows = vec(stretch, SIDE)
        .prop_map(|all| Kind::Rows(all.iter().flat_map(|&(r, n)| vec![r; n]).collect()));
    let cyclic = ([1..9u64, 1..9], [1..4usize, 1..4])
        .prop_map(|(blocks, parts)| Kind::BlockCyclic(blocks, parts));
    prop_oneof![2 => rows, 2 => cyclic, 1 => Just(Kind::Replicated)]
}

impl Kind {
    fn has(&self, row: u64) -> bool {
        !matches!(self, Self::Rows(owners) if owners[row as usize].is_none())
    }

    fn layout(&self, rows: u64, rank: usize, ranks: usize) -> Layout {
        match self {
            Self::Replicated => Layout::Replicated,
            Self::BlockCyclic(blocks, parts) => {
                let rows = Cycle {
                    block: blocks[0],
                    parts: parts[0].min(ranks),
                };
                let columns = Cycle {
                    block: blocks[1],
                    parts: parts[1].min(ranks / rows.parts),
                };
                Layout::BlockCyclic(Grid { rows, columns })
            }
            Self::Rows(owners) => {
                let stored = (0..rows).filter_map(|i| Some((owners[i as usize]? % ranks, i, 1)));
                let own = stored
                    .clone()
                    .filter(|row| row.0 == rank)
                    .map(|row| row.1..row.1 + 1);
                Layout::Rows(Arc::new(RowMap::new(
                    rank,
                    rows,
                    segments(stored),
                    own.collect(),
                )))
            }
        }
    }

    /// One rank's part of the matrix whose element at (i, j) is the low bytes of `value(i, j)`.
    fn array(
        &self,
        dtype: Dtype,
        shape: &Shape,
        [rank, ranks]: [usize; 2],
        value: impl Fn(u64, u64) -> u64,
    ) -> Array {
        let layout = self.layout(shape.rows(), rank, ranks);
        let [rows, columns] = plan::held(&layout, shape, rank).map(|runs| {
            runs.iter()
                .flat_map(|run| run.start..run.end())
                .collect::<Vec<_>>()
        });
        let mut panels = Panels::default();
        for rows in rows.chunks(if matches!(self, Self::Rows(_)) {
            3
        } else {
            SIDE
        }) {
            let mut cells: Vec<_> = rows
                .iter()
                .flat_map(|&i| columns.iter().map(move |&j| (i, j)))
                .collect();
            if layout.is_column_major() {
                cells.sort_by_key(|&(i, j)| (j, i));
            }
            let element = |&(i, j): &(u64, u64)| {
                value(i, j)
                    .to_le_bytes()
                    .into_iter()
                    .take(dtype.size() as usize)
            };
            let bytes: Vec<_> = cells.iter().flat_map(element).collect();
            let mut buffer = Budget::new(0, 1 << 20)
                .account("")
                .buffer(bytes.len() as u64)
                .unwrap();
            buffer.bytes_mut().copy_from_slice(&bytes);
            panels.push(Panel::dense(rows.len() as u64, buffer));
        }
        Array {
            dtype,
            shape: shape.clone(),
            layout,
            panels,
            entries: None,
        }
    }
}

fn play(sources: &[Array], transpose: bool, targets: &mut [Array], round_bytes: usize) {
    let ranks = sources.len();
    let start = |(rank, target)| {
        let from = Sheet::new(&sources[rank], rank, transpose);
        (from, Sheet::new(unshared(target), rank, false))
    };
    let sheets: Vec<_> = targets.iter_mut().enumerate().map(start).collect();
    let account = &Budget::new(0, 0).account("");
    let moves = sheets.iter().enumerate().map(|(rank, (from, to))| {
        Move::new(
            account,
            [from, to],
            &Window::WHOLE,
            [rank, ranks],
            round_bytes,
        )
    });
    let (mut moves, notices): (Vec<_>, Vec<_>) = moves.unzip();
    for rank in 0..ranks {
        let notices: Vec<_> = notices.iter().map(|sent| sent[rank].clone()).collect();
        moves[rank].expect(&notices);
        let receiver = &moves[rank];
        for round in 0..moves.iter().map(Move::rounds).max().unwrap() {
            let mut received: Vec<u8> = Vec::new();
            for (peer, sender) in moves.iter().enumerate() {
                let mut buffer = Vec::new();
                let lengths = sender.pack(round, &mut buffer);
                assert!(lengths[rank] <= round_bytes);
                assert_eq!(
                    lengths[rank],
                    receiver.lengths(&receiver.received, round)[peer]
                );
                received.extend(&buffer[lengths[..rank].iter().sum()..][..lengths[rank]]);
            }
            receiver.unpack(round, &received);
        }
        (0..receiver.sent[rank].1.count()).for_each(|tile| receiver.keep(tile));
    }
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn every_element_reaches_its_place(
        (from, to, transpose) in (kinds(), kinds(), any::<bool>()),
        size in [0..=SIDE as u64, 0..=SIDE as u64],
        ranks in 1..7usize,
        dtype in proptest::sample::select(&Dtype::ALL[..]),
        round_bytes in prop_oneof![24..400usize, Just(1 << 20)],
    ) {
        let shape = Shape::try_from(size.to_vec()).unwrap();
        let moved = if transpose {
            shape.transposed()
        } else {
            shape.clone()
        };
        let value = |i, j| {
            if from.has(i) {
                crate::team::digest((i, j))
            } else {
                0
            }
        };
        let sources: Vec<_> = (0..ranks)
            .map(|r| from.array(dtype, &shape, [r, ranks], value))
            .collect();
        let mut targets: Vec<_> = (0..ranks)
            .map(|r| to.array(dtype, &moved, [r, ranks], |_, _| 0))
            .collect();
        play(&sources, transpose, &mut targets, round_bytes);

        let bytes = |array: &Array| -> Vec<u8> {
            array
                .panels
                .iter()
                .flat_map(|p| p.buffer.bytes().to_vec())
                .collect()
        };
        let expected = |i, j| if transpose { value(j, i) } else { value(i, j) };
        for (rank, target) in targets.iter().enumerate() {
            prop_assert_eq!(
                bytes(target),
                bytes(&to.array(dtype, &moved, [rank, ranks], expected))
            );
        }
    }
}
