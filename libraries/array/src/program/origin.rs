//! Which input's rows each axis of a step runs along. A result takes its place and keys from that.

use std::rc::Rc;

use super::{Graph, Id, Op, Slice, Step};

/// How many of the inputs along one axis are checked against each that joins them later.
const MOST_PAIRED: usize = 8;

/// What decides between two inputs whose rows are side by side. The greater gives the result its
/// rows, and the first on a tie.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Sent {
    /// The wider one stays where it is.
    Columns(usize),
    /// The result must go on saying which send gave its rows their order.
    FromSpark(usize),
    WithKeys,
}

#[derive(Clone, Debug)]
pub struct Origin {
    pub input: Id,
    pub rows: Slice,
    sent: Sent,
    /// `input`, and the others whose rows lie beside these.
    beside: Rc<[Id]>,
}

impl Origin {
    /// Whether its rows have keys, or the order of a send, which a result must keep.
    pub fn is_marked(&self) -> bool {
        !matches!(self.sent, Sent::Columns(_))
    }
}

impl Graph {
    /// The origin of each axis of a new step. `sent` is given for an input.
    pub(super) fn trace(&mut self, id: Id, step: &Step, sent: Option<Sent>) -> Vec<Option<Origin>> {
        let of = |graph: &Self, operand: usize, axis| graph.origin(step.of[operand], axis).cloned();
        let axis = |(axis, &length): (usize, &usize)| match &step.op {
            Op::Input(_) => sent.filter(|_| axis == 0).map(|sent| Origin {
                input: id,
                rows: (0..length).into(),
                sent,
                beside: [id].into(),
            }),
            Op::Constant(_) | Op::Position | Op::Random(_) => None,
            Op::Map(_) => (0..step.of.len()).fold(None, |origin, operand| {
                self.join(origin, of(self, operand, axis))
            }),
            Op::View(view) => {
                let (source, _) = view.axes[axis]?;
                let origin = of(self, 0, source)?;
                let rows = origin.rows.pick(view.slice(source, &step.shape));
                Some(Origin { rows, ..origin })
            }
            Op::Reshape => of(self, 0, 0).filter(|origin| axis == 0 && origin.rows.count == length),
            Op::Update(view) => {
                let base = of(self, 0, axis);
                let value = view.along(axis).and_then(|(own, _)| of(self, 1, own));
                let is_whole = view.slice(axis, &self[step.of[1]].shape) == (0..length).into();
                let joined = self.join(base.clone(), value);
                if is_whole { joined } else { base }
            }
            Op::Reduce(reduction) if axis < reduction.axes.start => of(self, 0, axis),
            Op::Reduce(reduction) => of(self, 0, axis + reduction.axes.len()),
        };
        step.shape.iter().enumerate().map(axis).collect()
    }

    fn join(&mut self, first: Option<Origin>, second: Option<Origin>) -> Option<Origin> {
        let (Some(a), Some(b)) = (&first, &second) else {
            return first.or(second);
        };
        let mut joined = if b.sent > a.sent { b } else { a }.clone();
        if a.beside != b.beside {
            let added = b.beside.iter().filter(|input| !a.beside.contains(input));
            for &input in added.clone() {
                self.pairs.extend(a.beside.iter().map(|&to| (to, input)));
            }
            joined.beside = (a.beside.iter().chain(added).copied().take(MOST_PAIRED)).collect();
        }
        Some(joined)
    }
}
