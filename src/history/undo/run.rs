//! This file runs an undo or a redo from start to end: it takes the locks, plans the way back,
//! commits that in a new record, and describes the result.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use super::{
    request::{UndoRequest, Undone},
    work::Work,
};
use crate::{
    base::{
        error::{Code, Failure, Result, fail},
        log::OrLog,
        note::Note,
        text,
    },
    changes::{Area, NetEffect, PathChange},
    history::{
        catalog::Catalog,
        commit::{Commit, Committed},
        handle::History,
        listing, notices,
        place::{FailurePolicy, Placed},
        plan::{LaterChanges, Plan},
        recording::has_roll_back_step,
        selection::Selection,
        sources::Sources,
        summary::PastRequest,
    },
    journal::{About, Direction, Outcome, RecordState, Remaining, UndoInfo, clock},
    workspace::disk::{lock, retry::cleanup_deadline},
};

/// How long an undo waits for a request that may be just about to end.
const WAIT_FOR_REQUEST: Duration = Duration::from_secs(1);
/// How often it looks whether that request has ended.
const REQUEST_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How often it tries to take the lock that another undo holds.
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(5);

impl History {
    /// Takes back some requests, or some undos. Either all that is asked for is done, or nothing.
    pub fn undo(&self, request: &UndoRequest<'_>) -> Result<Undone> {
        self.workspace.expect_present()?;
        let _history_lock = self.lock_history()?;
        let work = self.find_work(request)?;
        let subject = match &work.requests[..] {
            [only] => only.id.clone(),
            several => text::count(several.len(), "request"),
        };
        let verb = request.direction.verb();
        self.reverse(work, request)
            .map_err(|failure| failure.prefixed(format!("cannot {verb} {subject}")))
    }

    /// Takes the lock that lets only one undo or redo run at a time, waiting a little if need be.
    fn lock_history(&self) -> Result<Vec<File>> {
        let deadline = cleanup_deadline();
        loop {
            let attempt = self.journal.try_lock_history();
            match attempt.map_err(|error| Failure::io("lock the journal", error))? {
                Some(lock) => return Ok(lock),
                None if deadline.is_due() => fail!(
                    Conflict,
                    "another undo is at work. Try again when it has ended"
                ),
                None => thread::sleep(LOCK_POLL_INTERVAL),
            }
        }
    }

    /// Finds the steps to take back. If their request is still running, this waits a little.
    fn find_work(&self, request: &UndoRequest<'_>) -> Result<Work> {
        let started = Instant::now();
        loop {
            let catalog = Catalog::of(self)?;
            let found = match request.direction {
                Direction::Undo => self.work_to_undo(&catalog, request),
                Direction::Redo => self.work_to_redo(&catalog, &request.selection),
            };
            match found {
                Err(failure) if failure.code == Code::Unavailable => {
                    if started.elapsed() >= WAIT_FOR_REQUEST {
                        return Err(failure.coded(Code::Conflict));
                    }
                    thread::sleep(REQUEST_POLL_INTERVAL);
                }
                found => return found,
            }
        }
    }

    /// Plans how to take `work` back, checks the plan, and commits it unless this is a dry run.
    fn reverse(&self, mut work: Work, request: &UndoRequest<'_>) -> Result<Undone> {
        let workspace = &self.workspace;
        // Steps are ordered by their times, so the new one must be later than those that it takes
        // back, even if the system's clock has been set back since.
        let changes = work.steps.iter().flat_map(|step| &step.paths);
        clock::stay_after(changes.map(|change| change.ended).max().unwrap_or(0));

        let effect = NetEffect::of(&work.steps);
        let paths = effect.paths.keys().map(PathBuf::as_path);
        let _file_locks = lock::acquire(&workspace.root, paths, &cleanup_deadline())?;
        let mut plan = plan_way_back(&work, &effect, request);
        self.check_plan(&mut plan, &work, request)?;

        let mut notes = self.notes_on_plan(&work, &effect, &plan, request);
        let mut left = listing::folded_names(workspace, &plan.left);
        left.extend(plan.lost.iter().map(|path| workspace.name(path)));
        let info = self.undo_info(&work, &plan, request);
        let mut commit = Commit::new(self, plan.step);
        commit.object_packs = plan.object_packs;
        commit.progress = request.progress;
        let keeps_packages = self.check_room(&commit)?;

        let step = if request.dry_run {
            commit.step
        } else {
            let selection = &request.selection;
            let committed = self.commit_in_new_record(commit, &info, keeps_packages, selection)?;
            notes.extend(self.notes_on_placing(committed.placed, selection));
            self.release_uncertain(&info)?;
            self.describe_again(&mut work.requests)?;
            committed.step
        };
        Ok(Undone {
            requests: work.requests,
            files: listing::folded_names(workspace, &step.paths),
            removed: listing::missing_names(workspace, &step.paths),
            git: listing::git_changes(workspace, &NetEffect::of([&step])),
            step,
            left,
            notes,
        })
    }

