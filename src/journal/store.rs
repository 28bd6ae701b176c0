//! Finds a workspace's journal, and moves its records from one state to the next.
//!
//! Three levels of folders lead to a record, as in `~/.local/state/supernova/HASH/3/running/ID`:
//!
//! - A *state folder*, such as `~/.local/state/supernova`, holds the journals of all workspaces.
//! - A *location*, `HASH`, holds one workspace's journal in every format.
//! - The *journal folder*, `3`, holds the current format.
//!
//! There are several state folders, because a client's sandbox may deny the usual one. A record is
//! written to the first that allows it, and records are read from all of them.
//!
//! A record starts in `running/`. To *file* it is to move it to `done/`.

use std::{
    env,
    ffi::OsString,
    fs::{File, TryLockError},
    io,
    ops::RangeInclusive,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use rustix::fs::{StatVfs, StatVfsMountFlags, statvfs};
use serde::{Deserialize, Serialize};

use super::{
    clock,
    format::VERSION,
    private,
    record::{About, Listed, Outcome, Record, RecordFolder, RecordState},
    step_file::StepFile,
};
use crate::{
    base::log::OrLog,
    changes::{Area, PathChange, Purpose, Step},
    workspace::{disk::hash::Hash, paths},
};

/// The file in a journal folder that holds its workspace's path.
pub(super) const WORKSPACE: &str = "workspace";
/// The folder in a journal folder that holds the markers of pending checkpoints.
pub(super) const PENDING: &str = "pending";
/// The folder in a journal folder in which scans hold the workspace's contents.
pub(super) const SCAN: &str = "scan";
/// The start of the name of a fallback state folder, which lies in a temp folder. The user's ID
/// follows it.
const FALLBACK_PREFIX: &str = "supernova-state-";
/// A location is named by this many hex digits of the hash of its workspace's path.
const LOCATION_NAME_LENGTH: usize = 32;
/// The permission bits that give access to anyone but the owner.
const GROUP_AND_OTHERS: u32 = 0o077;

/// The journal of one workspace.
#[derive(Clone, Serialize, Deserialize)]
pub struct Journal {
    /// The real path of the workspace.
    #[serde(with = "crate::base::raw_path")]
    pub root: PathBuf,
    /// This workspace's folder in each of the [`state_folders`], whether it is trusted or not.
    locations: Vec<OsString>,
    /// `maxJournalMb` in bytes, if the user has set it.
    pub(super) max_bytes: Option<u64>,
}

/// What [`Journal::close`] learns by reading a record's finished steps.
#[derive(Default)]
struct StepTotals {
    /// How many bytes the steps count for in the journal's limit.
    bytes: u64,
    /// Whether `history` has anything to show for the steps.
    is_worth_keeping: bool,
}

/// Returns the folders in which journals may be kept, in order of preference.
///
/// The first is the user's `state` folder. The others are private folders in the temp folder, for
/// when a client's sandbox denies the first.
pub fn state_folders(state: Option<PathBuf>) -> Vec<PathBuf> {
    let name = format!("{FALLBACK_PREFIX}{}", rustix::process::geteuid().as_raw());
    let mut folders = Vec::new();
    if let Some(state) = state {
        folders.push(state);
    }
    folders.push(env::temp_dir().join(&name));
    folders.push(Path::new("/tmp").join(&name));
    folders.dedup();
    folders
}

/// Whether `state` is one of the state folders that lie in a temp folder.
fn is_fallback(state: &Path) -> bool {
    state
        .file_name()
        .is_some_and(|name| name.as_bytes().starts_with(FALLBACK_PREFIX.as_bytes()))
}

/// Resolves the symlinks in the path of a state folder.
///
/// If a fallback folder is itself a symlink, that is not resolved, so that [`is_trusted`] can see
/// the symlink and refuse it.
fn resolve_state_folder(state: &Path) -> PathBuf {
    let resolved = paths::real(state, paths::Last::Keep, |link| link.read_link().ok());
    let resolved = resolved.unwrap_or_else(|| state.to_owned());
    if is_fallback(&resolved) {
        resolved
    } else {
        paths::real_on_disk(&resolved)
    }
}

/// Whether a location may be used.
///
/// Anyone can make a folder of any name in a temp folder. So a fallback state folder is trusted
/// only if it is a real folder that the user owns and that is closed to everyone else.
fn is_trusted(location: &Path) -> bool {
    let Some(state) = location.parent() else {
        return false;
    };
    if !is_fallback(state) {
        return true;
    }
    state.symlink_metadata().is_ok_and(|found| {
        found.is_dir()
            && found.uid() == rustix::process::geteuid().as_raw()
            && found.mode() & GROUP_AND_OTHERS == 0
    })
}

/// Whether `error` means that this process may not use a location, so that the next one is tried.
fn is_denial(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem
    )
}

