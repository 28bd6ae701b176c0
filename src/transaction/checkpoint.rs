//! Applies, previews and commits a checkpoint.
//!
//! A checkpoint that only edits stays in memory until its commit, which writes all the edits as one
//! step. A checkpoint that runs a command must be applied first: its edits go to disk, under a
//! marker in the journal that tells recovery to roll them back. Committing it is then a matter of
//! removing that marker, which is one atomic act.

use super::{
    edits::{as_changes, cannot_record},
    state::{AppliedCheckpoint, State, Status, Transaction},
};
use crate::{
    base::{
        error::{Code, Failure, Result, fail},
        note::Note,
    },
    changes::{Area, NetEffect, PathChange, Purpose},
    history::{RollbackPlan, Sources, diff, listing},
    report::Changes,
    workspace::{Edit, FileState, Files, LoadedFile, disk::lock::Lock},
};

impl Transaction {
    /// Puts a checkpoint's staged edits on disk, where other processes can see them. A failure
    /// aborts the checkpoint. Outside a checkpoint, there is nothing to do.
    pub fn apply(&self) -> Result<()> {
        if !self.is_checkpoint() {
            return Ok(());
        }
        let mut status = self.status();
        status.expect_alive()?;
        self.apply_staged(&mut status)
            .map_err(|failure| status.abort(failure))
    }

    /// Moves the staged edits from the overlay to the disk, and leaves the checkpoint applied.
    fn apply_staged(&self, status: &mut Status) -> Result<()> {
        let (edits, _lock) = self.claim_staged(status.checkpoint_id())?;
        // The marker is needed even without edits, for the changes of the command that follows.
        if let State::Staged = status.state {
            let pending = match self.recorder.start_checkpoint() {
                Ok(pending) => Some(pending),
                Err(error) if self.may_go_unrecorded(&error) => None,
                Err(error) => return Err(cannot_record(error)),
            };
            status.state = State::Applied(Box::new(AppliedCheckpoint::new(pending)));
        }
        if let State::Applied(applied) = &mut status.state
            && !edits.is_empty()
        {
            self.apply_changes(as_changes(&edits), applied)?;
        }
        if let Some(overlay) = self.top_overlay() {
            overlay.clear();
        }
        Ok(())
    }

    /// Locks the files of the staged edits, and returns the edits with that lock.
    ///
    /// Files are not locked while their edits are staged. So this fails if someone has changed one
    /// of them since, or if a checkpoint other than `own_checkpoint` has one of them on disk.
    fn claim_staged(&self, own_checkpoint: Option<&str>) -> Result<(Vec<Edit>, Lock)> {
        let below = self.files_below();
        let mut edits = self
            .top_overlay()
            .map(|overlay| overlay.changes())
            .unwrap_or_default();
        let paths = || edits.iter().map(|edit| edit.path.as_path());
        let lock = self.lock_paths(paths())?;
        if !self.is_dry_run() && !edits.is_empty() {
            self.refuse_if_held(paths(), own_checkpoint)?;
        }
        for edit in &mut edits {
            edit.before = self.reload_unchanged(edit, &below)?;
        }
        Ok((edits, lock))
    }

    /// Returns what the path of a staged `edit` now holds `below` the overlay. It fails unless that
    /// is still what the edit started from.
    fn reload_unchanged(&self, edit: &Edit, below: &Files) -> Result<FileState> {
        // A checkpoint may remove the file `a` and create `a/b`. Below the overlay, `a` is still a
        // file, so what is found for `a/b` there means nothing.
        let mut folders = edit.path.ancestors().skip(1);
        let lies_in_removed_file = folders.any(|folder| self.files.staged(folder).is_some());
        let loaded = match &edit.before {
            Some(file) if file.origin().is_some() => Ok(below.stand_in(&edit.path)),
            _ => below.load(&edit.path),
        };
        if lies_in_removed_file && edit.before.is_none() {
            return Ok(None);
        }
        match loaded {
            Ok(current) if LoadedFile::same(&current, &edit.before) => Ok(current),
            Err(failure) if matches!(failure.code, Code::Io | Code::OutsideWorkspace) => {
                Err(failure)
            }
            // Any other error means that the path has changed too, for example into a folder.
            _ => fail!(
                Conflict,
                "{} was changed by someone else during the checkpoint, so nothing was written. Run \
                 it again",
                self.files.workspace.name(&edit.path)
            ),
        }
    }

