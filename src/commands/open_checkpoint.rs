//! A checkpoint between its start and its end.

use super::{
    bash::command_line::CommandLine,
    notes::{Changes, Notes},
};
use crate::workspace::Files;

#[derive(Clone)]
pub struct CheckpointOptions {
    pub verify: Option<CommandLine>,
}

pub struct Checkpoint {
    /// The program's files, with this checkpoint's overlay on top.
    pub files: Files,
    pub options: CheckpointOptions,
    notes_before: Changes,
}

impl Checkpoint {
    pub fn new(options: CheckpointOptions, files: &Files, notes: &Notes) -> Self {
        Self { files: files.with_layer(), options, notes_before: notes.changes() }
    }

    /// Takes back what the report would have said of its changes.
    pub fn forget(&self, notes: &Notes) {
        notes.rewind(self.notes_before.clone());
    }
}
