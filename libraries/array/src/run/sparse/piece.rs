//! One thread's work on entries: the union of the operands' patterns, and the values there.

use std::ops::Range;
use std::slice;

use alchemist_sdk::{Dtype, Element, Indices, Result};

use super::rows::Rows;
use crate::kernel::{Block, BlockMut, Kernel, by_dtype};
use crate::plan::{Action, Code};
use crate::run::pinned::entries_among;

/// Entries that the code takes at a time.
const BLOCK: usize = 1024;

/// An operand's rows, counted from the first of a batch.
#[derive(Clone, Copy)]
pub enum Leaf<'a> {
    Sparse {
        starts: &'a [usize],
        indices: Indices<'a>,
        values: Block<'a>,
    },
    /// A stride is 0 where it repeats.
    Dense {
        values: Block<'a>,
        strides: [usize; 2],
    },
}

impl<'a> Leaf<'a> {
    pub fn pattern(&self) -> Option<(&'a [usize], Indices<'a>)> {
        match *self {
            Self::Sparse {
                starts, indices, ..
            } => Some((starts, indices)),
            Self::Dense { .. } => None,
        }
    }
}

/// Kept from batch to batch.
pub struct Piece {
    pub rows: Rows,
    registers: Vec<Vec<i64>>,
    /// The row of each entry of a block.
    owners: Vec<usize>,
}

impl Piece {
    pub fn new(code: &Code, dtype: Dtype) -> Self {
        Self {
            rows: Rows::new(dtype),
            registers: vec![vec![0; BLOCK]; code.registers],
            owners: Vec::new(),
        }
    }

    /// Sets `self.rows` to these rows of the code's store. There is a leaf for each load.
    pub fn compute(&mut self, code: &Code, leaves: &[Leaf], rows: Range<usize>) -> Result<()> {
        let patterns: Vec<_> = leaves.iter().filter_map(Leaf::pattern).collect();
        unite(&patterns, rows.clone(), &mut self.rows);
        let (starts, columns, mut result) = self.rows.parts();
        // Whether its entries are the result's.
        let is_same = |leaf: &Leaf| {
            (leaf.pattern())
                .is_some_and(|(own, _)| own[rows.end] - own[rows.start] == columns.len())
        };
        let gathers = !leaves.iter().all(is_same);
        let mut blocks = Vec::with_capacity(code.instructions.len());
        for first in (0..columns.len()).step_by(BLOCK) {
            let entries = first..columns.len().min(first + BLOCK);
            self.owners.clear();
            let mut row = starts.partition_point(|&start| start <= first) - 1;
            while gathers && self.owners.len() < entries.len() {
                let count = starts[row + 1].min(entries.end) - first;
                self.owners.resize(count, rows.start + row);
                row += 1;
            }
            blocks.clear();
            for instruction in &code.instructions {
                let (dtype, room) = (
                    instruction.dtype,
                    self.registers[instruction.register].as_mut_ptr(),
                );
                // SAFETY: it has a word for each entry, and no operand that is still needed is in it.
                let out = || unsafe { BlockMut::from_raw(room.cast(), dtype, entries.len()) };
                let operand = |k: usize| blocks[instruction.of[k.min(instruction.of.len() - 1)]];
                let direct = match &instruction.action {
                    Action::Constant(word) => {
                        Some(Block::in_words(slice::from_ref(word), dtype, 1).scalar())
                    }
                    &Action::Load(load) => match leaves[load] {
                        leaf @ Leaf::Sparse { starts, values, .. } if is_same(&leaf) => {
                            let skipped = starts[rows.start];
                            Some(values.slice(skipped + entries.start..skipped + entries.end))
                        }
                        Leaf::Dense {
                            values,
                            strides: [0, 0],
                        } => Some(values.scalar()),
                        leaf => {
                            by_dtype!(dtype, T => gather::<T>(leaf, &self.owners, &columns[entries.clone()], out())
                            );
                            None
                        }
                    },
                    Action::Map(kernel) => {
                        let operands: [Block; 3] = std::array::from_fn(operand);
                        kernel.run(&operands[..kernel.arity()], out())?;
                        None
                    }
                    Action::Store(_) => {
                        let copy = Kernel::cast(dtype, dtype);
                        copy.run(&[operand(0)], result.reborrow().slice(entries.clone()))?;
                        None
                    }
                    _ => unreachable!("every other step is a leaf"),
                };
                // SAFETY: as above, and the register is not written again until its last use.
                blocks.push(
                    direct.unwrap_or(unsafe { Block::from_raw(room.cast(), dtype, entries.len()) }),
                );
            }
        }
        Ok(())
    }
}

/// Sets the pattern of `union`.
fn unite(patterns: &[(&[usize], Indices)], rows: Range<usize>, union: &mut Rows) {
    let (starts, columns) = (&mut union.starts, &mut union.columns);
    let add = |columns: &mut Vec<u64>, indices, entries: Range<usize>| match indices {
        Indices::Narrow(own) => columns.extend(own[entries].iter().map(|&own| u64::from(own))),
        Indices::Wide(own) => columns.extend(&own[entries]),
    };
    starts.truncate(1);
    columns.clear();
    if let &[(own, indices)] = patterns {
        starts.extend((own[rows.start + 1..=rows.end].iter()).map(|end| end - own[rows.start]));
        return add(columns, indices, own[rows.start]..own[rows.end]);
    }
    let mut merged = Vec::new();
    for row in rows {
        let start = columns.len();
        for &(own, indices) in patterns {
            merged.clear();
            merged.extend(columns.drain(start..));
            let middle = merged.len();
            add(&mut merged, indices, own[row]..own[row + 1]);
            let (mut a, mut b) = merged.split_at(middle);
            while let (Some(&x), Some(&y)) = (a.first(), b.first()) {
                columns.push(x.min(y));
                (a, b) = (&a[usize::from(x <= y)..], &b[usize::from(y <= x)..]);
            }
            columns.extend(a.iter().chain(b));
        }
        starts.push(columns.len());
    }
}

/// A leaf's values at these places, which ascend, and skip none of its entries.
fn gather<T: Element>(leaf: Leaf, rows: &[usize], columns: &[u64], out: BlockMut) {
    let places = out.values::<T>().iter_mut().zip(rows.iter().zip(columns));
    match leaf {
        Leaf::Dense { values, strides } => {
            let values = values.values::<T>();
            for (out, (&row, &column)) in places {
                *out = values[row * strides[0] + column as usize * strides[1]];
            }
        }
        Leaf::Sparse {
            starts,
            indices,
            values,
        } => {
            let (values, first) = (values.values::<T>(), columns[0] as usize);
            let own = starts[rows[0]]..starts[rows[0] + 1];
            let mut next = entries_among(indices, own, &(first..first)).start;
            for (out, (&row, &column)) in places {
                let is_here = next < starts[row + 1] && indices.get(next) == column as usize;
                *out = if is_here { values[next] } else { T::default() };
                next += usize::from(is_here);
            }
        }
    }
}
