//! Does a transaction's work before and after a shell command.
//!
//! The command runs in another process, whose tracker writes the command's step to the journal.
//! Beforehand, the transaction tells the tracker where that step goes and how much room it has.
//! Afterwards, it adds the step to the checkpoint or to the request, and deals with whatever the
//! tracker refused or could not keep.

use std::{io, sync::atomic::Ordering};

use super::{
    jobs::JobRecord,
    outcome::{answer_or_recover, move_to_new_checkpoint, notes_on_gaps, with_advice},
    state::{AppliedCheckpoint, State, Transaction},
};
use crate::{
    base::{
        error::{Code, Failure, Result, reason_of},
        limits::MAX_FILE_BYTES,
        log::OrLog,
        note::Note,
    },
    changes::{Purpose, Step},
    history::PreviousCall,
    journal::{About, RecordFolder, clock},
    tracking::{TrackRequest, Tracked},
    workspace::disk::node::Node,
};

/// What a transaction must know of a command.
pub struct CommandOptions {
    /// The whole command, as history shows it.
    pub text: String,
    /// Why the command runs.
    pub purpose: Purpose,
    /// Whether the command may make changes that cannot be undone.
    pub is_irreversible: bool,
}

impl Transaction {
    /// Records a command that is about to run, and returns the request for its tracker. In a
    /// checkpoint, [`Self::apply`] must have been called first.
    pub fn start_command(&self, command: &CommandOptions) -> Result<TrackRequest> {
        let status = self.status();
        status.expect_alive()?;
        if let State::Applied(applied) = &status.state {
            return Ok(self.track_request_in_checkpoint(command, applied));
        }
        let mut request = self.track_request(command, self.recorder.folder());
        request.already_kept = self.recorder.progress().account.already_kept();
        Ok(request)
    }

    /// Like [`Self::track_request`], for a command whose step belongs to the checkpoint `applied`.
    fn track_request_in_checkpoint(
        &self,
        command: &CommandOptions,
        applied: &AppliedCheckpoint,
    ) -> TrackRequest {
        let folder = match &applied.pending {
            Some(pending) => Ok(pending.folder.clone()),
            None => Err(io::ErrorKind::NotFound.into()),
        };
        let account = &applied.account;
        let mut request = self.track_request(command, folder);
        request.room = request.room.saturating_sub(account.needed_bytes);
        request.checkpoint = applied.id().map(Into::into);
        // Part of what `verify` does may outlast a roll-back, so its step must not depend on the
        // backups of the checkpoint's earlier steps.
        if command.purpose != Purpose::Verify {
            request.already_kept = account.already_kept();
        }
        request.edited.extend(account.edited.iter().map(Into::into));
        request
    }

    /// Starts the record of a job, and returns it with the request for the job's tracker.
    pub fn start_job(&self, command: &CommandOptions) -> (JobRecord, TrackRequest) {
        self.recorder.progress().outcome = Some(PreviousCall::Other);
        // A job's ID starts with that of its request, which is how history relates the two.
        let id = format!("{}-{}", self.recorder.id, clock::new_id());
        let about = About {
            // The job has no name yet. `JobRecord::set_name` replaces this.
            job: Some("job".into()),
            ..self.recorder.about.clone()
        };
        let record = self.history().journal.start(&id, &about);
        let folder = record
            .as_ref()
            .map(|record| record.folder.clone())
            .map_err(|error| io::Error::other(reason_of(error)));
        let request = TrackRequest {
            is_job: true,
            // The job has a record of its own, so what the request has kept does not count.
            room: self.recorder.limit(),
            ..self.track_request(command, folder)
        };
        let job = JobRecord::new(record.ok(), request.clone(), self.recorder.id.clone());
        (job, request)
    }

    /// Writes the text of `command` to `folder`, and returns a request to put its step there.
    ///
    /// If `folder` is an error, there is no journal. The command can then still run, since most
    /// commands change nothing, and its tracker decides what to refuse.
    fn track_request(
        &self,
        command: &CommandOptions,
        folder: io::Result<RecordFolder>,
    ) -> TrackRequest {
        let began = clock::now();
        if let Ok(folder) = &folder {
            folder.add_command(began, &command.text);
        }
        let edited = self
            .recorder
            .progress()
            .account
            .edited
            .iter()
            .map(Into::into)
            .collect();
        TrackRequest {
            journal: (*self.history().journal).clone(),
            folder: folder
                .map(|folder| folder.0.into())
                .map_err(|error| reason_of(&error)),
            purpose: command.purpose,
            began,
            room: self.recorder.room(),
            checkpoint: None,
            is_job: false,
            is_irreversible: command.is_irreversible,
            already_kept: Vec::new(),
            edited,
            caches: self.recorder.manager.caches.clone(),
        }
    }

    /// Accounts for what a command changed. `answer` is `None` if its tracker gave no answer.
    ///
    /// An error means that the command was refused some change, or that a checkpoint can no longer
    /// be sure to take the command back. Either aborts a checkpoint.
    pub fn end_command(&self, request: &TrackRequest, answer: Option<Tracked>) -> Result<()> {
        let mut tracked = answer_or_recover(answer, request)
            .unwrap_or_else(|reason| self.give_up_on_command(request, reason));
        self.report_gaps(&mut tracked);
        self.remember_changed(&tracked.step.paths);
        // Changes are ordered by their times, and these times came from the tracker's clock.
        let last_time = tracked.step.paths.iter().map(|change| change.ended).max();
        clock::stay_after(last_time.unwrap_or(0));

        let mut status = self.status();
        let refusal = if let State::Applied(applied) = &mut status.state {
            let refusal = self.add_command_to_checkpoint(tracked, applied);
            drop(status);
            refusal
        } else {
            drop(status);
            self.add_command_to_request(request, tracked)?
        };
        match refusal {
            Some(refusal) => Err(self.refuse_command(refusal)),
            None => Ok(()),
        }
    }

