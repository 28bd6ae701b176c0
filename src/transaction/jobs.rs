//! Looks after the records of jobs, which are commands that run in the background.
//!
//! A job can outlive its request, so it has a record of its own, which history counts as part of
//! that request. Each later report lists what the job has changed since the report before it. For
//! that, the job's unfinished step is read and compared with what has been reported so far.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use super::outcome::{
    answer_or_recover, describe_roll_back, move_to_new_checkpoint, notes_on_gaps, with_advice,
};
use crate::{
    base::{log::OrLog, note::Note, sync::lock},
    changes::{NetEffect, PathChange, Step},
    history::{History, RollbackPlan, Sources, listing},
    journal::{About, PendingCheckpoint, Record},
    report::Changes,
    tracking::{self, TrackRequest, Tracked},
    workspace::disk::node::{Content, Node},
};

/// If reading a job's changes took longer than this, they are read again only once the job's step
/// has grown.
const SLOW_POLL: Duration = Duration::from_millis(5);

/// The record of a job, with how much of its work has been reported.
pub struct JobRecord {
    /// The ID of the request that started the job.
    request_id: String,
    /// What the job's tracker was asked, which says where its step is.
    request: TrackRequest,
    progress: Mutex<Progress>,
}

/// The part of a [`JobRecord`] that changes while the job runs.
#[derive(Default)]
struct Progress {
    /// The record in the journal. It is `None` once the job has ended, or if there is no journal.
    record: Option<Record>,
    /// How messages name the job.
    name: String,
    /// The job's change to each path, as of the last report.
    reported_paths: HashMap<PathBuf, PathChange>,
    /// The phrases that described the job's changes to git, as of the last report.
    reported_git: Vec<String>,
    /// The length of the step's file at the last poll, if that poll was slow.
    slow_at_length: Option<u64>,
}

/// What a job has done since the last report.
pub struct JobReport {
    /// The ID of the request that started the job.
    pub request_id: String,
    /// How messages name the job.
    pub name: String,
    /// What the job has changed.
    pub changes: Changes,
    /// Warnings about the job, such as that a change was refused or cannot be undone.
    pub notes: Vec<Note>,
    /// Whether all that the job changed has been put back.
    pub is_put_back: bool,
}

/// The jobs of one server or run.
#[derive(Default)]
pub struct JobRecords {
    running: Mutex<Vec<Arc<JobRecord>>>,
    /// The final reports of the jobs that have ended, until a program takes them.
    ended: Mutex<Vec<JobReport>>,
}

impl JobRecord {
    /// Wraps the `record` of a job that the request `request_id` is about to start.
    pub(super) fn new(record: Option<Record>, request: TrackRequest, request_id: String) -> Self {
        Self {
            request_id,
            request,
            progress: Mutex::new(Progress {
                record,
                ..Progress::default()
            }),
        }
    }

    /// Sets how messages and history name the job. The name is known only once the job has an ID.
    pub fn set_name(&self, name: String) {
        let mut progress = lock(&self.progress);
        if let Some(record) = &progress.record {
            record.folder.set_about(&About {
                job: Some(name.clone()),
                ..record.folder.about()
            });
        }
        progress.name = name;
    }

    /// Returns what the running job has changed since the last report. Returns `None` if it has no
    /// step yet, or if finding out would cost too much. `may_scan` allows a scan of the workspace.
    fn poll(&self, history: &History, may_scan: bool) -> Option<JobReport> {
        let mut progress = lock(&self.progress);
        // Without a record, the job has just ended or is not in the journal.
        progress.record.as_ref()?;
        let file = self.request.step_file().ok()?;
        let length = file.path().metadata().ok()?.len();
        let is_scanned = file.scan_index().exists();
        let is_worth_reading = if is_scanned {
            may_scan
        } else {
            progress.slow_at_length != Some(length)
        };
        if !is_worth_reading {
            return None;
        }
        let started = Instant::now();
        let step =
            tracking::changes_so_far(&history.journal, &file).or_log("look at a job's changes")?;
        let report = self.report(&step, &mut progress, history);
        progress.slow_at_length = (started.elapsed() > SLOW_POLL).then_some(length);
        Some(report)
    }

    /// Returns the part of the job's `step` that has not been reported yet, and marks it reported.
    fn report(&self, step: &Step, progress: &mut Progress, history: &History) -> JobReport {
        let workspace = &history.workspace;
        let effect = NetEffect::of([step]);
        let paths = progress.take_unreported_paths(&effect);
        let git = progress.take_unreported_git(listing::git_changes(workspace, &effect));
        let listed = listing::paths(workspace, paths, Some(&Sources::of([step])));
        JobReport {
            request_id: self.request_id.clone(),
            name: progress.name.clone(),
            changes: Changes { git, ..listed },
            notes: Vec::new(),
            is_put_back: false,
        }
    }

