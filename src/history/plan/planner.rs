//! This file defines a [`Plan`], and builds one from the stages in the files beside it.

use std::{
    borrow::Cow,
    ffi::OsString,
    io,
    path::{Path, PathBuf},
};

use super::{
    candidates::{Candidate, find_contents, move_instead_of_copying},
    ignored::take_files_to_leave,
    repositories,
    verdict::{LaterChanges, Reason, Verdict, judge, matches_state, read_now},
};
use crate::{
    base::{limits::MAX_FILE_BYTES, log::OrLog},
    changes::{Area, NetEffect, PathChange, Purpose, Step},
    history::{
        folders::{in_the_way, with_folders},
        sources::Sources,
    },
    journal::clock,
    workspace::disk::{
        node::Node,
        retry::{cleanup_deadline, retry_on_fd_shortage},
    },
};

/// A path that cannot be taken back without losing someone's work.
pub struct Conflict {
    pub path: PathBuf,
    pub reason: Reason,
}

/// How to take some changes back. `step` is what can be done, and the lists say what cannot. The
/// caller decides whether to go ahead.
pub struct Plan {
    /// The changes that lead from what is there now to what was there before.
    pub step: Step,
    /// The packs of git objects that the earlier refs and entries need, as (git folder, pack).
    pub object_packs: Vec<(OsString, OsString)>,
    /// The paths that are in conflict.
    pub conflicts: Vec<Conflict>,
    /// The names of the refs and entries that have changed since.
    pub state_conflicts: Vec<String>,
    /// The changes that are not made, because ignored files and their groups are left as they are.
    pub left: Vec<PathChange>,
    /// The paths whose earlier content cannot be found.
    pub lost: Vec<PathBuf>,
    /// The paths whose present state could not be read.
    pub unreadable: Vec<(PathBuf, io::Error)>,
    /// The texts that were merged, and so keep their later changes.
    pub merged: Vec<PathBuf>,
}

impl Plan {
    /// Plans how to take `effect` back, in a step of the given `purpose`.
    pub fn of(
        effect: &NetEffect,
        sources: &Sources<'_>,
        purpose: Purpose,
        later: LaterChanges,
    ) -> Self {
        let mut plan = Self {
            step: Step::new(purpose, clock::now(), Vec::new()),
            object_packs: effect.object_packs.clone(),
            conflicts: Vec::new(),
            state_conflicts: Vec::new(),
            left: Vec::new(),
            lost: Vec::new(),
            unreadable: Vec::new(),
            merged: Vec::new(),
        };
        // Git comes first, because it may revise what the effect says of files in git folders.
        let mut effect = Cow::Borrowed(effect);
        if let Err(error) = plan.add_git(&mut effect, sources, later)
            && let Some(git_dir) = first_git_dir(&effect)
        {
            plan.unreadable.push((git_dir.clone(), error));
        }

        let mut candidates = plan.judge_paths(&effect, sources, later);
        find_contents(&mut candidates, sources);
        if later != LaterChanges::Conflict {
            plan.left = take_files_to_leave(&mut candidates, later);
        }
        let mut changes = plan.accept_possible(candidates);
        move_instead_of_copying(&mut changes);
        if later == LaterChanges::Displace {
            plan.remove_obstacles(&mut changes);
        }
        hash_source_files(&mut changes);
        plan.set_path_changes(changes);
        plan
    }

    /// Plans the changes to refs and entries. If `effect` records a git folder as plain files, it
    /// is first brought up to date with what git has done there since.
    fn add_git(
        &mut self,
        effect: &mut Cow<'_, NetEffect>,
        sources: &Sources<'_>,
        later: LaterChanges,
    ) -> io::Result<()> {
        let moves = if effect.plain_repositories.is_empty() {
            repositories::Moves::new()
        } else {
            repositories::catch_up_with_git(effect.to_mut(), sources)?
        };
        let force = later == LaterChanges::Displace;
        let states = repositories::plan_states(effect, &moves, force)?;
        self.step.states = states.changes;
        self.state_conflicts = states.conflicts;
        self.step.plain_repositories = effect.plain_repositories.keys().map(Into::into).collect();
        // Objects are unpacked after the files, when a moved git folder is back at its old path.
        for (git_dir, _) in &mut self.object_packs {
            if let Some(origin) = moves.get(Path::new(git_dir)) {
                *git_dir = origin.into();
            }
        }
        Ok(())
    }

