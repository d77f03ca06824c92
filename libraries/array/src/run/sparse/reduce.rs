//! Reduces a matrix from its entries, and the number of elements that have its fill.

use alchemist_sdk::Result;

use super::entries::Entries;
use super::rows::Rows;
use crate::kernel::{Block, BlockMut, Reducer};
use crate::program::{Graph, Id};
use crate::run::Engine;
use crate::run::sink::Sink;
use crate::run::value::{Access, Value};

struct Reduction<'a, 'j> {
    entries: &'a Entries<'j>,
    sink: &'a Sink,
    reducer: Reducer,
    fill: Block<'a>,
    columns: usize,
}

impl Engine<'_> {
    /// Collective. Stores reduction `id`, unless its absent rows must be filled in.
    pub(super) fn reduce_sparse(&mut self, graph: &mut Graph, id: Id, fill: i64) -> Result<()> {
        let (operand, (reducer, axes)) = (graph[id].of[0], graph.reducer(id));
        let (entries, fill) = (&self.entries(graph, operand)?, [fill]);
        let sinks = Sink::list(graph, &[id], |id| 0..graph[id].size());
        let reduction = Reduction {
            entries,
            sink: &sinks[0],
            reducer,
            fill: Block::in_words(&fill, graph[operand].dtype, 1),
            columns: graph[operand].shape[1],
        };
        if axes.start == 1 {
            if entries.frame.is_full() || reduction.keeps_empty_rows_zero() {
                let result = Value::zeros(&graph[id], &entries.frame)?;
                reduction.each_row(&result)?;
                self.values.insert(id, result.frozen().into());
            }
            return Ok(());
        }
        let results = self.results(graph, &[id])?;
        let mut states = self.job.buffer(Sink::words(&sinks))?;
        reducer.clear(&mut states);
        let each = match axes.end {
            1 => reduction.each_column(&mut states).map(|()| 1)?,
            _ => reduction.all(&mut states).map(|()| reduction.columns)?,
        };
        let frame = &entries.frame;
        if !frame.is_full() {
            let first = frame.first_absent((0..frame.rows()).into())?;
            let count = frame.rows() - frame.stored_rows();
            for state in states
                .chunks_mut(reducer.words())
                .filter(|_| self.job.rank() == 0)
            {
                reduction.feed_fill(state, count * each, first * each);
            }
        }
        Sink::finish(self.job, &sinks, &states, &results)
    }
}

impl Reduction<'_, '_> {
    /// Adds `count` elements of the fill to one state. `first` is the least of their positions.
    fn feed_fill(&self, state: &mut [i64], count: usize, first: usize) {
        if self.fill.is_zero() {
            return self.reducer.feed_zeros(state, count as u64, first as u64);
        }
        let mut one = state.to_vec();
        self.reducer.clear(&mut one);
        self.reducer.feed(&mut one, self.fill, 1, 1, first as u64);
        self.reducer.merge_often(state, &mut one, count);
    }

    fn keeps_empty_rows_zero(&self) -> bool {
        let (mut state, mut word) = (vec![0; self.reducer.words()], [0]);
        self.reducer.clear(&mut state);
        self.feed_fill(&mut state, self.columns, 0);
        let mut out = BlockMut::in_words(&mut word, self.reducer.result(), 1);
        self.reducer.finish(&state, out.reborrow()).is_ok() && out.as_block().is_zero()
    }

