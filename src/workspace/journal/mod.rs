//! What is stored so that a change can be recovered and undone.

pub mod format;
pub mod recorder;
pub mod store;
