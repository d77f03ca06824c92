//! One thread's interpreter: runs the code of a pass on one block at a time.

use std::ops::Range;
use std::{ptr, slice};

use alchemist_sdk::Result;

use super::delay::Delay;
use super::fetch::Fetched;
use super::operand::{Operand, arrange, update};
use super::pinned::Pinned;
use super::sink::Sink;
use super::window::{self, Holder};
use crate::kernel::{Block, BlockMut, Random};
use crate::plan::{Action, Code, Instruction};
use crate::program::Slice;

/// Shorter lines of random numbers are drawn by position.
const SHORTEST_DRAW: usize = 16;

/// What all the threads of a batch share.
pub struct Context<'a> {
    pub code: &'a Code,
    /// For each scope, the window of its whole shape.
    pub wholes: &'a [Vec<Slice>],
    /// For each load.
    pub sources: Vec<&'a Pinned<'a>>,
    pub fetched: &'a Fetched<'a>,
    /// For each store.
    pub targets: &'a [Pinned<'a>],
    pub sinks: &'a [Sink],
}

impl Context<'_> {
    /// # Safety
    /// As for [`Pinned::write`].
    pub unsafe fn write(&self, store: usize, from: Holder) {
        let scope = self.code.stores[store].1;
        // SAFETY: the caller vouches for it.
        unsafe {
            self.targets[store].write(from, &self.code.scopes[scope].shape, &self.wholes[scope])
        }
    }
}

pub struct Lane<'a> {
    context: &'a Context<'a>,
    registers: Vec<*mut u8>,
    states: &'a mut [i64],
    /// For each store, if it overwrites an array that the pass reads.
    delays: &'a mut [Option<Delay>],
    operands: Vec<Operand>,
    /// For each scope, with its size.
    windows: Vec<(Vec<Slice>, usize)>,
    positions: Vec<i64>,
}

impl<'a> Lane<'a> {
    /// Each register has a word for each element that it must hold.
    pub fn new(
        context: &'a Context<'a>,
        registers: Vec<&'a mut [i64]>,
        states: &'a mut [i64],
        delays: &'a mut [Option<Delay>],
    ) -> Self {
        let unset = |instruction: &Instruction| Operand {
            data: ptr::null_mut(),
            count: 0,
            dtype: instruction.dtype,
        };
        Self {
            registers: (registers.into_iter().map(|own| own.as_mut_ptr().cast())).collect(),
            operands: context.code.instructions.iter().map(unset).collect(),
            windows: vec![Default::default(); context.code.scopes.len()],
            positions: Vec::new(),
            context,
            states,
            delays,
        }
    }

    /// Runs a block of the batch's area number `area`.
    ///
    /// # Safety
    /// The block must fit the registers, and no other lane may run it. A store that overwrites an
    /// array must have a delay that reaches as far as the loads of that array.
    pub unsafe fn run(&mut self, area: usize, block: &[Range<usize>]) -> Result<()> {
        let context = self.context;
        for (scope, (window, count)) in context.code.scopes.iter().zip(&mut self.windows) {
            *count = scope.window(block, window);
        }
        for delay in self.delays.iter_mut().flatten() {
            // SAFETY: the caller vouches for its reach.
            unsafe { delay.begin(context, &block[0], &self.windows) };
        }
        for (at, instruction) in context.code.instructions.iter().enumerate() {
            let count = self.windows[instruction.scope].1;
            if count > 0 && !(instruction.is_steady && self.operands[at].count == count) {
                // SAFETY: its operands have run, and no later instruction has reused their room.
                let (data, count) = unsafe { self.execute(instruction, area) }?;
                (self.operands[at].data, self.operands[at].count) = (data, count);
            }
        }
        Ok(())
    }

    /// Where a store's window can be written as it is.
    fn place(&mut self, store: usize) -> Option<*mut u8> {
        if let Some(delay) = &mut self.delays[store] {
            return Some(delay.room());
        }
        let scope = self.context.code.stores[store].1;
        let shape = &self.context.code.scopes[scope].shape;
        self.context.targets[store].find(&self.windows[scope].0, shape)
    }

