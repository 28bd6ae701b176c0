//! `JSON.parse` and `JSON.stringify`.

pub mod parse;
pub mod stringify;
