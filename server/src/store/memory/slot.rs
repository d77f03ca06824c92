//! The pages of one buffer, which may lie in memory or in a file.
//!
//! To spill them is to write them to a file, and map that at the same address. From then on they
//! come and go without being copied, and are written again only if they change.

use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::pages::Mapping;
use super::queue::Ticket;
use super::spill::Share;
use super::{Account, Budget, Reservation, footprint};
use crate::error::Result;

/// What the holder of a pin will do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intent {
    Read,
    Write,
}

#[derive(Debug)]
pub struct Slot {
    budget: Arc<Budget>,
    /// Held while the pages move. The queue's lock may be taken under it.
    state: Mutex<State>,
    _mapping: Option<Share>,
}

#[derive(Debug)]
struct State {
    pages: Mapping,
    /// Where the buffer lies in them.
    bytes: Range<usize>,
    backing: Backing,
    /// Set while the pages are in memory.
    charge: Option<Reservation>,
    pins: usize,
    /// Set while they are in memory and not pinned.
    ticket: Option<Ticket>,
}

#[derive(Debug)]
enum Backing {
    /// There is no other copy.
    None,
    Spilled {
        _bytes: Share,
    },
    Saved,
}

impl State {
    fn is_in_file(&self) -> bool {
        !matches!(self.backing, Backing::None)
    }
}

/// Keeps some buffers in memory until it is dropped.
#[derive(Debug, Default)]
#[must_use]
pub struct Pin {
    slots: Vec<Arc<Slot>>,
    /// For pages that the budget had no room for.
    _overdrafts: Vec<Share>,
}

impl Pin {
    pub fn join(&mut self, mut other: Self) {
        self.slots.append(&mut other.slots);
        self._overdrafts.append(&mut other._overdrafts);
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.slots.iter().for_each(Slot::unpin);
    }
}

impl Slot {
    /// With a `charge` it starts with one pin, its owner's. Without, the pages are untouched.
    pub fn anonymous(
        budget: &Arc<Budget>,
        pages: Mapping,
        len: usize,
        charge: Option<Reservation>,
    ) -> Result<Arc<Self>> {
        Self::new(budget, pages, 0..len, Backing::None, charge)
    }

    pub fn saved(budget: &Arc<Budget>, pages: Mapping, bytes: Range<usize>) -> Result<Arc<Self>> {
        Self::new(budget, pages, bytes, Backing::Saved, None)
    }

