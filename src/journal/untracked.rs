//! Remembers which requests have run commands whose changes were not tracked.
//!
//! Such a request may have changed anything, so an undo without an ID must not pass over it. But it
//! often has no record, and giving it one would push real changes out of history. So it leaves only
//! a *mark*, which is an empty file named `untracked/REQUEST.SERVER`.

use std::io;

use super::{private, store::Journal};

/// The folder in a journal folder that holds the marks.
const UNTRACKED: &str = "untracked";
/// How many marks are kept. Only the newest of each server matters.
const MAX_MARKS: usize = 64;

impl Journal {
    /// Leaves the mark of a `request`, which `server` runs if there is one.
    pub fn mark_untracked(&self, request: &str, server: Option<&str>) -> io::Result<()> {
        // Without a journal, there is no earlier request that an undo could take by mistake.
        if !self.folders().any(|journal| journal.is_dir()) {
            return Ok(());
        }
        self.in_writable_folder(|journal| {
            let folder = journal.join(UNTRACKED);
            let mark = folder.join(format!("{request}.{}", server.unwrap_or_default()));
            private::in_folder_of(&mark, || private::create(&mark))?;
            for old in private::names(&folder)?.iter().rev().skip(MAX_MARKS) {
                private::discard(&folder.join(old));
            }
            Ok(())
        })
    }

    /// Returns the IDs of the marked requests. With a `server`, it returns only those of that one.
    pub fn untracked_requests(&self, server: Option<&str>) -> Vec<String> {
        let mut requests = Vec::new();
        for journal in self.folders() {
            for name in private::names_or_log(&journal.join(UNTRACKED)) {
                if let Some((request, its_server)) = name.split_once('.')
                    && server.is_none_or(|server| server == its_server)
                {
                    requests.push(request.into());
                }
            }
        }
        requests
    }
}
