//! Decides which contents the step of a finished command needs, stores them, and ends the step.
//!
//! An undo needs the earlier content of each file, unless those bytes are still on disk because the
//! file was only moved or appended to. Later contents and hashes are optional. They serve diffs and
//! merges, and tell whether a file has changed again, so they are taken within fixed budgets.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io,
    path::Path,
};

use super::{
    backup::{BackupWriter, Need},
    compare::{self, MAX_HASHED_BYTES, hash_after, is_current},
    conclusion::{Findings, content_files},
    request::Tracked,
};
use crate::{
    base::{error::Code, log::OrLog, text},
    changes::{Area, PathChange},
    git::layout::Role,
    journal::{KeepBy, Shelf, private},
    workspace::disk::node::{Content, Node, NodeKind},
};

/// How many bytes of the source files that a command moved are copied all the same. A copy lets an
/// undo give the old content back even after the file has changed at its new place.
const MAX_COPIED_MOVES: u64 = 1 << 20;
/// How many bytes of the later contents of source files are kept, for diffs and merges.
const MAX_LATER_BYTES: u64 = 64 << 20;
/// How many bytes are hashed of the source files whose later contents are not kept.
const MAX_HASHED_SOURCES: u64 = 256 << 20;
/// How many bytes are hashed of all other files. Without a hash, a new time counts as a change.
const MAX_HASHED_OTHERS: u64 = 16 << 20;
/// How many bytes are hashed of the files that a command moved.
const MAX_HASHED_MOVES: u64 = 2 * MAX_HASHED_OTHERS;
/// How many files a message about lost contents names.
const MAX_NAMED_LOST: usize = 5;

/// A number of bytes that may still be copied or hashed.
struct Budget(u64);

impl Budget {
    /// Takes `bytes` from the budget if it has that many, and returns whether it had.
    fn spend(&mut self, bytes: u64) -> bool {
        if bytes > self.0 {
            return false;
        }
        self.0 -= bytes;
        true
    }
}

impl Findings {
    /// Keeps what the step needs, frees the rest, and ends the step. The command ended at `ended`.
    pub fn store(mut self, mut backups: BackupWriter, ended: i64) -> Tracked {
        if self.step.is_empty() {
            return backups.end(self.step, ended, Ok(()));
        }
        self.release_moved_files(&mut backups);
        self.release_grown_files(&mut backups);
        let prepared = self
            .keep_earlier_contents(&mut backups)
            .and_then(|()| self.keep_git_objects(&mut backups));
        self.keep_later_contents(&mut backups);

        let needed: HashSet<_> = content_files(&self.step).collect();
        let unneeded: Vec<_> = self
            .content_files
            .iter()
            .filter(|file| !needed.contains(file) && backups.owns(file))
            .collect();
        let tracked = backups.end(self.step.clone(), ended, prepared);
        // If the step is unfinished, recovery needs these files to work it out again.
        if tracked.unrecorded.is_none() {
            for file in unneeded {
                private::discard(file);
            }
        }
        tracked
    }

    /// Releases the backups of the files that were only moved or given another mode, since their
    /// bytes are still on disk.
    fn release_moved_files(&mut self, backups: &mut BackupWriter) {
        let changes = &mut self.step.paths;
        // For each version of a file, this has the index of the change whose path now holds it.
        let mut targets = HashMap::new();
        for (index, change) in changes.iter().enumerate() {
            if let Some(version) = change.after.as_ref().and_then(Node::version) {
                targets.insert(version, index);
            }
        }
        let mut copy_budget = Budget(MAX_COPIED_MOVES);
        let mut hash_budget = Budget(MAX_HASHED_MOVES);
        for index in 0..changes.len() {
            let Some(before) = &changes[index].before else {
                continue;
            };
            let Some(&target_index) = before.version().and_then(|version| targets.get(&version))
            else {
                continue;
            };
            let area = changes[index].class.area;
            if matches!(area, Area::Source | Area::Ignored) && hash_budget.spend(before.size) {
                hash_after(&mut changes[target_index]);
            }
            let target = changes[target_index].clone();
            let may_copy = target_index != index && area == Area::Source;
            let copy_budget = may_copy.then_some(&mut copy_budget);
            release_moved_file(&mut changes[index], &target, copy_budget, backups);
        }
    }

