//! The value of a step: an array in rows.

use std::ops::Range;
use std::rc::Rc;

use alchemist_sdk::{Any, Array, ArrayMut, Info, Part, RawPanel, Result};

use super::frame::Frame;
use super::pinned::Pinned;
use super::window;
use crate::program::{Slice, Step};

enum Held<'j> {
    Shared(Rc<Array<'j>>),
    Own(ArrayMut<'j, Any>),
}

pub struct Value<'j> {
    held: Held<'j>,
    pub frame: Rc<Frame<'j>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
    /// Only the first of the panels.
    ReadOne,
}

impl<'j> Value<'j> {
    /// Collective.
    pub fn of(array: Array<'j>) -> Result<Self> {
        let array = Rc::new(array);
        Ok(Self {
            frame: Frame::of(array.clone())?.into(),
            held: Held::Shared(array),
        })
    }

    /// `array` has the rows of `frame`.
    pub fn in_frame(array: Array<'j>, frame: &Rc<Frame<'j>>) -> Self {
        let (held, frame) = (Held::Shared(array.into()), frame.clone());
        Self { held, frame }
    }

    /// Collective. Room for a step.
    pub fn zeros(step: &Step, frame: &Rc<Frame<'j>>) -> Result<Self> {
        let job = frame.handle.job();
        let held = Held::Own(job.untyped_zeros(step.dtype, &step.shape, frame.layout())?);
        let frame = frame.clone();
        Ok(Self { held, frame })
    }

    /// Collective. The same on the rows of `frame`, which covers its own. It must not be writable.
    pub fn onto(&self, frame: &Rc<Frame<'j>>) -> Result<Self> {
        let conversion = self.array().convert(frame.layout());
        let array = conversion.sparse(self.part().is_sparse()).untyped()?;
        Ok(Self::in_frame(array, frame))
    }

    pub fn part(&self) -> &Part<'j, Any> {
        match &self.held {
            Held::Shared(array) => array,
            Held::Own(array) => array,
        }
    }

    pub fn info(&self) -> &Info {
        self.part().info()
    }

    pub fn is_writable(&self) -> bool {
        matches!(self.held, Held::Own(_))
    }

    /// Ends the writing.
    pub fn frozen(self) -> Self {
        let held = match self.held {
            Held::Own(array) => Held::Shared(array.freeze().into()),
            shared => shared,
        };
        Self { held, ..self }
    }

    /// It must not be writable.
    pub fn array(&self) -> &Array<'j> {
        match &self.held {
            Held::Shared(array) => array,
            Held::Own(_) => unreachable!("it has been frozen"),
        }
    }

    /// What this rank holds of it.
    pub fn bytes(&self) -> usize {
        let info = self.info();
        match self.part().is_sparse() {
            true => info.local_rows * 8 + info.local_entries * 16,
            false => info.local_rows * info.columns * info.dtype.bytes(),
        }
    }

    fn rows_of(&self, offsets: &Range<usize>) -> Range<usize> {
        let columns = self.info().columns;
        offsets.start / columns..offsets.end.div_ceil(columns)
    }

    /// The most elements of a window that other ranks may hold.
    pub fn elsewhere(&self, window: &[Slice], shape: &[usize]) -> usize {
        let (info, mut missing) = (self.info(), window::count(window));
        let rows = self.rows_of(&window::bounds(window, shape));
        for (run, _) in self.frame.among(rows) {
            let own = run.start * info.columns..run.end * info.columns;
            window::each_piece(window, shape, &own, &mut |piece| {
                missing -= window::count(piece)
            });
        }
        missing.min((info.stored_rows - info.local_rows) * info.columns)
    }

    /// Pins this rank's rows that have any of `offsets`.
    pub fn pin(&self, offsets: &Range<usize>, access: Access) -> Result<Pinned<'_>> {
        let mut pinned = Pinned::new(self.info(), self.frame.is_full());
        // The local rows of the last panel.
        let mut held = 0..0;
        for (mut run, mut local) in self.frame.among(self.rows_of(offsets)) {
            while !run.is_empty() {
                if !held.contains(&local) {
                    if access == Access::ReadOne && !held.is_empty() {
                        return Ok(pinned);
                    }
                    let panel = self.panel(local, access)?;
                    held = local..local + panel.rows();
                    pinned.add_panel(panel);
                }
                let count = run.len().min(held.end - local);
                pinned.add_rows(run.start..run.start + count, local - held.start);
                (run.start, local) = (run.start + count, local + count);
            }
        }
        Ok(pinned)
    }

    /// Pins the rows from `local_row` to the end of their panel.
    pub fn panel(&self, local_row: usize, access: Access) -> Result<RawPanel<'_>> {
        match (&self.held, access) {
            (Held::Own(array), Access::Write) => array.raw_panel_mut(local_row),
            (Held::Shared(_), Access::Write) => unreachable!("only our own arrays are written"),
            _ => self.part().raw_panel(local_row),
        }
    }
}
