//! Changes files for `write` and `edit`, either in an overlay or on disk through the journal.
//!
//! [`Transaction::change`] is the entry point. In a checkpoint or a dry run, it only stages the
//! edits. Edits reach the disk by `commit_changes` if they are final, or by `apply_changes` if they
//! belong to a checkpoint that may still be rolled back. Both take the same steps: prepare a
//! commit, check that its backups fit, record it in the journal, and only then publish it.

use std::{
    io,
    path::{Path, PathBuf},
};

use super::{
    outcome::NO_JOURNAL_CURE,
    state::{AppliedCheckpoint, Transaction},
};
use crate::{
    base::{
        error::{Code, Failure, Result, fail},
        limits::MAX_FILE_BYTES,
    },
    changes::{Area, Class, PathChange, Purpose, Step},
    history::{Commit, FailurePolicy, is_atomic, with_folders},
    journal::{Journal, held_by_checkpoint},
    tracking::{Coverage, no_room_for},
    workspace::{
        Edit, FileState, Files, LoadedFile,
        disk::{
            lock::{self, Lock},
            node::is_folder,
            retry::is_fd_shortage,
        },
        guard::{
            autorun::AutorunGuard,
            denial::{Access, Denial},
        },
    },
};

/// An edit holds each file in memory four times: as bytes and as text, before and after the change.
const COPIES_IN_MEMORY: usize = 4;

/// Returns the error for a change that is refused because it could not be recorded.
pub(super) fn cannot_record(error: io::Error) -> Failure {
    // A shortage of file descriptors passes by itself, so advice about the disk would mislead.
    let is_lasting = !is_fd_shortage(&error);
    let failure = Failure::io("write to the journal", error).coded(Code::Io);
    if is_lasting {
        failure.and(NO_JOURNAL_CURE)
    } else {
        failure
    }
}

/// Returns the denial of an edit that would make another program run something.
fn denial_of_edit(autorun: &AutorunGuard, edit: &Edit, journal: &Journal) -> Option<Denial> {
    let new = edit.after.as_ref()?;
    if new.link_target().is_some() {
        return Some(autorun.judge_symlink(&edit.path)?.denial());
    }
    let old_bytes = edit.before.as_ref().map_or(&[][..], |old| &old.bytes);
    let target = autorun.judge(&edit.path)?;
    let ran_during = |times| journal.ran_during(times);
    autorun.denial_of_content(&target, old_bytes, &new.bytes, &ran_during)
}

/// Converts edits, as an overlay holds them, to changes, as a step holds them.
pub(super) fn as_changes(edits: &[Edit]) -> Vec<PathChange> {
    let change = |edit: &Edit| {
        PathChange::new(
            edit.path.clone(),
            LoadedFile::node_of(&edit.before),
            LoadedFile::node_of(&edit.after),
        )
    };
    edits.iter().map(change).collect()
}

impl Transaction {
    /// Changes the files at `paths`, either all of them or none.
    ///
    /// `decide` is given what each path holds, and returns what each is to hold, with an answer for
    /// the caller. The files stay locked from before they are read until they have been changed.
    pub fn change<T>(
        &self,
        paths: &[PathBuf],
        decide: impl FnOnce(&[FileState]) -> Result<(Vec<FileState>, T)>,
    ) -> Result<T> {
        let _lock = self.lock_paths(paths.iter().map(PathBuf::as_path))?;
        let mut before = Vec::new();
        for path in paths {
            before.push(self.load_for_change(path)?);
        }
        let (after, answer) = decide(&before)?;
        let edits = self.collect_edits(paths, before, after)?;
        self.stage_or_commit(&self.files, edits)?;
        Ok(answer)
    }