/// Whether recovery still has to deal with a step. `has_problem` says whether its request is
/// already known to be impossible to undo as a whole.
fn needs_recovery(file: &StepFile, has_problem: bool) -> bool {
    // A command's step that could not be finished is given up together with such a request.
    let is_given_up = has_problem && file.purpose.is_command();
    !file.is_done() && !is_given_up
}

impl Journal {
    /// Names the journal of the workspace `root`. Nothing is made on disk until a record starts.
    pub fn new(state_folders: &[PathBuf], root: &Path, max_bytes: Option<u64>) -> Self {
        let hash = Hash::of(root.as_os_str().as_bytes()).to_string();
        let name = &hash[..LOCATION_NAME_LENGTH];
        let locations = state_folders
            .iter()
            .map(|state| resolve_state_folder(state).join(name).into())
            .collect();
        Self {
            root: root.into(),
            locations,
            max_bytes,
        }
    }

    /// Returns the trusted locations, each of which holds this workspace's journal in any format.
    pub(super) fn locations(&self) -> impl Iterator<Item = &Path> {
        self.locations
            .iter()
            .map(Path::new)
            .filter(|location| is_trusted(location))
    }

    /// Returns the journal folder of each trusted location, which holds the current format.
    pub(super) fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.locations()
            .map(|location| location.join(VERSION.to_string()))
    }

    /// Returns the state folders, which hold the journals of all workspaces. A state folder may lie
    /// inside the workspace.
    pub fn state_folders(&self) -> Vec<PathBuf> {
        self.locations
            .iter()
            .filter_map(|location| Path::new(location).parent())
            .map(Path::to_owned)
            .collect()
    }

    /// Whether `path` is one of the journal's own files.
    pub fn holds(&self, path: &Path) -> bool {
        self.locations
            .iter()
            .any(|location| path.starts_with(location))
    }

    /// Returns the folder in which scans hold the workspace's contents. It lies in the same journal
    /// folder as `record`, which is a running record or a checkpoint in one.
    pub fn scan_folder(record: &RecordFolder) -> PathBuf {
        let running = record
            .0
            .ancestors()
            .find(|folder| folder.ends_with(RecordState::Running.name()));
        running.unwrap_or(&record.0).with_file_name(SCAN)
    }

    /// Whether any request has been recorded for this workspace, in the current format.
    pub fn has_records(&self) -> bool {
        let states = [
            RecordState::Done,
            RecordState::Running,
            RecordState::Uncertain,
        ];
        states.into_iter().any(|state| {
            let records = self.list(state).or_log("list the journal's records");
            records.is_some_and(|records| !records.is_empty())
        })
    }

    /// Whether a recorded request or job ran at one of these `times`.
    pub fn ran_during(&self, times: RangeInclusive<i64>) -> bool {
        let ran_then = |record: &Listed| {
            clock::time_of(&record.id) <= *times.end()
                && (record.state == RecordState::Running || *times.start() <= record.filed)
        };
        // A record moves from the first state to the second, so this order cannot miss it.
        let states = [RecordState::Running, RecordState::Done];
        states.into_iter().any(|state| {
            let records = self.list(state).or_log("list the journal's records");
            records.is_none_or(|records| records.iter().any(ran_then))
        })
    }

    /// Returns a quarter of the free bytes on the disk of the first location that is not read-only.
    pub fn share_of_disk(&self) -> u64 {
        // A location may not exist yet, so the nearest folder that does exist is asked.
        let disk_of = |location| Path::ancestors(location).find_map(|folder| statvfs(folder).ok());
        let mut disks = self.locations.iter().map(Path::new).filter_map(disk_of);
        let is_writable = |disk: &StatVfs| !disk.f_flag.contains(StatVfsMountFlags::RDONLY);
        let disk = disks.clone().find(is_writable).or_else(|| disks.next());
        disk.map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize) / 4)
    }

    /// Returns how many bytes one request may keep.
    pub fn room(&self) -> u64 {
        self.max_bytes.unwrap_or_else(|| self.share_of_disk())
    }

    /// Describes the limit of [`Self::room`] and where it comes from, for use in a message.
    pub fn limit(&self) -> String {
        const MIB: u64 = 1 << 20;
        match self.max_bytes {
            Some(bytes) => format!("the journal's {} MiB (maxJournalMb)", bytes / MIB),
            None => format!(
                "the journal's {} MiB (a quarter of the free disk, unless maxJournalMb is set)",
                self.share_of_disk() / MIB
            ),
        }
    }

    /// Returns the records in one state, oldest first. A location that is denied is skipped.
    pub fn list(&self, state: RecordState) -> io::Result<Vec<Listed>> {
        let mut records = Vec::new();
        for journal in self.folders() {
            let folder = journal.join(state.name());
            let names = match private::names(&folder) {
                Ok(names) => names,
                Err(error) if is_denial(&error) => continue,
                Err(error) => return Err(error),
            };
            for name in &names {
                if let Some(record) = Listed::parse(state, folder.join(name), name) {
                    records.push(record);
                }
            }
        }
        records.sort_by(|one, other| (one.filed, &one.id).cmp(&(other.filed, &other.id)));
        Ok(records)
    }

    /// Starts and locks a running record.
    pub fn start(&self, id: &str, about: &About) -> io::Result<Record> {
        self.in_writable_folder(|journal| self.start_in(journal, id, about))
    }

    /// Runs `write` on the journal folder of the first location that is trusted and not denied.
    pub(super) fn in_writable_folder<T>(
        &self,
        write: impl Fn(&Path) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut last_error = io::Error::other("there is no folder for it");
        for location in self.locations.iter().map(Path::new) {
            // A fallback folder is made first and checked afterwards. In the other order, someone
            // else could make the folder between the check and its use.
            if let Some(state) = location.parent()
                && !is_trusted(location)
            {
                private::make_folder(state).or_log("make a state folder");
            }
            if !is_trusted(location) {
                tracing::debug!(location = %location.display(), "a journal folder is not trusted");
                continue;
            }
            match write(&location.join(VERSION.to_string())) {
                Err(error) if is_denial(&error) => {
                    tracing::debug!(location = %location.display(), "a journal folder is denied");
                    last_error = error;
                }
                written => return written,
            }
        }
        Err(last_error)
    }

    /// Returns the location to which records are written. It is found by starting an empty record
    /// and discarding that again.
    pub fn writable_location(&self) -> io::Result<PathBuf> {
        let record = self.start(&clock::new_id(), &About::default())?;
        let location = record.folder.journal().parent().map(Into::into);
        record.discard();
        Ok(location.unwrap_or_default())
    }

    /// Starts and locks a running record in the journal folder `journal`.
    fn start_in(&self, journal: &Path, id: &str, about: &About) -> io::Result<Record> {
        let running = journal.join(RecordState::Running.name());
        let folder = RecordFolder(running.join(id));
        // Until the record is locked, another process may take it for a dead process's record and
        // remove it. It is then simply made again.
        let record = loop {
            let about_file = match folder.create(about) {
                Ok(file) => file,
                Err(error) if error.kind() == io::ErrorKind::NotFound && running.is_dir() => {
                    continue;
                }
                Err(error) => return Err(error),
            };
            if let Some(record) = Record::try_lock(about_file, id, &folder)? {
                break record;
            }
        };
        self.write_workspace_file(journal);
        Ok(record)
    }

    /// Writes the workspace's path into the journal folder, unless it is there already. Eviction
    /// reads it to find the journals whose workspaces are gone.
    fn write_workspace_file(&self, journal: &Path) {
        let file = journal.join(WORKSPACE);
        let is_written = file.metadata().is_ok_and(|found| found.len() > 0);
        if !is_written {
            private::write(&file, self.root.as_os_str().as_bytes()).or_log("name the workspace");
        }
    }

    /// Ends a running record, and returns whether it was filed among the done records.
    ///
    /// A record that still has work for recovery stays among the running ones, and a record that
    /// changed nothing is removed. `problem` says why the request cannot be undone as a whole, if
    /// the caller knows of a reason.
    pub fn close(&self, record: Record, problem: Option<&str>) -> io::Result<bool> {
        let folder = &record.folder;
        let files = folder.step_files()?;
        let problem = problem.map(str::to_owned).or_else(|| folder.problem());
        let has_problem = problem.is_some();

        if self.has_pending_checkpoint(folder)?
            || files.iter().any(|file| needs_recovery(file, has_problem))
        {
            tracing::debug!(id = record.id, "leaving a record for recovery");
            return Ok(false);
        }

        let totals = self.add_up_done_steps(&files)?;
        if !totals.is_worth_keeping && !has_problem {
            record.discard();
            return Ok(false);
        }

        let last_purpose = files.last().map(|file| file.purpose);
        let outcome = if matches!(last_purpose, Some(Purpose::Undo | Purpose::Redo)) {
            Outcome::Reversal
        } else if let Some(problem) = &problem {
            folder.set_problem(problem);
            Outcome::Lost
        } else {
            Outcome::Kept
        };
        Self::move_to_done(
            folder.journal(),
            &record.id,
            folder,
            outcome,
            totals.bytes,
            clock::now(),
        )?;
        Ok(true)
    }

    /// Whether the record in `folder` has a checkpoint that is neither committed nor rolled back.
    fn has_pending_checkpoint(&self, folder: &RecordFolder) -> io::Result<bool> {
        let checkpoints = self.pending_checkpoints()?;
        Ok(checkpoints
            .iter()
            .any(|pending| pending.request() == *folder))
    }

    /// Reads the finished steps among `files`, to learn their size and whether they matter.
    fn add_up_done_steps(&self, files: &[StepFile]) -> io::Result<StepTotals> {
        let mut totals = StepTotals::default();
        for file in files.iter().filter(|file| file.is_done()) {
            match file.read_whole(&self.root) {
                Ok(step) => {
                    totals.bytes += file.cost(&step);
                    totals.is_worth_keeping |= self.belongs_in_history(&step);
                }
                // A damaged step is kept, so that `history` can say what is wrong with it.
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    totals.is_worth_keeping = true;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(totals)
    }

    /// Whether a step did more than change files in the scratch folder.
    pub fn belongs_in_history(&self, step: &Step) -> bool {
        matches!(step.purpose, Purpose::Undo | Purpose::Redo)
            || step.changes_more_than_paths()
            || step
                .paths
                .iter()
                .any(|change| self.is_part_of_history(change))
    }

    /// Whether a change can be undone, which holds for the workspace and its git folders. A change
    /// in the scratch folder is recovered after a crash, but is not part of history.
    pub fn is_part_of_history(&self, change: &PathChange) -> bool {
        change.class.area == Area::Git || change.path.starts_with(&self.root)
    }

    /// Moves `folder` to the done records of the journal folder `journal`, and returns its new
    /// path. The other arguments make up its name, and [`Listed`] explains them.
    pub(super) fn move_to_done(
        journal: &Path,
        id: &str,
        folder: &RecordFolder,
        outcome: Outcome,
        bytes: u64,
        filed: i64,
    ) -> io::Result<RecordFolder> {
        let name = format!("{filed}.{bytes}.{}.{id}", outcome.name());
        let target = journal.join(RecordState::Done.name()).join(name);
        private::rename(&folder.0, &target)?;
        Ok(RecordFolder(target))
    }

    /// Moves a record, or a checkpoint in a record, to the done records, and returns its new path.
    ///
    /// Unlike [`Self::close`], this decides nothing. The caller gives the `outcome`, and the time
    /// at which the record counts as `filed`.
    pub fn file_as(
        &self,
        id: &str,
        folder: &RecordFolder,
        outcome: Outcome,
        filed: i64,
    ) -> io::Result<RecordFolder> {
        let mut bytes = 0;
        for file in folder.step_files()? {
            // An interrupted step may well be cut short, and then counts for nothing.
            if let Ok(step) = file.read_whole(&self.root) {
                bytes += file.cost(&step);
            }
        }
        let journal = self.journal_folder_of(folder)?;
        Self::move_to_done(&journal, id, folder, outcome, bytes, filed)
    }

    /// Moves a running record, or a checkpoint in one, to the uncertain records, and returns its
    /// new path.
    pub fn set_aside(&self, id: &str, folder: &RecordFolder) -> io::Result<RecordFolder> {
        let journal = self.journal_folder_of(folder)?;
        let target = journal.join(RecordState::Uncertain.name()).join(id);
        private::rename(&folder.0, &target)?;
        Ok(RecordFolder(target))
    }

    /// Returns the journal folder that holds `record` at any depth.
    fn journal_folder_of(&self, record: &RecordFolder) -> io::Result<PathBuf> {
        self.folders()
            .find(|folder| record.0.starts_with(folder))
            .ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    /// Locks the done records against undos and eviction, until the result is dropped. Returns
    /// `None` if an undo or an eviction holds the lock now.
    pub fn try_lock_history(&self) -> io::Result<Option<Vec<File>>> {
        let mut locks = Vec::new();
        for folder in self.folders().filter(|folder| folder.is_dir()) {
            let lock = File::open(folder)?;
            match lock.try_lock() {
                Ok(()) => locks.push(lock),
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Ok(Some(locks))
    }
}
