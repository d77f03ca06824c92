//! Bytes within the budget: an array's, or workspace.

use std::alloc;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::pages::{HUGE_PAGE, Mapping, page_start};
use super::slot::{Intent, Pin, Slot};
use super::{Account, Budget, Reservation};
use crate::error::{Error, Result};
use crate::size;

pub(super) const ALIGNMENT: usize = 64;
/// From this size on a buffer is mapped, so that the system can have it back once it is freed.
pub(super) const MAPPED: u64 = 128 << 10;
/// The same on a worker that spills, which only mapped buffers can.
const MAPPED_TO_SPILL: u64 = 16 << 10;

/// What a buffer of `bytes` costs. It is rounded up to whole huge pages when that wastes at most a
/// sixteenth, because first touching small pages is slower than the network.
pub fn footprint(bytes: u64) -> u64 {
    match bytes.checked_next_multiple_of(HUGE_PAGE as u64) {
        Some(rounded) if rounded - bytes <= bytes / 16 => rounded,
        _ => bytes,
    }
}

fn heap_layout(bytes: u64) -> alloc::Layout {
    alloc::Layout::from_size_align(bytes.max(1) as usize, ALIGNMENT).expect("below MAPPED")
}

/// Bytes that are aligned for any element type, and keep one address for life.
///
/// It stays in memory until its owner calls `let_go`. From then on it may be spilled, and is used
/// under a [`Pin`]. Reading it without one is safe, but takes memory that the budget does not see.
#[derive(Debug)]
pub struct Buffer {
    data: NonNull<u8>,
    len: usize,
    memory: Memory,
    is_let_go: AtomicBool,
    origin: Option<Arc<dyn Origin>>,
    /// The CRC-32 of the bytes, if whoever filled them took it.
    pub crc: Option<u32>,
}

/// A file that buffers are mapped from, and that others may tamper with.
pub trait Origin: std::fmt::Debug + Send + Sync {
    fn file(&self) -> &File;

    /// Fails unless the file is as it was when it was opened.
    fn check(&self) -> Result<()>;
}

#[derive(Debug)]
enum Memory {
    Heap(Reservation),
    Pages(Arc<Slot>),
}

// SAFETY: a buffer owns its memory alone, as a `Box<[u8]>` does.
unsafe impl Send for Buffer {}
// SAFETY: what is written through `pointer`, by a plugin or a redistribution, is a buffer of the
// running task, which no other task or transfer sees until that has ended.
unsafe impl Sync for Buffer {}

impl Budget {
    fn maps(&self, bytes: u64) -> bool {
        bytes
            >= if self.spills() {
                MAPPED_TO_SPILL
            } else {
                MAPPED
            }
    }

    pub(super) fn refused_by_system(&self, bytes: u64) -> Error {
        let (bytes, rank) = (size::show(bytes), self.rank);
        error!(
            Memory,
            "the system refused worker {rank} {bytes}; lower --memory or add hosts"
        )
    }
}

impl Account {
    pub fn buffer(&self, bytes: u64) -> Result<Buffer> {
        self.allocate(bytes, true)
    }

    /// A buffer that may hold the bytes of an earlier one, for a caller that overwrites it all.
    pub fn dirty_buffer(&self, bytes: u64) -> Result<Buffer> {
        self.allocate(bytes, false)
    }

    /// Zeros that have been let go, and cost nothing until they are pinned. For a worker that spills.
    pub fn blank_buffer(&self, bytes: u64) -> Result<Buffer> {
        let (budget, taken) = (&self.budget, footprint(bytes));
        if !budget.maps(taken) {
            return self.buffer(bytes);
        }
        let pages = Mapping::new(taken as usize).ok_or_else(|| budget.refused_by_system(bytes))?;
        let slot = Slot::anonymous(budget, pages, bytes as usize, None)?;
        Ok(Buffer::paged(slot, bytes, true))
    }