    /// Compares each path of `effect` with what is on disk, and returns those that need a change.
    fn judge_paths(
        &mut self,
        effect: &NetEffect,
        sources: &Sources<'_>,
        later: LaterChanges,
    ) -> Vec<Candidate> {
        let retry_deadline = cleanup_deadline();
        let mut candidates = Vec::new();
        for overall in effect.changes() {
            let runs = &effect.paths[&overall.path];
            let now = match retry_on_fd_shortage(&retry_deadline, || read_now(&overall, runs)) {
                Ok(now) => now,
                Err(error) => {
                    self.unreadable.push((overall.path, error));
                    continue;
                }
            };
            let is_as_recorded = matches_state(&now, &overall.after);
            let may_merge = later == LaterChanges::Merge && !overall.class.is_ignored();
            let verdict = judge(runs, &now, may_merge.then_some(sources));
            // Nothing depends on an incidental file, so one that git has written again stays.
            if matches!(verdict, Verdict::Merge(_) | Verdict::Conflict(_))
                && overall.is_incidental()
            {
                continue;
            }
            let mut candidate = Candidate {
                recorded_version: overall.after.as_ref().and_then(Node::version),
                is_as_recorded,
                change: PathChange::new(overall.path, now, overall.before).of_class(overall.class),
                conflict: None,
                is_lost: false,
            };
            match verdict {
                Verdict::Stays => continue,
                Verdict::Restore => {}
                Verdict::Merge(merged) => {
                    self.merged.push(candidate.change.path.clone());
                    candidate.change.after = Some(merged);
                }
                Verdict::Conflict(_) if later == LaterChanges::Displace => {}
                Verdict::Conflict(reason) => candidate.conflict = Some(reason),
            }
            if candidate.change.changes_something() {
                candidates.push(candidate);
            }
        }
        candidates
    }

    /// Returns the changes that can be made, and lists the other candidates as in conflict or lost.
    fn accept_possible(&mut self, candidates: Vec<Candidate>) -> Vec<PathChange> {
        let mut changes = Vec::with_capacity(candidates.len());
        for candidate in candidates {
            if let Some(reason) = candidate.conflict {
                let path = candidate.change.path;
                self.conflicts.push(Conflict { path, reason });
            } else if candidate.is_lost {
                self.lost.push(candidate.change.path);
            } else {
                changes.push(candidate.change);
            }
        }
        changes
    }

    /// Adds changes that remove whatever stands in the way of `changes`.
    fn remove_obstacles(&mut self, changes: &mut Vec<PathChange>) {
        let obstacles = in_the_way(changes).or_log("list what is in the way");
        for path in obstacles.unwrap_or_default() {
            match Node::read(&path, |_| false) {
                Ok(now) => changes.push(PathChange::new(path, now, None)),
                Err(error) => self.unreadable.push((path, error)),
            }
        }
    }

    /// Makes `changes` the paths of the plan's step, together with the folders that they need.
    fn set_path_changes(&mut self, changes: Vec<PathChange>) {
        let may_unlock = true;
        let (changes, blocked) = with_folders(changes, may_unlock);
        self.step.paths = changes;
        for path in blocked {
            let reason = Reason::Blocked;
            self.conflicts.push(Conflict { path, reason });
        }
    }
}

/// Returns a git folder of `effect`, under whose name an error in reading git's state is reported.
fn first_git_dir(effect: &NetEffect) -> Option<&PathBuf> {
    if let Some(git_dir) = effect.plain_repositories.keys().next() {
        return Some(git_dir);
    }
    let (_, change) = effect.states.first()?;
    Some(&change.git_dir)
}

/// Makes sure that the source files to be restored have hashes, unless they are very large. Such a
/// file gets a new mtime, so only a hash can show later that it is unchanged.
fn hash_source_files(changes: &mut [PathChange]) {
    for change in changes {
        if let Some(node) = &mut change.after
            && change.class.area == Area::Source
            && node.size <= MAX_FILE_BYTES as u64
        {
            node.hash = node.digest();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::{
        changes::Class,
        workspace::disk::node::{Content, NodeKind},
    };

    fn text(content: &str) -> Option<Node> {
        Some(Node::of_kind(NodeKind::File).holding(content.as_bytes().to_vec().into()))
    }

    fn plan(paths: Vec<PathChange>, later: LaterChanges) -> Plan {
        let step = Step::new(Purpose::Command, 0, paths);
        Plan::of(
            &NetEffect::of([&step]),
            &Sources::of([&step]),
            Purpose::Undo,
            later,
        )
    }

    #[test]
    fn a_moved_file_is_moved_back() {
        let folder = tempfile::tempdir().unwrap();
        let [old, new] =
            ["old", "new"].map(|name| folder.path().canonicalize().unwrap().join(name));
        fs::write(&new, "bytes").unwrap();
        let file = Node::read(&new, |_| false).unwrap();
        let moved = vec![
            PathChange::new(new.clone(), None, file.clone()),
            PathChange::new(old, file, None),
        ];
        let step = plan(moved, LaterChanges::Merge).step;
        let content = &step.paths[1].after.as_ref().unwrap().content;
        assert!(matches!(content, Content::Moving(source) if *source == new));
    }

    #[test]
    fn a_changed_database_is_left_with_its_log_unless_forced() {
        let folder = tempfile::tempdir().unwrap();
        let ignored = |name: &str, now: &str| {
            let path = folder.path().canonicalize().unwrap().join(name);
            fs::write(&path, now).unwrap();
            PathChange::new(path, text("old"), text("new")).of_class(Class {
                area: Area::Ignored,
                group: None,
            })
        };
        let changes = vec![
            ignored(".env", "new"),
            ignored("dev.db", "later"),
            ignored("dev.db-wal", "new"),
        ];
        let gentle = plan(changes.clone(), LaterChanges::Merge);
        assert_eq!(
            (
                gentle.step.paths.len(),
                gentle.left.len(),
                gentle.conflicts.len()
            ),
            (1, 2, 0)
        );
        assert_eq!(plan(changes, LaterChanges::Displace).step.paths.len(), 3);
    }
}
