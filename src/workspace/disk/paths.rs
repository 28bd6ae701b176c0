//! Resolves, names and compares paths.
//!
//! A *real* path is absolute and has no symlinks, `.` or `..`. Unlike the result of `canonicalize`,
//! it need not exist.

use std::{
    ffi::OsString,
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
};

use crate::{
    base::raw_path,
    os::{Paused, UnresolvedPath},
};

/// The most symlinks that are followed in one path. Linux has the same limit.
const MAX_SYMLINKS: usize = 40;
/// The names that stand for the home folder or for scratch at the start of a program's path.
const SPECIAL_NAMES: [&str; 3] = ["~", "$SUPERNOVA_SCRATCH_DIR", "${SUPERNOVA_SCRATCH_DIR}"];
/// How many entries of a folder are tried to find out whether its file system ignores case.
const MAX_CASE_PROBES: usize = 100;

/// What to do with a symlink at the end of a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Last {
    /// The path stands for the symlink's target.
    Follow,
    /// The path stands for the symlink itself.
    Keep,
}

/// Returns the user's home folder, if it is known and absolute.
pub fn home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

/// Replaces a first component of `~` by the home folder, if there is a home folder.
pub fn expand_home(path: &Path) -> PathBuf {
    if let Ok(rest) = path.strip_prefix("~")
        && let Some(home) = home()
    {
        return home.join(rest);
    }
    path.to_owned()
}

/// Resolves the symlinks and dots in an absolute path, which need not exist. Returns `None` if that
/// takes too many symlinks, as a loop does.
///
/// `link` returns the target of a symlink, and `None` for any other path. It is called for every
/// component, including a last one that is kept.
pub fn real(path: &Path, last: Last, link: impl Fn(&Path) -> Option<PathBuf>) -> Option<PathBuf> {
    real_from(Path::new(""), path, last, link)
}

/// Like [`real`], for a `path` that may be relative to `base`, which is a real path.
pub fn real_from(
    base: &Path,
    path: &Path,
    last: Last,
    link: impl Fn(&Path) -> Option<PathBuf>,
) -> Option<PathBuf> {
    let mut resolved = base.to_owned();
    // This is a stack of the components that are left, with the next one on top.
    let mut pending = reversed_components(path);
    let mut symlinks_followed = 0;
    while let Some(component) = pending.pop() {
        match Path::new(&component).components().next() {
            Some(Component::ParentDir) => {
                resolved.pop();
            }
            // Pushing the root starts the path afresh, as an absolute target of a symlink requires.
            Some(Component::RootDir) => resolved.push(component),
            Some(Component::Normal(_)) => {
                resolved.push(component);
                if (last == Last::Follow || !pending.is_empty())
                    && let Some(target) = link(&resolved)
                {
                    symlinks_followed += 1;
                    resolved.pop();
                    pending.extend(reversed_components(&target));
                }
            }
            _ => {}
        }
        if symlinks_followed > MAX_SYMLINKS {
            return None;
        }
    }
    Some(resolved)
}

fn reversed_components(path: &Path) -> Vec<OsString> {
    path.components()
        .rev()
        .map(|component| component.as_os_str().to_owned())
        .collect()
}

/// Resolves an absolute path by the symlinks on disk. A path with a loop is returned as it is.
pub fn real_on_disk(path: &Path) -> PathBuf {
    real(path, Last::Follow, |link| link.read_link().ok()).unwrap_or_else(|| path.to_owned())
}

/// Resolves a path of a `paused` call as the calling thread would. Returns `None` for a loop.
pub fn real_for_call<'p>(given: &'p UnresolvedPath, paused: &Paused) -> Option<&'p Path> {
    let last = if given.follows_link {
        Last::Follow
    } else {
        Last::Keep
    };
    let resolve = || {
        // The base is a real path, so most calls need no look at the disk.
        let mut rest = given.rest.components();
        let is_one_name =
            matches!(rest.next(), Some(Component::Normal(_))) && rest.next().is_none();
        let whole = given.joined();
        if is_one_name && (last == Last::Keep || paused.read_link(&whole).is_none()) {
            return Some(whole);
        }
        real(&whole, last, |path| {
            let is_real = given.base.starts_with(path);
            if is_real {
                None
            } else {
                paused.read_link(path)
            }
        })
    };
    given.real.get_or_init(resolve).as_deref()
}

/// Returns a real path as text, relative to `root` if it lies there.
pub fn relative_name(path: &Path, root: &Path) -> String {
    let Ok(inside) = path.strip_prefix(root) else {
        return raw_path::to_text(path);
    };
    if inside.as_os_str().is_empty() {
        return ".".into();
    }
    // Without the dot, a program that passed this name back would reach another place.
    if SPECIAL_NAMES.iter().any(|name| inside.starts_with(name)) {
        return format!("./{}", raw_path::to_text(inside));
    }
    raw_path::to_text(inside)
}

/// Returns `path` in lower case and in Unicode's composed form. On a file system that ignores case
/// and form, all the spellings of one path have the same result.
pub fn folded(path: &Path) -> PathBuf {
    let Some(text) = path.to_str() else {
        return path.as_os_str().to_ascii_lowercase().into();
    };
    icu_normalizer::ComposingNormalizerBorrowed::new_nfc()
        .normalize(&text.to_lowercase())
        .as_ref()
        .into()
}

/// Whether the file system of `folder` ignores case, as is usual on macOS and on WSL's Windows
/// drives. This creates nothing: it looks up an existing name in another case.
pub fn ignores_case(folder: &Path) -> bool {
    // This lets tests run the code for such a file system on any other.
    if cfg!(debug_assertions) && std::env::var_os("SUPERNOVA_TEST_IGNORE_CASE").is_some() {
        return true;
    }
    if let Ok(entries) = folder.read_dir() {
        for entry in entries.flatten().take(MAX_CASE_PROBES) {
            if let Some(answer) = is_same_in_other_case(&entry.path()) {
                return answer;
            }
        }
    }
    // No name in the folder could tell, so try its own name and those above it.
    folder
        .ancestors()
        .find_map(is_same_in_other_case)
        .unwrap_or(false)
}

/// Whether `path` still names the same file when the case of its last component is changed. Returns
/// `None` if that component has no ASCII letter, or if the path does not exist.
fn is_same_in_other_case(path: &Path) -> Option<bool> {
    let name = path.file_name()?;
    let other_name = [name.to_ascii_uppercase(), name.to_ascii_lowercase()]
        .into_iter()
        .find(|other| other != name)?;
    let identity = |path: &Path| {
        let metadata = path.symlink_metadata().ok()?;
        Some((metadata.dev(), metadata.ino()))
    };
    let other = identity(&path.with_file_name(other_name));
    let own = identity(path)?;
    Some(other == Some(own))
}
