//! `write`, `edit` and checkpoints.

pub mod checkpoint;
pub mod edit;
pub mod edit_forms;
pub mod patch;
pub mod receipt;
pub mod write;