    /// Takes back a job whose git left the work tree half changed, as is done for a command. Its
    /// step is then empty. Returns the notes on that, or `None` if the job's changes stand.
    fn put_back(
        &self,
        tracked: &mut Tracked,
        record: &Record,
        history: &History,
    ) -> Option<Vec<Note>> {
        let step = &mut tracked.step;
        // A job may have run for long. A scan would take what people did meanwhile for the job's,
        // and later work may build on what the job did.
        let is_safe = !step.scanned
            && tracked.loss.is_none()
            && tracked.unrecorded.is_none()
            && RollbackPlan::of(vec![step.clone()]).is_unhindered(history);
        if !is_safe {
            return None;
        }
        if step.is_empty() {
            return Some(Vec::new());
        }
        let about = About {
            job: None,
            ..record.folder.about()
        };
        let mut moved = step.clone();
        let start = || PendingCheckpoint::start(record, &about);
        let pending = move_to_new_checkpoint(&self.request, &mut moved, history, start)
            .or_log("take a refused job back")?;
        *step = Step::new(step.purpose, step.began, Vec::new());
        let done = RollbackPlan::of(vec![moved]).carry_out(history, Some(&pending), Vec::new());
        let mut notes = done.notes;
        notes.extend(done.uncertain.map(|failure| Note::warning(failure.message)));
        notes.extend(describe_roll_back(
            &done.restored,
            done.id,
            &about,
            &history.workspace,
        ));
        Some(notes)
    }
}

impl Progress {
    /// Returns how the paths have changed since the last report, given the job's whole `effect` so
    /// far. That effect then counts as reported.
    fn take_unreported_paths(&mut self, effect: &NetEffect) -> Vec<PathChange> {
        let mut last_report = std::mem::take(&mut self.reported_paths);
        let mut unreported = Vec::new();
        for change in effect.changes() {
            let before = match last_report.remove(&change.path) {
                Some(reported) => reported.after,
                None => change.before.clone(),
            };
            unreported.push(PathChange {
                before,
                ..change.clone()
            });
            // The job may change the file again, so its bytes will not stay where they are now.
            let after = change.after.clone().map(|node| Node {
                content: Content::Unknown,
                ..node
            });
            self.reported_paths
                .insert(change.path.clone(), PathChange { after, ..change });
        }
        // The remaining paths were reported as changed, and are now as they were before the job.
        unreported.extend(last_report.values().map(PathChange::inverse));
        unreported.retain(PathChange::changes_something);
        unreported
    }

    /// Returns those `phrases` about git that the last report lacked. All then count as reported.
    fn take_unreported_git(&mut self, mut phrases: Vec<String>) -> Vec<String> {
        let last_report = std::mem::replace(&mut self.reported_git, phrases.clone());
        phrases.retain(|phrase| !last_report.contains(phrase));
        phrases
    }
}

/// Returns the warnings that the tracker's answer calls for, given the job's final `report`.
fn final_notes(report: &JobReport, tracked: &Tracked) -> Vec<Note> {
    let name = &report.name;
    let mut notes = Vec::new();
    if let Some(refusal) = &tracked.refusal {
        let advised = if tracked.must_be_put_back && !report.is_put_back {
            let advice = format!(
                ". It stopped halfway, and undo(\"{}\") takes that back",
                report.request_id
            );
            refusal.clone().and(advice)
        } else {
            with_advice(refusal.clone())
        };
        notes.push(Note::info(format!("{name}: {advised}")));
    }
    if let Some(loss) = &tracked.loss {
        notes.push(Note::info(format!(
            "what {name} changed is not undoable: {loss}"
        )));
    }
    if let Some(failure) = &tracked.unrecorded {
        notes.push(Note::info(format!(
            "{name}: {failure}. The next call tries again to record its changes"
        )));
    }
    notes
}

impl JobRecords {
    /// Takes charge of the record of a job that is about to start.
    pub fn add(&self, job: JobRecord) -> Arc<JobRecord> {
        let job = Arc::new(job);
        lock(&self.running).push(job.clone());
        job
    }

    /// Files the record of a job that has ended, and holds its final report for the next program.
    /// `answer` is `None` if the job's tracker gave no answer.
    pub fn end(&self, job: &Arc<JobRecord>, answer: Option<Tracked>, history: &History) {
        let mut progress = lock(&job.progress);
        let mut tracked =
            answer_or_recover(answer, &job.request).unwrap_or_else(|reason| Tracked {
                loss: Some(reason),
                ..Tracked::nothing(&job.request)
            });
        let put_back = match &progress.record {
            Some(record) if tracked.must_be_put_back => job.put_back(&mut tracked, record, history),
            _ => None,
        };
        // The report comes first, because filing the record moves the contents whose lines it
        // counts.
        let mut report = job.report(&tracked.step, &mut progress, history);
        report.is_put_back = put_back.is_some();
        report.notes = final_notes(&report, &tracked);
        report.notes.extend(put_back.unwrap_or_default());
        report
            .notes
            .extend(notes_on_gaps(&tracked, &history.workspace));
        if let Some(record) = progress.record.take() {
            let journal = &history.journal;
            if !tracked.unseen.is_empty() {
                record.folder.set_untracked();
            }
            let is_filed = journal
                .close(record, tracked.loss.as_deref())
                .or_log("file a job's record");
            if is_filed == Some(true) || report.is_put_back {
                journal.trim().or_log("trim the journal");
            }
        }
        lock(&self.ended).push(report);
        lock(&self.running).retain(|other| !Arc::ptr_eq(other, job));
    }

    /// Whether [`Self::take_reports`] may have anything to say.
    pub fn may_have_reports(&self) -> bool {
        !lock(&self.running).is_empty() || !lock(&self.ended).is_empty()
    }

    /// Returns what jobs have done since this was last called. A running job that is tracked by a
    /// scan is included only with `may_scan`.
    pub fn take_reports(&self, history: &History, may_scan: bool) -> Vec<JobReport> {
        // The list is copied so that it is not locked while the disk is read.
        let running = lock(&self.running).clone();
        let mut reports: Vec<_> = running
            .iter()
            .filter_map(|job| job.poll(history, may_scan))
            .collect();
        reports.append(&mut lock(&self.ended));
        reports
    }
}
