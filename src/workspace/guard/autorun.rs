//! The guard, which refuses a change that would make git, an editor or an agent run something.
//!
//! Those programs run it later and without confinement, so such a change would be a way out of the
//! sandbox. Nothing else is refused. Removing a guarded file makes nothing run, and git's config is
//! judged by what it is to say.
//!
//! The disk is consulted only when something is about to change, so a run that only reads pays
//! nothing for the guard.

use std::{
    collections::HashMap,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use serde::{Deserialize, Serialize};

use super::{
    denial::{Access, Denial},
    places::{Places, Role, SETTINGS_EXTENSION},
    rule::{Flag, Origin},
};
use crate::{
    base::{raw_path, sync::lock, text},
    git::{
        self, Repository,
        hooks::{self, RanDuring},
        layout,
        programs::{self, ProgramSource},
    },
    workspace::disk::walk::{entries_below, is_generated},
};

/// The most folders whose surveys are kept. A *survey* is the list of guarded [`Places`] in one.
const MAX_SURVEYS: usize = 256;

/// The guard of one workspace.
#[derive(Clone, Serialize, Deserialize)]
pub struct AutorunGuard {
    #[serde(with = "raw_path")]
    pub root: PathBuf,
    /// The folders in which the workspace's journal may lie.
    pub state_folders: Vec<OsString>,
    /// The surveys of the workspace and of the repositories in it, by folder.
    #[serde(skip)]
    surveys: Arc<Mutex<HashMap<PathBuf, Arc<Places>>>>,
}

/// A path from which another program takes commands.
pub struct AutorunPath {
    pub path: PathBuf,
    pub role: Role,
    /// The git folder that holds the path, if one does.
    pub git_dir: Option<PathBuf>,
}

impl AutorunGuard {
    /// Guards the workspace at `root`.
    pub fn new(root: &Path, state_folders: &[PathBuf]) -> Self {
        Self {
            root: root.into(),
            state_folders: state_folders.iter().map(Into::into).collect(),
            surveys: Arc::default(),
        }
    }

    /// Returns the path of the workspace's own `.git`, whether or not that exists.
    pub fn own_dot_git(&self) -> PathBuf {
        self.root.join(git::DOT_GIT)
    }

    /// Returns the path of every hook that the workspace's repository can have in its git folder.
    pub fn own_hooks(&self) -> Vec<PathBuf> {
        let Some(repository) = Repository::around(&self.root) else {
            return Vec::new();
        };
        let folder = repository.common.join("hooks");
        let names = hooks::HOOKS.split(' ');
        names.map(|name| folder.join(name)).collect()
    }

    fn survey(&self, folder: &Path) -> Arc<Places> {
        let mut surveys = lock(&self.surveys);
        if let Some(places) = surveys.get(folder)
            && !places.is_outdated()
        {
            return places.clone();
        }
        let places = Arc::new(if folder == self.root {
            Places::of_workspace(folder)
        } else {
            Places::of_repository(folder, Repository::at(folder))
        });
        if surveys.len() >= MAX_SURVEYS {
            surveys.clear();
        }
        surveys.insert(folder.into(), places.clone());
        places
    }

    /// Returns the surveys that may cover `path`, starting with the workspace's.
    fn surveys_for(&self, path: &Path) -> Vec<Arc<Places>> {
        let mut surveys = vec![self.survey(&self.root)];
        // Finding a nested repository takes time, so that is done only for what may be its hook.
        if let Ok(inside) = path.strip_prefix(&self.root)
            && hooks::may_be_hook(inside)
            && !inside.ancestors().any(is_generated)
            && let Some(nested) = path.parent().and_then(Repository::around)
            && !self.root.starts_with(&nested.top)
        {
            surveys.push(self.survey(&nested.top));
        }
        surveys
    }

    /// Returns what the real `path` is to other programs, or `None` if they take no commands from
    /// it.
    pub fn judge(&self, path: &Path) -> Option<AutorunPath> {
        // Every shell opens `/dev/tty`, which must not cost a survey.
        if path.starts_with("/dev") && !self.root.starts_with("/dev") {
            return None;
        }
        let surveys = self.surveys_for(path);
        let found = |role, git_dir| AutorunPath {
            path: path.into(),
            role,
            git_dir,
        };
        if let Some(outer) = self.outer_git_folder(path, &surveys[0]) {
            if path == outer {
                // A `.git` that is no folder points to one.
                return (!path.is_dir()).then(|| found(Role::Git(ProgramSource::Pointer), None));
            }
            return judge_in_git_folder(path, outer);
        }
        let is_workspace_file = path.parent() == Some(&self.root)
            && path
                .extension()
                .is_some_and(|end| end == SETTINGS_EXTENSION);
        if is_workspace_file {
            return Some(found(Role::Settings, None));
        }
        let role = surveys.iter().find_map(|places| places.role_of(path))?;
        let is_note = role == Role::Settings && hooks::is_inert(path);
        (!is_note).then(|| found(role, None))
    }

    /// Returns the git folder that is or holds `path`, if that is the workspace's or lies in the
    /// workspace. Test suites make repositories in temp and build folders, and those are left out.
    fn outer_git_folder<'p>(&self, path: &'p Path, workspace: &'p Places) -> Option<&'p Path> {
        if let Some(repository) = &workspace.repository
            && path.starts_with(&repository.common)
        {
            return Some(&repository.common);
        }
        let dot_git = git::enclosing_dot_git(path)?;
        let top = dot_git.parent()?;
        let is_of_workspace = (workspace.repository.as_ref()).is_some_and(|own| own.top == top);
        let is_nested = top
            .strip_prefix(&self.root)
            .is_ok_and(|inside| !inside.ancestors().any(is_generated));
        (is_of_workspace || is_nested).then_some(dot_git)
    }

    /// Like [`Self::judge`], for a symlink that is to be made at `path`. A symlink is also refused
    /// above a guarded path, because that path would then lead somewhere else.
    pub fn judge_symlink(&self, path: &Path) -> Option<AutorunPath> {
        self.judge(path).or_else(|| {
            let surveys = self.surveys_for(path);
            Some(AutorunPath {
                path: path.into(),
                role: surveys.iter().find_map(|places| places.role_below(path))?,
                git_dir: None,
            })
        })
    }

    /// Returns the first guarded path at which something arrives if what is on disk at `from` is
    /// moved to `to`. A whole repository may arrive anywhere.
    pub fn judge_move(&self, from: &Path, to: &Path) -> Option<AutorunPath> {
        let kind = from.symlink_metadata().ok()?.file_type();
        if kind.is_symlink() {
            return self.judge_symlink(to);
        }
        if !kind.is_dir() {
            return self.judge(to);
        }
        if git::is_dot_git(to) {
            return None;
        }
        // The folder is walked only if `to` is at or above a guarded path, which is the test that
        // `judge_symlink` makes.
        self.judge_symlink(to)?;
        let moved = |path: &Path| to.join(path.strip_prefix(from).unwrap_or(path));
        let enters = |folder: &Path| self.judge_symlink(&moved(folder)).is_some();
        entries_below(from, enters)
            .filter(|(_, kind)| !kind.is_dir())
            .find_map(|(path, _)| self.judge_move(&path, &moved(&path)))
    }

    /// Returns the denial, if any, of making `target` hold `new` in place of `old`.
    pub fn denial_of_content(
        &self,
        target: &AutorunPath,
        old: &[u8],
        new: &[u8],
        ran_during: RanDuring<'_>,
    ) -> Option<Denial> {
        if target.role != Role::Git(ProgramSource::Config) {
            return Some(target.denial());
        }
        let key = programs::new_program_key(old, new, target.git_dir.as_deref(), ran_during)?;
        if key == "core.hookspath" {
            return Some(target.denial_because(
                "core.hookspath may name only hooks that git tracks, and that came from the user \
                 or a remote",
            ));
        }
        let key = text::shorten(&key, 100);
        let key = text::printable(&key);
        Some(target.denial_because(&format!(
            "{key} can make git run a program outside the sandbox. For one command, use `git -c`"
        )))
    }
}

/// Judges a `path` in the git folder `outer`, or in that of one of its worktrees or submodules.
pub fn judge_in_git_folder(path: &Path, outer: &Path) -> Option<AutorunPath> {
    let git_dir = layout::git_dir_of(path, outer, &mut |folder| folder.join("HEAD").is_file());
    let trigger = ProgramSource::of(path.strip_prefix(&git_dir).ok()?)?;
    Some(AutorunPath {
        path: path.into(),
        role: Role::Git(trigger),
        git_dir: Some(git_dir),
    })
}

impl AutorunPath {
    /// Returns the denial of a change whose outcome is not known beforehand.
    pub fn denial(&self) -> Denial {
        self.denial_because(match self.role {
            Role::Settings => "editors and agents take commands from such settings",
            Role::Git(ProgramSource::Hook) => "git runs its hooks outside the sandbox",
            Role::Git(ProgramSource::Pointer) => "it tells git where its hooks and config are",
            Role::Git(ProgramSource::Config) => {
                "git's config can name programs to run, so it must be changed with `git config`"
            }
        })
    }

    fn denial_because(&self, reason: &str) -> Denial {
        Denial {
            origin: Origin {
                flag: Flag::Guard,
                given: reason.into(),
            },
            access: Access::Change,
            path: self.path.clone(),
        }
    }
}
