//! This file names changes for people, as they appear in a report, in `history`, and after an undo.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::Path,
    time::{Duration, Instant},
};

use similar::{Algorithm, DiffTag};

use super::sources::Sources;
use crate::{
    base::text,
    changes::{Area, NetEffect, PathChange},
    git::{self, kinds, layout::Role},
    report::{ChangeKind, ChangedFile, Changes},
    workspace::{
        Workspace,
        disk::node::{Node, NodeKind, is_file_or_link, is_folder},
    },
};

/// The size of the largest file whose lines are counted.
const MAX_COUNTED_BYTES: u64 = 4 << 20;
/// How long the lines of all files are counted for. The counts are not worth a slow report.
const COUNTING_TIME: Duration = Duration::from_millis(300);

/// Whether a change is to a file that people are told of one by one.
pub fn is_listed(change: &PathChange) -> bool {
    let is_file = |node: &Option<Node>| {
        node.as_ref()
            .is_some_and(|node| !matches!(node.kind, NodeKind::Fifo | NodeKind::Folder))
    };
    !matches!(change.class.area, Area::Git | Area::Cache)
        && (is_file(&change.before) || is_file(&change.after))
}

/// Says what happened to the file at a path, or to the folder if it never held a file.
fn kind_of(change: &PathChange) -> ChangeKind {
    let exists = if change.is_of_file() {
        is_file_or_link
    } else {
        is_folder
    };
    if !exists(&change.before) {
        ChangeKind::Created
    } else if exists(&change.after) {
        ChangeKind::Modified
    } else {
        ChangeKind::Removed
    }
}

/// Describes the change to one file, with no line counts.
pub fn describe(workspace: &Workspace, change: &PathChange) -> ChangedFile {
    let folder = change.group().filter(|folder| *folder != change.path);
    ChangedFile {
        path: workspace.name(&change.path),
        kind: kind_of(change),
        lines: None,
        ignored_folder: folder.map(|folder| workspace.name(folder) + "/"),
    }
}

/// Describes the listed files among `changes`, and the folders that those files do not account for.
/// Lines are counted if there are `sources` to read. The caller adds what happened to git.
pub fn paths(
    workspace: &Workspace,
    changes: impl IntoIterator<Item = PathChange>,
    sources: Option<&Sources<'_>>,
) -> Changes {
    let until = Instant::now() + COUNTING_TIME;
    let (listed, others): (Vec<_>, Vec<_>) = changes.into_iter().partition(is_listed);
    let mut files = Vec::new();
    for change in &listed {
        let mut file = describe(workspace, change);
        if let Some(sources) = sources
            && file.ignored_folder.is_none()
        {
            file.lines = count_lines(change, sources, until);
        }
        files.push(file);
    }
    files.sort_by(|one, other| one.path.cmp(&other.path));
    Changes {
        files,
        folders: folders(workspace, &others, &listed),
        git: Vec::new(),
    }
}

/// Describes the changed folders among `changes` that hold none of the `listed` files, and lie in
/// no ignored folder that does. Of a tree of such folders with one fate, only the top is named.
fn folders(
    workspace: &Workspace,
    changes: &[PathChange],
    listed: &[PathChange],
) -> Vec<ChangedFile> {
    let mut accounted_for = HashSet::new();
    for folder in listed.iter().filter_map(|file| file.path.parent()) {
        if !accounted_for.contains(folder) {
            accounted_for.extend(folder.ancestors());
        }
    }
    let is_unaccounted_folder = |change: &&PathChange| {
        !matches!(change.class.area, Area::Git | Area::Cache)
            && !change.is_of_file()
            && change.changes_something()
            && !accounted_for.contains(change.group().unwrap_or(&change.path))
    };
    let by_path: HashMap<_, _> = changes
        .iter()
        .filter(is_unaccounted_folder)
        .map(|change| (change.path.as_path(), change))
        .collect();
    let mut folders = Vec::new();
    for (path, change) in &by_path {
        let parent = path.parent().and_then(|parent| by_path.get(parent));
        if parent.is_none_or(|parent| kind_of(parent) != kind_of(change)) {
            let mut folder = describe(workspace, change);
            folder.path.push('/');
            folder.lines = Some((0, 0));
            folders.push(folder);
        }
    }
    folders.sort_by(|one, other| one.path.cmp(&other.path));
    folders
}

/// Returns the numbers of lines added and removed, which are zero for a binary file. Returns `None`
/// if the file is too large, a content cannot be found, or the time runs out.
fn count_lines(
    change: &PathChange,
    sources: &Sources<'_>,
    until: Instant,
) -> Option<(usize, usize)> {
    let text_of = |node: &Option<Node>| match node {
        Some(node) if node.kind == NodeKind::File => {
            let is_affordable = node.size <= MAX_COUNTED_BYTES && Instant::now() < until;
            is_affordable.then(|| sources.bytes(&change.path, node))?
        }
        _ => Some(Vec::new()),
    };
    let before = text_of(&change.before)?;
    let after = text_of(&change.after)?;
    if before.contains(&0) || after.contains(&0) {
        return Some((0, 0));
    }
    let [old, new] = [&before, &after].map(|text| {
        text.split_inclusive(|byte| *byte == b'\n')
            .collect::<Vec<_>>()
    });
    let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(until));
    let kept: usize = steps
        .iter()
        .filter(|step| step.tag() == DiffTag::Equal)
        .map(|step| step.old_range().len())
        .sum();
    // A diff that ran out of time is coarser than the truth.
    (Instant::now() < until).then_some((new.len() - kept, old.len() - kept))
}

