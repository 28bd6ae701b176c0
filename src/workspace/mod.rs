//! Files: finding, reading and changing them. Nothing here knows of JavaScript.
//!
//! Every change takes one path: [`Files::change`] locks and loads the files, the caller computes what
//! they should become, and that is staged in an [`Overlay`] or published by `commit`, under the journal.

mod commit;
mod disk;
mod files;
mod input;
mod journal;
mod root;

pub use self::{
    commit::undo::PastRequest,
    disk::{
        loaded::{FileState, LoadedFile},
        paths,
        scratch::Scratch,
    },
    files::{diff::unified_diff, program_files::Files, reading::PathKind, window::Window},
    input::{read_named_file, read_text},
    journal::recorder::Recorder,
    root::{Workspace, WorkspaceChoices},
};
