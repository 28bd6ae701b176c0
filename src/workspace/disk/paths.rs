//! Real paths: the home folder, symlinks and dots resolved.

use std::{
    ffi::OsString,
    path::{Component, Path, PathBuf},
};

use crate::base::raw_path;

/// The kernel's own limit.
const MAX_SYMLINKS: usize = 40;

/// What to do with a symlink at the end of a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Last {
    Follow,
    Keep,
}

pub fn home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

pub fn expand_home(path: &Path) -> PathBuf {
    path.strip_prefix("~").ok().and_then(|rest| Some(home()?.join(rest))).unwrap_or_else(|| path.to_owned())
}

/// The top of the git repository that holds `path`.
pub fn repository_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// Resolves the symlinks and dots in an absolute path, which need not exist. `link` reads a symlink.
pub fn real(path: &Path, last: Last, link: impl Fn(&Path) -> Option<PathBuf>) -> Option<PathBuf> {
    let steps =
        |path: &Path| path.components().rev().map(|step| step.as_os_str().to_owned()).collect::<Vec<OsString>>();
    let (mut resolved, mut pending, mut followed) = (PathBuf::new(), steps(path), 0);
    while let Some(step) = pending.pop() {
        match Path::new(&step).components().next() {
            Some(Component::ParentDir) => _ = resolved.pop(),
            Some(Component::RootDir) => resolved.push(step),
            Some(Component::Normal(_)) => {
                resolved.push(step);
                if let Some(target) = link(&resolved).filter(|_| last == Last::Follow || !pending.is_empty()) {
                    followed += 1;
                    resolved.pop();
                    pending.extend(steps(&target));
                }
            }
            _ => {}
        }
        if followed > MAX_SYMLINKS {
            return None;
        }
    }
    Some(resolved)
}

pub fn real_on_disk(path: &Path) -> PathBuf {
    real(path, Last::Follow, |link| link.read_link().ok()).unwrap_or_else(|| path.to_owned())
}

/// How a real path is written: from `root` if it lies there.
pub fn relative_name(path: &Path, root: &Path) -> String {
    match path.strip_prefix(root) {
        Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
        // As they stand, these would name the home folder and scratch.
        Ok(inside)
            if ["~", "$SUPERNOVA_SCRATCH_DIR", "${SUPERNOVA_SCRATCH_DIR}"].iter().any(|it| inside.starts_with(it)) =>
        {
            format!("./{}", raw_path::to_text(inside))
        }
        inside => raw_path::to_text(inside.unwrap_or(path)),
    }
}
