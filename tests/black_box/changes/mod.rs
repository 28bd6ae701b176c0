//! Reading and changing files, and the journal behind the changes.

mod checkpoints;
mod dry_run;
mod editing;
mod encodings;
#[cfg(debug_assertions)]
pub mod faults;
mod formats;
mod images;
mod patches;
mod paths;
mod properties;
mod races;
mod reading;
mod scratch;
mod undo;
mod writing;
