//! Finds the work trees that some changes would leave on a branch that no longer exists.
//!
//! Git itself refuses to delete a branch that is checked out. The work tree would be left with no
//! commits, and all its files would show as new.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::{
    refs::{self, SYMBOLIC},
    repository::{common_dir, linked_git_dirs},
    run,
    state::StateChange,
    view::View,
};
use crate::base::raw_path;

/// The files in which a rebase or a bisection names the branch that it is going to return to.
const RETURN_FILES: [&str; 3] = [
    "rebase-merge/head-name",
    "rebase-apply/head-name",
    "BISECT_START",
];

/// Returns one of `changes` that deletes a branch which stays checked out, if there is any.
/// `is_replaced` says whether a file is about to be replaced or removed together with them.
pub fn deleted_in_use(
    changes: &[StateChange],
    is_replaced: impl Fn(&Path) -> bool,
) -> io::Result<Option<&StateChange>> {
    let of_refs = || changes.iter().filter(|change| change.kind == refs::KIND);
    let deletions: Vec<_> = of_refs()
        .filter(|change| {
            change.after.is_none() && Path::new(&change.name).starts_with("refs/heads")
        })
        .collect();
    let repositories: BTreeSet<_> = deletions.iter().map(|change| &change.git_dir).collect();
    for repository in repositories {
        let mut deleted = deletions.clone();
        deleted.retain(|change| change.git_dir == *repository);
        for git_dir in with_work_trees(repository) {
            let is_switched = of_refs().any(|it| it.git_dir == git_dir && it.name == "HEAD");
            let branches = branches_in_use(&git_dir, is_switched, &is_replaced)?;
            let is_head = |change: &&&StateChange| branches.iter().any(|it| *it == change.name);
            if let Some(change) = deleted.iter().find(is_head)
                && !has_own_history(change, &deleted)?
            {
                return Ok(Some(change));
            }
        }
    }
    Ok(None)
}

/// Returns the branches that the work tree of `git_dir` will still need after the changes.
/// `is_switched` says whether those set its `HEAD` as a ref.
fn branches_in_use(
    git_dir: &Path,
    is_switched: bool,
    is_replaced: impl Fn(&Path) -> bool,
) -> io::Result<Vec<PathBuf>> {
    let files = RETURN_FILES.iter().map(|name| git_dir.join(name));
    let staying = files.filter(|file| !is_replaced(file));
    let mut branches: Vec<_> = staying.filter_map(branch_in).collect();
    if !is_switched && !is_replaced(&git_dir.join("HEAD")) {
        let head = refs::value_in(&View::live(git_dir), "HEAD")?.unwrap_or_default();
        let branch = head.strip_prefix(SYMBOLIC).map(raw_path::from_text);
        branches.extend(branch.map(|branch| Path::new(&*branch).to_owned()));
    }
    Ok(branches)
}

/// Returns the full name of the branch in one of the [`RETURN_FILES`], if that exists.
fn branch_in(file: PathBuf) -> Option<PathBuf> {
    let content = fs::read(file).ok()?;
    let name = Path::new(OsStr::from_bytes(content.trim_ascii()));
    Some(Path::new("refs/heads").join(name.strip_prefix("refs/heads").unwrap_or(name)))
}

/// Returns the git folder of each work tree of the repository that `git_dir` belongs to.
fn with_work_trees(git_dir: &Path) -> Vec<PathBuf> {
    let common = common_dir(git_dir);
    let mut git_dirs = linked_git_dirs(&common);
    git_dirs.push(common);
    // A bare repository has a `HEAD` too, but no index.
    git_dirs.retain(|git_dir| git_dir.join("index").is_file());
    git_dirs
}

/// Whether the `branch` starts with a commit that is on no branch but the `deleted` ones. Such a
/// branch was checked out before it existed, as that of a new repository is.
fn has_own_history(branch: &StateChange, deleted: &[&StateChange]) -> io::Result<bool> {
    let mut git = run::git(&branch.git_dir);
    git.args(["rev-list", "--max-parents=0"]);
    git.arg(&branch.name).arg("--not");
    for change in deleted {
        let name = Path::new(&change.name);
        git.arg("--exclude");
        git.arg(name.strip_prefix("refs/heads").unwrap_or(name));
    }
    Ok(!run::output(git.args(["--branches", "--"]))?.is_empty())
}
