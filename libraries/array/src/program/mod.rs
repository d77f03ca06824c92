//! A program: the graph of steps that a client sends, checked and simplified.

mod build;
mod origin;
mod parse;
mod slice;
mod view;

use std::collections::{BTreeSet, HashMap};
use std::ops::{Index, Range};
use std::rc::Rc;

use alchemist_sdk::Dtype;

use crate::kernel::{Kernel, Random, Reducer};
use origin::{Origin, Sent};
pub use parse::parse;
pub use slice::Slice;
pub use view::View;

/// The most axes that the server gives an array.
pub const MOST_AXES: usize = 32;

/// A step's place in its graph. Operands have lower ones.
pub type Id = usize;

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Op {
    /// The argument of this number.
    Input(usize),
    /// One element, at the start of a word.
    Constant(i64),
    Position,
    Random(Random),
    /// The element-wise function of this name. Its operands have the step's shape.
    Map(Rc<str>),
    View(View),
    Reshape,
    /// The first operand, with this view of it replaced by the second, which has the view's shape.
    Update(View),
    Reduce(Reduction),
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Reduction {
    pub kind: Rc<str>,
    /// A view brings together axes that were apart.
    pub axes: Range<usize>,
    pub skip_nan: bool,
    /// The bits of an `f64`.
    pub correction: u64,
}

impl Reduction {
    pub fn of_kind(kind: &str) -> Self {
        Self {
            kind: kind.into(),
            axes: 0..0,
            skip_nan: false,
            correction: 0,
        }
    }

    fn find(&self, operand: Dtype) -> Option<Reducer> {
        let correction = f64::from_bits(self.correction);
        Reducer::find(&self.kind, operand, self.skip_nan, correction)
    }
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Step {
    pub op: Op,
    pub of: Vec<Id>,
    pub shape: Vec<usize>,
    pub dtype: Dtype,
}

impl Step {
    pub fn size(&self) -> usize {
        size(&self.shape)
    }

    /// The length of the first axis. An array with no axes has one row.
    pub fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }
}

pub fn size(shape: &[usize]) -> usize {
    shape.iter().product()
}

/// Steps, no two of them equal.
#[derive(Default)]
pub struct Graph {
    steps: Vec<Rc<Step>>,
    ids: HashMap<Rc<Step>, Id>,
    /// The longest chain of steps below each.
    depths: Vec<usize>,
    /// For each step, and each of its axes.
    origins: Vec<Vec<Option<Origin>>>,
    /// The inputs whose rows some step lays side by side.
    pairs: BTreeSet<(Id, Id)>,
}

impl Index<Id> for Graph {
    type Output = Step;

    fn index(&self, id: Id) -> &Step {
        &self.steps[id]
    }
}

impl Graph {
    pub fn depth(&self, id: Id) -> usize {
        self.depths[id]
    }

    pub fn origin(&self, id: Id, axis: usize) -> Option<&Origin> {
        self.origins[id].get(axis)?.as_ref()
    }

    /// Each input, and the number of its argument.
    pub fn inputs(&self) -> impl Iterator<Item = (Id, usize)> {
        (self.steps.iter().enumerate()).filter_map(|(id, step)| match step.op {
            Op::Input(number) => Some((id, number)),
            _ => None,
        })
    }

    pub fn pairs(&self) -> impl Iterator<Item = (Id, Id)> {
        self.pairs.iter().copied()
    }

    /// The loop of an element-wise step.
    pub fn kernel(&self, id: Id) -> Kernel {
        let step = &self[id];
        let Op::Map(name) = &step.op else {
            unreachable!("step {id} is not element-wise")
        };
        (self.find_kernel(name, &step.of, step.dtype)).expect("it was checked")
    }

    fn find_kernel(&self, name: &str, of: &[Id], result: Dtype) -> Option<Kernel> {
        let operand = self[*of.last()?].dtype;
        match name {
            "cast" => Some(Kernel::cast(operand, result)),
            _ => Kernel::find(name, operand),
        }
    }

    /// The accumulator of a reduction, and the axes that it reduces.
    pub fn reducer(&self, id: Id) -> (Reducer, Range<usize>) {
        let Op::Reduce(reduction) = &self[id].op else {
            unreachable!("step {id} is not a reduction")
        };
        let reducer = reduction.find(self[self[id].of[0]].dtype);
        (reducer.expect("it was checked"), reduction.axes.clone())
    }

    /// The steps that `roots` need, in ascending order. Nothing below an `is_end` is needed.
    pub fn below(&self, roots: &[Id], is_end: impl Fn(Id) -> bool) -> Vec<Id> {
        let (mut seen, mut pending) = (BTreeSet::new(), roots.to_vec());
        while let Some(id) = pending.pop() {
            if seen.insert(id) && !is_end(id) {
                pending.extend(&self[id].of);
            }
        }
        seen.into_iter().collect()
    }

    fn intern(&mut self, step: Step, sent: Option<Sent>) -> Id {
        if let Some(&id) = self.ids.get(&step) {
            return id;
        }
        let (id, step) = (self.steps.len(), Rc::new(step));
        let origins = self.trace(id, &step, sent);
        let depths = step.of.iter().map(|&operand| self.depths[operand] + 1);
        self.depths.push(depths.max().unwrap_or(0));
        self.origins.push(origins);
        self.ids.insert(step.clone(), id);
        self.steps.push(step);
        id
    }
}
