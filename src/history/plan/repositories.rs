//! This file plans the part of an undo that is about git.
//!
//! Usually that is a few refs and index entries, which [`plan_states`] handles. But a step that
//! creates, removes, moves or damages a git folder records the folder as plain files, and git goes
//! on rewriting those files afterwards without changing what they mean. Comparing them byte for
//! byte would find a conflict after every `git status`. So [`catch_up_with_git`] revises the
//! recorded changes to include git's own rewrites, and only the meaning is checked.

use std::{
    collections::{BTreeMap, HashSet},
    io,
    path::{Path, PathBuf},
};

use crate::{
    base::log::OrLog,
    changes::{Area, Class, NetEffect, PathChange},
    git::{
        INDEX_KIND, StateChange, View, kinds,
        layout::{self, Role},
    },
    history::sources::Sources,
    workspace::{
        disk::node::{Content, Node, NodeKind, is_folder},
        walk,
    },
};

/// For each git folder that the steps moved, the path that it came from.
pub type Moves = BTreeMap<PathBuf, PathBuf>;

/// What each path in a git folder holds now.
type FolderContents = BTreeMap<PathBuf, Option<Node>>;

/// What is to become of refs and entries.
#[derive(Default)]
pub struct StatePlan {
    /// The changes from the value that each name has now to the value that it is to get.
    pub changes: Vec<StateChange>,
    /// The names of the refs and entries that someone has changed since.
    pub conflicts: Vec<String>,
}

/// Brings `effect` up to date with what git has done since, in each git folder that it records as
/// plain files. Returns the folders among those that were moved.
pub fn catch_up_with_git(effect: &mut NetEffect, sources: &Sources<'_>) -> io::Result<Moves> {
    // A "whole" folder is one that the steps created, removed or moved. A "partial" one was there
    // both before and after, but they replaced or damaged it.
    let mut whole = Vec::new();
    let mut partial = Vec::new();
    for (git_dir, repository) in &effect.plain_repositories {
        if !repository.is_whole {
            partial.push(git_dir.clone());
        } else if git_dir.is_dir() {
            whole.push(git_dir.clone());
        }
    }
    let mut moves = Moves::new();
    for git_dir in &whole {
        if let Some(origin) = origin_of(git_dir, effect) {
            moves.insert(git_dir.clone(), origin);
        }
    }
    for git_dir in &whole {
        let contents = read_contents(git_dir, effect)?;
        match moves.get(git_dir) {
            Some(origin) => catch_up_in_moved(git_dir, origin, contents, effect),
            None => catch_up_in_created(git_dir, contents, effect, sources),
        }
    }
    for git_dir in &partial {
        catch_up_in_damaged(git_dir, effect)?;
    }
    Ok(moves)
}

/// Returns the path that `git_dir` was moved from, if nothing has taken that path since. A move is
/// recognised by the same `HEAD` file leaving one folder and arriving in the other.
fn origin_of(git_dir: &Path, effect: &NetEffect) -> Option<PathBuf> {
    let head_change = |git_dir: &Path| recorded_change(&git_dir.join("HEAD"), effect);
    let arrived = head_change(git_dir)?.after?.version()?;
    let is_origin = |other: &&PathBuf| {
        let departed = head_change(other).and_then(|head| head.before?.version());
        departed == Some(arrived) && !other.exists()
    };
    effect.plain_repositories.keys().find(is_origin).cloned()
}

/// Reads what is in `git_dir` now, apart from any other recorded git folder inside it.
fn read_contents(git_dir: &Path, effect: &NetEffect) -> io::Result<FolderContents> {
    let mut contents = FolderContents::new();
    for path in walk::all_below(git_dir)? {
        if role_in(git_dir, &path, effect).is_some() {
            let node = Node::read(&path, |_| false)?;
            contents.insert(path, node);
        }
    }
    Ok(contents)
}

/// Revises `effect` for a git folder that was moved from `origin`, so that git's own files move
/// back with the folder, whatever they hold by now.
fn catch_up_in_moved(
    git_dir: &Path,
    origin: &Path,
    contents: FolderContents,
    effect: &mut NetEffect,
) {
    let mut outdated = managed_paths(git_dir, effect);
    outdated.extend(managed_paths(origin, effect));
    for path in outdated {
        effect.paths.remove(&path);
    }
    // Each file that has no recorded change left is treated as if the steps had moved it.
    for (path, node) in contents {
        if !effect.paths.contains_key(&path) {
            let old_path = origin.join(path.strip_prefix(git_dir).unwrap_or(&path));
            set_change(effect, old_path, node.clone(), None);
            set_change(effect, path, None, node);
        }
    }
}

