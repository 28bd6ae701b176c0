//! This file has the checks that an undo or a redo must pass once it has been planned. They change
//! nothing on disk, so a refusal leaves everything as it was.

use std::path::Path;

use super::{
    request::{MAX_NAMED, UndoRequest},
    work::Work,
};
use crate::{
    base::{
        error::{Code, Failure, Result, fail},
        text,
    },
    changes::{Area, Step},
    git::{checkouts, kinds},
    history::{
        commit::Commit,
        handle::History,
        plan::{Plan, Reason},
    },
    journal::held_by_checkpoint,
    workspace::guard::denial::Access,
};

/// For how many files a conflict's message quotes the lines.
const MAX_QUOTED_FILES: usize = 3;

impl History {
    /// Refuses a plan that would lose someone's work, or that cannot be carried out whole.
    pub(super) fn check_plan(
        &self,
        plan: &mut Plan,
        work: &Work,
        request: &UndoRequest<'_>,
    ) -> Result<()> {
        if let Some((path, error)) = plan.unreadable.pop() {
            let name = self.workspace.name(&path);
            return Err(Failure::io(format!("read {name}"), error));
        }
        self.expect_changeable(work, request)?;
        let verb = request.direction.verb();
        if !plan.conflicts.is_empty() || !plan.state_conflicts.is_empty() {
            return Err(Code::Conflict.because(self.describe_conflicts(plan, verb)));
        }
        if !plan.lost.is_empty() && !request.force {
            let names = self.workspace.names(&plan.lost);
            fail!(
                Conflict,
                "what {names} held was not kept, so nothing was restored. \
                 `supernova {verb} --force` restores the rest"
            );
        }
        if !request.force {
            expect_no_branch_in_use(&plan.step)?;
        }
        Ok(())
    }

    /// Fails if a checkpoint holds one of the paths, or if a program asks for a guarded one.
    fn expect_changeable(&self, work: &Work, request: &UndoRequest<'_>) -> Result<()> {
        let workspace = &self.workspace;
        let held = self
            .journal
            .files_held_by_checkpoints(None)
            .map_err(|error| Failure::io("read the journal", error))?;
        for path in work.steps.iter().flat_map(Step::changed_paths) {
            if request.selection.asker.is_some() {
                workspace.refuse(workspace.guarded.denial(path, Access::Change))?;
            }
            if held.contains_key(path) {
                return Err(held_by_checkpoint(&workspace.name(path)));
            }
        }
        Ok(())
    }

    /// Returns the message that names a plan's conflicts, and quotes the lines of the first few.
    fn describe_conflicts(&self, plan: &Plan, verb: &str) -> String {
        let mut names = Vec::new();
        for conflict in &plan.conflicts {
            names.push(text::printable(&self.workspace.name(&conflict.path)).into_owned());
        }
        names.extend(plan.state_conflicts.iter().cloned());
        let all_are = |reason: Reason| {
            plan.state_conflicts.is_empty() && plan.conflicts.iter().all(|it| it.reason == reason)
        };
        let how = if all_are(Reason::Interleaved) {
            "was also changed by someone else between the request's own changes"
        } else if all_are(Reason::Blocked) {
            "has something else in its way"
        } else {
            "changed since"
        };
        let mut message = format!(
            "{} {how}, so nothing was restored. \
             `supernova {verb} --force` restores it all the same, and keeps what it displaces",
            text::some_of(&names, MAX_NAMED)
        );
        for (conflict, name) in plan.conflicts.iter().zip(&names).take(MAX_QUOTED_FILES) {
            if let Reason::Changed(lines) = &conflict.reason
                && !lines.is_empty()
                && self.workspace.may_read(&conflict.path)
            {
                message += &format!("\n{name}:{lines}");
            }
        }
        message
    }

    /// Refuses a commit that displaces more than fits in the journal. Packages can be installed
    /// again, so they need not fit. Returns whether they do.
    pub(super) fn check_room(&self, commit: &Commit<'_>) -> Result<bool> {
        let mut package_bytes = 0;
        let mut others = Vec::new();
        for change in &commit.step.paths {
            let bytes = commit.displaced_bytes(change);
            if change.class.area == Area::Packages {
                package_bytes += bytes;
            } else {
                others.push((bytes, &change.path));
            }
        }
        let other_bytes: u64 = others.iter().map(|(bytes, _)| bytes).sum();
        let room = self.journal.room();
        if other_bytes > room
            && let Some((_, largest)) = others.iter().max_by_key(|(bytes, _)| *bytes)
        {
            fail!(
                TooLarge,
                "what it would displace must be kept first, and does not fit in {}. \
                 Raise that, or move the large files away: the largest is {}",
                self.journal.limit(),
                self.workspace.name(largest)
            );
        }
        Ok(other_bytes + package_bytes <= room)
    }
}

/// Fails if `step` deletes a branch that someone has checked out since.
fn expect_no_branch_in_use(step: &Step) -> Result<()> {
    let is_replaced = |file: &Path| step.changed_paths().any(|path| path == file);
    let found = checkouts::deleted_in_use(&step.states, is_replaced);
    if let Some(branch) = found.map_err(|error| Failure::io("read git's HEAD", error))? {
        fail!(
            Conflict,
            "it would delete {}, which has been checked out since, so nothing was restored. \
             Switch to another branch first",
            kinds::label(branch)
        );
    }
    Ok(())
}
