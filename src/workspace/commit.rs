//! Publishing changes to disk, all or none.
//!
//! The record goes to the journal first. Then every new file is written beside its place, so that a
//! full disk stops the commit before anything has changed, and only then are they renamed into place.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use rustix::fs::AtFlags;
use tokio_util::sync::CancellationToken;

use super::{
    Workspace,
    entry::{Entry, State, failed},
    folder::Folder,
    journal::{OpenRecord, Recorder},
    lock,
    overlay::Change,
    record::{Description, Purpose},
};
use crate::{
    error::{Code, Failure, Result},
    stop::Stop,
    text,
};

/// Putting files back outlasts the request's deadline, but not by more than this wait for locks.
pub fn cleanup_stop() -> Stop {
    Stop::after(Duration::from_secs(10), CancellationToken::new())
}

/// Enough to finish or reverse a commit, whether it comes from this process or from a record.
pub struct Plan {
    pub files: Vec<Planned>,
    /// Parents first.
    pub made_folders: Vec<PathBuf>,
    /// Removed afterwards if they are empty.
    pub dropped_folders: Vec<PathBuf>,
}

pub struct Planned {
    pub path: PathBuf,
    /// The name beside `path` under which new content is written.
    pub temp: String,
    pub before: State,
    pub after: Option<Description>,
}

/// Changes that are on disk, with their record still open.
pub struct Published {
    changes: Vec<Change>,
    plan: Plan,
    record: Option<OpenRecord>,
}

/// Files that could not be put back.
#[derive(Default)]
pub struct Leftovers {
    pub changed_by_others: Vec<PathBuf>,
    pub failed: Vec<(PathBuf, Failure)>,
}

/// The caller holds the files' locks, and loaded each `before` under them.
pub fn publish(
    workspace: &Workspace,
    mut changes: Vec<Change>,
    dropped_folders: Vec<PathBuf>,
    purpose: Purpose,
    recorder: &Recorder,
) -> Result<Published> {
    // A moved file is never in neither place.
    changes.sort_by_key(|change| change.after.is_none());
    let id = fastrand::u64(..);
    let files = changes.iter().enumerate().map(|(index, change)| Planned {
        path: change.path.clone(),
        temp: format!(".supernova-{id:016x}-{index}"),
        before: change.before.clone(),
        after: change.after.as_deref().map(Description::of),
    });
    let parents: BTreeSet<_> =
        changes.iter().filter(|change| change.before.is_none()).filter_map(|change| change.path.parent()).collect();
    let missing: BTreeSet<_> = parents
        .into_iter()
        .flat_map(|parent| parent.ancestors().take_while(|folder| folder.symlink_metadata().is_err()))
        .collect();
    let plan = Plan {
        files: files.collect(),
        made_folders: missing.into_iter().map(Path::to_owned).collect(),
        dropped_folders,
    };
    let record = recorder.begin(workspace, &plan, purpose)?;
    let mut published = Published { changes, plan, record };

    let mut placed = 0;
    match published.write_and_place(workspace, &mut placed) {
        Ok(()) => Ok(published),
        Err(failure) => {
            let cleaned = published.plan.remove_temps();
            published.plan.files.truncate(placed);
            published.reverse(workspace, cleaned).map_err(|(uncertain, _)| uncertain.prefixed(&failure))?;
            Err(failure)
        }
    }
}

fn new_modes(workspace: &Workspace, path: &Path) -> (u32, u32) {
    if workspace.is_scratch(path) { (0o600, 0o700) } else { (0o666, 0o777) }
}

impl Published {
    fn write_and_place(&self, workspace: &Workspace, placed: &mut usize) -> Result<()> {
        for path in &self.plan.made_folders {
            Folder::of(path)
                .and_then(|(parent, name)| parent.make_folder(name, new_modes(workspace, path).1))
                .map_err(|error| failed("make the folder", &workspace.name(path), error))?;
        }
        let steps = || self.changes.iter().zip(&self.plan.files).map(|(change, file)| (change, OsStr::new(&file.temp)));
        let cannot_write = |path: &Path, error| failed("write", &workspace.name(path), error);
        for (Change { path, after, .. }, temp) in steps() {
            let Some(after) = after else { continue };
            Folder::of(path)
                .and_then(|(folder, _)| after.write(&folder, temp, new_modes(workspace, path).0))
                .map_err(|error| cannot_write(path, error))?;
        }
        for (Change { path, before, after }, temp) in steps() {
            if !place(path, before, after.is_some().then_some(temp)).map_err(|error| cannot_write(path, error))? {
                return Err(Code::Conflict.because(format!(
                    "{} was changed by someone else just now, so nothing was written. Try again",
                    workspace.name(path)
                )));
            }
            *placed += 1;
        }
        self.plan.sync_folders();
        Ok(())
    }

    pub(super) fn keep(mut self, workspace: &Workspace, recorder: &Recorder) -> Result<Vec<Change>> {
        self.plan.drop_folders();
        match self.record.take().map_or(Ok(()), |record| recorder.close(workspace, record)) {
            Ok(()) => Ok(self.changes),
            Err(error) => Err(Code::Uncertain.because(format!("the files were changed, but the journal could not be told ({error}), so the next start may put them back"))),
        }
    }

    pub(super) fn put_back(self, workspace: &Workspace) -> Result<(), (Failure, Vec<PathBuf>)> {
        // If the wait runs out, the check just before each rename still protects others' changes.
        let _lock = lock::acquire(self.plan.files.iter().map(|file| file.path.as_path()), &cleanup_stop());
        self.reverse(workspace, true)
    }