/// Revises `effect` for a git folder that the steps created, or removed and that exists again, so
/// that all its present contents are replaced by what was there before.
///
/// A file that holds someone's work, and that the steps did not leave there, becomes a conflict.
fn catch_up_in_created(
    git_dir: &Path,
    mut contents: FolderContents,
    effect: &mut NetEffect,
    sources: &Sources<'_>,
) {
    // Git may have deleted some of the recorded files since.
    for path in managed_paths(git_dir, effect) {
        contents.entry(path).or_insert(None);
    }
    let (may_have_other_refs, stages_other_work) =
        match changed_since(git_dir, &contents, effect, sources) {
            Some(changes) => {
                let is_staged = |change: &StateChange| change.kind == INDEX_KIND;
                (
                    !changes.iter().all(is_staged),
                    changes.iter().any(is_staged),
                )
            }
            // The files of refs are then compared, unless later steps have changed those.
            None => (
                !effect.states.iter().any(|(_, it)| it.git_dir == git_dir),
                false,
            ),
        };
    for (path, node) in contents {
        let has_significant_role = match role_in(git_dir, &path, effect) {
            Some(Role::Plain) => true,
            Some(Role::Refs) => {
                may_have_other_refs && !path.starts_with(git_dir.join("refs/remotes"))
            }
            Some(Role::Index) => stages_other_work,
            _ => false,
        };
        let is_significant = has_significant_role && !is_folder(&node);
        let recorded = recorded_change(&path, effect);
        if !is_significant {
            // The path is treated as if the steps had left it as it is now.
            let before = recorded.and_then(|change| change.before);
            set_change(effect, path, before, node);
        } else if recorded.is_none() {
            // No file matches a node of this kind, so the path will be in conflict.
            set_change(effect, path, None, Some(Node::of_kind(NodeKind::Other)));
        }
    }
}

/// Returns what others have done to the refs, the stash and the index of a git folder that the
/// steps created, whose `contents` are given. Returns `None` if how they left it was not kept.
fn changed_since(
    git_dir: &Path,
    contents: &FolderContents,
    effect: &NetEffect,
    sources: &Sources<'_>,
) -> Option<Vec<StateChange>> {
    let mut as_left = View::live(git_dir);
    // A tag that this file lists is the work of a fetch.
    as_left.replaced.insert("FETCH_HEAD".into(), None);
    for (path, now) in contents {
        let left = recorded_change(path, effect).and_then(|change| change.after);
        let is_unchanged =
            left.as_ref().and_then(Node::version) == now.as_ref().and_then(Node::version);
        if is_unchanged
            || !matches!(
                role_in(git_dir, path, effect),
                Some(Role::Refs | Role::Index)
            )
        {
            continue;
        }
        let copy = match left.filter(|left| left.kind == NodeKind::File) {
            Some(left) => match sources.find(path, &left)?.content {
                Content::File(copy) => Some(copy),
                _ => return None,
            },
            None => None,
        };
        as_left
            .replaced
            .insert(path.strip_prefix(git_dir).ok()?.into(), copy);
    }
    let compared = kinds::compare(&as_left, &View::live(git_dir));
    let mut changes = compared.or_log("compare a new repository with how it was left")?;
    // What later steps have changed is checked value by value.
    let of_steps = effect.states.iter().filter(|(_, it)| it.git_dir == git_dir);
    let of_steps: HashSet<_> = of_steps.map(|(_, it)| (&it.kind, &it.name)).collect();
    changes.retain(|it| !it.is_remote && !of_steps.contains(&(&it.kind, &it.name)));
    Some(changes)
}

/// Revises `effect` for a git folder that was replaced or damaged. Its index, logs and objects are
/// treated as if the steps had left them as they are now, since even a `git status` rewrites some.
fn catch_up_in_damaged(git_dir: &Path, effect: &mut NetEffect) -> io::Result<()> {
    for path in managed_paths(git_dir, effect) {
        let Some(recorded) = recorded_change(&path, effect) else {
            continue;
        };
        if role_in(git_dir, &path, effect) == Some(Role::Refs) || !recorded.is_of_file() {
            continue;
        }
        let now = Node::read(&path, |_| false)?;
        if now.as_ref().and_then(Node::version) == recorded.after.as_ref().and_then(Node::version) {
            continue;
        }
        if recorded.changes_only_mode() {
            // Git has replaced the file whose mode was changed, so there is nothing to take back.
            effect.paths.remove(&path);
        } else {
            set_change(effect, path, recorded.before, now);
        }
    }
    Ok(())
}

