//! This library's allocator: the system's, but a thread may keep the buffers that it frees.
//!
//! Parquet's library takes new buffers for every page. The system's allocator gives them back to the
//! kernel, and touching fresh ones then takes a third of a read.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr;

/// Sizes that are kept are rounded up to a power of two, from 64 KiB to 4 MiB.
const LEAST: usize = 64 << 10;
const CLASSES: usize = 7;
const ALIGNMENT: usize = 16;

thread_local! {
    static IS_ON: Cell<bool> = const { Cell::new(false) };
    /// For each size, the last buffer that was freed. Each begins with the address of the one before.
    static KEPT: [Cell<*mut u8>; CLASSES] = const { [const { Cell::new(ptr::null_mut()) }; CLASSES] };
}

/// While this lives, its thread keeps what it frees. It should free only what it has allocated.
pub struct Recycler(PhantomData<*mut u8>);

impl Recycler {
    pub fn start() -> Self {
        IS_ON.set(true);
        Self(PhantomData)
    }
}

impl Drop for Recycler {
    fn drop(&mut self) {
        IS_ON.set(false);
        for class in 0..CLASSES {
            while let Some(buffer) = take(class) {
                // SAFETY: the system gave it with this layout, and nothing else refers to it.
                unsafe { System.dealloc(buffer, layout_of(class)) };
            }
        }
    }
}

fn class_of(size: usize, alignment: usize) -> Option<usize> {
    let is_kept = alignment <= ALIGNMENT && (LEAST..=LEAST << (CLASSES - 1)).contains(&size);
    is_kept.then(|| (size.next_power_of_two() / LEAST).ilog2() as usize)
}

fn layout_of(class: usize) -> Layout {
    Layout::from_size_align(LEAST << class, ALIGNMENT).expect("both are small powers of two")
}

fn take(class: usize) -> Option<*mut u8> {
    KEPT.with(|kept| {
        let last = Some(kept[class].get()).filter(|last| !last.is_null())?;
        // SAFETY: `dealloc` wrote an address there.
        kept[class].set(unsafe { last.cast::<*mut u8>().read() });
        Some(last)
    })
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: a layout always maps to the same one of the system's, which is at least as large and as
// aligned, and a buffer that is kept is given out once.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let class = class_of(layout.size(), layout.align());
        // SAFETY: neither layout is empty.
        (class.and_then(take))
            .unwrap_or_else(|| unsafe { System.alloc(class.map_or(layout, layout_of)) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let class = class_of(layout.size(), layout.align());
        // SAFETY: neither layout is empty.
        unsafe { System.alloc_zeroed(class.map_or(layout, layout_of)) }
    }

    unsafe fn dealloc(&self, buffer: *mut u8, layout: Layout) {
        match class_of(layout.size(), layout.align()) {
            Some(class) if IS_ON.get() => {
                let before = KEPT.with(|kept| kept[class].replace(buffer));
                // SAFETY: the buffer is ours now, and is large and aligned enough for an address.
                unsafe { buffer.cast::<*mut u8>().write(before) };
            }
            // SAFETY: the system gave it with this layout.
            class => unsafe { System.dealloc(buffer, class.map_or(layout, layout_of)) },
        }
    }

    unsafe fn realloc(&self, buffer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the buffer and both sizes. The new buffer is another.
        unsafe {
            match [layout.size(), size].map(|size| class_of(size, layout.align())) {
                [None, None] => System.realloc(buffer, layout, size),
                [old, new] if old == new => buffer,
                _ => {
                    let new = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !new.is_null() {
                        new.copy_from_nonoverlapping(buffer, layout.size().min(size));
                        self.dealloc(buffer, layout);
                    }
                    new
                }
            }
        }
    }
}
