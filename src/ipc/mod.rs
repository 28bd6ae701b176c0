//! Starting helper processes, and talking to them.

pub mod channel;
pub mod role;
