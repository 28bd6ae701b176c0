//! Fixed limits that several layers keep.

pub const MAX_FILE_BYTES: usize = 64 << 20;
/// Search hits, or the names in a folder.
pub const MAX_ENTRIES: usize = 100_000;

/// Of one command's or job's output in scratch.
pub const MAX_LOG_BYTES: usize = 256 << 20;
