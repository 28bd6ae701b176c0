//! Finds the repository that a folder belongs to.

use std::{
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// The name of a repository's own folder, or of the file that points to it.
pub const DOT_GIT: &str = ".git";
/// A larger file is not read as a pointer to a git folder.
const MAX_POINTER_BYTES: u64 = 8192;

/// A checkout and its git folders.
#[derive(Clone)]
pub struct Repository {
    /// The top of the work tree.
    pub top: PathBuf,
    /// The git folder of this work tree, which holds its `HEAD` and its index.
    pub private: PathBuf,
    /// The git folder that it shares with linked worktrees. Usually that is `private` itself.
    pub common: PathBuf,
}

/// Whether the last part of `path` is `.git`.
pub fn is_dot_git(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name == DOT_GIT)
}

/// Returns the nearest `.git` that is `path` or holds it.
pub fn enclosing_dot_git(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| is_dot_git(folder))
}

/// Returns the git folder of each worktree that is linked to the git folder `common`.
pub(super) fn linked_git_dirs(common: &Path) -> Vec<PathBuf> {
    let entries = common.join("worktrees").read_dir().into_iter().flatten();
    entries.flatten().map(|entry| entry.path()).collect()
}

/// Returns the git folder that `git_dir` shares with other worktrees. Unless `git_dir` belongs to a
/// linked worktree, that is `git_dir` itself.
pub fn common_dir(git_dir: &Path) -> PathBuf {
    follow_pointer(&git_dir.join("commondir"), "").unwrap_or_else(|| git_dir.into())
}

/// Returns the real path that `file` names after `prefix`. Git links its folders by such files.
fn follow_pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    // Reading a FIFO would hang.
    let metadata = file.metadata().ok()?;
    if !metadata.is_file() || metadata.len() > MAX_POINTER_BYTES {
        return None;
    }
    let line = fs::read(file).ok()?;
    let target = line.strip_prefix(prefix.as_bytes())?.trim_ascii_end();
    file.with_file_name(OsStr::from_bytes(target))
        .canonicalize()
        .ok()
}

impl Repository {
    /// Returns the repository whose top is `folder`.
    pub fn at(folder: &Path) -> Option<Self> {
        let dot_git = folder.join(DOT_GIT);
        let private = if dot_git.metadata().ok()?.is_dir() {
            dot_git
        } else {
            follow_pointer(&dot_git, "gitdir: ")?
        };
        Some(Self {
            top: folder.into(),
            common: common_dir(&private),
            private,
        })
    }

    /// Returns the nearest repository whose work tree holds `path`.
    pub fn around(path: &Path) -> Option<Self> {
        path.ancestors().find_map(Self::at)
    }

    /// Whether the git folder really is this checkout's own. That holds for a plain `.git` folder,
    /// a linked worktree, and a submodule whose git folder is in the repository around it.
    pub fn is_genuine(&self) -> bool {
        let is_plain = self.common == self.top.join(DOT_GIT) && !self.common.is_symlink();
        let is_submodule = || {
            let outer = self.top.parent().and_then(Self::around);
            outer.is_some_and(|outer| {
                self.common.starts_with(outer.private.join("modules")) && outer.is_genuine()
            })
        };
        is_plain || self.is_linked_worktree() || is_submodule()
    }

    /// Whether this is a linked worktree that its main repository knows.
    ///
    /// The `.git` file lies in the work tree, where anyone may have written it. So the folder that
    /// it names is trusted only if that folder names the work tree back.
    pub fn is_linked_worktree(&self) -> bool {
        let named_back = follow_pointer(&self.private.join("gitdir"), "");
        named_back == Some(self.top.join(DOT_GIT))
            && !self.top.join(DOT_GIT).is_symlink()
            && self.private.parent() == Some(&self.common.join("worktrees"))
            && self.common.join("HEAD").is_file()
            && self.common.join("objects").is_dir()
    }
}
