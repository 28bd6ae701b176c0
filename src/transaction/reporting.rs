//! Passes a transaction's changes on to everything that has to know of them.
//!
//! A change is logged twice: for the report of its program, and for the report of the whole
//! request. The workspace hears of it too, so that it does not take the program's own change for
//! someone else's.

use super::{jobs::JobReport, state::Transaction};
use crate::{
    base::note::Note,
    changes::{Area, PathChange, Step},
    history::PreviousCall,
    workspace::disk::node::Node,
};

impl Transaction {
    /// Adds to this program's report what jobs have changed since the last report. `may_scan` says
    /// whether a running job is worth a scan of the workspace, if that is how it is tracked.
    pub fn report_jobs(&self, may_scan: bool) {
        let jobs = &self.recorder.manager.jobs;
        for report in jobs.take_reports(self.history(), may_scan) {
            self.add_job_report(report);
        }
    }

    fn add_job_report(&self, job: JobReport) {
        self.files.notes.add_all(job.notes);
        // As after any roll-back, an `undo()` must not then take an older request by mistake.
        let mut progress = self.recorder.progress();
        if job.is_put_back && !progress.has_changes {
            progress.outcome = Some(PreviousCall::RolledBack);
        }
        drop(progress);
        if job.changes.is_empty() {
            return;
        }
        if job.request_id == self.recorder.id {
            self.recorder.progress().has_changes = true;
        } else {
            // Undoing this request would not take these changes back, so the report names theirs.
            self.files.notes.add(Note::info(format!(
                "the changes include those of {}, which belong to request {}",
                job.name, job.request_id
            )));
        }
        self.recorder.log.add_from_jobs(job.changes.clone());
        self.log.add_from_jobs(job.changes);
    }

    /// Makes a step whose changes stand part of the request, and of the program's report.
    pub(super) fn add_committed_step(&self, mut step: Step) {
        let journal = &self.history().journal;
        step.paths
            .retain(|change| journal.is_part_of_history(change));
        // The logs last as long as the request, and must not hold every file's bytes that long.
        for change in &mut step.paths {
            for node in change.before.iter_mut().chain(&mut change.after) {
                node.forget_memory();
            }
        }
        self.log.add(&step);
        self.recorder.add(&step);
    }

    /// Adds a step to the reports alone. It does not count as a step of the request's record.
    pub(super) fn log_step(&self, step: &Step) {
        self.log.add(step);
        self.recorder.log.add(step);
    }

    /// Lists the file of `edit` in the reports as saved. Folders and scratch files are not listed.
    pub(super) fn list_as_saved(&self, edit: &PathChange) {
        if !edit.is_of_file() {
            return;
        }
        self.files.note_saved(&edit.path, &edit.after);
        if self.files.workspace.is_scratch(&edit.path) {
            return;
        }
        let kind_only = |node: &Option<Node>| node.as_ref().map(|node| Node::of_kind(node.kind));
        let before = kind_only(&edit.before);
        let after = kind_only(&edit.after);
        let listed = PathChange::new(edit.path.clone(), before, after).of_class(edit.class);
        self.log.add_saved(&listed);
        self.recorder.log.add_saved(&listed);
    }

    /// Notes that supernova itself has made `changes` on disk. Unlike a change by someone else,
    /// these do not make the program's earlier reads of the files stale.
    pub(super) fn note_own_changes(&self, changes: &[PathChange]) {
        for change in changes.iter().filter(|change| change.is_of_file()) {
            self.files
                .note_own_change(&change.path, &change.before, &change.after);
        }
        self.remember_changed(changes);
    }

    /// Remembers the source files among `changes`, so that a later check of the code looks at them.
    pub(super) fn remember_changed(&self, changes: &[PathChange]) {
        let workspace = &self.files.workspace;
        for change in changes {
            if change.is_of_file() && change.class.area == Area::Source {
                workspace.remember_changed(&change.path, change.after.is_some());
            }
        }
    }
}
