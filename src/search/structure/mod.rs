//! Finding and rewriting code by its syntax, in ast-grep's pattern language.

mod compile;
pub mod find;
pub mod pattern;
pub mod rewrite;
