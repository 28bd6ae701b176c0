//! Makes tree-sitter allocate through mimalloc, as the rest of the executable does. A tree has
//! millions of small nodes, and with the C library's allocator they take a tenth of a parse's time.

use std::ffi::c_void;

use mimalloc::sys::{mi_calloc, mi_free, mi_malloc, mi_realloc};

/// Sets the allocator for the whole process. The library leaves that choice to its embedder.
///
/// # Safety
///
/// No other thread may be running, and nothing may have been parsed yet.
pub unsafe fn install() {
    let allocator = tree_sitter::Allocator {
        malloc,
        calloc,
        realloc,
        free: mi_free,
    };
    // SAFETY: all four are mimalloc's, which aligns as `malloc` does, and none returns null.
    unsafe { tree_sitter::set_allocator(Some(allocator)) }
}

unsafe extern "C" fn malloc(size: usize) -> *mut c_void {
    // SAFETY: any size is allowed.
    or_abort(unsafe { mi_malloc(size) })
}

unsafe extern "C" fn calloc(count: usize, size: usize) -> *mut c_void {
    // SAFETY: any size is allowed.
    or_abort(unsafe { mi_calloc(count, size) })
}

unsafe extern "C" fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: tree-sitter passes null, or a block that it got from one of these functions.
    or_abort(unsafe { mi_realloc(block, size) })
}

/// Tree-sitter does not check for a failed allocation. Its own allocator aborts too.
fn or_abort(block: *mut c_void) -> *mut c_void {
    if block.is_null() {
        std::process::abort();
    }
    block
}
