//! Computes on stored entries alone, where that gives NumPy's values.
//!
//! A matrix has a *fill* if it has that one value wherever its sparse operands store nothing. With
//! a fill of zero it is stored sparse, and with any it is reduced from its entries. Whether
//! `S / norms` has one depends on the norms, so steps are examined and computed in turn. What is
//! left goes to the dense passes, which fill in sparse rows a block at a time.

mod entries;
mod operand;
mod piece;
mod reduce;
mod rows;
mod view;

use std::collections::{HashMap, HashSet};

use alchemist_sdk::{Dtype, Result};

use self::operand::Operand;
use super::Engine;
use super::value::{Access, Value};
use crate::kernel::Block;
use crate::program::{Graph, Id, Op, Reduction};

/// A chain of more steps is stored before it is reduced, so that a loop does not repeat its past.
const LONGEST_CHAIN: usize = 16;

#[derive(Clone, Copy)]
struct Fill {
    word: i64,
    /// The longest chain of steps down to a stored one.
    chain: usize,
}

const STORED: Fill = Fill { word: 0, chain: 0 };

struct Survey<'a, 'j> {
    engine: &'a mut Engine<'j>,
    graph: &'a mut Graph,
    fills: HashMap<Id, Fill>,
    /// The last step that reads each.
    last_uses: HashMap<Id, Id>,
}

impl Engine<'_> {
    /// Collective. Stores those of `wanted` that stay sparse, and the reductions of sparse steps.
    pub(super) fn compute_sparse(&mut self, graph: &mut Graph, wanted: &[Id]) -> Result<()> {
        if !self.values.values().any(|value| value.part().is_sparse()) {
            return Ok(());
        }
        let (steps, outputs) = (
            graph.below(wanted, |_| false),
            HashSet::<&Id>::from_iter(wanted),
        );
        let mut most = 2 * self.values.len() + 2;
        let uses = |&id: &Id| graph[id].of.iter().map(move |&operand| (operand, id));
        let mut survey = Survey {
            last_uses: steps.iter().flat_map(uses).collect(),
            engine: self,
            graph,
            fills: HashMap::new(),
        };
        for (done, &id) in steps.iter().enumerate() {
            survey.examine(id, outputs.contains(&id))?;
            if survey.engine.values.len() > most {
                survey.engine.job.progress(done as f64 / steps.len() as f64);
                most = 2 * survey.release(wanted) + 2;
            }
        }
        survey.release(wanted);
        Ok(())
    }
}

impl Survey<'_, '_> {
    /// Drops the values that nothing needs any more, and gives the number left.
    fn release(&mut self, wanted: &[Id]) -> usize {
        let (graph, values) = (&*self.graph, &mut self.engine.values);
        let needed = graph.below(wanted, |id| values.contains_key(&id));
        values.retain(|id, _| {
            matches!(graph[*id].op, Op::Input(_)) || needed.binary_search(id).is_ok()
        });
        values.len()
    }

    fn is_stored_sparse(&self, id: Id) -> bool {
        (self.engine.values.get(&id)).is_some_and(|value| value.part().is_sparse())
    }

    fn is_zero(&self, id: Id, word: i64) -> bool {
        Block::in_words(&[word], self.graph[id].dtype, 1).is_zero()
    }

    fn stays_sparse(&self, id: Id) -> bool {
        (self.fills.get(&id)).is_some_and(|fill| self.is_zero(id, fill.word))
    }

    /// Collective.
    fn examine(&mut self, id: Id, is_wanted: bool) -> Result<()> {
        let step = self.graph[id].clone();
        let Some(&first) = step.of.first().filter(|_| step.size() > 0) else {
            self.note_stored(id);
            return Ok(());
        };
        let value = match &step.op {
            Op::Map(name) => {
                let fill = self.fill_of(id, name)?;
                self.fills.extend(fill.map(|fill| (id, fill)));
                return if is_wanted { self.store(id) } else { Ok(()) };
            }
            Op::View(view) if self.stays_sparse(first) && view::is_matrix(view) => {
                self.store(first)?;
                self.engine.view_sparse(self.graph, id)?
            }
            Op::Update(_) if self.stays_sparse(first) && self.is_zeros(step.of[1]) => {
                self.store(first)?;
                self.engine.clear_sparse(self.graph, id)?
            }
            Op::Reshape if step.shape.len() > 1 || is_wanted => {
                self.store(first)?;
                if !self.is_stored_sparse(first) {
                    return Ok(());
                }
                Value::of(self.engine.values[&first].array().reshape(&step.shape)?)?
            }
            Op::Reduce(reduction) if !reduction.axes.is_empty() => {
                let Some(&fill) = self.fills.get(&first) else {
                    return Ok(());
                };
                if fill.chain > LONGEST_CHAIN {
                    self.store_state(id)?;
                    self.store(first)?;
                }
                return self.engine.reduce_sparse(self.graph, id, fill.word);
            }
            _ => return Ok(()),
        };
        self.engine.values.insert(id, value.into());
        self.note_stored(id);
        Ok(())
    }

