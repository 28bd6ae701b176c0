//! The journal stores each change outside the workspace, so that it can be recovered and undone.
//!
//! This folder only stores and reads. `transaction` and `tracking` write to it as a program runs,
//! and `history` decides what to take back. docs/formats.md describes the stored bytes, and
//! docs/transactions.md explains how they are used.
//!
//! - A [`Journal`] (in `store`) has a folder for each request, job and undo. That folder is called
//!   a *record* (in `record`).
//! - A record has a file for each *step*. `step_file` names that file, `format` defines its lines,
//!   and `writer` and `reader` write and read them.
//! - Beside a step's file lie the contents of the files that it replaced or removed (in
//!   `contents`).
//! - A checkpoint that is on disk but not committed is a folder of steps in its request's record,
//!   together with a marker file (in `pending`).
//! - `untracked` marks the requests whose commands were not tracked.
//! - `eviction` keeps the journal within its limits, and `migration` converts older formats.
//! - `clock` gives out times and IDs, and `private` has the file operations that the others share.
//!
//! The state of a record or a step is part of its path. So a change of state is one rename, which
//! is atomic and works even on a full disk.
//!
//! A journal lies at `STATE/LOCATION/FORMAT/`. A state folder has one *location* for each
//! workspace, and a location has one folder for each format. A workspace may have locations in
//! several state folders.

pub mod clock;
mod contents;
mod eviction;
mod format;
mod migration;
mod pending;
pub mod private;
mod reader;
mod record;
mod step_file;
mod store;
mod untracked;
mod writer;

pub use self::{
    contents::{Contents, KeepBy, Shelf},
    format::Name,
    pending::{PendingCheckpoint, held_by_checkpoint},
    reader::Recorded,
    record::{
        About, Direction, Listed, Outcome, Record, RecordFolder, RecordState, Remaining, UndoInfo,
    },
    step_file::{Progress, StepFile},
    store::{Journal, state_folders},
    writer::StepWriter,
};
