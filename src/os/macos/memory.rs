//! Keeping a long-lived process small.

/// macOS gives a process none unasked.
pub fn use_huge_pages(_allowed: bool) {}

pub fn release_memory() {
    mimalloc::collect(true);
}
