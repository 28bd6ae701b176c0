//! Seeing what a command changes. A tracker runs in the reaper's keeper, which outlives both the command and
//! supernova itself.

pub mod method;
pub mod scan;
pub mod tracker;
pub mod watch;
