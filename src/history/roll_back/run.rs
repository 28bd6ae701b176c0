//! This file carries out a roll-back: it plans the way back, keeps what that displaces, and
//! restores the files and refs.
//!
//! A roll-back may be interrupted at any point, and recovery then runs it again from the start. So
//! each part allows for what an earlier try may have left.

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
};

use super::steps::RollbackPlan;
use crate::{
    base::{
        error::{Failure, reason_of},
        log::OrLog,
        note::Note,
    },
    changes::{Area, NetEffect, PathChange, Purpose, Step},
    history::{
        commit::Commit,
        handle::History,
        leftovers::{Leftovers, RestoreOutcome},
        notices, place,
        plan::{LaterChanges, Plan},
        recording::has_roll_back_step,
        sources::Sources,
    },
    journal::{PendingCheckpoint, Progress},
    workspace::disk::{
        lock,
        node::Content,
        retry::{cleanup_deadline, retry_on_fd_shortage},
    },
};

/// The result of a roll-back.
pub struct RolledBack {
    /// The changes that the roll-back made.
    pub restored: Step,
    /// The ID by which `redo` can bring the checkpoint's changes back, if it can.
    pub id: Option<String>,
    /// What the checkpoint's `verify` command did to other files. That stays, as a step of the
    /// request. The second value is the result of recording that step.
    pub verify_changes: Option<(Step, io::Result<()>)>,
    /// The checkpoint's changes that were not put back.
    pub not_put_back: Vec<PathChange>,
    /// The notes that the report must include.
    pub notes: Vec<Note>,
    /// The error to report if not everything could be put back.
    pub uncertain: Option<Failure>,
}

impl RollbackPlan {
    /// Whether nothing that has happened since stands in the way of putting everything back.
    pub fn is_unhindered(&self, history: &History) -> bool {
        let mut plan = self.plan_way_back(history, None, &NetEffect::of(&self.steps), &[]);
        Leftovers::take_from(&mut plan).is_empty()
    }

    /// Rolls the checkpoint back. `pending` is `None` if the journal could not be written, and
    /// `temps` are the temporary files of an earlier try.
    pub fn carry_out(
        mut self,
        history: &History,
        pending: Option<&PendingCheckpoint>,
        temps: Vec<PathBuf>,
    ) -> RolledBack {
        let workspace = &history.workspace;
        tracing::debug!(steps = self.steps.len(), "rolling a checkpoint back");
        let has_stale_temps = match pending {
            Some(pending) => !remove_stale_temps(pending, &workspace.root, &temps),
            None => false,
        };
        let effect = NetEffect::of(&self.steps);
        // If the wait for the locks runs out, the roll-back goes on without them. The check just
        // before each rename still protects other people's changes.
        let paths = effect.paths.keys().map(PathBuf::as_path);
        let _lock = lock::acquire(&workspace.root, paths, &cleanup_deadline())
            .or_log("lock the files of a roll-back");
        let verify_changes = self.hand_over_side_effects(history, pending);

        let mut plan = self.plan_way_back(history, pending, &effect, &temps);
        let mut leftovers = Leftovers::take_from(&mut plan);
        let mut notes = notices::of_plan(workspace, &effect, &plan, &force_hint(pending));

        // The commit is used only to record the step. It is never published, because that would
        // stop at the first failure.
        let mut commit = Commit::new(history, plan.step.clone());
        let room = match pending {
            Some(_) => history.journal.room(),
            None => 0,
        };
        let unkept = self.fit_in(room, &mut commit, &mut leftovers);
        let recorded = match pending {
            Some(pending) => record_roll_back(&mut commit, pending, &unkept),
            None => Ok(()),
        };
        let mut outcome = if let Err(error) = &recorded
            && self.displaces_only_copy(&commit)
        {
            postpone(&mut commit.step, leftovers, error)
        } else {
            plan.step = commit.step.clone();
            let record_id = pending.map_or(&commit.record_id, |pending| &pending.id);
            history.restore_best_effort(&plan, leftovers, record_id)
        };
        // The temporary files of an earlier try stay for as long as another try may need them.
        if !outcome.leftovers.may_be_retried() {
            outcome.has_temps_left |= has_stale_temps || !place::remove_temps(&temps);
        }
        notes.extend(notices::of_placing(
            workspace,
            &outcome.ownerless,
            &outcome.left_folders,
        ));

        let mut step = commit.step;
        let leftover_paths = outcome.leftovers.paths();
        step.paths
            .retain(|change| !leftover_paths.contains(&change.path));
        let not_put_back = changes_not_put_back(&effect, &plan, &outcome.leftovers);
        let (id, uncertain) = match self.close_checkpoint(history, pending, &outcome, &plan.left) {
            // A redo needs the roll-back's own step.
            Ok(id) if recorded.is_ok() => (id, None),
            Ok(_) => (None, None),
            Err(failure) => (None, Some(failure)),
        };
        RolledBack {
            restored: step,
            id,
            verify_changes,
            not_put_back,
            notes,
            uncertain,
        }
    }

