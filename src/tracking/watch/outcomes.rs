//! Reads how a watched command has left the paths that it touched.
//!
//! A path is read as soon as it is settled, so that what others write to it later is not taken for
//! the command's change. The paths that never settle are read when the command ends.

use std::{os::unix::fs::MetadataExt, path::Path, time::Duration};

use rustc_hash::FxHashSet;

use super::{
    securing::adopt_stamp,
    touched::{Entry, MAX_READ_WHILE_RUNNING, Touched, file_id},
};
use crate::{
    base::log::OrLog,
    changes::{Area, PathChange},
    git::layout::Role,
    journal::{KeepBy, Shelf, clock},
    tracking::{backup::BackupWriter, compare, conclusion::Findings, request::Tracked},
    workspace::disk::node::{Content, Node, NodeKind, is_file_or_link},
};

impl Touched {
    /// Checks the paths that are due, until `should_stop` returns true, and reads the outcome of
    /// each that has settled. Returns how soon the next check is due.
    pub fn settle_due(&mut self, should_stop: &dyn Fn() -> bool) -> Option<Duration> {
        while let Some(path) = self.checks.next_due() {
            if let Some(entry) = self.entries.get_mut(&path)
                && let Some(pending) = &mut entry.pending
            {
                match pending.check(&path, entry.change.class.area) {
                    Some(delay) => self.checks.add_later(path, delay),
                    None => self.settle(&path),
                }
            }
            if should_stop() {
                break;
            }
        }
        // The lines of settled paths only spare recovery some doubt. If they cannot be written they
        // are dropped, so that the command can go on without them.
        if self.flush().or_log("write the settled paths").is_none() {
            self.unwritten.retain(|path| {
                self.entries
                    .get(path)
                    .is_some_and(|entry| entry.pending.is_some())
            });
        }
        self.checks.time_until_due()
    }

    /// Reads how the command has left `path`, now that it has finished with the path.
    fn settle(&mut self, path: &Path) {
        let Some(Entry { change, pending }) = self.entries.get_mut(path) else {
            return;
        };
        *pending = None;
        compare::read_after(change);
        self.unwritten.push(path.into());

        let area = change.class.area;
        let git_role = (area == Area::Git).then(|| self.coverage.place_in_git(path).1);
        let is_small = change
            .after
            .as_ref()
            .is_some_and(|after| after.size <= MAX_READ_WHILE_RUNNING);
        let is_worth_hashing = match git_role {
            Some(Role::Plain) => true,
            Some(Role::Refs) => is_small,
            _ => is_small && matches!(area, Area::Source | Area::Ignored),
        };
        if is_worth_hashing {
            compare::hash_after(change);
        }

        // Someone may change the file before the command ends, and then only a backup has what the
        // command left. Git replaces its refs and its index and does not write to them, so a link
        // will do for those. It appends to the log of the stash, which therefore needs a copy.
        let by = match git_role {
            Some(Role::Refs | Role::Index) if !path.ends_with("refs/stash") => KeepBy::Link,
            Some(Role::Refs) => KeepBy::Copy,
            None if is_small && area == Area::Source && is_file_or_link(&change.before) => {
                KeepBy::Copy
            }
            _ => return,
        };
        keep_later_content(change, by, &mut self.backups);
    }

    /// Finds what the command changed, and ends its step.
    pub fn finish(mut self) -> Tracked {
        let ended = clock::now();
        for Entry { change, pending } in self.entries.values_mut() {
            if pending.is_some() {
                compare::read_after(change);
            }
        }
        self.refresh_uncopied_files();
        let mut step = self.backups.tracked.step.clone();
        step.paths = self
            .entries
            .into_values()
            .map(|entry| entry.change)
            .chain(self.closed_changes)
            .collect();
        // There is no file if there is no journal.
        let file = self.backups.request.step_file().ok();
        let findings = Findings::of(
            step,
            &mut self.coverage,
            &self.foreign_states,
            file.as_ref(),
        );
        findings.store(self.backups, ended)
    }

    /// Updates the earlier state of each file whose bytes were never kept, such as a moved file.
    ///
    /// The command never wrote to those files. If one of them has another time or size all the
    /// same, that is no change of the command's, and the file is taken as it is now.
    fn refresh_uncopied_files(&mut self) {
        // Comparing inodes first saves a `stat` for each of the other paths.
        let inodes: FxHashSet<_> = self.origins.keys().map(|(_, inode, _)| *inode).collect();
        let mut later_stamps = Vec::new();
        for Entry { change, .. } in self.entries.values() {
            if let Some(stamp) = change.after.as_ref().and_then(|after| after.stamp)
                && inodes.contains(&stamp.inode)
                && let Ok(found) = change.path.symlink_metadata()
                && found.ino() == stamp.inode
            {
                later_stamps.push((file_id(&found), stamp));
            }
        }
        for (id, stamp) in later_stamps {
            let Some(origins) = self.origins.get(&id) else {
                continue;
            };
            for origin in origins {
                if let Some(entry) = self.entries.get_mut(origin)
                    && let Some(before) = &mut entry.change.before
                    && matches!(before.content, Content::Unknown)
                {
                    adopt_stamp(before, stamp);
                }
            }
        }
    }
}

/// Tries to keep the later content of `change`, if that is a file with a new content.
fn keep_later_content(change: &mut PathChange, by: KeepBy, backups: &mut BackupWriter) {
    let earlier_version = change.before.as_ref().and_then(Node::version);
    if let Some(after) = &mut change.after
        && after.kind == NodeKind::File
        && after.version() != earlier_version
    {
        backups.try_keeping(|contents| contents.keep(Shelf::Later, &change.path, after, by));
    }
}