    /// # Safety
    /// The windows must be set, and the operands valid.
    unsafe fn execute(
        &mut self,
        instruction: &Instruction,
        area: usize,
    ) -> Result<(*mut u8, usize)> {
        let (context, dtype, bytes) = (self.context, instruction.dtype, instruction.dtype.bytes());
        let place = match instruction.action {
            Action::Store(store) => self.place(store),
            _ => instruction.store.and_then(|store| self.place(store)),
        };
        let data = place.unwrap_or(self.registers[instruction.register]);
        let (&(ref window, count), inner) = (
            &self.windows[instruction.scope],
            &self.windows[instruction.inner],
        );
        let (out, shape) = (
            Holder { window, data },
            &context.code.scopes[instruction.scope].shape,
        );
        let operand = |k: usize| self.operands[instruction.of[k]];
        // SAFETY: `data` has room for the window, and is this lane's alone. It is no operand's,
        // except that of an update's base and of a store's value, which `expand` allows.
        unsafe {
            match &instruction.action {
                &Action::Load(load) => {
                    let source = context.sources[load];
                    if let Some(found) = source.find(window, shape) {
                        return Ok((found, count));
                    }
                    if source.has_gaps {
                        data.write_bytes(0, count * bytes);
                    }
                    if source.read(out, shape, &context.wholes[instruction.scope]) < count {
                        context.fetched.read((area, load), out, shape, bytes);
                    }
                }
                Action::Constant(word) => return Ok((ptr::from_ref(word).cast_mut().cast(), 1)),
                Action::Position => {
                    window::list(window, shape, slice::from_raw_parts_mut(data.cast(), count));
                }
                Action::Random(random) => {
                    let out = BlockMut::from_raw(data, dtype, count);
                    draw(random, window, shape, &mut self.positions, out);
                }
                Action::Map(kernel) => {
                    let (arity, mut count) = (instruction.of.len(), 1);
                    let blocks: [Block; 3] = std::array::from_fn(|k| {
                        let own = operand(k.min(arity - 1));
                        count = own.count.max(count);
                        if own.count == 1 {
                            own.block().scalar()
                        } else {
                            own.block()
                        }
                    });
                    kernel.run(&blocks[..arity], BlockMut::from_raw(data, dtype, count))?;
                    return Ok((data, count));
                }
                Action::Arrange(_) if operand(0).count == 1 => {
                    operand(0).expand(data, 1);
                    return Ok((data, 1));
                }
                Action::Arrange(axes) => arrange(operand(0), &inner.0, axes, out),
                Action::Update(_) if inner.1 == 0 => _ = operand(0).expand(data, count),
                Action::Update(view) => update(operand(0), operand(1), &inner.0, view, out),
                Action::Reduce(reducer, axes) => {
                    let mut values = operand(0);
                    if values.count < inner.1 {
                        self.positions.resize(inner.1, 0);
                        values = values.expand(self.positions.as_mut_ptr().cast(), inner.1);
                    }
                    let length = window::count(&inner.0[axes.clone()]);
                    let after = window::count(&inner.0[axes.end..]);
                    let out = BlockMut::from_raw(data, dtype, count);
                    reducer.reduce(values.block(), length, after, out)?;
                }
                Action::Store(_) if place.is_some() => _ = operand(0).expand(data, count),
                &Action::Store(store) => {
                    let data = operand(0).whole(data, count).data;
                    context.write(store, Holder { window, data });
                }
                &Action::Feed(sink) => {
                    let values = operand(0).whole(data, count).block();
                    context.sinks[sink].feed(self.states, values, window);
                }
            }
        }
        Ok((data, count))
    }
}

fn draw(
    random: &Random,
    window: &[Slice],
    shape: &[usize],
    positions: &mut Vec<i64>,
    mut out: BlockMut,
) {
    let has_lines =
        (window.last()).is_some_and(|last| last.step == 1 && last.count >= SHORTEST_DRAW);
    if has_lines || window::run(window, shape).is_some() {
        let mut done = 0;
        return window::each_line(window, shape, &mut |line| {
            random.fill(
                line.start as u64,
                out.reborrow().slice(done..done + line.count),
            );
            done += line.count;
        });
    }
    positions.resize(out.len(), 0);
    window::list(window, shape, positions);
    random.fill_at(positions, out);
}
