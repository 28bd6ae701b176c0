//! The memory cap. Boa has none, so the allocator counts.

use std::{
    alloc::{GlobalAlloc, Layout},
    cell::Cell,
    sync::atomic::{AtomicIsize, Ordering::Relaxed},
};

use mimalloc::MiMalloc;

use super::last_words;
use crate::guest::builtins::collector;

/// The allocator of the supernova executable. It counts only in a worker that has been given a cap.
pub struct Allocator;

/// Zero in every other process. A worker has one thread, so plain loads and stores are enough.
static LIMIT: AtomicIsize = AtomicIsize::new(0);
static USED: AtomicIsize = AtomicIsize::new(0);

pub fn limit(megabytes: usize) {
    collector::fit_within(megabytes.saturating_mul(1 << 20));
    LIMIT.store(isize::try_from(megabytes.saturating_mul(1 << 20)).unwrap_or(isize::MAX), Relaxed);
}

#[inline(always)]
fn count(bytes: isize) {
    let limit = LIMIT.load(Relaxed);
    if limit != 0 {
        let used = USED.load(Relaxed).saturating_add(bytes);
        if used > limit {
            last_words::out_of_memory();
        }
        USED.store(used, Relaxed);
    }
}

/// Collects garbage if much has been allocated since the last time. Boa decides by the number of
/// objects alone, so dead ones that hold whole files would otherwise fill the cap.
pub fn relieve() {
    thread_local!(static LIVE: Cell<isize> = const { Cell::new(0) });
    let (used, live) = (USED.load(Relaxed), LIVE.get());
    collector::make_room(2 * used.max(0).unsigned_abs());
    if used - live > (LIMIT.load(Relaxed) - live) / 3 {
        boa_gc::force_collect();
        LIVE.set(USED.load(Relaxed));
    } else {
        LIVE.set(live.min(used));
    }
}

// SAFETY: every call goes to mimalloc unchanged. Counting allocates nothing and never unwinds.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller keeps the same contract with us.
        unsafe { MiMalloc.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: as for `alloc`.
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: as for `alloc`.
        unsafe { MiMalloc.dealloc(pointer, layout) }
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        count(new_size as isize - layout.size() as isize);
        // SAFETY: as for `alloc`.
        unsafe { MiMalloc.realloc(pointer, layout, new_size) }
    }
}
