//! A backtracker for patterns with a repeated group inside another.
//!
//! Fault nested-repeats: regress does not restore the inner loop's count when it backtracks into it. It then
//! gives wrong matches, or goes on until the heap is full. It is still asked which characters a class has.

mod compile;
mod run;
mod steps;

pub use self::{compile::compile, run::search, steps::Compiled};