    /// Marks the request as not undoable, because for this `reason` nobody knows what a command
    /// changed. Returns an answer without changes, which aborts a checkpoint.
    fn give_up_on_command(&self, request: &TrackRequest, reason: String) -> Tracked {
        self.recorder.set_problem(reason.clone());
        let mut tracked = Tracked::nothing(request);
        if self.is_checkpoint() {
            tracked.refusal = Some(Code::Uncertain.because(reason));
        }
        tracked
    }

    /// Adds a command's step to the checkpoint `applied`. Returns why the checkpoint cannot go on,
    /// if the command was refused a change or one of its changes is not safely in the journal.
    fn add_command_to_checkpoint(
        &self,
        mut tracked: Tracked,
        applied: &mut AppliedCheckpoint,
    ) -> Option<Failure> {
        // The refused change must be taken back, but a roll-back spares what a `Verify` step did to
        // other files. So the step is relabelled as a `Preview`, all of which is taken back.
        if tracked.must_be_put_back && tracked.step.purpose == Purpose::Verify {
            tracked.step.purpose = Purpose::Preview;
        }
        applied.add(tracked.step);
        self.adopt_scratch(applied);
        let loss = tracked.loss.map(|loss| Code::Uncertain.because(loss));
        tracked.refusal.or(tracked.unrecorded).or(loss)
    }

    /// Adds the step of a command outside a checkpoint to the request, and returns the tracker's
    /// refusal if there is one. It fails only if a refused command could not be put back in full.
    fn add_command_to_request(
        &self,
        request: &TrackRequest,
        mut tracked: Tracked,
    ) -> Result<Option<Failure>> {
        if tracked.must_be_put_back && tracked.unrecorded.is_none() {
            self.put_back(request, &mut tracked.step)?;
        }
        if tracked.must_be_put_back && !tracked.step.is_empty() {
            self.files.notes.add(Note::warning(
                "the refused change was found only after the command had made it, and could not \
                 be put back",
            ));
        }
        // A watched command with an empty step has changed nothing, so it has lost nothing either.
        let may_have_changed = tracked.step.scanned || !tracked.step.is_empty();
        if may_have_changed && let Some(loss) = tracked.loss {
            self.recorder.set_problem(loss);
        } else if let Some(failure) = tracked.unrecorded {
            if request.folder.is_err() {
                self.recorder.set_problem(failure.message);
            } else {
                // The step is in the journal but unfinished, so recovery can still complete it.
                self.files.notes.add(Note::info(format!(
                    "{failure}. The next call tries again to record the command's changes"
                )));
            }
        }
        self.add_committed_step(tracked.step);
        Ok(tracked.refusal)
    }

    /// Returns the error for a command that was refused, with advice. It aborts a checkpoint.
    pub fn refuse_command(&self, refusal: Failure) -> Failure {
        if !self.is_checkpoint() {
            return with_advice(refusal);
        }
        let cure = match refusal.code {
            Code::TooLarge => {
                ". Raise maxJournalMb, or run the command outside a checkpoint with \
                 {irreversible:true}"
            }
            _ => "",
        };
        let reason = refusal.and(cure).prefixed("the checkpoint cannot go on");
        self.status().abort(reason)
    }

    /// Takes back a command whose refusal came too late, and empties its `step`. A scan finds a
    /// change only after it has been made, and git changes files one by one.
    ///
    /// The step is moved into a new checkpoint, which is then rolled back. That way a crash in
    /// between is recovered, and `redo` can give back what the command wrote. If the step cannot be
    /// moved, the command's changes stand and `step` is left as it is.
    fn put_back(&self, request: &TrackRequest, step: &mut Step) -> Result<()> {
        let mut moved_step = step.clone();
        let start = || self.recorder.start_checkpoint();
        let Some(pending) = move_to_new_checkpoint(request, &mut moved_step, self.history(), start)
            .or_log("take a refused command back")
        else {
            return Ok(());
        };
        *step = Step::new(step.purpose, step.began, Vec::new());
        let note = self.roll_back_applied(AppliedCheckpoint {
            steps: vec![moved_step],
            ..AppliedCheckpoint::new(Some(pending))
        })?;
        self.files.notes.add_all(note);
        Ok(())
    }

    /// Adds a note on each part of the workspace that tracking could not see.
    fn report_gaps(&self, tracked: &mut Tracked) {
        // Every scan leaves out the same folders, so they are named only the first time.
        let has_named_left_out = &self.recorder.manager.has_named_left_out;
        if !tracked.left_out.is_empty() && has_named_left_out.swap(true, Ordering::Relaxed) {
            tracked.left_out.clear();
        }
        if !tracked.unseen.is_empty() {
            self.recorder.set_untracked();
        }
        self.files
            .notes
            .add_all(notes_on_gaps(tracked, &self.files.workspace));
    }

    /// Updates the checkpoint's changes to scratch files with what those files hold now.
    ///
    /// Scratch is not tracked, but a command may well change a script that the checkpoint wrote
    /// there. A roll-back would take that for someone else's change, and not remove the script.
    fn adopt_scratch(&self, applied: &mut AppliedCheckpoint) {
        let is_small = |node: &Node| node.size <= MAX_FILE_BYTES as u64;
        for change in applied.steps.iter_mut().flat_map(|step| &mut step.paths) {
            if self.files.workspace.is_scratch(&change.path)
                && change.is_of_file()
                && let Ok(current) = Node::read(&change.path, is_small)
            {
                change.after = current;
            }
        }
    }
}
