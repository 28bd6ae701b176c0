//! The process that runs a command and ends all that it started, and the host's side of it.

pub mod handle;
pub mod keeper;
pub mod messages;
pub mod signals;
pub mod spawning;
pub mod supervisor;
