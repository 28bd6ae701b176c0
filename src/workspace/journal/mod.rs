//! What is stored so that a change can be recovered and undone.

pub mod clock;
pub mod eviction;
pub mod format;
pub mod format1;
pub mod pack;
pub mod private;
pub mod reading;
pub mod recorder;
pub mod step;
pub mod store;
pub mod trials;
pub mod writing;