    /// Locks `paths` against other edits. It waits for them until the deadline.
    pub(super) fn lock_paths<'p>(&self, paths: impl Iterator<Item = &'p Path>) -> Result<Lock> {
        lock::acquire(&self.files.workspace.root, paths, &self.files.deadline)
    }

    /// Reads what `path` holds, unless it may not be changed or there is no memory to edit it.
    pub(super) fn load_for_change(&self, path: &Path) -> Result<FileState> {
        let files = &self.files;
        let workspace = &files.workspace;
        files.deadline.check()?;
        workspace.refuse(workspace.guarded.denial(path, Access::Change))?;
        let size = path
            .symlink_metadata()
            .map_or(0, |found| found.len() as usize);
        files.take_memory(COPIES_IN_MEMORY * size.min(MAX_FILE_BYTES))?;
        files.load(path)
    }

    /// Returns an edit for each of `paths` whose state `after` differs from its state `before`.
    pub(super) fn collect_edits(
        &self,
        paths: &[PathBuf],
        before: Vec<FileState>,
        after: Vec<FileState>,
    ) -> Result<Vec<Edit>> {
        let workspace = &self.files.workspace;
        let mut edits = Vec::new();
        for ((path, before), after) in paths.iter().zip(before).zip(after) {
            let edit = Edit {
                path: path.clone(),
                before,
                after,
            };
            if !edit.changes_something() {
                continue;
            }
            // A symlink also decides where the paths below it lead, so it has a stricter check.
            if is_symlink(&edit.before) || is_symlink(&edit.after) {
                workspace.refuse(workspace.guarded.denial_of_symlink(path))?;
            }
            if let Some(autorun) = &workspace.guarded.autorun {
                workspace.refuse(denial_of_edit(autorun, &edit, &self.history().journal))?;
            }
            edits.push(edit);
        }
        Ok(edits)
    }

    /// Stages `edits` in the top overlay of `files`, or commits them to disk if there is no
    /// overlay. The caller holds their locks.
    pub(super) fn stage_or_commit(&self, files: &Files, edits: Vec<Edit>) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        match files.overlays.last() {
            Some(overlay) => overlay.stage(edits),
            None => self.commit_changes(as_changes(&edits)),
        }
    }

    /// Makes `changes` on disk for good, as a step of the request. The caller holds their locks.
    pub(super) fn commit_changes(&self, changes: Vec<PathChange>) -> Result<()> {
        let workspace = &self.files.workspace;
        let mut commit = self.prepare_commit(changes, None)?;
        let is_atomic = is_atomic(&commit.step);
        let is_in_workspace = commit
            .step
            .changed_paths()
            .any(|path| !workspace.is_scratch(path));
        // Changes to scratch cannot be undone, so they are recorded only to recover a commit that a
        // crash cut short. An atomic commit cannot be cut short, and a scratch folder that is not
        // kept is lost in a crash anyway.
        let needs_record = is_in_workspace || (!is_atomic && workspace.scratch.kept().is_some());
        let journal_error = if needs_record {
            self.record_in_request(&mut commit, is_atomic)?
        } else {
            None
        };

        let step = commit.publish(FailurePolicy::Edit)?.step;
        if is_in_workspace && let Some(error) = journal_error {
            self.recorder.set_unrecorded(&error);
        }
        self.note_own_changes(&step.paths);
        for edit in &step.paths {
            self.list_as_saved(edit);
        }
        self.add_committed_step(step);
        Ok(())
    }

    /// Writes the step of `commit`, with its backups, to the request's record.
    ///
    /// If the journal cannot be written, the commit is normally refused. Where it may go ahead all
    /// the same, the journal's error is returned as a value.
    fn record_in_request(
        &self,
        commit: &mut Commit<'_>,
        is_atomic: bool,
    ) -> Result<Option<io::Error>> {
        // An undo does not need a content that this request wrote. But a commit of several files
        // can fail halfway, and must then be able to go back to just before itself.
        let is_needed = |change: &PathChange| {
            !is_atomic || !self.recorder.progress().account.is_intermediate(change)
        };
        let keeps = self.choose_backups(commit, self.recorder.room(), is_needed)?;
        let recorded = self
            .recorder
            .folder()
            .and_then(|folder| commit.record(&folder, keeps, self.recorder.later_room()));
        match recorded {
            Ok(()) => Ok(None),
            Err(error) if self.may_go_unrecorded(&error) => Ok(Some(error)),
            Err(error) => Err(cannot_record(error)),
        }
    }

    /// Whether a change may be made although `error` keeps it out of the journal. That is so only
    /// under `--track off`, and not for a shortage of file descriptors, which will soon pass.
    pub(super) fn may_go_unrecorded(&self, error: &io::Error) -> bool {
        !self.recorder.manager.needs_journal && !is_fd_shortage(error)
    }

    /// Makes `changes` on disk as a step of the checkpoint `applied`. The caller holds their locks.
    ///
    /// They are not listed as saved until the checkpoint is committed.
    pub(super) fn apply_changes(
        &self,
        changes: Vec<PathChange>,
        applied: &mut AppliedCheckpoint,
    ) -> Result<()> {
        let mut commit = self.prepare_commit(changes, applied.id())?;
        if let Some(pending) = &applied.pending {
            // The request's account does not include the checkpoint's earlier steps yet.
            let recorder = &self.recorder;
            let used = &applied.account;
            let room = recorder.room().saturating_sub(used.needed_bytes);
            let later_room = recorder.later_room().saturating_sub(used.later_bytes);
            let keeps = self.choose_backups(&commit, room, |_| true)?;
            commit
                .record(&pending.folder, keeps, later_room)
                .map_err(cannot_record)?;
        }
        let step = commit.publish(FailurePolicy::Edit)?.step;
        self.note_own_changes(&step.paths);
        applied.add(step);
        Ok(())
    }

    /// Turns `changes` into a commit, with the folders that they need. Nothing is written yet.
    ///
    /// `own_checkpoint` is the ID of the applied checkpoint that makes the changes, if one does.
    fn prepare_commit(
        &self,
        changes: Vec<PathChange>,
        own_checkpoint: Option<&str>,
    ) -> Result<Commit<'_>> {
        let history = self.history();
        let workspace = &history.workspace;
        self.files.deadline.check()?;
        let (mut changes, blocked) = with_folders(changes, false);
        if !blocked.is_empty() {
            fail!(
                NotAFile,
                "{} lies inside what is a file",
                workspace.names(&blocked)
            );
        }
        let is_in_workspace = changes
            .iter()
            .any(|change| change.path.starts_with(&workspace.root));
        if is_in_workspace {
            workspace.expect_present()?;
            let paths = changes.iter().map(|change| change.path.as_path());
            self.refuse_if_held(paths, own_checkpoint)?;
            let mut coverage = Coverage::new(&history.journal, &self.recorder.manager.caches, &[]);
            for change in &mut changes {
                change.class = class_of_edit(change, &mut coverage);
            }
        }
        // `Commit::new` gives the step its time.
        let mut commit = Commit::new(history, Step::new(Purpose::Edit, 0, changes));
        commit.deadline = Some(&self.files.deadline);
        Ok(commit)
    }

    /// Refuses a change to `paths` if a checkpoint other than `own_checkpoint` has one of them on
    /// disk. That checkpoint may yet be rolled back, which would conflict with the change.
    pub(super) fn refuse_if_held<'p>(
        &self,
        mut paths: impl Iterator<Item = &'p Path>,
        own_checkpoint: Option<&str>,
    ) -> Result<()> {
        let held = self
            .history()
            .journal
            .files_held_by_checkpoints(own_checkpoint)
            .map_err(|error| Failure::io("read the journal", error))?;
        match paths.find(|path| held.contains_key(*path)) {
            Some(path) => Err(held_by_checkpoint(&self.files.workspace.name(path))),
            None => Ok(()),
        }
    }

    /// Returns a test for whether the earlier content of a change in `commit` is to be kept.
    ///
    /// The contents for which `is_needed` is true must fit in `room`, or the commit is refused.
    /// Installed packages are the exception. They can be installed again, so if they do not fit
    /// beside the rest, they go without a backup.
    fn choose_backups<F: Fn(&PathChange) -> bool>(
        &self,
        commit: &Commit<'_>,
        room: u64,
        is_needed: F,
    ) -> Result<impl Fn(&PathChange) -> bool + use<F>> {
        let workspace = &self.files.workspace;
        let (packages, others): (Vec<_>, Vec<_>) = commit
            .step
            .paths
            .iter()
            .filter(|change| is_needed(change) && !workspace.is_scratch(&change.path))
            .partition(|change| change.class.area == Area::Packages);
        let backup_bytes = |change: &&PathChange| commit.displaced_bytes(change);
        let package_bytes: u64 = packages.iter().map(backup_bytes).sum();
        let other_bytes: u64 = others.iter().map(backup_bytes).sum();
        if other_bytes > room
            && let Some(largest) = others.iter().copied().max_by_key(backup_bytes)
        {
            let count = others.iter().filter(|it| backup_bytes(it) > 0).count();
            return Err(self.backups_too_large(&largest.path, count));
        }
        let keeps_packages = other_bytes + package_bytes <= room;
        Ok(move |change: &PathChange| {
            is_needed(change) && (keeps_packages || change.class.area != Area::Packages)
        })
    }

    /// Returns the error for a commit whose `count` backups do not fit. It names the `largest`.
    fn backups_too_large(&self, largest: &Path, count: usize) -> Failure {
        let name = self.files.workspace.name(largest);
        let more = if count > 1 {
            " and the other files"
        } else {
            ""
        };
        no_room_for(&format!("{name}{more}"), &self.history().journal).and(
            ", so nothing was changed. Raise maxJournalMb, or if losing it for good is meant, use \
             bash(command, {irreversible:true})",
        )
    }
}

fn is_symlink(state: &FileState) -> bool {
    state
        .as_ref()
        .is_some_and(|file| file.link_target().is_some())
}

/// Returns the class under which an edit is recorded.
///
/// What a program edits is kept and shown wherever it lies. So a path in a cache counts as merely
/// ignored, and a path that tracking would skip or treat as git's own counts as a source.
fn class_of_edit(change: &PathChange, coverage: &mut Coverage) -> Class {
    let is_of_folder = !change.is_of_file() || is_folder(&change.after);
    let Some(class) = coverage.class(&change.path, is_of_folder) else {
        return Class::default();
    };
    match class.area {
        Area::Cache => Class {
            area: Area::Ignored,
            ..class
        },
        Area::Git => Class::default(),
        _ => class,
    }
}
