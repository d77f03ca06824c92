//! Writes a result over an array that the pass still reads, some rows behind the reads.
//!
//! So the iterations of a stencil need one array between them.

use std::collections::VecDeque;
use std::ops::Range;

use super::lane::Context;
use super::window::Holder;
use crate::plan::{Code, Scope};
use crate::program::{Id, Slice};

/// How far from its own rows a block reads the array that is overwritten.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Reach {
    /// Only the elements that it writes.
    Own,
    Rows(usize),
}

impl Reach {
    /// Of the loads of `source`, for a store in `home`. `None` if one sees another shape.
    pub fn of(code: &Code, source: Id, home: &Scope) -> Option<Self> {
        let loads = code.loads.iter().filter(|load| load.source == source);
        let mut scopes = loads.map(|load| &code.scopes[load.scope]);
        scopes.try_fold(Self::Own, |reach, scope| {
            if scope == home {
                return Some(reach);
            }
            let (rows, own) = (scope.axes.first()?, scope.clip[0]);
            let last = |slice: Slice| slice.at(slice.count - 1);
            let [[a, b], [c, d]] = [rows.slice, own].map(|slice| [slice.start, last(slice)]);
            let mut distance = a.abs_diff(c).max(b.abs_diff(d));
            if rows.follows != Some(0) {
                distance = distance.max(a.abs_diff(d)).max(b.abs_diff(c));
            }
            (scope.shape == home.shape).then_some(reach.max(Self::Rows(distance)))
        })
    }
}

struct Waiting {
    rows: Range<usize>,
    window: Vec<Slice>,
    words: Vec<i64>,
}

/// One thread's blocks of one store that have yet to be written. They come in row-major order.
pub struct Delay {
    store: usize,
    reach: Reach,
    /// Rows from here on are beyond the reach of the thread before.
    clear: Option<usize>,
    /// Those that the thread before may read.
    shared: Vec<Waiting>,
    queue: VecDeque<Waiting>,
    /// Those that have been written, for their room.
    spares: Vec<Waiting>,
}

impl Delay {
    pub fn new(store: usize, reach: Reach) -> Self {
        Self {
            store,
            reach,
            clear: None,
            shared: Vec::new(),
            queue: VecDeque::new(),
            spares: Vec::new(),
        }
    }

    /// Makes room for a block of these rows, and writes those that nothing will read any more.
    ///
    /// # Safety
    /// The reach must be true, and every earlier block complete.
    pub unsafe fn begin(
        &mut self,
        context: &Context,
        rows: &Range<usize>,
        windows: &[(Vec<Slice>, usize)],
    ) {
        let (clear, passed) = match self.reach {
            Reach::Own => (0, usize::MAX),
            Reach::Rows(reach) => (rows.end + reach, rows.start.saturating_sub(reach)),
        };
        let clear = *self.clear.get_or_insert(clear);
        while self
            .queue
            .front()
            .is_some_and(|block| block.rows.end <= passed)
        {
            let mut block = self.queue.pop_front().expect("there is one");
            if block.rows.start < clear {
                self.shared.push(block);
            } else {
                // SAFETY: no thread has a block left that reaches these rows.
                unsafe { block.write(context, self.store) };
                self.spares.push(block);
            }
        }
        let spare = self.spares.pop();
        let (mut window, mut words) = spare.map(|own| (own.window, own.words)).unwrap_or_default();
        let (wanted, count) = &windows[context.code.stores[self.store].1];
        window.clone_from(wanted);
        let needed = (count * context.targets[self.store].bytes).div_ceil(8);
        words.resize(needed.max(words.len()), 0);
        let rows = rows.clone();
        self.queue.push_back(Waiting {
            rows,
            window,
            words,
        });
    }

    /// For the present block.
    pub fn room(&mut self) -> *mut u8 {
        let block = self.queue.back_mut().expect("a block has begun");
        block.words.as_mut_ptr().cast()
    }

    /// # Safety
    /// Every thread must have completed its blocks.
    pub unsafe fn finish(self, context: &Context) {
        for mut block in self.shared.into_iter().chain(self.queue) {
            // SAFETY: nothing reads the array any more.
            unsafe { block.write(context, self.store) }
        }
    }
}

impl Waiting {
    /// # Safety
    /// Nobody else may be using its part of the array.
    unsafe fn write(&mut self, context: &Context, store: usize) {
        let (window, data) = (&self.window, self.words.as_mut_ptr().cast());
        // SAFETY: the words hold the window.
        unsafe { context.write(store, Holder { window, data }) }
    }
}
