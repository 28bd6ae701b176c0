//! Looks after the record of one request, by which all that the request changes is undone together.
//!
//! The record is a folder in the journal. It is created at the request's first change, gains a step
//! for each commit or command, and is filed among the finished records when the request ends.

use std::{
    io,
    sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock},
};

use super::{account::Account, log::ChangeLog, manager::TransactionManager};
use crate::{
    base::{log::OrLog, note::Note, sync::lock},
    changes::{PathChange, Purpose, Step},
    history::PreviousCall,
    journal::{About, PendingCheckpoint, Record, RecordFolder, clock},
    workspace::disk::node::{Content, Node},
};

/// How many bytes of the contents that edits write are kept, edit by edit, for diffs and merges.
/// Past that, only the last content of each file is kept, when the request ends.
const MAX_LATER_BYTES: u64 = 16 << 20;
/// How many bytes of those last contents are kept.
const MAX_CLOSING_BYTES: u64 = 64 << 20;

/// Records one request. All the request's programs share one recorder.
pub struct Recorder {
    /// What all requests share.
    pub manager: Arc<TransactionManager>,
    /// The request's ID, which also encodes when the request began.
    pub id: String,
    /// Who made the request. Masking its summary takes time, and most requests need no record.
    pub(super) about: LazyLock<About, Box<dyn FnOnce() -> About + Send>>,
    /// What all the request's programs have changed.
    pub log: ChangeLog,
    /// How many bytes the request may keep. This can depend on the free disk space, so it is found
    /// out on first use.
    limit: OnceLock<u64>,
    progress: Mutex<Progress>,
}

/// What the request has done so far.
#[derive(Default)]
pub(super) struct Progress {
    /// The record in the journal. It is made on first use, since most requests change nothing.
    record: Option<Record>,
    /// The room that the request's committed steps take.
    pub account: Account,
    /// Why the request cannot be undone as a whole, if it cannot.
    problem: Option<String>,
    /// Whether the request, or one of its jobs, has made a change that stands.
    pub has_changes: bool,
    /// What a later `undo()` without arguments is told about this request. It is `None` until the
    /// request has changed something, started a job or rolled something back.
    pub outcome: Option<PreviousCall>,
    /// Whether the request has run a command whose changes were not all tracked.
    pub ran_untracked: bool,
}

impl Recorder {
    /// Begins a request. Nothing is written until it changes something.
    pub fn new(
        manager: Arc<TransactionManager>,
        about: impl FnOnce() -> About + Send + 'static,
    ) -> Self {
        Self {
            manager,
            id: clock::new_id(),
            about: LazyLock::new(Box::new(about)),
            log: ChangeLog::default(),
            limit: OnceLock::new(),
            progress: Mutex::default(),
        }
    }

