//! Forgetting the environment.

use std::ffi::c_char;

unsafe extern "C" {
    static environ: *mut *mut c_char;
}

/// Only while this process has one thread. The text itself is overwritten, since removing a variable leaves it in memory.
pub fn wipe_environment() {
    // SAFETY: this is the kernel's list of C strings, which is writable and ends in a null. No other thread reads it.
    unsafe {
        let mut next = environ;
        while !next.is_null() && !(*next).is_null() {
            (*next).write_bytes(0, libc::strlen(*next));
            *next = std::ptr::null_mut();
            next = next.add(1);
        }
    }
}
