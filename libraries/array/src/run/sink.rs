//! Reductions that span blocks. Each thread adds to states of its own, which are merged in the
//! order of threads and ranks, on the rank that keeps the result.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::rc::Rc;

use alchemist_sdk::{Job, Result};

use super::value::{Access, Value};
use super::window;
use crate::kernel::{Block, BlockMut, Reducer};
use crate::program::{Graph, Id, Op, Slice, size};

/// Some consecutive cells of a reduction's result.
pub struct Sink {
    pub reducer: Reducer,
    pub cells: Range<usize>,
    /// Where its states lie among those of all the sinks.
    pub words: Range<usize>,
    axes: Range<usize>,
    /// The operand's.
    shape: Vec<usize>,
    pub needs_positions: bool,
}

impl Reducer {
    /// As merging `others` so many `times`, in a logarithmic number of steps. It spoils them.
    pub fn merge_often(&self, states: &mut [i64], others: &mut [i64], mut times: usize) {
        let mut copy = others.to_vec();
        while times > 0 {
            if times % 2 == 1 {
                self.merge(states, others);
            }
            copy.copy_from_slice(others);
            self.merge(others, &copy);
            times /= 2;
        }
    }
}

impl Sink {
    /// The sinks of reductions `ids`, for the cells that `cells` gives of each.
    pub fn list(graph: &Graph, ids: &[Id], cells: impl Fn(Id) -> Range<usize>) -> Vec<Self> {
        let mut end = 0;
        let sink = |&id: &Id| {
            let ((reducer, axes), cells, start) = (graph.reducer(id), cells(id), end);
            end += cells.len() * reducer.words();
            Self {
                reducer,
                cells,
                words: start..end,
                axes,
                shape: graph[graph[id].of[0]].shape.clone(),
                needs_positions: matches!(&graph[id].op, Op::Reduce(own) if own.kind.starts_with("arg")),
            }
        };
        ids.iter().map(sink).collect()
    }

    pub fn words(sinks: &[Self]) -> usize {
        sinks.last().map_or(0, |sink| sink.words.end)
    }

    pub fn clear(sinks: &[Self], states: &mut [i64]) {
        (sinks.iter()).for_each(|sink| sink.reducer.clear(&mut states[sink.words.clone()]));
    }

    pub fn merge(sinks: &[Self], states: &mut [i64], others: &[i64]) {
        for Self { reducer, words, .. } in sinks {
            reducer.merge(&mut states[words.clone()], &others[words.clone()]);
        }
    }

    /// Adds a window of the operand to the states of all the sinks.
    pub fn feed(&self, states: &mut [i64], values: Block, window: &[Slice]) {
        let (states, words) = (&mut states[self.words.clone()], self.reducer.words());
        let groups = [
            0..self.axes.start,
            self.axes.clone(),
            self.axes.end..window.len(),
        ];
        let [outer, reduced, inner] = groups.map(|axes| (&window[axes.clone()], &self.shape[axes]));
        let (length, stride) = (window::count(reduced.0), size(inner.1));
        let first = window::bounds(reduced.0, reduced.1).start as u64;
        let in_order = !self.needs_positions || window::run(reduced.0, reduced.1).is_some();
        let Some(columns) = window::run(inner.0, inner.1).filter(|_| in_order) else {
            return self.feed_singly(states, values, [outer, reduced, inner]);
        };
        let mut done = 0;
        window::each_line(outer.0, outer.1, &mut |line| {
            let is_run = line.step == 1 && columns.len() == stride;
            let (calls, each) = if is_run {
                (1, line.count)
            } else {
                (line.count, 1)
            };
            for k in 0..calls {
                let cell = line.at(k) * stride + columns.start - self.cells.start;
                let cells = each * columns.len();
                let own = &mut states[cell * words..][..cells * words];
                let block = values.slice(done..done + cells * length);
                self.reducer.feed(own, block, length, columns.len(), first);
                done += cells * length;
            }
        });
    }

    fn feed_singly(&self, states: &mut [i64], values: Block, groups: [(&[Slice], &[usize]); 3]) {
        let [outer, reduced, inner] = groups.map(|(window, shape)| {
            let mut offsets = vec![0; window::count(window)];
            window::list(window, shape, &mut offsets);
            offsets
        });
        let (stride, first) = (size(groups[2].1) as i64, self.cells.start as i64);
        let (mut cells, mut positions) = (Vec::new(), Vec::new());
        for row in outer {
            for &position in &reduced {
                cells.extend(inner.iter().map(|column| row * stride + column - first));
                positions.resize(cells.len(), position);
            }
        }
        self.reducer
            .feed_entries(states, values, &cells, &positions);
    }

    /// Collective. Merges the ranks' states, and writes these cells of the `results`. Two ranks'
    /// cells of a sink are either the same or apart.
    pub fn finish(job: &Job, sinks: &[Self], states: &[i64], results: &[Rc<Value>]) -> Result<()> {
        let mut messages = vec![Vec::new(); job.ranks()];
        for (number, (sink, result)) in sinks.iter().zip(results).enumerate() {
            let (columns, words) = (result.info().columns, sink.reducer.words());
            let everyones = result.frame.everyones.iter().flatten();
            for (runs, message) in everyones.zip(&mut messages) {
                for run in runs {
                    let own = Slice::from(sink.cells.clone())
                        .within(&(run.start * columns..run.end * columns));
                    if !own.is_empty() {
                        let head = [number, sink.cells.start + own.start, own.len()];
                        message.extend(head.map(|word| word as i64));
                        message.extend(
                            &states[sink.words.clone()][own.start * words..own.end * words],
                        );
                    }
                }
            }
        }
        let mut received = job.exchange(&messages)?;
        let mut merged = BTreeMap::new();
        for mut rest in received.iter_mut().map(|message| &mut message[..]) {
            while let Some(&mut [number, first, count]) = rest.split_off_mut(..3) {
                let reducer = sinks[number as usize].reducer;
                let words = count as usize * reducer.words();
                let states = rest.split_off_mut(..words).expect("they were sent");
                match merged.entry((number as usize, first as usize, count as usize)) {
                    Entry::Vacant(entry) => _ = entry.insert(states),
                    Entry::Occupied(mut entry) => reducer.merge(entry.get_mut(), states),
                }
            }
        }
        for ((number, first, count), states) in merged {
            sinks[number].write(states, first..first + count, &results[number])?;
        }
        Ok(())
    }

    fn write(&self, states: &[i64], cells: Range<usize>, result: &Value) -> Result<()> {
        let (pinned, words) = (result.pin(&cells, Access::Write)?, self.reducer.words());
        for span in pinned.spans(&cells) {
            let own = cells.start.max(span.offsets.start)..cells.end.min(span.offsets.end);
            let data = (span.data).wrapping_add((own.start - span.offsets.start) * pinned.bytes);
            // SAFETY: the span has these cells, and nothing else is using the result.
            let out = unsafe { BlockMut::from_raw(data, self.reducer.result(), own.len()) };
            let states = &states[(own.start - cells.start) * words..][..own.len() * words];
            self.reducer.finish(states, out)?;
        }
        Ok(())
    }
}
