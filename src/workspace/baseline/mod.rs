//! What the workspace held before a command, and what differs afterwards. This runs in a reaper's keeper, and in
//! recovery.

pub mod assignment;
pub mod compare;
pub mod coverage;
pub mod git;
pub mod keeping;
pub mod snapshot;
pub mod touched;
pub mod unfinished;