    fn reverse(self, workspace: &Workspace, cleaned: bool) -> Result<(), (Failure, Vec<PathBuf>)> {
        let mut leftovers = self.plan.restore(workspace);
        let tidy = self.plan.remove_made_folders() && cleaned;
        let Some(failure) = leftovers.settle(workspace, &self.plan, self.record, tidy) else { return Ok(()) };
        leftovers.changed_by_others.extend(leftovers.failed.into_iter().map(|(path, _)| path));
        Err((failure, leftovers.changed_by_others))
    }
}

/// Renames `temp` to `path`, or removes `path`. False if it no longer holds `expected`.
fn place(path: &Path, expected: &State, temp: Option<&OsStr>) -> io::Result<bool> {
    let (folder, name) = Folder::of(path)?;
    // Other programs take no lock, so this is as late a look as there can be.
    if !Entry::is_current(expected, folder.stat(name)?.as_ref()) {
        return Ok(false);
    }
    match (expected, temp) {
        (Some(_), Some(temp)) => folder.rename_over(temp, name)?,
        (None, Some(temp)) => match folder.rename_to_new(temp, name) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
            renamed => renamed?,
        },
        (_, None) => folder.remove(name, AtFlags::empty())?,
    }
    Ok(true)
}

/// True unless something is left that a later try might remove.
fn remove_if_there(path: &Path, flags: AtFlags) -> bool {
    let exists = |folder: &Folder, name| folder.stat(name).map(|stat| stat.is_some());
    let removed = Folder::of(path)
        .and_then(|(folder, name)| if exists(&folder, name)? { folder.remove(name, flags) } else { Ok(()) });
    removed.is_ok()
        || removed.is_err_and(|error| {
            matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::DirectoryNotEmpty | io::ErrorKind::NotADirectory
            ) || super::folder::is_symlink_error(&error)
        })
}

impl Plan {
    pub fn remove_temps(&self) -> bool {
        self.files
            .iter()
            .filter(|file| !remove_if_there(&file.path.with_file_name(&file.temp), AtFlags::empty()))
            .count()
            == 0
    }

    pub fn remove_made_folders(&self) -> bool {
        self.made_folders.iter().rev().filter(|folder| !remove_if_there(folder, AtFlags::REMOVEDIR)).count() == 0
    }

    pub fn drop_folders(&self) {
        // A second try costs nothing, and nothing else will come back for these.
        self.dropped_folders
            .iter()
            .rev()
            .for_each(|folder| _ = (0..2).any(|_| remove_if_there(folder, AtFlags::REMOVEDIR)));
    }

    /// Some file systems cannot sync a folder. The change has been made either way.
    fn sync_folders(&self) {
        let folders: BTreeSet<_> = self
            .files
            .iter()
            .map(|file| &file.path)
            .chain(&self.made_folders)
            .filter_map(|path| path.parent())
            .collect();
        folders.into_iter().for_each(|folder| _ = Folder::open(folder).and_then(|folder| folder.sync()));
    }

    /// Puts back each file that is still as this plan left it. Safe to repeat after any interruption.
    pub fn restore(&self, workspace: &Workspace) -> Leftovers {
        let mut leftovers = Leftovers::default();
        for file in self.files.iter().rev() {
            match file.restore(workspace) {
                Ok(true) => {}
                Err(failure) if failure.code == Code::Io => leftovers.failed.push((file.path.clone(), failure)),
                Ok(false) | Err(_) => leftovers.changed_by_others.push(file.path.clone()),
            }
        }
        self.sync_folders();
        leftovers
    }
}

impl Planned {
    /// False if someone else has changed the file.
    fn restore(&self, workspace: &Workspace) -> Result<bool> {
        let name = workspace.name(&self.path);
        let now = Entry::load(&self.path, &name)?;
        if Entry::same(&now, &self.before) {
            return Ok(true);
        }
        if !Description::fits(self.after.as_ref(), &now) {
            return Ok(false);
        }
        let put_back = || {
            if let Some(before) = &self.before {
                before.write(&Folder::of(&self.path)?.0, self.temp.as_ref(), new_modes(workspace, &self.path).0)?;
            }
            place(&self.path, &now, self.before.is_some().then_some(self.temp.as_ref()))
        };
        let restored = put_back();
        remove_if_there(&self.path.with_file_name(&self.temp), AtFlags::empty());
        restored.map_err(|error| failed("put back", &name, error))
    }
}

impl Leftovers {
    /// Deals with the record of a commit that was reversed, and says so if the outcome is uncertain.
    /// A record that is simply dropped stays open, for the next start to try again.
    pub fn settle(
        &self,
        workspace: &Workspace,
        plan: &Plan,
        record: Option<OpenRecord>,
        tidy: bool,
    ) -> Option<Failure> {
        if self.changed_by_others.is_empty() && self.failed.is_empty() {
            record.filter(|_| tidy).map(OpenRecord::discard);
            return None;
        }
        let mut problems: Vec<_> =
            self.failed.iter().take(3).map(|(_, failure)| format!("{failure} (the next start tries again)")).collect();
        if !self.changed_by_others.is_empty() {
            problems.push(format!(
                "someone else has since changed {}, left as it is",
                text::some_of(self.changed_by_others.iter().map(|path| workspace.name(path)), 10)
            ));
        }
        let originals = workspace.journal.keep_originals(workspace, plan, record, self.failed.is_empty());
        Some(Code::Uncertain.because(format!("not every file could be put back: {}. {originals}", problems.join("; "))))
    }
}
