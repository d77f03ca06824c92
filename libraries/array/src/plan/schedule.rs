//! Decides which steps are stored, and which of them share a pass.
//!
//! A step is computed inside every pass that needs it, unless that would repeat too much work.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::scope::{Scope, Scopes, space_of};
use crate::program::{Graph, Id, Op, size};

/// A step is stored rather than add this many operations to each of its elements. That is about
/// what it costs to write an array to fresh memory and read it again.
const MOST_REPEATED: f64 = 48.0;
/// Or add this many instructions, however few elements they see.
const MOST_COPIED: f64 = 4096.0;
/// So that a stencil's iteration is stored, and can be overwritten by the next.
const UPDATE_COST: f64 = 16.0;
/// A reduction is done within a block only if one point needs at most this many elements.
const WIDEST: usize = 1 << 14;
/// Rows this few are brought together to be reduced.
const FEW_ROWS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Root {
    /// Each block writes its part.
    Store(Id),
    /// A reduction to which each block adds its part of the operand.
    Sink(Id),
}

impl Root {
    pub fn id(self) -> Id {
        let (Self::Store(id) | Self::Sink(id)) = self;
        id
    }

    /// The step whose shape the pass runs over.
    pub fn domain(self, graph: &Graph) -> Id {
        match self {
            Self::Store(id) => id,
            Self::Sink(id) => graph[id].of[0],
        }
    }
}

/// Results with one space that can be computed together.
pub struct Pass {
    pub roots: Vec<Root>,
    /// The temporary results that no later pass reads.
    pub spent: Vec<Id>,
}

/// How long before the end a pass runs. Small passes lie between the large ones, so that a few
/// operations on a result do not cost a further read of what it came from.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct Stage {
    pub large: usize,
    pub small: usize,
}

pub(super) type Stages = HashMap<Id, Stage>;

pub(super) struct Planner<'a> {
    pub graph: &'a Graph,
    is_known: &'a dyn Fn(Id) -> bool,
    /// Ascending. None is known or empty.
    pub steps: Vec<Id>,
    /// Operations for each element, if nothing below is stored.
    costs: HashMap<Id, f64>,
    sinks: HashSet<Id>,
    /// What must be stored whatever it costs.
    forced: HashSet<Id>,
    largest: usize,
}

/// The passes that compute `wanted` from the steps whose values are known.
pub fn schedule(graph: &Graph, wanted: &[Id], is_known: &dyn Fn(Id) -> bool) -> Vec<Pass> {
    let mut planner = Planner {
        graph,
        is_known,
        steps: graph.below(wanted, |id| is_known(id) || graph[id].size() == 0),
        costs: HashMap::new(),
        sinks: HashSet::new(),
        forced: wanted.iter().copied().collect(),
        largest: 0,
    };
    let wanted = planner.forced.clone();
    planner.survey();
    let (mut stages, needed) = planner.stages(&wanted);
    planner.hasten(&mut stages, &needed, &wanted);
    planner.passes(&stages, &wanted)
}

