//! Single guarded operations on the disk.

pub mod fault;
pub mod folder;
pub mod loaded;
pub mod lock;
pub mod paths;
pub mod scratch;