    /// The `len` bytes from `offset` of a file, which cost nothing until they are pinned. They are
    /// aligned only as `offset` is. The buffer outlasts the file's name.
    pub fn mapped(&self, origin: Arc<dyn Origin>, offset: u64, len: u64) -> Result<Buffer> {
        let file = origin.file();
        let unreadable = |cause: io::Error| error!(Input, "cannot read a stored array: {cause}");
        let length = file.metadata().map_err(unreadable)?.len();
        if offset.saturating_add(len) > length {
            return Err(unreadable(io::ErrorKind::UnexpectedEof.into()));
        }
        let first = page_start(offset as usize);
        let bytes = offset as usize - first..(offset + len) as usize - first;
        let can_map = self.budget.spills() && self.budget.maps(len);
        if let Some(Ok(pages)) = can_map.then(|| Mapping::of_file(file, first, bytes.end)) {
            let slot = Slot::saved(&self.budget, pages, bytes)?;
            let mut buffer = Buffer::paged(slot, len, true);
            buffer.origin = Some(origin);
            return Ok(buffer);
        }
        let mut copy = self.dirty_buffer(len)?;
        (file.read_exact_at(copy.bytes_mut(), offset)).map_err(unreadable)?;
        Ok(copy)
    }

    fn allocate(&self, bytes: u64, zeroed: bool) -> Result<Buffer> {
        let (budget, taken) = (&self.budget, footprint(bytes));
        let (charge, refused) = (self.reserve(taken)?, || budget.refused_by_system(bytes));
        if budget.maps(taken) {
            let pages = budget.pages(taken as usize, zeroed).ok_or_else(refused)?;
            let slot = Slot::anonymous(budget, pages, bytes as usize, Some(charge))?;
            return Ok(Buffer::paged(slot, bytes, false));
        }
        // SAFETY: `heap_layout` never has a size of zero.
        let data = unsafe { alloc::alloc_zeroed(heap_layout(taken)) };
        Ok(Buffer {
            data: NonNull::new(data).ok_or_else(refused)?,
            len: bytes as usize,
            memory: Memory::Heap(charge),
            is_let_go: false.into(),
            origin: None,
            crc: None,
        })
    }
}

impl Buffer {
    fn paged(slot: Arc<Slot>, len: u64, is_let_go: bool) -> Self {
        Self {
            data: slot.data(),
            len: len as usize,
            memory: Memory::Pages(slot),
            is_let_go: is_let_go.into(),
            origin: None,
            crc: None,
        }
    }

    /// Once it is let go, write through this only under a pin with [`Intent::Write`].
    pub fn pointer(&self) -> *mut u8 {
        self.data.as_ptr()
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: `data` points to `len` initialised bytes that live as long as `self`. Spilling
        // replaces their pages in one step, by others that hold the same.
        unsafe { std::slice::from_raw_parts(self.pointer(), self.len) }
    }

    /// For a buffer that has not been let go.
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        assert!(!*self.is_let_go.get_mut());
        self.crc = None;
        // SAFETY: as in `bytes`. `&mut self` excludes every other reference, and it cannot spill.
        unsafe { std::slice::from_raw_parts_mut(self.pointer(), self.len) }
    }

    /// Keeps the first `len` bytes. Whole pages after them go back to the budget and the system.
    pub fn truncate(&mut self, len: usize) {
        (self.len, self.crc) = (self.len.min(len), None);
        if let Memory::Pages(slot) = &self.memory {
            slot.truncate(self.len);
        }
    }

    /// Lets it spill whenever it is not pinned.
    pub fn let_go(&self) {
        if let (false, Memory::Pages(slot)) = (self.is_let_go.swap(true, Relaxed), &self.memory) {
            slot.unpin();
        }
    }

    /// Keeps at least `bytes` of it in memory. This may wait for the disk.
    pub fn pin(&self, account: &Account, bytes: Range<usize>, intent: Intent) -> Result<Pin> {
        self.origin.iter().try_for_each(|origin| origin.check())?;
        match &self.memory {
            Memory::Pages(slot) if account.budget.spills() => slot.pin(account, bytes, intent),
            _ => Ok(Pin::default()),
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Memory::Heap(charge) = &self.memory {
            // SAFETY: `Account::allocate` got `data` from the heap, with this layout.
            unsafe { alloc::dealloc(self.pointer(), heap_layout(charge.bytes)) }
        }
    }
}
