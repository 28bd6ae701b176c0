//! Refuses a command's paused system calls if they would read or change a guarded path.
//!
//! This runs in the tracker process. The rules themselves are in [`Guarded`], which the host also
//! uses for `read`, `write` and `edit`. This file decides which rules apply to each kind of call.
//!
//! A call that is going to fail anyway is let through, because tools depend on its real error. For
//! example, `mkdir -p` on a guarded folder that exists must get `EEXIST`, and not `EACCES`.

use std::path::{Path, PathBuf};

use super::autorun_filter::{AutorunFilter, Change, exists};
use crate::{
    os::{Alteration, Attempt, Paused, UnresolvedPath},
    workspace::{
        guard::{
            denial::{Access, Denial},
            guarded::Guarded,
        },
        paths::{Last, real_for_call},
    },
};

/// Judges paused calls against the guard rules.
pub struct GuardFilter {
    guarded: Guarded,
    pub autorun: Option<AutorunFilter>,
}

/// One path of a call, after its symlinks have been followed.
struct Resolved {
    /// The real path.
    path: PathBuf,
    /// This is set if a symlink on the way to `path` is itself guarded.
    symlink_denial: Option<Denial>,
}

impl GuardFilter {
    /// Creates a filter that enforces the rules in `guarded`.
    pub fn new(guarded: Guarded) -> Self {
        Self {
            autorun: guarded.autorun.clone().map(AutorunFilter::new),
            guarded,
        }
    }

    /// Forgets what the last command did, so that the next one starts afresh.
    pub fn reset(&mut self) {
        self.autorun = self.guarded.autorun.clone().map(AutorunFilter::new);
    }

    /// Returns the reason to refuse a call, or `None` to let it through. So do the other `check`
    /// methods. A call whose path cannot be resolved is let through.
    pub fn check(&mut self, attempt: &Attempt, paused: &Paused) -> Option<Denial> {
        let resolve = |path| self.resolve(path, Access::Change, paused);
        let (denial, change) = match attempt {
            Attempt::Read(path) if self.guarded.hides_anything() => {
                let file = self.resolve(path, Access::Read, paused)?;
                return self.check_existing_content(&file, Access::Read);
            }
            Attempt::Alter(path, alteration) => {
                let file = resolve(path)?;
                let denial = self.check_content(&file, Access::Change);
                match alteration {
                    Alteration::Owner => return denial,
                    Alteration::Metadata => (denial, Change::Mode(file.path)),
                    _ => (denial, Change::Write(file.path)),
                }
            }
            Attempt::Create(path) => {
                let new = resolve(path)?;
                (self.check_create(&new, false), Change::Create(new.path))
            }
            Attempt::CreateFolder(path) => {
                let new = resolve(path)?;
                (self.check_create(&new, false), Change::Folder(new.path))
            }
            Attempt::CreateSymlink(path) => {
                let new = resolve(path)?;
                (self.check_create(&new, true), Change::Symlink(new.path))
            }
            Attempt::Remove(path) => {
                let old = resolve(path)?;
                (self.check_remove(&old), Change::Remove(old.path))
            }
            Attempt::Link { from, to } => {
                let from = resolve(from)?;
                let to = resolve(to)?;
                // A hard link to a guarded file would be a second name that no rule covers.
                let denial = self
                    .check_existing_content(&from, Access::Change)
                    .or_else(|| self.check_create(&to, from.path.is_symlink()));
                (denial, Change::Link(from.path, to.path))
            }
            Attempt::Rename {
                from,
                to,
                is_exchange,
            } => {
                let from = resolve(from)?;
                let to = resolve(to)?;
                let denial = self.check_rename(&from, &to, *is_exchange);
                if *is_exchange {
                    (denial, Change::Exchange(from.path, to.path))
                } else {
                    (denial, Change::Move(from.path, to.path))
                }
            }
            Attempt::Read(_)
            | Attempt::Signal(_)
            | Attempt::Mount
            | Attempt::Unseen(_)
            | Attempt::Harmless => {
                return None;
            }
        };
        denial.or_else(|| self.autorun.as_mut()?.check(&change, paused))
    }

