mod confine;
mod files;
mod memory;
mod process;

pub use confine::{deny_ip_sockets, landlock_version, limit_writes_to, seal_worker, seccomp_available};
pub use files::{extended_attributes, set_extended_attribute, try_lock_ranges, umask};
pub use memory::{release_memory, use_huge_pages};
pub use process::{adopt_orphans, close_descriptors_from, descendants, die_with_parent, name_process, own_executable};

/// Opens a folder to look names up in, without needing the right to list it.
pub const SEARCH_ONLY: rustix::fs::OFlags = rustix::fs::OFlags::PATH;