    /// A roll-back does not take back what the checkpoint's `verify` command did to other files.
    /// This records those changes as a step of the request, because the checkpoint's own steps are
    /// about to leave its record. Returns that step, and the result of recording it.
    fn hand_over_side_effects(
        &mut self,
        history: &History,
        pending: Option<&PendingCheckpoint>,
    ) -> Option<(Step, io::Result<()>)> {
        let mut step = self.side_effects.take()?;
        let recorded = match pending {
            Some(pending) => self.record_in_request(history, pending, &mut step),
            None => Err(io::ErrorKind::NotFound.into()),
        };
        Some((step, recorded))
    }

    fn record_in_request(
        &self,
        history: &History,
        pending: &PendingCheckpoint,
        step: &mut Step,
    ) -> io::Result<()> {
        let request = pending.request();
        // An earlier try may have copied the step, or begun to. Its copy has the same time.
        let files = request.step_files()?;
        let earlier_copy = files
            .iter()
            .find(|file| file.began == step.began && file.folder == request.0);
        if let Some(earlier_copy) = earlier_copy {
            if earlier_copy.is_done() {
                return Ok(());
            }
            earlier_copy.remove()?;
        }
        // If `verify` moved a file over one that the checkpoint changed, its bytes exist only
        // there, because a move makes no backup. The roll-back will overwrite them, so `before` is
        // pointed at them now, for `copy_step` to copy.
        let surviving = step.surviving_files();
        let sources = Sources::of(&self.steps);
        for change in &mut step.paths {
            if let Some(before) = &mut change.before
                && !before.is_kept()
                && let Some(version) = before.version()
                && !surviving.contains(&version)
                && !matches!(before.content, Content::Shared(_))
                && let Some(found) = sources.find(&change.path, before)
            {
                *before = found;
            }
        }
        history.copy_step(step, &request)
    }

    /// Plans how to take back `effect`, which is that of the checkpoint's steps.
    fn plan_way_back(
        &self,
        history: &History,
        pending: Option<&PendingCheckpoint>,
        effect: &NetEffect,
        temps: &[PathBuf],
    ) -> Plan {
        // The recorded steps include those of earlier tries. What such a try displaced may be the
        // only copy of a file that was being moved.
        let mut recorded_steps = Vec::new();
        if let Some(pending) = pending {
            let read = pending.folder.done_steps(&history.workspace.root);
            recorded_steps = read.or_log("read a checkpoint's steps").unwrap_or_default();
        }
        let sources =
            Sources::of(self.steps.iter().chain(&recorded_steps)).with_temps(temps.to_vec());
        // A scanned step may include other people's changes, so nothing is merged.
        let later = if self.steps.iter().any(|step| step.scanned) {
            LaterChanges::LeaveIgnored
        } else {
            LaterChanges::Merge
        };
        Plan::of(effect, &sources, Purpose::RollBack, later)
    }

