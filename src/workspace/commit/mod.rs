//! Changing several files at once, and taking that back.

pub mod plan;
pub mod publish;
pub mod recovery;
pub mod undo;