    fn new(
        budget: &Arc<Budget>,
        pages: Mapping,
        bytes: Range<usize>,
        backing: Backing,
        charge: Option<Reservation>,
    ) -> Result<Arc<Self>> {
        let mapping = budget.spill.as_ref().map(|spill| spill.count_mapping());
        Ok(Arc::new(Self {
            _mapping: mapping.transpose()?,
            budget: budget.clone(),
            state: Mutex::new(State {
                pages,
                bytes,
                backing,
                pins: charge.is_some().into(),
                charge,
                ticket: None,
            }),
        }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn data(&self) -> NonNull<u8> {
        let state = self.state();
        // SAFETY: the buffer lies within the pages.
        unsafe { state.pages.data.add(state.bytes.start) }
    }

    /// Brings in all the pages. If there is no room, a reader still gets `part` of a file's.
    pub fn pin(
        self: &Arc<Self>,
        account: &Account,
        part: Range<usize>,
        intent: Intent,
    ) -> Result<Pin> {
        let (mut state, mut pin) = (self.state(), Pin::default());
        let spill = self.budget.spill.as_ref().expect("only then are pins kept");
        if state.charge.is_none() {
            let (mut wanted, cost) = (state.bytes.clone(), footprint(state.bytes.end as u64));
            let mut charge =
                (self.budget.charge(cost)).or_else(|| spill.evict_for(account, cost).ok());
            let may_overdraw = charge.is_none() && intent == Intent::Read && state.is_in_file();
            if let Some(Some(overdraft)) = may_overdraw.then(|| spill.overdraw(part.len() as u64)) {
                pin._overdrafts.push(overdraft);
                wanted = wanted.start + part.start..wanted.start + part.end;
            } else if charge.is_none() {
                charge = Some(account.reserve(cost)?);
            }
            if state.is_in_file() {
                let read = state.pages.read_in(wanted);
                read.map_err(|cause| spill.unreadable(&cause))?;
            }
            state.charge = charge;
        }
        self.leave_queue(&mut state);
        state.pins += 1;
        pin.slots.push(self.clone());
        let writable = match intent == Intent::Write && state.is_in_file() {
            true => self.detach(&mut state),
            false => Ok(()),
        };
        drop(state);
        writable.map(|()| pin)
    }

    /// Copies the pages out of their file. Written in place, they could meet a full disk as a signal.
    fn detach(&self, state: &mut State) -> Result<()> {
        let (len, budget) = (state.bytes.end, &self.budget);
        let copy = budget.pages(state.pages.len(), false);
        let replaced = copy.and_then(|copy| {
            // SAFETY: both have `len` bytes, the new pages are ours alone, and the old are
            // read-only. So the two hold the same.
            unsafe {
                ptr::copy_nonoverlapping(state.pages.data.as_ptr(), copy.data.as_ptr(), len);
                state.pages.replace_with(copy).ok()
            }
        });
        replaced.ok_or_else(|| budget.refused_by_system(len as u64))?;
        state.backing = Backing::None;
        Ok(())
    }

    pub fn unpin(self: &Arc<Self>) {
        let mut state = self.state();
        state.pins -= 1;
        if state.charge.is_none() {
            // Any other reader on an overdraft gets its own pages back as it touches them.
            state.pages.drop_file_pages();
        }
        self.join_queue(&mut state);
    }

    fn join_queue(self: &Arc<Self>, state: &mut State) {
        if let (Some(spill), Some(charge), 0) = (&self.budget.spill, &state.charge, state.pins) {
            state.ticket = Some(spill.queue().join(self, charge.bytes, state.is_in_file()));
        }
    }

    fn leave_queue(&self, state: &mut State) {
        if let (Some(spill), Some(ticket)) = (&self.budget.spill, state.ticket.take()) {
            spill.queue().leave(ticket);
        }
    }

    /// Gives its memory back to the budget, unless it is pinned. After an error it is as it was.
    pub fn evict(&self) -> std::io::Result<()> {
        let mut state = self.state();
        let Some(spill) = self
            .budget
            .spill
            .as_ref()
            .filter(|_| state.ticket.is_some())
        else {
            return Ok(());
        };
        if state.is_in_file() {
            state.pages.drop_file_pages();
        } else {
            // SAFETY: the pages hold so many initialised bytes, and a writer would have a pin.
            let bytes =
                unsafe { std::slice::from_raw_parts(state.pages.data.as_ptr(), state.bytes.end) };
            let (file, _bytes) = spill.write(bytes, state.pages.len())?;
            // SAFETY: the file holds the same bytes.
            unsafe { state.pages.replace_with(file) }?;
            state.backing = Backing::Spilled { _bytes };
        }
        self.leave_queue(&mut state);
        state.charge = None;
        Ok(())
    }

    /// Keeps the buffer's first `len` bytes.
    pub fn truncate(self: &Arc<Self>, len: usize) {
        let mut state = self.state();
        self.leave_queue(&mut state);
        state.bytes.end = state.bytes.start + len;
        let kept = footprint(state.bytes.end as u64);
        drop(state.pages.split_off(kept as usize));
        if let Some(charge) = &mut state.charge {
            charge.shrink_to(kept);
        }
        if len > 0 {
            self.join_queue(&mut state);
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut state = self.state();
        self.leave_queue(&mut state);
        if state.charge.is_some() && !state.is_in_file() {
            let _unmapped_after_the_lock = self.budget.spares().keep(state.pages.split_off(0));
        }
    }
}