impl Planner<'_> {
    pub fn root(&self, id: Id) -> Root {
        match self.sinks.contains(&id) {
            true => Root::Sink(id),
            false => Root::Store(id),
        }
    }

    pub fn is_large(&self, id: Id) -> bool {
        self.graph[id].size() > self.largest / 8
    }

    fn before(&self, stage: Stage, root: Root) -> Stage {
        let (large, small) = match self.is_large(root.domain(self.graph)) {
            true => (stage.large + 1, 0),
            false => (stage.large, stage.small + 1),
        };
        Stage { large, small }
    }

    /// Finds the costs, the sinks, and the operands of reshapes that must be stored.
    fn survey(&mut self) {
        let graph = self.graph;
        self.largest = (self.steps.iter().map(|&id| graph[id].size()).max()).unwrap_or(0);
        (self.steps).retain(|&id| !(self.is_known)(id) && graph[id].size() > 0);
        // Steps whose elements cannot be computed in another shape than their own.
        let mut shaped = HashSet::new();
        for &id in &self.steps {
            let step = &graph[id];
            let below: f64 = step.of.iter().filter_map(|id| self.costs.get(id)).sum();
            let (cost, is_shaped) = match &step.op {
                Op::Input(_) | Op::Constant(_) => (0.0, false),
                Op::Position | Op::Random(_) => (2.0, false),
                Op::Map(_) => (below + 1.0, step.of.iter().any(|id| shaped.contains(id))),
                Op::View(_) if graph[step.of[0]].size() == 1 => (0.0, false),
                Op::View(_) => (below, true),
                Op::Reshape if shaped.contains(&step.of[0]) => {
                    self.forced.insert(step.of[0]);
                    (0.0, false)
                }
                Op::Reshape => (below, false),
                Op::Update(_) => (below + UPDATE_COST, true),
                Op::Reduce(_) if self.is_sink(id) => {
                    self.sinks.insert(id);
                    (0.0, false)
                }
                Op::Reduce(_) => ((below + 1.0) * self.length(id) as f64, true),
            };
            self.costs.insert(id, cost.min(1e30));
            shaped.extend(is_shaped.then_some(id));
        }
    }

    /// How many elements a reduction makes into one. For other steps, 1.
    fn length(&self, id: Id) -> usize {
        let step = &self.graph[id];
        match &step.op {
            Op::Reduce(reduction) => size(&self.graph[step.of[0]].shape[reduction.axes.clone()]),
            _ => 1,
        }
    }

    /// Whether a reduction is too long for a block, or runs across the ranks.
    fn is_sink(&self, id: Id) -> bool {
        let (graph, (_, axes)) = (self.graph, self.graph.reducer(id));
        let (source, length) = (graph[id].of[0], self.length(id));
        let has_rows = |axis| graph.origin(source, axis).is_some();
        let crosses = match (0..graph[source].shape.len()).any(has_rows) {
            true => axes.clone().any(has_rows),
            false => axes.start == 0,
        };
        crosses && length > FEW_ROWS || Scope::root(&graph[id].shape).width() * length > WIDEST
    }

    /// The stage of each step that is stored, as late as can be, and the first that needs each step.
    fn stages(&self, wanted: &HashSet<Id>) -> (Stages, Stages) {
        let (graph, mut scopes) = (self.graph, Scopes::default());
        let mut demands: HashMap<Id, Vec<(Stage, usize)>> = HashMap::new();
        let (mut stages, mut first) = (Stages::new(), Stages::new());
        for &id in self.steps.iter().rev() {
            let mut own = demands.remove(&id).unwrap_or_default();
            own.sort_unstable();
            own.dedup();
            first.extend(own.last().map(|&(stage, _)| (id, stage)));
            let root = self.root(id);
            let is_leaf = graph[id].of.is_empty();
            if wanted.contains(&id)
                || !own.is_empty() && !is_leaf && self.is_stored(id, &own, &scopes)
            {
                let home = scopes.number(Scope::root(&graph[root.domain(graph)].shape));
                let needed = own.iter().map(|&(stage, scope)| match root {
                    Root::Store(_) if scope == home => stage,
                    _ => self.before(stage, root),
                });
                let stage = needed.max();
                let stage = stage.unwrap_or_else(|| self.before(Stage::default(), root));
                stages.insert(id, stage);
                own = vec![(stage, home)];
            }
            for (stage, scope) in own {
                let operands = match root {
                    Root::Sink(_) => vec![(root.domain(graph), scope)],
                    Root::Store(_) => scopes.operands(graph, id, scope),
                };
                for (operand, scope) in operands {
                    demands.entry(operand).or_default().push((stage, scope));
                }
            }
        }
        (stages, first)
    }

    fn is_stored(&self, id: Id, demands: &[(Stage, usize)], scopes: &Scopes) -> bool {
        if self.forced.contains(&id) || self.sinks.contains(&id) {
            return true;
        }
        // Storing its operand saves as much, and takes no more room.
        if matches!(self.graph[id].op, Op::View(_) | Op::Reshape) {
            return false;
        }
        let scopes = demands.iter().map(|&(_, scope)| &scopes[scope]);
        let (cost, length) = (self.costs[&id], self.length(id));
        let times = scopes.clone().map(Scope::volume).sum::<f64>() / self.graph[id].size() as f64;
        cost * (times - 1.0) > MOST_REPEATED
            || cost * (demands.len() - 1) as f64 > MOST_COPIED
            || length > 1 && scopes.clone().any(|scope| scope.width() * length > WIDEST)
    }

    fn passes(&self, stages: &Stages, wanted: &HashSet<Id>) -> Vec<Pass> {
        let graph = self.graph;
        let mut groups: BTreeMap<_, Vec<Root>> = BTreeMap::new();
        for &id in self.steps.iter().filter(|id| stages.contains_key(id)) {
            let root = self.root(id);
            let key = (stages[&id], space_of(&graph[root.domain(graph)].shape));
            groups.entry(key).or_default().push(root);
        }
        let mut needed_later = wanted.clone();
        let mut passes = Vec::new();
        for ((stage, _), roots) in groups {
            let ids: Vec<Id> = roots.iter().map(|root| root.id()).collect();
            let is_end = |id| (self.is_known)(id) || stages.get(&id).is_some_and(|&at| at > stage);
            let mut spent = graph.below(&ids, is_end);
            spent.retain(|id| stages.contains_key(id) && needed_later.insert(*id));
            passes.push(Pass { roots, spent });
        }
        passes.reverse();
        passes
    }
}
