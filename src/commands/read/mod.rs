//! `read`

pub mod file;
pub mod find;
pub mod help;
