//! Single guarded operations on the disk.

pub mod descent;
pub mod fault;
pub mod folder;
pub mod hash;
pub mod loaded;
pub mod lock;
pub mod making;
pub mod node;
pub mod paths;
pub mod patience;
pub mod scratch;
pub mod stamp;
pub mod transition;