    /// Releases the backups of the large files that were only appended to, since such a file still
    /// starts with its earlier content.
    fn release_grown_files(&mut self, backups: &mut BackupWriter) {
        for change in &mut self.step.paths {
            if change.class.area != Area::Git
                && let Some(fingerprint) = compare::shared_start(change)
                && let Some(before) = &mut change.before
            {
                backups.share_start(before, change.class.area, fingerprint);
            }
        }
    }

    /// Brings into the step the earlier contents that a scan holds in its store, and notes in the
    /// answer whether any content that an undo needs is lost.
    fn keep_earlier_contents(&mut self, backups: &mut BackupWriter) -> io::Result<()> {
        let surviving = self.step.surviving_files();
        let is_scanned = self.step.scanned;
        let mut lost_names = Vec::new();
        let mut lacks_content = false;
        for change in smallest_first(&mut self.step.paths) {
            let Some(before) = &change.before else {
                continue;
            };
            let is_shared = matches!(before.content, Content::Shared(_));
            if before.size == 0 || is_shared || backups.holds(before) {
                continue;
            }
            if matches!(before.content, Content::Unknown | Content::OnDisk) {
                // There is no backup, which is a loss unless the file is still on disk somewhere.
                let is_needed =
                    matches!(change.class.area, Area::Source | Area::Ignored | Area::Git);
                let survives = before
                    .version()
                    .is_some_and(|version| surviving.contains(&version));
                if is_needed && !survives {
                    lacks_content = true;
                    if is_scanned {
                        lost_names.push(backups.request.name(&change.path));
                    }
                }
            } else if let Err(failure) = backups.keep(change, None, KeepBy::Link, Need::Overdue) {
                if failure.code == Code::Io {
                    return Err(io::Error::other(failure.message));
                }
                lost_names.push(backups.request.name(&change.path));
            }
        }
        if !lacks_content && !is_scanned && backups.has_step() {
            // If the watch noted a loss, the file that it could not keep was only opened, or was
            // moved back. So nothing is lost after all.
            backups.tracked.loss = None;
        }
        if !lost_names.is_empty() {
            let reason = format!(
                "the scan did not hold the earlier content of {}",
                text::some_of(lost_names, MAX_NAMED_LOST)
            );
            backups.tracked.loss.get_or_insert(reason);
        }
        Ok(())
    }

    /// Keeps the git objects that the earlier state of each repository needs, and that git may
    /// prune now that nothing refers to them.
    fn keep_git_objects(&mut self, backups: &mut BackupWriter) -> io::Result<()> {
        for repository in &self.repositories {
            let contents = &mut backups.writer()?.contents;
            contents.keep_objects(
                &mut self.step,
                &repository.before,
                &repository.named_objects,
            )?;
        }
        Ok(())
    }