    /// Fits what the commit displaces into `room` bytes of the journal.
    ///
    /// A file that does not fit, and may be the only copy of its content, is taken out of the
    /// commit and added to `leftovers`. Any other file that does not fit is put back without being
    /// kept, and those files are returned.
    fn fit_in(
        &self,
        mut room: u64,
        commit: &mut Commit<'_>,
        leftovers: &mut Leftovers,
    ) -> HashSet<PathBuf> {
        let mut by_priority = Vec::new();
        for change in &commit.step.paths {
            let is_replaceable =
                self.only_edited.contains(&change.path) || change.class.area == Area::Packages;
            by_priority.push((is_replaceable, commit.displaced_bytes(change), &change.path));
        }
        // Files that cannot be made again get the room first, and small files before large ones.
        by_priority.sort();
        let mut unkept = HashSet::new();
        for (is_replaceable, bytes, path) in by_priority {
            if bytes <= room {
                room -= bytes;
            } else if is_replaceable {
                unkept.insert(path.clone());
            } else {
                leftovers.too_large.push(path.clone());
            }
        }
        let too_large: HashSet<_> = leftovers.too_large.iter().collect();
        let paths = &mut commit.step.paths;
        paths.retain(|change| !too_large.contains(&change.path));
        unkept
    }

    /// Whether the commit displaces content that did not come from the program's own edits.
    fn displaces_only_copy(&self, commit: &Commit<'_>) -> bool {
        commit.step.paths.iter().any(|change| {
            commit.displaced_bytes(change) > 0 && !self.only_edited.contains(&change.path)
        })
    }
}

/// Removes the temporary files that the checkpoint's failed commits left, and returns whether all
/// are gone. Such a file could be in the way, in a folder that is to become a file again.
///
/// `earlier_temps` are spared if an earlier try at the roll-back had begun, since one of them may
/// then be the only name of a moved file.
fn remove_stale_temps(pending: &PendingCheckpoint, root: &Path, earlier_temps: &[PathBuf]) -> bool {
    let files = pending.folder.step_files();
    let mut failed_steps = Vec::new();
    for file in files
        .or_log("list a checkpoint's steps")
        .unwrap_or_default()
    {
        if file.progress == Progress::Withdrawn
            && let Some(recorded) = file.read(root).or_log("read a withdrawn step")
        {
            failed_steps.push(recorded.step);
        }
    }
    let paths = failed_steps.iter().flat_map(Step::changed_paths);
    let mut stale_temps = place::find_temps(paths, &pending.id, root);
    if has_roll_back_step(&pending.folder) {
        stale_temps.retain(|temp| !earlier_temps.contains(temp));
    }
    place::remove_temps(&stale_temps)
}

/// Returns the sentence that says how to put back the ignored files that the roll-back leaves.
fn force_hint(pending: Option<&PendingCheckpoint>) -> String {
    match pending {
        Some(pending) => format!(
            "`supernova undo --force {}` puts back what is kept",
            pending.id
        ),
        None => String::new(),
    }
}

/// Writes the roll-back's step to the journal, with all that it displaces apart from `unkept`.
fn record_roll_back(
    commit: &mut Commit<'_>,
    pending: &PendingCheckpoint,
    unkept: &HashSet<PathBuf>,
) -> io::Result<()> {
    if commit.step.is_empty() {
        return Ok(());
    }
    let should_keep = |change: &PathChange| {
        !unkept.contains(&change.path) && change.before.as_ref().is_some_and(|now| now.size > 0)
    };
    retry_on_fd_shortage(&cleanup_deadline(), || {
        commit.record(&pending.folder, should_keep, u64::MAX)
    })?;
    commit.mark_as_done()
}

/// Gives up on a roll-back whose `step` could not be recorded. The step is emptied, and its paths
/// become leftovers that the next start tries again.
fn postpone(step: &mut Step, mut leftovers: Leftovers, error: &io::Error) -> RestoreOutcome {
    let reason = format!(
        "what it would displace cannot be kept first: {}",
        reason_of(error)
    );
    for change in step.paths.drain(..) {
        leftovers.failed.push((change.path, reason.clone()));
    }
    step.states.clear();
    RestoreOutcome {
        leftovers,
        ..RestoreOutcome::default()
    }
}

/// Returns the checkpoint's changes that still stand, because the plan left their paths or because
/// those could not be put back.
fn changes_not_put_back(effect: &NetEffect, plan: &Plan, leftovers: &Leftovers) -> Vec<PathChange> {
    let mut paths = leftovers.paths();
    paths.extend(plan.left.iter().map(|change| &change.path));
    effect
        .changes()
        .filter(|change| paths.contains(&change.path))
        .collect()
}
