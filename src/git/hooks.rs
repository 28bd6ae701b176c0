//! Knows git's hooks by their names and folders, and tells whether some came with the project.

use std::{
    collections::BTreeSet,
    fs,
    ops::RangeInclusive,
    os::unix::{ffi::OsStringExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use super::{
    config,
    index::Index,
    repository::{Repository, common_dir, is_dot_git, linked_git_dirs},
    run,
};
use crate::base::log::OrLog;

/// The names of git's hooks, separated by spaces.
pub const HOOKS: &str = "applypatch-msg commit-msg fsmonitor-watchman p4-changelist \
    p4-post-changelist p4-pre-submit p4-prepare-changelist post-applypatch post-checkout \
    post-commit post-index-change post-merge post-receive post-rewrite post-update pre-applypatch \
    pre-auto-gc pre-commit pre-merge-commit pre-push pre-rebase pre-receive prepare-commit-msg \
    proc-receive push-to-checkout reference-transaction sendemail-validate update";

const MICROS_PER_SECOND: i64 = 1_000_000;
/// How many microseconds the clock that stamps files may be behind the journal's.
const FILE_CLOCK_LAG: i64 = 10_000;

/// Says whether a request ran at some time in a range of microseconds since 1970.
pub type RanDuring<'a> = &'a dyn Fn(RangeInclusive<i64>) -> bool;

/// Whether the name of a file among hooks says that it is never run, as `pre-commit.sample` does.
pub fn is_inert(path: &Path) -> bool {
    let ending = path.extension().or(path.file_name()).unwrap_or_default();
    let inert = [
        "sample", "off", "disabled", "bak", "orig", "md", "txt", "README",
    ];
    inert.iter().any(|inert| ending == *inert)
}

/// Whether some part of `path` is named like a hook.
pub fn may_be_hook(path: &Path) -> bool {
    let mut names = path.iter().filter_map(|name| name.to_str());
    names.any(|name| {
        (name.contains('-') || name == "update") && HOOKS.split(' ').any(|hook| hook == name)
    })
}

/// Whether `folder` is the one that husky gives to `core.hooksPath`. Husky writes it anew at each
/// install, and the hooks in there only call the ones beside it.
pub fn is_huskys(folder: &Path) -> bool {
    folder.ends_with("_")
}

/// Returns the folder that holds the hooks which run when `core.hooksPath` names `folder`.
pub fn source_of_hooks(folder: &Path) -> &Path {
    match folder.parent() {
        Some(parent) if is_huskys(folder) => parent,
        _ => folder,
    }
}

/// Whether the `value` of `core.hooksPath` names git's own folder of hooks, or hooks that came with
/// the project.
///
/// Git must track a hook in or beside the folder. But anyone can stage or commit a file, so no
/// script that would run may be the work of a request.
pub(super) fn names_reviewed_hooks(value: &str, git_dir: &Path, ran_during: RanDuring<'_>) -> bool {
    let work_trees = work_trees_of(git_dir);
    let is_own_folder =
        |repository: &Repository| repository.top.join(value) == repository.common.join("hooks");
    let has_fresh_script = |repository: &Repository| {
        let mut scripts = scripts_in(source_of_hooks(&repository.top.join(value))).into_iter();
        scripts.any(|script| is_fresh(&script, repository, ran_during))
    };
    work_trees.iter().any(is_own_folder)
        || (work_trees.iter().any(|it| tracks_hooks_near(value, it))
            && !work_trees.iter().any(has_fresh_script))
}

/// Whether git tracks a hook in or beside `folder`, which starts at the top of the work tree.
fn tracks_hooks_near(folder: &str, repository: &Repository) -> bool {
    let folder = repository.top.join(folder);
    let (Ok(inside), Ok(index)) = (
        folder.strip_prefix(&repository.top),
        Index::cached(&repository.private),
    ) else {
        return false;
    };
    // This drops any `./` and any slash at the end.
    let inside: PathBuf = inside.components().collect();
    // Any script may be called `update`.
    let hooks = HOOKS.split(' ').filter(|hook| *hook != "update");
    let mut paths = hooks.flat_map(|hook| inside.ancestors().take(2).map(move |it| it.join(hook)));
    paths.any(|path| index.has_file(&path))
}

/// Returns the hooks that exist in `folder`, and the files that they link to.
fn scripts_in(folder: &Path) -> BTreeSet<PathBuf> {
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let hooks = HOOKS.split(' ').map(|name| folder.join(name));
    let mut scripts = BTreeSet::new();
    for hook in hooks.filter(|hook| hook.symlink_metadata().is_ok()) {
        scripts.extend(hook.canonicalize());
        scripts.insert(hook);
    }
    scripts
}

/// Whether a request may have written `script`. It has not if it has only checked out what a remote
/// has, or what the user has committed.
fn is_fresh(script: &Path, repository: &Repository, ran_during: RanDuring<'_>) -> bool {
    let Ok(file) = script.symlink_metadata() else {
        return false;
    };
    // Unlike the time of modification, this one cannot be set.
    let changed = file.ctime() * MICROS_PER_SECOND + file.ctime_nsec() / 1000;
    if !ran_during(changed..=changed + FILE_CLOCK_LAG) {
        return false;
    }
    let Some(id) = object_id(script, repository) else {
        return true;
    };
    let first_commit_among = |refs| first_commit_time(script, &id, refs, repository);
    let is_users = |time: i64| !ran_during(time..=time.saturating_add(MICROS_PER_SECOND));
    first_commit_among("--remotes").is_none() && !first_commit_among("--all").is_some_and(is_users)
}

/// Returns the ID that git gives to what `file` holds now.
fn object_id(file: &Path, repository: &Repository) -> Option<String> {
    let content = match file.read_link() {
        Ok(target) => target.into_os_string().into_vec(),
        Err(_) if file.is_file() => fs::read(file).or_log("read a hook")?,
        Err(_) => return None,
    };
    let mut hash = run::git(&repository.private);
    hash.args(["hash-object", "--stdin"]);
    let id = run::output_for(&mut hash, &content).or_log("hash a hook")?;
    Some(str::from_utf8(&id).ok()?.trim().into())
}

/// Returns the time of the first commit in which `file` is the object `id`, among those that `refs`
/// reach. It is in microseconds, but git knows only the second.
fn first_commit_time(file: &Path, id: &str, refs: &str, repository: &Repository) -> Option<i64> {
    let mut log = run::git(&repository.private);
    log.args(["--literal-pathspecs", "log", refs, "--format=%ct"]);
    log.args(["--full-history", "--diff-merges=first-parent", "--no-patch"]);
    log.args(["--find-object", id]);
    log.arg("--").arg(file.strip_prefix(&repository.top).ok()?);
    let times = run::output(&mut log).or_log("list the commits of a hook")?;
    let times = str::from_utf8(&times).ok()?.lines();
    let first = times.filter_map(|time| time.parse::<i64>().ok()).min()?;
    Some(first.saturating_mul(MICROS_PER_SECOND))
}

/// Returns the checkouts that share the config in `git_dir`.
fn work_trees_of(git_dir: &Path) -> Vec<Repository> {
    let common = common_dir(git_dir);
    let mut tops = Vec::new();
    if is_dot_git(&common) {
        tops.push(common.with_file_name(""));
    } else if let Some(top) = config::read(Some(&common)).string("core.worktree") {
        // This is a submodule.
        tops.extend(common.join(top.to_string()).canonicalize());
    }
    for linked in linked_git_dirs(&common) {
        // A worktree whose record cannot be read tracks no hooks that we know of.
        if let Ok(dot_git) = fs::read_to_string(linked.join("gitdir")) {
            tops.push(linked.join(dot_git.trim_end()).with_file_name(""));
        }
    }
    tops.iter().filter_map(|top| Repository::at(top)).collect()
}
