//! Commands that run in the background, and outlive their program.

pub mod pump;
pub mod state;
pub mod table;
