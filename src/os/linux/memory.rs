//! Controls how much memory a long-lived process holds on Linux.

use std::ffi::c_long;

/// The value of mimalloc's `allow_thp` option at which it returns memory only in whole huge pages.
/// This is its default.
const RELEASE_WHOLE_HUGE_PAGES: c_long = 2;
/// The value of that option at which it also returns smaller ranges.
const RELEASE_ANY_PAGES: c_long = 1;

/// Allows or forbids transparent huge pages for this process. Its children inherit the choice.
///
/// Huge pages save the JavaScript engine many page faults, but they make a long-lived process hold
/// far more memory than it uses.
pub fn use_huge_pages(allowed: bool) {
    // A failure affects only speed or memory use. It is not logged, because this function also runs
    // before `main`.
    let _ = rustix::thread::disable_transparent_huge_pages(!allowed);
    let release = if allowed {
        RELEASE_WHOLE_HUGE_PAGES
    } else {
        RELEASE_ANY_PAGES
    };
    mimalloc::option_set(mimalloc::sys::mi_option_allow_thp, release);
}

/// Returns freed memory to the system. The allocator does that by itself only while it is being
/// called, and a server spends most of its time waiting.
pub fn release_memory() {
    mimalloc::collect(true);
}
