//! Applies the guard of [`AutorunGuard`] to the system calls of one command.
//!
//! A command gets these freedoms, which an edit does not need:
//!
//! - Git may write what a commit holds, so that a checkout is whole.
//! - `git apply` may bring back what such a checkout has replaced. That is how pre-commit, lefthook
//!   and lint-staged set unstaged changes aside while they run.
//! - A repository that the command itself has just made is its own, so that copying a repository
//!   works, and so do test suites that try out hooks.
//! - A command that sets `core.hooksPath` may go on to fill husky's folder, as its install does.

use std::{
    collections::HashSet,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::removed_files::{RemovedFile, RemovedFiles};
use crate::{
    git::{self, activity::GitActivity, hooks, programs::ProgramSource},
    journal::Journal,
    os::Paused,
    workspace::guard::{
        autorun::{AutorunGuard, AutorunPath, judge_in_git_folder},
        denial::Denial,
        places::Role,
    },
};

/// A config of this size or more is not read, and so cannot be allowed.
const MAX_CONFIG_BYTES: u64 = 16 << 20;

/// What a paused call is about to do, with real paths.
pub enum Change {
    /// It changes a file's bytes in place, and may create the file.
    Write(PathBuf),
    Mode(PathBuf),
    /// It creates a file, unless the path exists.
    Create(PathBuf),
    Folder(PathBuf),
    Symlink(PathBuf),
    Remove(PathBuf),
    Link(PathBuf, PathBuf),
    Move(PathBuf, PathBuf),
    Exchange(PathBuf, PathBuf),
}

/// The guard, with what it must remember about the current command.
pub struct AutorunFilter {
    autorun: AutorunGuard,
    /// The `.git` folders that the command has made.
    made: HashSet<PathBuf>,
    /// Where the command has moved `.git` folders that it did not make. They stay guarded there,
    /// since it may move them back.
    moved: Vec<PathBuf>,
    /// Whether the command has set `core.hooksPath`, if only to the value that it had.
    has_set_hooks_path: bool,
    /// The guarded files that the command has removed.
    pub removed: RemovedFiles,
    /// The files that `git apply` has been trusted to bring back, each with the denial that is due
    /// if it does not.
    awaited: Vec<(RemovedFile, Denial)>,
}

impl AutorunFilter {
    /// Starts with a command that has done nothing yet.
    pub fn new(autorun: AutorunGuard) -> Self {
        Self {
            autorun,
            made: HashSet::new(),
            moved: Vec::new(),
            has_set_hooks_path: false,
            removed: RemovedFiles::default(),
            awaited: Vec::new(),
        }
    }

    /// Returns the reason to refuse a change, or `None` to let it through.
    pub fn check(&mut self, change: &Change, paused: &Paused) -> Option<Denial> {
        let activity = || GitActivity::of(paused.command_lines());
        let target = match change {
            Change::Write(path) => self.judge(path)?,
            Change::Create(path) => self.judge(path).filter(|_| !exists(path))?,
            Change::Symlink(path) => self.autorun.judge_symlink(path).filter(|_| !exists(path))?,
            // Only a hook does anything different once it is executable.
            Change::Mode(path) => self.judge(path).filter(is_dormant_hook)?,
            Change::Folder(path) => {
                if git::is_dot_git(path) && !exists(path) {
                    self.made.insert(path.clone());
                }
                return None;
            }
            Change::Remove(path) => {
                self.note_removal(path, paused);
                return None;
            }
            // A hard link to a guarded file would be a second name that is not guarded.
            Change::Link(from, to) => self.judge(from).or_else(|| self.judge_move(from, to))?,
            Change::Exchange(one, other) => self
                .judge_move(one, other)
                .or_else(|| self.judge_move(other, one))?,
            Change::Move(from, to) => {
                self.note_removal(from, paused);
                self.follow_move(from, to);
                self.judge_move(from, to)?
            }
        };
        if self.is_commands_own(&target) || self.is_huskys_install(&target) {
            return None;
        }
        let is_config = target.role == Role::Git(ProgramSource::Config);
        // Git replaces a config by renaming a new one over it, which shows what it is to say.
        if is_config
            && let Change::Move(from, to) = change
            && *to == target.path
            && let Some(new) = read_config(from)
        {
            let old = read_config(to).unwrap_or_default();
            let ran_during = |times| self.journal().ran_during(times);
            let denial = self
                .autorun
                .denial_of_content(&target, &old, &new, &ran_during);
            let mut words = paused.command_lines().take(1).flatten();
            let names_key = words.any(|word| word.eq_ignore_ascii_case("core.hooksPath"));
            self.has_set_hooks_path |= names_key && denial.is_none();
            return denial;
        }
        let is_gits_own_work = match activity() {
            Some(GitActivity::CheckingOut) => true,
            // `git mv` of a submodule has to say where its git folder is now.
            Some(GitActivity::Editing) => target.role == Role::Git(ProgramSource::Pointer),
            Some(GitActivity::Applying) => self.await_return_of(&target),
            None => false,
        };
        (!is_gits_own_work).then(|| target.denial())
    }

    /// Holds on to the file that is about to leave `path`, if that is guarded.
    fn note_removal(&mut self, path: &Path, paused: &Paused) {
        let role = self.judge(path).map(|target| target.role);
        if role.is_some_and(|role| role != Role::Git(ProgramSource::Pointer)) {
            let activity = GitActivity::of(paused.command_lines());
            self.removed
                .add(path, activity == Some(GitActivity::CheckingOut));
        }
    }

    /// Returns whether a checkout has replaced `target`. If so, it must be back as it was when the
    /// command ends, since what is written to it cannot be seen beforehand.
    fn await_return_of(&mut self, target: &AutorunPath) -> bool {
        let Some(file) = self.removed.before_checkout(&target.path) else {
            return false;
        };
        self.awaited.push((file.clone(), target.denial()));
        true
    }

    /// Once the command has ended, returns the files that `git apply` has not brought back after
    /// all, each with its denial.
    pub fn take_unreturned(&mut self) -> Vec<(RemovedFile, Denial)> {
        let mut awaited = std::mem::take(&mut self.awaited);
        awaited.retain(|(file, _)| !file.is_back());
        awaited
    }

    fn journal(&self) -> Journal {
        let state_folders: Vec<_> = self.autorun.state_folders.iter().map(Into::into).collect();
        Journal::new(&state_folders, &self.autorun.root, None)
    }

    fn is_huskys_install(&self, target: &AutorunPath) -> bool {
        self.has_set_hooks_path
            && target.git_dir.is_none()
            && target.path.parent().is_some_and(hooks::is_huskys)
    }

    fn judge(&self, path: &Path) -> Option<AutorunPath> {
        match self.moved.iter().find(|folder| path.starts_with(folder)) {
            Some(git_dir) => judge_in_git_folder(path, git_dir),
            None => self.autorun.judge(path),
        }
    }

    fn judge_move(&self, from: &Path, to: &Path) -> Option<AutorunPath> {
        if self.moved.iter().any(|folder| to.starts_with(folder)) {
            self.judge(to)
        } else {
            self.autorun.judge_move(from, to)
        }
    }

    fn follow_move(&mut self, from: &Path, to: &Path) {
        let was_moved = self.moved.iter().any(|folder| folder == from);
        let is_guarded_folder = git::is_dot_git(from)
            && !self.made.contains(from)
            && self.autorun.judge(&from.join("config")).is_some();
        if was_moved || is_guarded_folder {
            self.moved.retain(|folder| folder != from);
            self.moved.push(to.into());
        }
    }

    /// Whether `target` belongs to a repository that this command is making.
    fn is_commands_own(&self, target: &AutorunPath) -> bool {
        let Some(dot_git) = git::enclosing_dot_git(&target.path) else {
            let own = self.autorun.own_dot_git();
            let mut tops = self.made.iter().filter(|made| **made != own);
            return tops.any(|made| target.path.starts_with(made.with_file_name("")));
        };
        let is_new = self.made.contains(dot_git) || !exists(dot_git);
        if dot_git != self.autorun.own_dot_git() {
            return is_new;
        }
        // The user's own git will run in the workspace's repository, whoever made that. Its first
        // config is let through all the same, so that the repository can be copied back in.
        is_new && target.role == Role::Git(ProgramSource::Config) && !exists(&target.path)
    }
}

/// Whether `target` is a hook that git does not run yet, because it is not executable.
fn is_dormant_hook(target: &AutorunPath) -> bool {
    let is_dormant =
        |found: fs::Metadata| found.is_file() && found.permissions().mode() & 0o100 == 0;
    // Only hooks inside a git folder count. One in the work tree shows a change of mode in `git
    // diff`, and tools such as Husky run it even if it is not executable.
    target.role == Role::Git(ProgramSource::Hook)
        && target.git_dir.is_some()
        && target.path.metadata().is_ok_and(is_dormant)
}

/// Returns `None` unless `path` is a plain file of a sensible size.
fn read_config(path: &Path) -> Option<Vec<u8>> {
    let found = path.symlink_metadata().ok()?;
    (found.is_file() && found.len() < MAX_CONFIG_BYTES).then(|| fs::read(path).ok())?
}

/// Whether anything is at `path`. Unlike with `Path::exists`, a dangling symlink counts.
pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