    /// Returns the notes on what the plan does not put back.
    fn notes_on_plan(
        &self,
        work: &Work,
        effect: &NetEffect,
        plan: &Plan,
        request: &UndoRequest<'_>,
    ) -> Vec<Note> {
        let hint = force_hint(work, request);
        let mut notes = notices::of_plan(&self.workspace, effect, plan, &hint);
        if !plan.lost.is_empty() {
            let names = self.workspace.names(&plan.lost);
            notes.push(Note::info(format!(
                "what {names} held was not kept, so it is left as it is"
            )));
        }
        if work.ran_untracked {
            notes.push(Note::info(
                "it also ran shell commands that were not tracked, and what they changed is left",
            ));
        }
        notes
    }

    /// Returns the notes on what went otherwise than planned.
    fn notes_on_placing(&self, mut placed: Placed, selection: &Selection) -> Vec<Note> {
        // It is no news that a folder above a selected path stays, as it may well hold other files.
        let folders = &mut placed.left_folders;
        folders.retain(|folder| selection.has_path(folder));
        notices::of_placing(&self.workspace, &placed.ownerless, folders)
    }

    /// Returns what the new record stores about which records it took back, and how far.
    fn undo_info(&self, work: &Work, plan: &Plan, request: &UndoRequest<'_>) -> UndoInfo {
        // Nothing is left to finish after a forced undo.
        let mut left = BTreeSet::new();
        if !request.force {
            left.extend(plan.left.iter().map(|change| &change.path));
        }
        let mut records = BTreeMap::new();
        for (id, part) in &work.records {
            let mut remaining = part.remaining;
            if part.paths.iter().any(|path| left.contains(path)) {
                remaining = remaining.max(Remaining::Left);
            }
            records.insert(id.clone(), remaining);
        }
        let stored_name = |path: &PathBuf| self.stored_name(path);
        UndoInfo {
            direction: request.direction,
            records,
            paths: request.selection.paths.iter().map(stored_name).collect(),
            left: left.into_iter().map(stored_name).collect(),
        }
    }

    /// Starts a record for the undo or the redo, makes the commit in it, and files it.
    fn commit_in_new_record(
        &self,
        mut commit: Commit<'_>,
        info: &UndoInfo,
        keeps_packages: bool,
        selection: &Selection,
    ) -> Result<Committed> {
        let cannot_keep = |error| Failure::io("keep what it would displace", error).coded(Code::Io);
        let id = clock::new_id();
        let about = About::new(info.direction.verb(), selection.server().cloned());
        let record = self.journal.start(&id, &about).map_err(cannot_keep)?;
        let should_keep =
            |change: &PathChange| keeps_packages || change.class.area != Area::Packages;
        let recorded = record
            .folder
            .set_undo_info(info)
            .and_then(|()| commit.record(&record.folder, should_keep, u64::MAX));
        let published = recorded
            .map_err(cannot_keep)
            .and_then(|()| commit.publish(FailurePolicy::Restore));
        // A record that cannot be filed now stays for recovery, which files it.
        self.journal.close(record, None).or_log("file an undo");
        published
    }

    /// Files the uncertain records that are now wholly undone as ordinary ones, so that they can be
    /// evicted like any other.
    fn release_uncertain(&self, info: &UndoInfo) -> Result<()> {
        let catalog = Catalog::of(self)?;
        for record in catalog.requests.iter().flat_map(|request| &request.records) {
            let is_undone = info.records.get(&record.id) == Some(&Remaining::Nothing);
            if record.state != RecordState::Uncertain || !is_undone {
                continue;
            }
            let outcome = if has_roll_back_step(&record.folder) {
                Outcome::RolledBack
            } else {
                Outcome::Kept
            };
            let time = clock::time_of(&record.id);
            self.journal
                .file_as(&record.id, &record.folder, outcome, time)
                .or_log("file an uncertain record");
        }
        Ok(())
    }

    /// Brings the descriptions of `requests` up to date, now that their states have changed.
    fn describe_again(&self, requests: &mut [PastRequest]) -> Result<()> {
        let catalog = Catalog::of(self)?;
        for past in requests {
            if let Ok(found) = catalog.find(&past.id, &self.workspace.root) {
                *past = self.describe(&catalog, found);
            }
        }
        Ok(())
    }
}

/// Plans how to take back `effect`, which is that of the steps of `work`.
fn plan_way_back(work: &Work, effect: &NetEffect, request: &UndoRequest<'_>) -> Plan {
    let later = if request.force {
        LaterChanges::Displace
    } else {
        LaterChanges::Merge
    };
    let sources = Sources::of(work.steps.iter().chain(&work.related));
    Plan::of(effect, &sources, request.direction.purpose(), later)
}

/// Returns the sentence that says how to put back the ignored files that are left.
fn force_hint(work: &Work, request: &UndoRequest<'_>) -> String {
    if request.force {
        return "They cannot be put back".into();
    }
    if request.direction == Direction::Redo {
        return "To have them too, undo again and use `supernova redo --force`".into();
    }
    let oldest = &work.requests[work.requests.len() - 1].id;
    let since = if work.requests.len() == 1 {
        ""
    } else {
        "--since "
    };
    format!("`supernova undo --force {since}{oldest}` puts back what is kept")
}