/// Names the changed files, with one name for each ignored folder. If no file changed, it names
/// the folders that did.
pub fn folded_names<'c>(
    workspace: &Workspace,
    changes: impl IntoIterator<Item = &'c PathChange>,
) -> BTreeSet<String> {
    let changes: Vec<_> = changes
        .into_iter()
        .filter(|change| change.class.area != Area::Git)
        .collect();
    let files: BTreeSet<_> = changes
        .iter()
        .filter(|change| change.is_of_file() && change.class.area != Area::Cache)
        .map(|change| folded_name(workspace, change))
        .collect();
    if !files.is_empty() {
        return files;
    }
    changes
        .iter()
        .filter(|change| change.changes_something())
        .map(|change| folded_name(workspace, change))
        .collect()
}

/// Names what `changes` have removed from the disk, as [`folded_names`] would. An ignored folder
/// that is still there is not named, even if it has lost files.
pub fn missing_names(workspace: &Workspace, changes: &[PathChange]) -> BTreeSet<String> {
    let is_missing = |change: &&PathChange| {
        change.after.is_none()
            && change.group().is_none_or(|group| group == change.path)
            && change.path.symlink_metadata().is_err()
    };
    let missing = changes.iter().filter(is_missing);
    missing
        .map(|change| folded_name(workspace, change))
        .collect()
}

/// Returns the name of the ignored folder that a changed path is in, or else of the path itself.
/// The name of a folder ends in a slash.
fn folded_name(workspace: &Workspace, change: &PathChange) -> String {
    let shown = change.group().unwrap_or(&change.path);
    if shown == change.path && change.is_of_file() {
        workspace.name(shown)
    } else {
        workspace.name(shown) + "/"
    }
}

/// Says what happened to git, in a few words for each ref, for the index, and for each other file
/// that means something.
pub fn git_changes(workspace: &Workspace, effect: &NetEffect) -> Vec<String> {
    let mut phrases = describe_repositories(workspace, effect);
    phrases.extend(describe_states(workspace, effect));
    phrases.extend(describe_git_files(effect));
    phrases
}

/// Whether `path` is a git folder that is recorded as plain files, or is inside one.
fn is_in_plain_repository(path: &Path, effect: &NetEffect) -> bool {
    path.ancestors()
        .any(|folder| effect.plain_repositories.contains_key(folder))
}

/// Returns a phrase for each git folder that is recorded as plain files, apart from those inside
/// another such folder.
fn describe_repositories(workspace: &Workspace, effect: &NetEffect) -> Vec<String> {
    let mut phrases = Vec::new();
    for git_dir in effect.plain_repositories.keys() {
        if let Some(parent) = git_dir.parent()
            && is_in_plain_repository(parent, effect)
        {
            continue;
        }
        // Every git folder has a `HEAD`, so that file tells what became of the folder.
        let runs = effect.paths.get(&git_dir.join("HEAD"));
        let head = runs.and_then(|runs| NetEffect::overall(runs));
        let what = match head.map(|head| (head.before.is_some(), head.after.is_some())) {
            Some((false, false)) => continue,
            Some((false, true)) => "created",
            Some((true, false)) => "removed",
            _ => "its files changed",
        };
        let name = workspace.name(git_dir);
        phrases.push(format!("{}/ ({what})", text::printable(&name)));
    }
    phrases
}

/// Returns the phrases for refs and entries, except in repositories that were created or removed.
/// A phrase names its repository unless that is the workspace's own.
fn describe_states(workspace: &Workspace, effect: &NetEffect) -> Vec<String> {
    let mut states = effect.state_changes();
    states.retain(|change| {
        let plain = effect.plain_repositories.get(&change.git_dir);
        !plain.is_some_and(|plain| plain.is_whole)
    });
    let own = git::Repository::around(&workspace.root);
    let mut phrases = Vec::new();
    for (git_dir, phrase) in kinds::describe(&states) {
        if let Some(own) = &own
            && (own.private == git_dir || own.common == git_dir)
        {
            phrases.push(phrase);
        } else {
            let name = workspace.name(git_dir);
            phrases.push(format!("{phrase} in {}", text::printable(&name)));
        }
    }
    phrases
}

/// Names the other changed files in git folders that mean something, such as `config`.
fn describe_git_files(effect: &NetEffect) -> Vec<String> {
    let mut phrases = Vec::new();
    let mut named = HashSet::new();
    for change in effect.changes() {
        if change.class.area != Area::Git || !change.is_of_file() {
            continue;
        }
        let Some(dot_git) = git::enclosing_dot_git(&change.path) else {
            continue;
        };
        // A linked worktree and a submodule each have a git folder inside the main one.
        let mut has_head = |folder: &Path| folder.join("HEAD").is_file();
        let git_dir = git::layout::git_dir_of(&change.path, dot_git, &mut has_head);
        let relative = change.path.strip_prefix(&git_dir).unwrap_or(&change.path);
        // Only the first part of the path is named, since a rebase in progress is a dozen files.
        let mut first = relative.iter().next().unwrap_or_default().to_owned();
        // This file says where a worktree is, so its name alone would tell a reader nothing.
        if first == "gitdir" {
            first = "the place of worktree ".into();
            first.push(git_dir.file_name().unwrap_or_default());
        }
        if !is_in_plain_repository(&change.path, effect)
            && !first.is_empty()
            && Role::of(relative) == Role::Plain
            && named.insert(first.clone())
        {
            phrases.push(text::printable(&first.to_string_lossy()).into());
        }
    }
    phrases
}