    /// Locks the request's progress. Most other methods take this lock too, so the guard must be
    /// dropped before they are called.
    pub(super) fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.progress)
    }

    /// Runs `act` on the request's record, which is created first if need be.
    fn with_record<T>(&self, act: impl FnOnce(&Record) -> io::Result<T>) -> io::Result<T> {
        match &mut self.progress().record {
            Some(record) => act(record),
            empty_slot => act(empty_slot.insert(self.start_record()?)),
        }
    }

    fn start_record(&self) -> io::Result<Record> {
        self.manager.history.journal.start(&self.id, &self.about)
    }

    /// Returns the folder of the request's record, and creates the record if need be.
    pub(super) fn folder(&self) -> io::Result<RecordFolder> {
        self.with_record(|record| Ok(record.folder.clone()))
    }

    /// Starts a checkpoint in the request's record, with the marker that says it is not committed.
    pub(super) fn start_checkpoint(&self) -> io::Result<PendingCheckpoint> {
        self.with_record(|record| PendingCheckpoint::start(record, &self.about))
    }

    /// Returns how many bytes of earlier contents the request may keep in all.
    pub(super) fn limit(&self) -> u64 {
        *self
            .limit
            .get_or_init(|| self.manager.history.journal.room())
    }

    /// Returns how many more bytes of earlier contents may be kept.
    pub(super) fn room(&self) -> u64 {
        self.limit()
            .saturating_sub(self.progress().account.needed_bytes)
    }

    /// Returns how many more bytes of later contents are worth keeping.
    pub(super) fn later_room(&self) -> u64 {
        let later_limit = MAX_LATER_BYTES.min(self.limit() / 4);
        later_limit.saturating_sub(self.progress().account.later_bytes)
    }

    /// Logs and counts a step whose changes stand.
    pub(super) fn add(&self, step: &Step) {
        self.log.add(step);
        let mut progress = self.progress();
        progress.account.add(step);
        if self.manager.history.journal.belongs_in_history(step) {
            progress.has_changes = true;
            progress.outcome = Some(PreviousCall::Other);
        }
    }

    /// Records why the request cannot be undone as a whole. Only the first reason is kept.
    pub(super) fn set_problem(&self, reason: String) {
        let mut progress = self.progress();
        if progress.problem.is_some() {
            return;
        }
        // The reason is written at once, so that it outlasts a kill.
        if let Some(record) = &progress.record {
            record.folder.set_problem(&reason);
        }
        progress.problem = Some(reason);
        progress.has_changes = true;
    }

    /// Records that a change was made although `error` kept it out of the journal.
    pub(super) fn set_unrecorded(&self, error: &io::Error) {
        self.set_problem(format!("the journal cannot be written ({error})"));
    }

    /// Records that the request has run a command that is not tracked. This uses the disk.
    pub fn set_untracked(&self) {
        let history = &self.manager.history;
        let was_untracked = std::mem::replace(&mut self.progress().ran_untracked, true);
        if !was_untracked && !history.workspace.read_only {
            let server = self.about.server.as_deref();
            let marked = history.journal.mark_untracked(&self.id, server);
            marked.or_log("mark an untracked request");
        }
    }

    /// Returns the request's ID, if it has changed anything.
    pub fn id_if_changed(&self) -> Option<String> {
        self.progress().has_changes.then(|| self.id.clone())
    }

    /// Whether [`Self::finish`] has to use the disk.
    pub fn has_record(&self) -> bool {
        let progress = self.progress();
        progress.record.is_some() || progress.problem.is_some()
    }

    /// Ends the request, and files its record. Returns a note if the request cannot be undone.
    pub fn finish(&self, is_cancelled: bool) -> Option<Note> {
        let closing_room = self.closing_room();
        let mut progress = self.progress();
        if let Some(outcome) = progress.outcome {
            *lock(&self.manager.previous) = outcome;
        }
        let mut record = progress.record.take();
        // Even a request of which nothing could be recorded needs a record. Otherwise an undo that
        // is meant for it would take back the request before it.
        if record.is_none() && progress.problem.is_some() {
            record = self.start_record().ok();
        }
        if let Some(record) = record {
            if progress.ran_untracked {
                record.folder.set_untracked();
            }
            if is_cancelled {
                record.folder.set_cancelled();
            }
            self.keep_last_contents(&progress.account, &record.folder, closing_room)
                .or_log("keep the last contents");
            self.file_record(record, &progress);
        }
        let problem = progress.problem.as_ref()?;
        Some(Note::info(format!(
            "this request's changes are not undoable: {problem}"
        )))
    }

    /// Returns how many bytes [`Self::keep_last_contents`] may keep.
    fn closing_room(&self) -> u64 {
        // If the limit was never needed, no edit was recorded, and the disk need not be asked now.
        if self.limit.get().is_none() {
            return 0;
        }
        MAX_CLOSING_BYTES.min(self.room() / 2)
    }

    /// Moves `record` to the finished records, and trims the journal if it may have grown.
    fn file_record(&self, record: Record, progress: &Progress) {
        let journal = &self.manager.history.journal;
        // A record that cannot be filed stays where it is, for recovery to find.
        let is_filed = journal
            .close(record, progress.problem.as_deref())
            .or_log("file a record");
        // Even if this record was empty, a checkpoint that was rolled back has left its own record.
        let may_have_grown = is_filed != Some(false) || progress.outcome.is_some();
        if may_have_grown {
            journal.trim().or_log("trim the journal");
        }
    }

    /// Keeps, within `room`, the last content of each file that was edited after the room for later
    /// contents had run out. The contents go in one more step, which changes nothing.
    fn keep_last_contents(
        &self,
        account: &Account,
        folder: &RecordFolder,
        mut room: u64,
    ) -> io::Result<()> {
        let time = clock::now();
        let mut step = Step::new(Purpose::Edit, time, Vec::new());
        for path in &account.unkept_edits {
            // A file that does not fit is not read, and so has no hash.
            let found = Node::read(path, |found| found.size <= room)?;
            let Some(current) = found.filter(|found| found.hash.is_some()) else {
                continue;
            };
            let mut change = PathChange::new(path.clone(), Some(current.clone()), None);
            // Someone else may have changed the file since the last edit.
            if !account.is_intermediate(&change) {
                continue;
            }
            room -= current.size;
            change.began = time;
            change.ended = time;
            change.after = Some(Node {
                content: Content::File(path.clone()),
                ..current
            });
            step.paths.push(change);
        }
        if !step.is_empty() {
            self.manager.history.copy_step(&mut step, folder)?;
        }
        Ok(())
    }
}
