//! Adds steps to a graph, each in its simplest form. Shapes and types have been checked.

use std::ops::Range;

use alchemist_sdk::{Dtype, Result};

use super::{Graph, Id, Op, Reduction, Sent, Step, View, size};
use crate::kernel::{Block, BlockMut, Kernel};

impl Kernel {
    /// Its result for single elements, each at the start of a word.
    pub fn of_words(&self, operands: &[(i64, Dtype)]) -> Result<i64> {
        let words = operands.iter();
        let blocks =
            words.map(|(word, dtype)| Block::in_words(std::slice::from_ref(word), *dtype, 1));
        let mut word = [0];
        let out = BlockMut::in_words(&mut word, self.result(), 1);
        self.run(&blocks.collect::<Vec<_>>(), out)?;
        Ok(word[0])
    }
}

impl Graph {
    fn add(&mut self, op: Op, of: &[Id], shape: &[usize], dtype: Dtype) -> Id {
        let (of, shape) = (of.to_vec(), shape.to_vec());
        let step = Step {
            op,
            of,
            shape,
            dtype,
        };
        self.intern(step, None)
    }

    pub fn input(&mut self, number: usize, shape: &[usize], dtype: Dtype, sent: Sent) -> Id {
        let step = Step {
            op: Op::Input(number),
            of: Vec::new(),
            shape: shape.to_vec(),
            dtype,
        };
        self.intern(step, Some(sent))
    }

    /// A constant, positions or random numbers.
    pub fn generator(&mut self, op: Op, shape: &[usize], dtype: Dtype) -> Id {
        self.add(op, &[], shape, dtype)
    }

    /// The operands have one shape.
    pub fn map(&mut self, name: &str, of: &[Id], dtype: Dtype) -> Result<Id> {
        if name == "cast" && self[of[0]].dtype == dtype {
            return Ok(of[0]);
        }
        let shape = self[of[0]].shape.clone();
        let word = |&id: &Id| match self[id].op {
            Op::Constant(word) if size(&shape) > 0 => Some((word, self[id].dtype)),
            _ => None,
        };
        let Some(words) = of.iter().map(word).collect::<Option<Vec<_>>>() else {
            return Ok(self.add(Op::Map(name.into()), of, &shape, dtype));
        };
        let kernel = self.find_kernel(name, of, dtype).expect("it was checked");
        Ok(self.generator(Op::Constant(kernel.of_words(&words)?), &shape, dtype))
    }

    pub fn view(&mut self, of: Id, view: View, shape: &[usize]) -> Id {
        let (view, source) = (view.normalised(shape), &self[of]);
        let (of, view) = match &source.op {
            Op::Constant(_) => return self.generator(source.op.clone(), shape, source.dtype),
            Op::View(first) => (source.of[0], first.then(&view).normalised(shape)),
            _ => (of, view),
        };
        if self[of].shape == shape && view == View::permutation(0..shape.len()) {
            return of;
        }
        self.add(Op::View(view), &[of], shape, self[of].dtype)
    }

    /// `None` unless it can be broadcast to `shape`.
    pub fn broadcast(&mut self, of: Id, shape: &[usize]) -> Option<Id> {
        if self[of].shape == shape {
            return Some(of);
        }
        Some(self.view(of, View::broadcast(&self[of].shape, shape)?, shape))
    }

    fn before_reshape(&self, id: Id) -> Id {
        match self[id].op {
            Op::Reshape => self[id].of[0],
            _ => id,
        }
    }

    pub fn reshape(&mut self, of: Id, shape: &[usize]) -> Id {
        let of = self.before_reshape(of);
        let source = &self[of];
        let squeeze = View::squeeze(&source.shape, shape).filter(|_| size(shape) > 0);
        match (&source.op, squeeze) {
            _ if source.shape == shape => of,
            (Op::Constant(_) | Op::Position | Op::Random(_), _) => {
                self.generator(source.op.clone(), shape, source.dtype)
            }
            // A view of an input would be a copy, where a reshape may share its memory.
            (Op::Input(_), _) if source.shape.first() == shape.first() => {
                self.add(Op::Reshape, &[of], shape, source.dtype)
            }
            (_, Some(view)) => self.view(of, view, shape),
            (_, None) => self.add(Op::Reshape, &[of], shape, source.dtype),
        }
    }

    /// `value` has the shape of the view.
    pub fn update(&mut self, base: Id, value: Id, view: View) -> Id {
        if self[value].size() == 0 {
            return base;
        }
        let (view, shape) = (
            view.normalised(&self[value].shape),
            self[base].shape.clone(),
        );
        self.add(Op::Update(view), &[base, value], &shape, self[base].dtype)
    }

    /// `axes` ascend, and replace those of `reduction`.
    pub fn reduce(&mut self, of: Id, mut reduction: Reduction, axes: &[usize]) -> Result<Id> {
        let source = self[of].shape.clone();
        let reducer = reduction.find(self[of].dtype).expect("it was checked");
        let kept = (0..source.len()).filter(|axis| !axes.contains(axis));
        let shape: Vec<usize> = kept.clone().map(|axis| source[axis]).collect();
        if axes.iter().any(|&axis| source[axis] == 0) {
            let (mut word, nothing) = ([0], Block::in_words(&[], self[of].dtype, 0));
            let out = BlockMut::in_words(&mut word, reducer.result(), 1);
            reducer.reduce(nothing, 0, 1, out)?;
            return Ok(self.generator(Op::Constant(word[0]), &shape, reducer.result()));
        }
        let operand;
        (operand, reduction.axes) = match shape.is_empty() {
            true => self.with_all_axes(self.before_reshape(of)),
            false => {
                let end = axes.last().map_or(source.len(), |last| last + 1);
                let before = kept.filter(|&axis| axis < end);
                let order = before.chain(axes.iter().copied()).chain(end..source.len());
                let turned: Vec<usize> = order.clone().map(|axis| source[axis]).collect();
                let view = self.view(of, View::permutation(order), &turned);
                (view, end - axes.len()..end)
            }
        };
        Ok(self.add(Op::Reduce(reduction), &[operand], &shape, reducer.result()))
    }

    fn with_all_axes(&self, id: Id) -> (Id, Range<usize>) {
        (id, 0..self[id].shape.len())
    }
}
