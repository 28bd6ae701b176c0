//! Fixed limits that several layers keep.

pub const MAX_FILE_BYTES: usize = 64 << 20;
/// Search hits, or the names in a folder.
pub const MAX_ENTRIES: usize = 100_000;
