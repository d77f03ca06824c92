//! Memory straight from the kernel, and the freed mappings that wait to be used again.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::ptr::{self, NonNull};
use std::time::{Duration, Instant};

pub const HUGE_PAGE: usize = 2 << 20;
/// How long a freed mapping waits, before the system has it back.
const SPARE_FOR: Duration = Duration::from_secs(1);

fn page_size() -> usize {
    // SAFETY: it has no precondition.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

fn whole_pages(len: usize) -> usize {
    len.next_multiple_of(page_size())
}

pub fn page_start(offset: usize) -> usize {
    offset - offset % page_size()
}

/// Whole pages of anonymous memory or of a file, unmapped when dropped.
#[derive(Debug)]
pub struct Mapping {
    pub data: NonNull<u8>,
    len: usize,
}

// SAFETY: a mapping owns its pages alone.
unsafe impl Send for Mapping {}

impl Mapping {
    /// At least `len` zeroed bytes that start on a huge page.
    pub fn new(len: usize) -> Option<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let padded = whole_pages(len) + HUGE_PAGE;
        // SAFETY: an anonymous mapping at an address of the kernel's choice touches nothing of ours.
        let start = unsafe { libc::mmap(ptr::null_mut(), padded, access, flags, -1, 0) };
        let data = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)?;
        let mut mapping = Self { data, len: padded }
            .split_off(start.addr().next_multiple_of(HUGE_PAGE) - start.addr());
        mapping.split_off(len);
        _ = mapping.advise(0..mapping.len, libc::MADV_HUGEPAGE);
        Some(mapping)
    }

    /// `len` bytes of `file`, to be read, from `offset`, which starts a page.
    pub fn of_file(file: &File, offset: usize, len: usize) -> io::Result<Self> {
        let (len, access, file) = (whole_pages(len), libc::PROT_READ, file.as_raw_fd());
        // SAFETY: a mapping at an address of the kernel's choice touches nothing of ours.
        let start = unsafe {
            libc::mmap(
                ptr::null_mut(),
                len,
                access,
                libc::MAP_SHARED,
                file,
                offset as i64,
            )
        };
        let data = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED);
        let data = data.ok_or_else(io::Error::last_os_error)?;
        Ok(Self { data, len })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Puts the pages of `other`, which are as many, at this one's address, in one step.
    ///
    /// # Safety
    /// Whatever is borrowed of these pages must be the same in `other`, and only be read.
    pub unsafe fn replace_with(&mut self, mut other: Self) -> io::Result<()> {
        assert_eq!(self.len, other.len);
        let (from, to) = (other.data.as_ptr().cast(), self.data.as_ptr());
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: both ranges are whole mappings of ours, and the caller vouches for the contents.
        if unsafe { libc::mremap(from, self.len, self.len, flags, to) } == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        other.len = 0;
        Ok(())
    }

    /// Maps `bytes` of a file now, so that a failure is an error here and not a signal later.
    pub fn read_in(&self, bytes: Range<usize>) -> io::Result<()> {
        match self.advise(page_start(bytes.start)..bytes.end, libc::MADV_POPULATE_READ) {
            // Before Linux 5.14, pages come as they are touched.
            Err(cause) if cause.raw_os_error() == Some(libc::EINVAL) => Ok(()),
            result => result,
        }
    }

    /// For a file's pages only. They leave this process, and come back if they are touched.
    pub fn drop_file_pages(&self) {
        _ = self.advise(0..self.len, libc::MADV_DONTNEED);
    }

    fn advise(&self, bytes: Range<usize>, advice: i32) -> io::Result<()> {
        assert!(bytes.end <= self.len);
        let start = self.data.as_ptr().wrapping_add(bytes.start).cast();
        // SAFETY: the pages are this mapping's, and no advice that is given changes what they hold.
        match unsafe { libc::madvise(start, bytes.len(), advice) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Keeps the pages that hold the first `len` bytes, and gives the rest.
    pub fn split_off(&mut self, len: usize) -> Self {
        let kept = whole_pages(len).min(self.len);
        Self {
            // SAFETY: `kept` is within the mapping, or just past it.
            data: unsafe { self.data.add(kept) },
            len: std::mem::replace(&mut self.len, kept) - kept,
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.len > 0 {
            // SAFETY: the pages are this mapping's alone, and nothing borrows them any more.
            unsafe { libc::munmap(self.data.as_ptr().cast(), self.len) };
        }
    }
}

/// Freed huge pages, oldest first. Using them again saves the kernel's faults and its zeroing.
#[derive(Debug, Default)]
pub struct Spares {
    list: VecDeque<(Mapping, Instant)>,
    bytes: usize,
}

impl Spares {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Gives `mapping` back if it is not worth keeping.
    pub fn keep(&mut self, mapping: Mapping) -> Option<Mapping> {
        if mapping.len == 0 || !mapping.len.is_multiple_of(HUGE_PAGE) {
            return Some(mapping);
        }
        self.bytes += mapping.len;
        self.list.push_back((mapping, Instant::now()));
        None
    }

    /// `len` bytes with any contents, from the latest spare that has them.
    pub fn take(&mut self, len: usize) -> Option<Mapping> {
        let fits = |(spare, _): &(Mapping, _)| spare.len >= len;
        let place = self
            .list
            .iter()
            .rposition(fits)
            .filter(|_| len.is_multiple_of(HUGE_PAGE))?;
        let spare = &mut self.list[place].0;
        let taken = spare.split_off(spare.len - len);
        if spare.len == 0 {
            self.list.remove(place);
        }
        self.bytes -= len;
        Some(taken)
    }

    /// Takes out all that have waited long enough, and the oldest until at most `most` bytes stay.
    pub fn shed(&mut self, most: usize) -> Vec<Mapping> {
        let mut shed = Vec::new();
        while let Some((oldest, since)) = self.list.front() {
            if self.bytes <= most && since.elapsed() < SPARE_FOR {
                break;
            }
            self.bytes -= oldest.len;
            shed.extend(self.list.pop_front().map(|(mapping, _)| mapping));
        }
        shed
    }
}
