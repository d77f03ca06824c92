//! A pass over the entries of an element-wise step: those that any of its sparse operands has.

use std::ops::Range;
use std::rc::Rc;

use alchemist_dense::together;
use alchemist_sdk::{Array, Dtype, Layout, RawPanel, Result};

use super::operand::Operand;
use super::piece::{Leaf, Piece};
use super::rows::{self, Rows};
use crate::kernel::Block;
use crate::plan::{Code, Root};
use crate::program::{Graph, Id, Op};
use crate::run::Engine;
use crate::run::frame::Frame;
use crate::run::value::Value;

/// Entries and rows that a thread takes at a time. They make a panel of about 2 MiB.
const PIECE: usize = 1 << 17;

pub struct Entries<'j> {
    code: Code,
    pub frame: Rc<Frame<'j>>,
    /// For each load: its array, on the frame or whole, and for a dense one how it varies.
    operands: Vec<(Array<'j>, Option<[bool; 2]>)>,
    dtype: Dtype,
    columns: usize,
    piece: usize,
}

impl<'j> Engine<'j> {
    /// Collective. Step `id` has a fill.
    pub(super) fn entries(&mut self, graph: &mut Graph, id: Id) -> Result<Entries<'j>> {
        let is_leaf = |id| {
            self.values.contains_key(&id) || !matches!(graph[id].op, Op::Map(_) | Op::Constant(_))
        };
        let code = Code::compile(graph, &[Root::Store(id)], &is_leaf);
        let sparse = |id: Id| {
            self.values
                .get(&id)
                .filter(|own| own.part().is_sparse())
                .cloned()
        };
        let frames = code.loads.iter().filter_map(|load| sparse(load.source));
        let frames: Vec<_> = frames.map(|value| value.frame.clone()).collect();
        let leaves = code.loads.iter().map(|load| match sparse(load.source) {
            Some(_) => (load.source, None),
            None => {
                let operand = Operand::of(graph, load.source);
                (operand.core, Some(operand.varies))
            }
        });
        let leaves: Vec<_> = leaves.collect();
        let cores: Vec<Id> = leaves.iter().map(|leaf| leaf.0).collect();
        self.compute(graph, &cores, 0.0..0.0)?;

        let frame = self.frame_for(graph, id, &frames)?;
        let operands = leaves
            .into_iter()
            .map(|(core, varies): (_, Option<[bool; 2]>)| {
                let layout = match varies {
                    Some([false, _]) => Layout::replicated(),
                    _ => frame.layout(),
                };
                let value = self.frozen(core);
                let array = value.array().convert(layout).sparse(varies.is_none());
                Ok((array.untyped()?, varies))
            });
        Ok(Entries {
            operands: operands.collect::<Result<_>>()?,
            dtype: graph[id].dtype,
            columns: graph[id].shape[1],
            piece: PIECE.min(self.limits.registers / 16),
            code,
            frame,
        })
    }

    /// Collective. That of the sparse operand with the most rows, unless keys or rows would be lost.
    fn frame_for(
        &mut self,
        graph: &Graph,
        id: Id,
        sparse: &[Rc<Frame<'j>>],
    ) -> Result<Rc<Frame<'j>>> {
        let fullest = sparse.iter().rev().max_by_key(|frame| frame.stored_rows());
        let fullest = fullest.expect("a fill comes from a sparse array");
        let mut serves = graph.origin(id, 0).is_none_or(|origin| !origin.is_marked());
        for frame in sparse {
            serves = serves && fullest.covers(frame)?;
        }
        match serves {
            true => Ok(fullest.clone()),
            false => self.full_frame(graph, id),
        }
    }

    /// Collective. Step `id` has a fill of zero.
    pub(super) fn map_sparse(&mut self, graph: &mut Graph, id: Id) -> Result<Value<'j>> {
        let entries = self.entries(graph, id)?;
        entries.collect(&entries.frame, entries.columns, &Rows::drop_zeros)
    }
}

