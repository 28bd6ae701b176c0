//! Rolls a checkpoint back, and reports what that did.
//!
//! A staged checkpoint is rolled back by forgetting its overlay. For an applied one, `history/`
//! puts the files back. Not everything may go back: what `verify` did to other files stays on
//! purpose, and so does a file that someone else has changed since. The report must list those.

use std::{collections::BTreeSet, path::PathBuf};

use super::{
    outcome::describe_roll_back,
    state::{AppliedCheckpoint, State, Transaction},
};
use crate::{
    base::{error::Result, note::Note},
    changes::{PathChange, Purpose, Step},
    history::{PreviousCall, RollbackPlan},
};

impl Transaction {
    /// Whether the checkpoint is on disk, so that [`Self::roll_back`] has to use the disk.
    pub fn is_applied(&self) -> bool {
        matches!(self.status().state, State::Applied(_))
    }

    /// Takes back all that the checkpoint did. If anything had reached the disk, it returns a note
    /// that says what was put back. The only error is an uncertain outcome.
    pub fn roll_back(&self) -> Result<Option<Note>> {
        let state = std::mem::replace(&mut self.status().state, State::RolledBack);
        let had_staged_edits = self
            .top_overlay()
            .is_some_and(|overlay| !overlay.changes().is_empty());
        if let State::Applied(applied) = state {
            return self.roll_back_applied(*applied);
        }
        if had_staged_edits {
            self.note_rolled_back();
        }
        Ok(None)
    }

    /// Takes back the steps of `applied`. It returns the same as [`Self::roll_back`].
    pub(super) fn roll_back_applied(&self, applied: AppliedCheckpoint) -> Result<Option<Note>> {
        let had_commands = applied
            .steps
            .iter()
            .any(|step| step.purpose == Purpose::Command && !step.is_empty());
        if applied.steps.iter().any(|step| !step.is_empty()) {
            self.note_rolled_back();
        }
        let plan = RollbackPlan::of(applied.steps);
        let rolled_back = plan.carry_out(self.history(), applied.pending.as_ref(), Vec::new());
        let restored = &rolled_back.restored;
        self.note_own_changes(&restored.paths);
        self.files.notes.add_all(rolled_back.notes);

        // What `verify` did to other files has become an ordinary step of the request.
        if let Some((step, recorded)) = rolled_back.verify_changes {
            if let Err(error) = recorded {
                self.recorder.set_unrecorded(&error);
            }
            self.add_committed_step(step);
        }
        self.list_not_restored(
            rolled_back.not_put_back,
            &applied.account.edited,
            restored.began,
        );
        if let Some(uncertain) = rolled_back.uncertain {
            return Err(uncertain);
        }
        // The program knows its own edits, so they are worth a note only if it can offer `redo`.
        if !had_commands && rolled_back.id.is_none() {
            return Ok(None);
        }
        Ok(describe_roll_back(
            restored,
            rolled_back.id,
            &self.recorder.about,
            &self.files.workspace,
        ))
    }

    /// Tells a later `undo()` without arguments that this request was rolled back, unless the
    /// request has changes that stand. That undo must not take back an older request instead.
    fn note_rolled_back(&self) {
        let mut progress = self.recorder.progress();
        progress.outcome.get_or_insert(PreviousCall::RolledBack);
    }

    /// Lists in the reports the `changes` that a roll-back at `time` left on disk. Those to the
    /// `edited` files are listed as saved, and the others as the changes of a command.
    fn list_not_restored(&self, changes: Vec<PathChange>, edited: &BTreeSet<PathBuf>, time: i64) {
        let (by_edits, by_commands): (Vec<_>, Vec<_>) = changes
            .into_iter()
            .partition(|change| edited.contains(&change.path));
        for edit in &by_edits {
            self.list_as_saved(edit);
        }
        self.log_step(&Step::new(Purpose::Command, time, by_commands));
    }
}