    /// Follows the symlinks in a path as the paused thread would.
    fn resolve(
        &self,
        spelled: &UnresolvedPath,
        access: Access,
        paused: &Paused,
    ) -> Option<Resolved> {
        // Without rules, no symlink on the way can be guarded.
        if self.guarded.rules().is_empty() {
            return Some(Resolved {
                path: real_for_call(spelled, paused)?.into(),
                symlink_denial: None,
            });
        }
        let last = if spelled.follows_link {
            Last::Follow
        } else {
            Last::Keep
        };
        let read_link = |path: &Path| {
            // The base is a real path already, so none of its components is a symlink.
            if spelled.base.starts_with(path) {
                None
            } else {
                paused.read_link(path)
            }
        };
        let whole = spelled.joined();
        let (real, symlink_denial) = self.guarded.resolve(&whole, last, access, read_link);
        Some(Resolved {
            path: real?,
            symlink_denial,
        })
    }

    /// Checks reading or changing the content of `file`.
    fn check_content(&self, file: &Resolved, access: Access) -> Option<Denial> {
        match &file.symlink_denial {
            Some(denial) => Some(denial.clone()),
            None => self.guarded.denial_of_content(&file.path, access),
        }
    }

    /// Like [`Self::check_content`], for a call that fails by itself if `file` is missing.
    fn check_existing_content(&self, file: &Resolved, access: Access) -> Option<Denial> {
        let denial = self.check_content(file, access)?;
        exists(&file.path).then_some(denial)
    }

    /// Checks adding or removing the name `path`. The rules for a symlink are stricter, because it
    /// could redirect a guarded path below it.
    fn check_name(&self, path: &Path, is_symlink: bool) -> Option<Denial> {
        if is_symlink {
            self.guarded.denial_of_symlink(path)
        } else {
            self.guarded.denial(path, Access::Change)
        }
    }

    fn check_create(&self, new: &Resolved, is_symlink: bool) -> Option<Denial> {
        let on_the_way = new.symlink_denial.clone();
        let denial = on_the_way.or_else(|| self.check_name(&new.path, is_symlink))?;
        let fails_anyway = exists(&new.path);
        if fails_anyway { None } else { Some(denial) }
    }

    fn check_remove(&self, old: &Resolved) -> Option<Denial> {
        // The stricter check comes first, because it rules out most paths without a look at the
        // disk.
        let on_the_way = old.symlink_denial.clone();
        let denial = on_the_way.or_else(|| {
            self.check_name(&old.path, true)?;
            self.check_name(&old.path, old.path.is_symlink())
        })?;
        let fails_anyway = is_nonempty_folder(&old.path) || !exists(&old.path);
        if fails_anyway { None } else { Some(denial) }
    }

    fn check_rename(&self, from: &Resolved, to: &Resolved, is_exchange: bool) -> Option<Denial> {
        let on_the_way = from.symlink_denial.as_ref().or(to.symlink_denial.as_ref());
        let denial = on_the_way
            .cloned()
            .or_else(|| self.check_move(&from.path, &to.path, is_exchange))?;
        exists(&from.path).then_some(denial)
    }

    /// Checks moving `from` to `to`, and also what becomes of whatever is at `to` now.
    fn check_move(&self, from: &Path, to: &Path, is_exchange: bool) -> Option<Denial> {
        if let Some(denial) = self.guarded.denial_of_move(from, to) {
            return Some(denial);
        }
        if is_exchange {
            self.guarded.denial_of_move(to, from)
        } else {
            self.check_name(to, to.is_symlink())
        }
    }
}

/// Whether `path` is a folder that can be listed and has entries.
pub fn is_nonempty_folder(path: &Path) -> bool {
    !path.is_symlink()
        && path
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_some())
}
