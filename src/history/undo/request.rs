//! This file defines what a caller asks of an undo or a redo, and what it gets back.

use std::collections::BTreeSet;

use crate::{
    base::{note::Note, text},
    changes::Step,
    history::{selection::Selection, summary::PastRequest},
    journal::Direction,
};

/// How many files, and how many changes to git, a message names.
pub const MAX_NAMED: usize = 10;

/// What the user or a program asks to have taken back.
#[derive(Default)]
pub struct UndoRequest<'a> {
    /// Whether requests are taken back, or undos.
    pub direction: Direction,
    /// Which requests, and which of their paths, are meant.
    pub selection: Selection,
    /// Whether later changes are overwritten, and contents that were not kept are passed over.
    pub force: bool,
    /// Whether the result only says what would be done.
    pub dry_run: bool,
    /// A callback that is given the number of finished units of work, and the total number.
    pub progress: Option<&'a dyn Fn(usize, usize)>,
}

/// What an undo or a redo did, or would do.
pub struct Undone {
    /// The requests that it was about, newest first. There is at least one.
    pub(crate) requests: Vec<PastRequest>,
    /// The changes that it made.
    pub(crate) step: Step,
    /// The files that it restored, with one name for each ignored folder.
    pub(crate) files: BTreeSet<String>,
    /// The files and folders that it removed, named as in `files`.
    pub(crate) removed: BTreeSet<String>,
    /// What it did to git, in a few words for each change.
    pub(crate) git: Vec<String>,
    /// The files that it left as they are, with one name for each ignored folder.
    pub(crate) left: BTreeSet<String>,
    /// What the user must be told.
    pub(crate) notes: Vec<Note>,
}

impl Undone {
    /// Returns the requests that it was about, newest first. There is at least one.
    pub fn requests(&self) -> &[PastRequest] {
        &self.requests
    }

    /// Returns the files that it restored. An ignored folder is named once, with a `/`.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(String::as_str)
    }

    /// Returns a few words for each change that it made to git's refs, index and stash.
    pub fn git(&self) -> &[String] {
        &self.git
    }

    /// Returns the ignored files that it left as they are, since they have changed or are in use.
    pub fn left(&self) -> impl Iterator<Item = &str> {
        self.left.iter().map(String::as_str)
    }

    /// Returns what else a person should be told, such as that a commit had been pushed.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.notes.iter().map(Note::to_string)
    }

    /// Returns the oldest of its requests, by which a range of them is named.
    pub(crate) fn request(&self) -> &PastRequest {
        &self.requests[self.requests.len() - 1]
    }

    /// Names its requests, in the words that follow "undid".
    pub(crate) fn subject(&self) -> String {
        let oldest = &self.request().id;
        match self.requests.len() - 1 {
            0 => oldest.clone(),
            later => format!(
                "{oldest} and the {} after it",
                text::count(later, "request")
            ),
        }
    }

    /// Says what it did in this `direction`.
    pub(crate) fn describe(&self, direction: Direction) -> String {
        // A redo often destroys again what the undo had brought back.
        let verb = match direction {
            Direction::Undo => "restored",
            Direction::Redo => "changed",
        };
        let present = self.files.difference(&self.removed).collect();
        let removed = self.files.intersection(&self.removed).collect();
        let git = self.git.iter().collect();
        let lists: [(_, Vec<_>); 3] = [(verb, present), ("removed", removed), ("git:", git)];
        let mut parts = Vec::new();
        for (label, names) in lists.iter().filter(|(_, names)| !names.is_empty()) {
            let names = names.iter().map(|name| text::printable(name));
            parts.push(format!("{label} {}", text::some_of(names, MAX_NAMED)));
        }
        if parts.is_empty() {
            return format!("{verb} nothing");
        }
        parts.join("; ")
    }
}