    /// Keeps how the command left its source files, git's config, symlinks, and the refs and the
    /// index of a new repository. It hashes the other files as far as that is cheap.
    fn keep_later_contents(&mut self, backups: &mut BackupWriter) {
        // A later content that has one of these versions was only moved, or given another mode.
        let earlier_versions: HashSet<_> = self
            .step
            .paths
            .iter()
            .filter_map(|change| change.before.as_ref()?.version())
            .collect();
        let mut copy_budget = Budget(MAX_LATER_BYTES.min(backups.room_left() / 2));
        let mut source_hash_budget = Budget(MAX_HASHED_SOURCES);
        let mut other_hash_budget = Budget(MAX_HASHED_OTHERS);
        for change in &mut self.step.paths {
            let area = change.class.area;
            let may_be_merged = area == Area::Source || change.is_git_config();
            let Some(after) = change.after.as_mut().filter(|after| after.size > 0) else {
                continue;
            };
            if after.kind == NodeKind::Symlink {
                backups.try_keeping(|contents| contents.add_to_pack(&change.path, after));
                continue;
            }
            let is_new_content = after
                .version()
                .is_some_and(|version| !earlier_versions.contains(&version));
            if !is_new_content
                || backups.holds(after)
                || matches!(area, Area::Packages | Area::Cache)
            {
                continue;
            }

            let size = after.size;
            let holds_values = |git_dir| {
                let role = change.path.strip_prefix(git_dir).map(Role::of);
                matches!(role, Ok(Role::Refs | Role::Index))
            };
            if area == Area::Git
                && self.step.plain_repositories.iter().any(holds_values)
                && copy_budget.spend(size)
            {
                let by = KeepBy::HashedCopy;
                backups
                    .try_keeping(|contents| contents.keep(Shelf::Later, &change.path, after, by));
            }
            let shared = shared_length(&change.before, size);
            if may_be_merged
                && size <= MAX_HASHED_BYTES
                && copy_budget.spend(size - shared.unwrap_or(0))
            {
                keep_later(&change.path, after, shared, backups);
            }
            let hash_budget = if area == Area::Source {
                &mut source_hash_budget
            } else {
                &mut other_hash_budget
            };
            if hash_budget.spend(size) {
                hash_after(change);
            }
        }
    }
}

/// Releases the backup of `change`, whose earlier file is now at the path of `target`, if the file
/// is safe there. With a `copy_budget`, the file is then copied from its new place if it fits.
fn release_moved_file(
    change: &mut PathChange,
    target: &PathChange,
    copy_budget: Option<&mut Budget>,
    backups: &mut BackupWriter,
) {
    let area = change.class.area;
    let (Some(before), Some(after)) = (&mut change.before, &target.after) else {
        return;
    };
    // The command may have written to the file and then set its time back. So the backup is hashed
    // if there is one. Without a backup, the file was never written to, and both hashes are equal.
    if after.hash.is_some() {
        before.hash = before.digest().or(after.hash);
    }
    // A cache's tool may overwrite what was moved there, and nothing would see that.
    let is_moved_into_cache = target.class.area == Area::Cache && area != Area::Cache;
    if !before.has_content_of(after) || is_moved_into_cache {
        return;
    }
    let is_copied = copy_budget
        .is_some_and(|budget| is_current(&target.path, after) && budget.spend(before.size));
    backups.release(before, area);
    if is_copied {
        // An optional backup never leads to a refusal, so there is no error to pass on.
        let source = Some(target.path.as_path());
        backups
            .keep(change, source, KeepBy::HashedCopy, Need::Optional)
            .or_log("copy a moved file");
    }
}

/// Orders `changes` by the size of their earlier contents, with installed packages last. If not
/// everything fits in the journal, this order keeps the most files.
fn smallest_first(changes: &mut [PathChange]) -> Vec<&mut PathChange> {
    let mut sorted: Vec<_> = changes.iter_mut().collect();
    sorted.sort_by_key(|change| {
        let size = change.before.as_ref().map(|before| before.size);
        (change.class.area == Area::Packages, size)
    });
    sorted
}

/// Returns the length of a file's earlier content, if the file has since grown to `later_size` by
/// appends alone.
fn shared_length(before: &Option<Node>, later_size: u64) -> Option<u64> {
    let before = before.as_ref()?;
    let has_grown = matches!(before.content, Content::Shared(_)) && before.size < later_size;
    has_grown.then_some(before.size)
}

/// Keeps the later content of `path`, without the first `shared` bytes.
fn keep_later(path: &Path, after: &mut Node, shared: Option<u64>, backups: &mut BackupWriter) {
    let is_on_disk = matches!(after.content, Content::OnDisk);
    let is_outdated = || is_on_disk && !is_current(path, after);
    if is_outdated() {
        return;
    }
    let mut kept = after.clone();
    let is_kept = backups.try_keeping(|contents| match shared {
        Some(length) => {
            contents.keep_end(Shelf::Later, path, &mut kept, &File::open(path)?, length)
        }
        None => contents.add_to_pack(path, &mut kept),
    });
    // Someone may have written to the file while it was being read.
    if is_kept && !is_outdated() {
        *after = kept;
    }
}