    fn is_zeros(&self, id: Id) -> bool {
        matches!(self.graph[id].op, Op::Constant(word) if self.is_zero(id, word))
    }

    fn note_stored(&mut self, id: Id) {
        let step = &self.graph[id];
        if self.is_stored_sparse(id) && step.shape.len() == 2 && step.size() > 0 {
            self.fills.insert(id, STORED);
        }
    }

    /// Collective. Stores an element-wise step, if it stays sparse.
    fn store(&mut self, id: Id) -> Result<()> {
        if self.stays_sparse(id) && !self.engine.values.contains_key(&id) {
            let value = self.engine.map_sparse(self.graph, id)?;
            self.engine.values.insert(id, value.into());
            self.note_stored(id);
        }
        Ok(())
    }

    /// Collective. Stores the last link of the chain below a `reduction` that a later step reads:
    /// the `x` of `x = x / abs(x).max()`.
    fn store_state(&mut self, reduction: Id) -> Result<()> {
        let is_end = |id| self.engine.values.contains_key(&id) || !self.fills.contains_key(&id);
        let chain = self.graph.below(&self.graph[reduction].of, is_end);
        let is_state = |id: &Id| self.stays_sparse(*id) && self.last_uses[id] > reduction;
        let state = chain.into_iter().rfind(is_state);
        state.map_or(Ok(()), |id| self.store(id))
    }

    /// Collective. The fill of an element-wise step.
    fn fill_of(&mut self, id: Id, name: &str) -> Result<Option<Fill>> {
        let of = self.graph[id].of.clone();
        let chains = of.iter().filter_map(|id| self.fills.get(id));
        let Some(chain) = chains.map(|fill| fill.chain + 1).max() else {
            return Ok(None);
        };
        let word = |&id: &Id| match self.graph[id].op {
            Op::Constant(word) => Some((word, self.graph[id].dtype)),
            _ => (self.fills.get(&id)).map(|fill| (fill.word, self.graph[id].dtype)),
        };
        let words: Vec<_> = of.iter().map(word).collect();
        if let Some(words) = words.iter().copied().collect::<Option<Vec<_>>>() {
            // If it fails, the dense pass finds out whether any element is such.
            let word = self.graph.kernel(id).of_words(&words).ok();
            return Ok(word.map(|word| Fill { word, chain }));
        }
        // A sum with a dense array is dense, also if that happens to be zeros.
        let may_vanish =
            !matches!(name, "add" | "subtract") && of.iter().any(|&id| self.stays_sparse(id));
        Ok((may_vanish && self.vanishes(id, name, &words)?).then_some(Fill { word: 0, chain }))
    }

    /// Collective. Whether a step is all zeros when those operands that have `words` are constant.
    fn vanishes(&mut self, id: Id, name: &str, words: &[Option<(i64, Dtype)>]) -> Result<bool> {
        let (step, graph) = (self.graph[id].clone(), &mut *self.graph);
        let dense = step.of.iter().zip(words).filter(|(_, word)| word.is_none());
        let dense: Vec<_> = dense.map(|(&id, _)| Operand::of(graph, id)).collect();
        let length = |axis: usize| match dense.iter().any(|operand| operand.varies[axis]) {
            true => step.shape[axis],
            false => 1,
        };
        let shape = [0, 1].map(length);
        let of = step.of.iter().zip(words).map(|(&id, word)| match *word {
            Some((word, dtype)) => graph.generator(Op::Constant(word), &shape, dtype),
            None => graph.corner(id, &shape),
        });
        let of: Vec<Id> = of.collect();
        let background = graph.map(name, &of, step.dtype)?;
        let any = graph.reduce(background, Reduction::of_kind("any"), &[0, 1])?;
        // The vectors are needed again, on the entries.
        let vectors = dense.iter().filter(|operand| operand.varies != [true; 2]);
        let wanted: Vec<Id> = vectors.map(|operand| operand.core).chain([any]).collect();
        self.engine.compute(graph, &wanted, 0.0..0.0)?;
        let pinned = self.engine.values[&any].pin(&(0..1), Access::Read)?;
        // SAFETY: it is one bool, which nothing is writing.
        let found = pinned.find(&[], &[]).map(|flag| unsafe { *flag } != 0);
        self.engine.job.all(found != Some(true))
    }
}
