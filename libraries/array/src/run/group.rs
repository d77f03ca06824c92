//! Divides the results of a pass into groups whose rows lie alike.

use std::collections::HashMap;
use std::ops::Range;

use super::Engine;
use crate::plan::{Root, space_of};
use crate::program::{Graph, Id, Slice};

/// Each store pins up to two panels, and a budget that spills has room for sixteen.
const MOST_SPILLING_STORES: usize = 4;

#[derive(Clone, Eq, Hash, PartialEq)]
struct Key {
    /// An axis of the space, the class of the frame whose rows it runs along, and which of them.
    rows: Option<(usize, u64, Slice)>,
    /// The operand's shape and the axes of a large reduction.
    slabs: Option<(Vec<usize>, Range<usize>)>,
    /// Whether a result's rows stay absent must not depend on what is computed with it.
    alone: Option<Id>,
}

#[derive(Default)]
struct Group {
    roots: Vec<Root>,
    stores: usize,
    bytes: usize,
    words: usize,
}

impl Engine<'_> {
    /// In the order of their first roots.
    pub(super) fn groups(&self, graph: &Graph, roots: &[Root]) -> Vec<Vec<Root>> {
        let (mut groups, mut open) = (Vec::<Group>::new(), HashMap::new());
        for &root in roots {
            let (key, step) = (self.key(graph, root), &graph[root.id()]);
            let (stores, bytes, words) = match root {
                Root::Store(_) => (1, step.size() / self.job.ranks(), 0),
                Root::Sink(_) if key.slabs.is_some() => (0, 0, self.limits.states / 8),
                Root::Sink(id) => (0, 0, step.size() * graph.reducer(id).0.words()),
            };
            let bytes = bytes.saturating_mul(step.dtype.bytes());
            let has_room = |&at: &usize| {
                let group: &Group = &groups[at];
                let spills =
                    self.limits.spills && group.bytes.saturating_add(bytes) > self.limits.room / 4;
                group.words + words <= self.limits.states
                    && !(spills && group.stores + stores > MOST_SPILLING_STORES)
            };
            let at = open.get(&key).copied().filter(has_room).unwrap_or_else(|| {
                groups.push(Group::default());
                groups.len() - 1
            });
            open.insert(key, at);
            let group = &mut groups[at];
            group.roots.push(root);
            group.stores += stores;
            group.bytes = group.bytes.saturating_add(bytes);
            group.words += words;
        }
        groups.into_iter().map(|group| group.roots).collect()
    }

    fn key(&self, graph: &Graph, root: Root) -> Key {
        let domain = root.domain(graph);
        let shape = &graph[domain].shape;
        let (axes, slabs) = match root {
            Root::Store(_) => (1, None),
            Root::Sink(id) => {
                let slabs =
                    (!self.is_small(graph, id)).then(|| (shape.clone(), graph.reducer(id).1));
                (space_of(shape).len(), slabs)
            }
        };
        let origin = (0..axes).find_map(|axis| Some((axis, graph.origin(domain, axis)?)));
        let origin = origin.map(|(axis, own)| (axis, &self.values[&own.input].frame, own.rows));
        Key {
            rows: origin.map(|(axis, frame, rows)| (axis, frame.class, rows)),
            alone: origin.filter(|own| !own.1.is_full()).map(|_| root.id()),
            slabs,
        }
    }
}
