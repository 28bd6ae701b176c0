//! The files as one program sees them: its paths, its reads and its staged changes.

pub mod changing;
pub mod checkpoint;
pub mod commands;
pub mod diff;
mod folders;
pub mod ledger;
pub mod listing;
pub mod near_paths;
pub mod overlay;
pub mod program_files;
pub mod reading;
pub mod resolving;
mod respelling;
pub mod seen;
pub mod staleness;
pub mod window;