    fn each_row(&self, result: &Value) -> Result<()> {
        let (reducer, words) = (self.reducer, self.reducer.words());
        let (mut states, mut cells) = (Vec::new(), Vec::new());
        self.entries.each(&|_| (), &mut |rows| {
            states.resize(rows.count() * words, 0);
            reducer.clear(&mut states);
            by_row(rows, 0.., &mut cells);
            reducer.feed_entries(&mut states, rows.values(), &cells, signed(&rows.columns));
            for (row, state) in states.chunks_mut(words).enumerate() {
                let columns = &rows.columns[rows.entries(row)];
                let first = if self.sink.needs_positions {
                    first_gap(columns)
                } else {
                    0
                };
                self.feed_fill(state, self.columns - columns.len(), first);
            }
            let mut done = 0;
            while done < rows.count() {
                let panel = result.panel(rows.first + done, Access::Write)?;
                let count = panel.rows().min(rows.count() - done);
                // SAFETY: the panel has an element for each row, and nothing else is using it.
                let out = unsafe { BlockMut::from_raw(panel.data(), reducer.result(), count) };
                reducer.finish(&states[done * words..][..count * words], out)?;
                done += count;
            }
            Ok(())
        })
    }

    fn each_column(&self, states: &mut [i64]) -> Result<()> {
        let (frame, ordered) = (&self.entries.frame, self.sink.needs_positions);
        let job = frame.handle.job();
        // Of each column's entries, and of those that come before its first gap.
        let mut counts = job.buffer::<i64>(self.columns)?;
        let mut leading = job.buffer::<i64>(if ordered { self.columns } else { 0 })?;
        let mut positions = Vec::new();
        self.entries.each(&|_| (), &mut |rows| {
            by_row(rows, frame.positions().from(rows.first), &mut positions);
            (self.reducer).feed_entries(states, rows.values(), signed(&rows.columns), &positions);
            (rows.columns.iter()).for_each(|&column| counts[column as usize] += 1);
            for row in (0..rows.count()).filter(|_| ordered) {
                for &column in &rows.columns[rows.entries(row)] {
                    let own = &mut leading[column as usize];
                    *own += i64::from(*own as usize == rows.first + row);
                }
            }
            Ok(())
        })?;
        for (column, state) in states.chunks_mut(self.reducer.words()).enumerate() {
            let gap = leading
                .get(column)
                .and_then(|&row| frame.positions().from(row as usize).next());
            let count = frame.handle.info().local_rows - counts[column] as usize;
            self.feed_fill(state, count, gap.unwrap_or(0));
        }
        Ok(())
    }

    fn all(&self, state: &mut [i64]) -> Result<()> {
        let (frame, columns) = (&self.entries.frame, self.columns);
        let (mut count, mut gap) = (frame.handle.info().local_rows * columns, None);
        let mut offsets = Vec::new();
        self.entries.each(&|_| (), &mut |rows| {
            let (values, starts) = (rows.values(), frame.positions().from(rows.first));
            count -= values.len();
            if self.sink.needs_positions {
                let starts = starts.map(|position| position * columns);
                let mut own = (0..rows.count())
                    .map(|row| &rows.columns[rows.entries(row)])
                    .zip(starts.clone());
                let short = own.find(|(own, _)| own.len() < columns);
                gap = gap.or(short.map(|(own, start)| start + first_gap(own)));
                by_row(rows, starts, &mut offsets);
                (offsets.iter_mut().zip(signed(&rows.columns))).for_each(|(at, own)| *at += own);
                (self.reducer).feed_entries(state, values, &vec![0; values.len()], &offsets);
            } else if values.len() > 0 {
                self.reducer.feed(state, values, values.len(), 1, 0);
            }
            Ok(())
        })?;
        self.feed_fill(state, count, gap.unwrap_or(0));
        Ok(())
    }
}

/// Gives each entry its row's number.
fn by_row(rows: &Rows, numbers: impl Iterator<Item = usize>, list: &mut Vec<i64>) {
    list.clear();
    (rows.starts[1..].iter().zip(numbers))
        .for_each(|(&end, number)| list.resize(end, number as i64));
}

fn first_gap(columns: &[u64]) -> usize {
    (columns.iter().zip(0..).take_while(|&(&own, k)| own == k)).count()
}

fn signed(columns: &[u64]) -> &[i64] {
    // SAFETY: the two types have one layout, and any bits are a value.
    unsafe { std::slice::from_raw_parts(columns.as_ptr().cast(), columns.len()) }
}
