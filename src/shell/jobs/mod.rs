//! Commands that run in the background, and outlive their program.

pub mod state;
pub mod table;
