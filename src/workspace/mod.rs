//! Files: finding, reading and changing them. Nothing here knows of JavaScript.
//!
//! Every edit takes one way: [`Files::change`] locks and loads the files, the caller computes what they should
//! become, and that is staged in an overlay or committed under the journal. What a command changes is found by
//! comparing with a `baseline`, and joins the same journal.

pub mod baseline;
mod commit;
mod disk;
mod files;
pub mod guard;
mod input;
mod journal;
mod root;

pub use self::{
    baseline::git::{Index, Repository},
    commit::{
        history::PastRequest,
        recovery::Recovered,
        undo::{Direction, UndoOrder, Undone},
    },
    disk::{
        descent,
        loaded::{FileState, LoadedFile},
        paths,
        scratch::Scratch,
        stamp::Stamp,
    },
    files::{diff, ledger::Ledger, program_files::Files, reading::PathKind, window::Window},
    input::{read_named_file, read_text},
    journal::{
        step::Purpose,
        store::{About, Journal},
    },
    root::{Workspace, WorkspaceChoices},
};