/// Returns the role of `path` in `git_dir`. Returns `None` for the folder itself, and for a path
/// that belongs to another recorded git folder inside it, such as a submodule's.
fn role_in(git_dir: &Path, path: &Path, effect: &NetEffect) -> Option<Role> {
    let owner = path
        .ancestors()
        .find(|folder| effect.plain_repositories.contains_key(*folder))?;
    if owner != git_dir || path == git_dir {
        return None;
    }
    let relative = path.strip_prefix(git_dir).ok()?;
    Some(Role::of(relative))
}

/// Returns the recorded paths of `git_dir` that git rewrites by itself.
fn managed_paths(git_dir: &Path, effect: &NetEffect) -> Vec<PathBuf> {
    let inside = effect
        .paths
        .range(git_dir.to_owned()..)
        .map(|(path, _)| path)
        .take_while(|path| path.starts_with(git_dir));
    inside
        .filter(|path| role_in(git_dir, path, effect).is_some_and(|role| role != Role::Plain))
        .cloned()
        .collect()
}

/// Returns the overall change that `effect` records for `path`.
fn recorded_change(path: &Path, effect: &NetEffect) -> Option<PathChange> {
    NetEffect::overall(effect.paths.get(path)?)
}

/// Replaces whatever `effect` records for `path`, which is in a git folder, with a single change.
fn set_change(effect: &mut NetEffect, path: PathBuf, before: Option<Node>, after: Option<Node>) {
    let class = Class {
        area: Area::Git,
        group: None,
    };
    let change = PathChange::new(path.clone(), before, after).of_class(class);
    effect.paths.insert(path, vec![change]);
}

/// Plans how to take back the changes to refs and entries, which is done after the files are back.
/// With `force`, a value that has changed since is overwritten and is no conflict.
pub fn plan_states(effect: &NetEffect, moves: &Moves, force: bool) -> io::Result<StatePlan> {
    // A change that came before its git folder was removed or moved cannot be checked, because the
    // folder's files are not back yet. Remote-tracking refs are never put back.
    let mut checkable = Vec::new();
    let mut uncheckable = Vec::new();
    for (time, change) in &effect.states {
        if change.is_remote {
            continue;
        }
        match effect.plain_repositories.get(&change.git_dir) {
            Some(plain) if *time < plain.since => uncheckable.push(change),
            _ => checkable.push(change),
        }
    }

    let mut plan = check_states(checkable, effect, moves, force)?;
    for (change, _) in NetEffect::combine(uncheckable.into_iter()) {
        plan.changes.push(change.inverse());
    }
    // A name may be in both lists, and must be written only once.
    let combined = NetEffect::combine(plan.changes.iter());
    plan.changes = combined.into_iter().map(|(change, _)| change).collect();
    Ok(plan)
}

/// Compares each ref and entry of `changes` with its present value, and plans how to reverse it.
fn check_states(
    changes: Vec<&StateChange>,
    effect: &NetEffect,
    moves: &Moves,
    force: bool,
) -> io::Result<StatePlan> {
    let is_recorded_whole = |git_dir: &PathBuf| {
        let plain = effect.plain_repositories.get(git_dir);
        plain.is_some_and(|plain| plain.is_whole)
    };
    let mut plan = StatePlan::default();
    let mut readable = Vec::new();
    for (change, is_interleaved) in NetEffect::combine(changes.into_iter()) {
        let is_usable = layout::is_usable(&change.git_dir);
        // If the steps did not remove the repository, then someone else has removed or damaged it.
        let is_broken_by_others = !is_usable && !is_recorded_whole(&change.git_dir);
        if !force && (is_interleaved || is_broken_by_others) {
            plan.conflicts.push(kinds::label(&change));
        } else if is_usable {
            readable.push(change);
        }
    }
    for (change, now) in kinds::read(&readable)? {
        if kinds::is_same(change, &now, &change.before) {
            continue;
        }
        if !force && !kinds::is_same(change, &now, &change.after) {
            plan.conflicts.push(kinds::label(change));
            continue;
        }
        let git_dir = match moves.get(&change.git_dir) {
            Some(origin) => origin.clone(),
            // The whole folder is about to be removed, so there is no value to set.
            None if is_recorded_whole(&change.git_dir) => continue,
            None => change.git_dir.clone(),
        };
        plan.changes.push(StateChange {
            git_dir,
            before: now,
            ..change.inverse()
        });
    }
    Ok(plan)
}
