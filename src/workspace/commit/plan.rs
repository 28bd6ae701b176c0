//! What a commit does to the disk, and how that is taken back.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
};

use rustix::fs::AtFlags;

use crate::{
    base::{
        error::{Code, Failure, Result},
        text,
    },
    workspace::{
        disk::{
            folder::{Folder, is_symlink_error},
            loaded::{FileState, LoadedFile, failed},
        },
        files::overlay::Change,
        journal::{format::Description, store::OpenRecord},
        root::Workspace,
    },
};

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
    pub before: FileState,
    pub after: Option<Description>,
}

/// Files that could not be put back.
#[derive(Default)]
pub struct Leftovers {
    pub changed_by_others: Vec<PathBuf>,
    pub failed: Vec<(PathBuf, Failure)>,
}

fn is_missing(path: &Path) -> bool {
    path.symlink_metadata().is_err()
}

pub fn make_folder(workspace: &Workspace, path: &Path) -> io::Result<()> {
    Folder::of(path).and_then(|(parent, name)| parent.make_folder(name, workspace.new_modes(path).1))
}

/// Renames `temp` to `path`, or removes `path`. False if it no longer holds `expected`.
pub fn place(path: &Path, expected: &FileState, temp: Option<&OsStr>) -> io::Result<bool> {
    let (folder, name) = Folder::of(path)?;
    // Other programs take no lock, so this is as late a look as there can be.
    if !LoadedFile::is_current(expected, folder.stat(name)?.as_ref()) {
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
    removed.err().is_none_or(|error| {
        use io::ErrorKind::{DirectoryNotEmpty, InvalidFilename, NotADirectory, NotFound};
        matches!(error.kind(), NotFound | DirectoryNotEmpty | NotADirectory | InvalidFilename)
            || is_symlink_error(&error)
    })
}

/// Tries every one, whatever became of the others.
fn remove_all(paths: impl Iterator<Item = impl AsRef<Path>>, flags: AtFlags) -> bool {
    paths.filter(|path| !remove_if_there(path.as_ref(), flags)).count() == 0
}

impl Plan {
    pub fn new(changes: &[Change], dropped_folders: Vec<PathBuf>) -> Self {
        let id = fastrand::u64(..);
        let files = changes.iter().enumerate().map(|(index, change)| Planned {
            path: change.path.clone(),
            temp: format!(".supernova-{id:016x}-{index}"),
            before: change.before.clone(),
            after: change.after.as_deref().map(Description::of),
        });
        let parents: BTreeSet<_> =
            changes.iter().filter(|change| change.before.is_none()).filter_map(|change| change.path.parent()).collect();
        let missing: BTreeSet<_> =
            parents.into_iter().flat_map(|parent| parent.ancestors().take_while(|folder| is_missing(folder))).collect();
        Self {
            files: files.collect(),
            made_folders: missing.into_iter().map(Path::to_owned).collect(),
            dropped_folders,
        }
    }

    pub fn remove_temps(&self) -> bool {
        remove_all(self.files.iter().map(|file| file.path.with_file_name(&file.temp)), AtFlags::empty())
    }

    pub fn remove_made_folders(&self) -> bool {
        remove_all(self.made_folders.iter().rev(), AtFlags::REMOVEDIR)
    }

    /// An empty folder that will not go is no reason to take the files back.
    pub fn drop_folders(&self) {
        remove_all(self.dropped_folders.iter().rev(), AtFlags::REMOVEDIR);
    }

    /// Some file systems cannot sync a folder. The change has been made either way.
    pub fn sync_folders(&self) {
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
        let now = LoadedFile::load(&self.path, &name)?;
        if LoadedFile::same(&now, &self.before) {
            return Ok(true);
        }
        if !Description::fits(self.after.as_ref(), &now) {
            return Ok(false);
        }
        let put_back = || {
            if let Some(before) = &self.before {
                // An undo drops the folders that it has emptied.
                let folders: Vec<_> = self.path.ancestors().skip(1).take_while(|folder| is_missing(folder)).collect();
                folders.into_iter().rev().try_for_each(|folder| make_folder(workspace, folder))?;
                before.write(&Folder::of(&self.path)?.0, self.temp.as_ref(), workspace.new_modes(&self.path).0)?;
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
            if let Some(record) = record.filter(|_| tidy) {
                let _ = record.remove();
            }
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
