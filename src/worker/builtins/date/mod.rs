//! `Date`.

pub mod local_time;
pub mod parse;