    /// Returns the files without the checkpoint's own overlay. That is the disk, or in a dry run,
    /// the dry run's overlay.
    fn files_below(&self) -> Files {
        let mut below = self.files.clone();
        below.overlays.pop();
        below
    }

    /// Makes all that the checkpoint did stand. After an error, the caller must roll it back.
    pub fn commit(&self) -> Result<()> {
        let mut status = self.status();
        status.expect_alive()?;
        if let State::Staged = status.state {
            // Nothing is on disk yet, so the edits are one ordinary commit and need no marker.
            let (edits, _lock) = self.claim_staged(None)?;
            self.stage_or_commit(&self.files_below(), edits)?;
        } else {
            self.apply_staged(&mut status)?;
            // This is the last moment at which a timeout can still roll the checkpoint back.
            self.files.deadline.check()?;
        }
        // Removing the marker is the commit. If it fails, the state is still `Applied`.
        if let State::Applied(applied) = &status.state
            && let Some(pending) = &applied.pending
        {
            pending
                .close()
                .map_err(|error| Failure::io("commit the checkpoint", error).coded(Code::Io))?;
        }
        if let State::Applied(applied) = std::mem::replace(&mut status.state, State::Committed) {
            self.add_to_request(*applied);
        }
        Ok(())
    }

    /// Makes the steps of a checkpoint that has just been committed part of the request.
    fn add_to_request(&self, applied: AppliedCheckpoint) {
        if applied.pending.is_none() && !applied.steps.is_empty() {
            self.recorder
                .set_problem("the journal cannot be written".into());
        }
        let edit_steps = applied
            .steps
            .iter()
            .filter(|step| step.purpose == Purpose::Edit);
        for edit in NetEffect::of(edit_steps).changes() {
            self.list_as_saved(&edit);
        }
        for step in applied.steps {
            self.add_committed_step(step);
        }
    }

    /// Returns the diff of all that the checkpoint has done. What no diff can show goes in a note.
    pub fn preview(&self, on_quote: diff::OnQuote<'_>) -> Result<String> {
        let mut status = self.status();
        status.expect_alive()?;
        if let State::Staged = status.state {
            let diff = self
                .top_overlay()
                .map(|overlay| diff::of_overlay(overlay, &self.files.workspace, on_quote));
            return Ok(diff.unwrap_or_default());
        }
        // The edits since the last command become a step too, so that one diff covers everything.
        self.apply_staged(&mut status)?;
        match &status.state {
            State::Applied(applied) => Ok(self.preview_applied(applied, on_quote)),
            _ => Ok(String::new()),
        }
    }

    /// Returns the diff of what a roll-back of `applied` would take back. Changes to git's state,
    /// and to ignored files that the program did not edit itself, are only named in a note.
    fn preview_applied(&self, applied: &AppliedCheckpoint, on_quote: diff::OnQuote<'_>) -> String {
        let workspace = &self.files.workspace;
        let steps = RollbackPlan::of(applied.steps.clone()).steps;
        let effect = NetEffect::of(&steps);
        let is_shown = |change: &PathChange| {
            change.class.area == Area::Source || applied.account.edited.contains(&change.path)
        };
        let (shown, ignored): (Vec<_>, Vec<_>) = effect.changes().partition(is_shown);
        let diff = diff::of_changes(&shown, &Sources::of(&steps), workspace, on_quote);
        self.files.notes.add_all(diff.note);

        let not_shown = Changes {
            git: listing::git_changes(workspace, &effect),
            ..listing::paths(workspace, ignored, None)
        };
        if !not_shown.is_empty() {
            self.files.notes.add(Note::info(format!(
                "beside its diff, the preview {}",
                not_shown.lines().join("; ")
            )));
        }
        diff.text
    }
}
