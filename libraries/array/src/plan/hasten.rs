//! Moves work up to the temporary arrays that it reads.
//!
//! A loop may note a residual, keep a snapshot or add to a total in each iteration. If all that ran
//! as late as it can, every iteration's array would be kept until the end.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::schedule::{Planner, Root, Stage, Stages};
use crate::program::{Id, Op};

/// A step that waits with the temporaries of this many stages is stored in their place.
const MOST_HELD: usize = 3;

/// What a step reads, through the steps that are not stored.
#[derive(Clone, Default)]
struct Reads {
    /// The last stage, and whether the step must wait for its end.
    last: Option<(Stage, Reverse<bool>)>,
    /// The stages of some large temporaries.
    temporaries: Vec<Stage>,
}

impl Planner<'_> {
    /// `needed` has the first stage that needs each step.
    pub(super) fn hasten(&self, stages: &mut Stages, needed: &Stages, wanted: &HashSet<Id>) {
        let mut all: HashMap<Id, Reads> = HashMap::new();
        for &id in &self.steps {
            let (step, root) = (&self.graph[id], self.root(id));
            let (is_sink, is_map) = (root == Root::Sink(id), matches!(step.op, Op::Map(_)));
            let operands = step.of.iter().filter_map(|id| all.get(id));
            let last = operands.clone().filter_map(|own| own.last).min();
            let moves = !is_sink && !is_map;
            let mut reads = Reads {
                last: last.map(|(stage, Reverse(waits))| (stage, Reverse(waits || moves))),
                temporaries: operands.flat_map(|own| &own.temporaries).copied().collect(),
            };
            reads.temporaries.sort_unstable();
            reads.temporaries.dedup();
            reads.temporaries.truncate(MOST_HELD);

            let is_temporary = self.is_large(id) && !wanted.contains(&id);
            let earliest = self.earliest(root, &reads);
            match (stages.get_mut(&id), earliest) {
                (Some(stage), Some(earliest)) if is_sink || !is_temporary => {
                    *stage = earliest.max(*stage)
                }
                (None, Some(earliest)) if is_map && reads.temporaries.len() == MOST_HELD => {
                    let idles = needed
                        .get(&id)
                        .is_some_and(|at| at.large + 1 < earliest.large);
                    stages.extend(idles.then_some((id, earliest)));
                }
                _ => {}
            }
            if let Some(&stage) = stages.get(&id) {
                reads.last = Some((stage, Reverse(is_sink)));
                reads.temporaries = Vec::from_iter(is_temporary.then_some(stage));
            }
            all.insert(id, reads);
        }
    }

    /// `None` if it reads no temporary.
    fn earliest(&self, root: Root, reads: &Reads) -> Option<Stage> {
        let (last, Reverse(waits)) = reads.last.filter(|_| !reads.temporaries.is_empty())?;
        if !waits {
            return Some(last);
        }
        // A large pass shares the next one's read, and a small one goes before it.
        let small = if self.is_large(root.domain(self.graph)) {
            0
        } else {
            usize::MAX
        };
        let large = last.large.checked_sub(1)?;
        Some(Stage { large, small })
    }
}
