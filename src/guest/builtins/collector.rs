//! Spaces out Boa's garbage collections once a program handles much data.
//!
//! Boa collects after every megabyte or so of objects, and each collection walks every array item.
//! A loop over the lines of a large file would so take quadratic time. The threshold is private, but it
//! rises to fit what is alive and never falls, so holding untouched ballast for a moment raises it.

use std::{cell::Cell, mem::MaybeUninit};

use boa_gc::{Finalize, Gc, Trace};

const PIECE: usize = 512 << 10;
const MOST: usize = 48 << 20;

#[derive(Trace, Finalize)]
struct Ballast {
    #[unsafe_ignore_trace]
    _weight: MaybeUninit<[u8; PIECE]>,
}

thread_local! {
    static RAISED_TO: Cell<usize> = const { Cell::new(2 * PIECE) };
    static CEILING: Cell<usize> = const { Cell::new(MOST) };
}

/// Garbage may then take up to a tenth of the cap.
pub fn fit_within(heap_bytes: usize) {
    CEILING.set(MOST.min(heap_bytes / 10));
}

/// Lets about `bytes` of objects be made between collections.
pub fn make_room(bytes: usize) {
    let bytes = bytes.min(CEILING.get());
    if bytes >= 2 * RAISED_TO.get() {
        RAISED_TO.set(bytes);
        hold(bytes / PIECE);
    }
}

/// Apart, so that callers do not get its large stack frame.
#[inline(never)]
fn hold(pieces: usize) {
    drop((0..pieces).map(|_| Gc::new(Ballast { _weight: MaybeUninit::uninit() })).collect::<Vec<_>>());
    boa_gc::force_collect();
}