impl<'j> Entries<'j> {
    /// Collective. The matrix of the rows that `edit` leaves, which are those of `frame`.
    pub fn collect(
        &self,
        frame: &Rc<Frame<'j>>,
        columns: usize,
        edit: &(dyn Fn(&mut Rows) + Sync),
    ) -> Result<Value<'j>> {
        rows::collect(frame, self.dtype, columns, &mut |append| {
            self.each(edit, append)
        })
    }

    /// Computes the local rows, and has threads `edit` them. Then `visit` gets them in order.
    pub fn each(
        &self,
        edit: &(dyn Fn(&mut Rows) + Sync),
        visit: &mut dyn FnMut(&mut Rows) -> Result<()>,
    ) -> Result<()> {
        let (job, code) = (self.frame.handle.job(), &self.code);
        let (mut first, end) = (0, self.frame.handle.info().local_rows);
        let mut pieces: Vec<_> = (0..job.threads())
            .map(|_| Piece::new(code, self.dtype))
            .collect();
        let mut entries = 0;
        while first < end {
            job.check_cancelled()?;
            let (mut panels, mut count) = (Vec::new(), end - first);
            for (array, varies) in &self.operands {
                let is_whole = matches!(varies, Some([false, _]));
                let panel = array.raw_panel(if is_whole { 0 } else { first })?;
                count = if is_whole {
                    count
                } else {
                    count.min(panel.rows())
                };
                panels.push(panel);
            }
            let leaves = panels.iter().zip(&self.operands);
            let leaves: Vec<_> = leaves
                .map(|(panel, (array, varies))| leaf(panel, array, *varies))
                .collect();
            let mut rest = 0..count;
            let shares = std::iter::from_fn(|| self.cut(&leaves, &mut rest));
            let shares: Vec<_> = pieces.iter_mut().zip(shares).collect();
            let used = shares.len();
            together::share(shares, |(piece, rows)| {
                piece.rows.first = first + rows.start;
                piece.compute(code, &leaves, rows)?;
                edit(&mut piece.rows);
                Ok(())
            })?;
            drop(leaves);
            drop(panels);
            for piece in &mut pieces[..used] {
                entries += piece.rows.columns.len();
                visit(&mut piece.rows)?;
            }
            first += rest.start;
        }
        let steps = code.instructions.len() - code.loads.len();
        job.note(
            "stored entries",
            (entries * job.ranks()) as f64 * steps as f64,
        );
        Ok(())
    }

    /// Takes a thread's share from the start of `rows`.
    fn cut(&self, leaves: &[Leaf], rows: &mut Range<usize>) -> Option<Range<usize>> {
        let first = rows.next()?;
        let weight = |end: usize| {
            let patterns = leaves.iter().filter_map(Leaf::pattern);
            end - first
                + patterns
                    .map(|(own, _)| own[end] - own[first])
                    .sum::<usize>()
        };
        let mut most = rows.end;
        while rows.start < most {
            let middle = rows.start.midpoint(most);
            match weight(middle) < self.piece {
                true => rows.start = middle + 1,
                false => most = middle,
            }
        }
        Some(first..rows.start)
    }
}

fn leaf<'a>(panel: &'a RawPanel, array: &Array, varies: Option<[bool; 2]>) -> Leaf<'a> {
    let (dtype, columns) = (array.info().dtype, array.info().columns);
    // SAFETY: the panel has so many values, and its array is read-only.
    let values = |count| unsafe { Block::from_raw(panel.data(), dtype, count) };
    match (panel.pattern(), varies.unwrap_or_default()) {
        (Some((starts, indices)), _) => Leaf::Sparse {
            values: values(starts[panel.rows()]),
            starts,
            indices,
        },
        (None, [down, across]) => Leaf::Dense {
            values: values(panel.rows() * columns),
            strides: [usize::from(down) * columns, usize::from(across)],
        },
    }
}
