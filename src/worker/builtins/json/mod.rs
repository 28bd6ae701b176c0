//! `JSON.parse` and `JSON.stringify`.

pub mod parse;
pub mod revive;
pub mod stringify;
