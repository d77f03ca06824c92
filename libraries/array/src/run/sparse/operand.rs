//! The dense operands of a sparse step.

use crate::program::{Graph, Id, Op, Slice, View};

/// A matrix that may repeat one row, one column or one value.
#[derive(Clone, Copy)]
pub struct Operand {
    /// What it repeats, in the same order.
    pub core: Id,
    /// From row to row, and from column to column.
    pub varies: [bool; 2],
}

impl Operand {
    pub fn of(graph: &mut Graph, id: Id) -> Self {
        let step = &graph[id];
        let Op::View(view) = &step.op else {
            let (core, varies) = (id, [true; 2]);
            return Self { core, varies };
        };
        let (varies, source) = ([0, 1].map(|axis| view.axes[axis].is_some()), step.of[0]);
        let lengths = &graph[source].shape;
        let is_whole = |axis: usize| view.slice(axis, &step.shape) == Slice::from(0..lengths[axis]);
        let is_plain = !varies[0] || view.axes[0] == Some((0, 1)) && !varies[1];
        let shape = [0, 1].map(|axis| if varies[axis] { step.shape[axis] } else { 1 });
        let core = match is_plain && (0..lengths.len()).all(is_whole) {
            true => source,
            false => graph.corner(id, &shape),
        };
        Self { core, varies }
    }
}

impl Graph {
    /// The first rows and columns of a matrix.
    pub(super) fn corner(&mut self, id: Id, shape: &[usize; 2]) -> Id {
        self.view(id, View::permutation(0..2), shape)
    }
}
