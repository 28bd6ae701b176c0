//! Turns the changes to git's own files into changes to refs, index entries and the stash.
//!
//! Git repacks and refreshes its files at any time, so putting an old file back could be silently
//! wrong. The repository is therefore viewed as it was and as the command left it, and the named
//! values of the two views are compared.
//!
//! That is possible for a repository which was there before the command and still works after it.
//! A repository that was created, removed, moved or damaged stays recorded as plain files.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    path::{Path, PathBuf},
};

use super::{compare::is_current, coverage::Coverage};
use crate::{
    base::log::OrLog,
    changes::{Area, PathChange, Step},
    git::{
        StateChange, View, kinds,
        layout::{self, Role},
        objects,
    },
    journal::{Shelf, StepFile},
    workspace::disk::node::{Content, Node, NodeKind, is_file_or_link, is_folder},
};

/// A repository whose changes are recorded as refs, index entries and stash entries.
pub struct InterpretedRepository {
    /// The repository as it was before the command.
    pub before: View,
    /// The IDs of the objects that its earlier plain files name, as `MERGE_HEAD` does.
    pub named_objects: Vec<String>,
}

/// The paths of one git folder that a command touched, whether or not they changed.
struct GitDirChanges {
    git_dir: PathBuf,
    changes: Vec<PathChange>,
}

/// Replaces the git files among the paths of `step` by changes in its `states`, for each repository
/// where that is possible, and returns those repositories. `file` is where the step is stored.
pub fn interpret(
    step: &mut Step,
    coverage: &Coverage,
    file: Option<&StepFile>,
) -> Vec<InterpretedRepository> {
    let git_changes: Vec<_> = step
        .paths
        .extract_if(.., |change| change.class.area == Area::Git)
        .collect();
    let mut interpreted = Vec::new();
    let mut of_removed_worktrees = Vec::new();
    for touched in group_by_git_dir(git_changes, coverage) {
        let objects_folder = touched.git_dir.join("objects");
        let removed_objects =
            file.map(|file| Shelf::Files.file(file, coverage.root(), &objects_folder));
        let Some((before, states)) = touched.compare(removed_objects) else {
            // This git folder stays recorded as plain files.
            if touched.had_or_has_head()
                && touched.changes.iter().any(PathChange::changes_something)
            {
                step.plain_repositories.push(touched.git_dir.clone().into());
                if let Some(repository) = touched.main_repository_of_worktree() {
                    of_removed_worktrees.push(repository);
                }
            }
            step.paths.extend(touched.changes);
            continue;
        };
        interpreted.push(InterpretedRepository {
            before,
            named_objects: touched.named_objects(),
        });
        let has_states = states.iter().any(|change| !change.is_remote);
        step.states.extend(states);
        step.paths.extend(touched.into_plain_files(has_states));
    }
    for repository in of_removed_worktrees {
        add_repository(&mut interpreted, repository);
    }
    interpreted
}

/// Adds `repository` to `list`. If it is there already, only its named objects are added.
fn add_repository(list: &mut Vec<InterpretedRepository>, repository: InterpretedRepository) {
    let known = list
        .iter_mut()
        .find(|known| known.before.git_dir == repository.before.git_dir);
    match known {
        Some(known) => known.named_objects.extend(repository.named_objects),
        None => list.push(repository),
    }
}

/// Takes out of a command's `states` what others did meanwhile. `foreign` are their changes, oldest
/// first.
pub fn subtract(states: &mut Vec<StateChange>, foreign: &[StateChange]) {
    if foreign.is_empty() {
        return;
    }
    // This has the first and the last foreign change to each named value.
    let mut first_and_last = HashMap::new();
    for change in foreign {
        let key = (&change.git_dir, &change.kind, &change.name);
        let (_, last) = first_and_last.entry(key).or_insert((change, change));
        *last = change;
    }
    for own in states.iter_mut() {
        let key = (&own.git_dir, &own.kind, &own.name);
        let Some((first, last)) = first_and_last.get(&key).copied() else {
            continue;
        };
        if kinds::is_same(own, &own.after, &last.after) {
            // The others came last, so the command's change ends where theirs begin.
            own.after.clone_from(&first.before);
        } else {
            // The command came last. If both sides took several turns, only the command's last
            // turn can be taken back alone.
            own.before.clone_from(&last.after);
        }
    }
    states.retain(|own| !kinds::is_same(own, &own.before, &own.after));
}

/// Returns what others have done to refs or the index through the git file of `change`, since the
/// command left that file.
pub fn changes_since(change: &PathChange, git_dir: &Path) -> Vec<StateChange> {
    let compare = || {
        let mut as_left = View::live(git_dir);
        let relative = change.path.strip_prefix(git_dir).unwrap_or(&change.path);
        let file = content_file(&change.after, &change.path)?;
        as_left.replaced.insert(relative.into(), file);
        kinds::compare(&as_left, &View::live(git_dir))
    };
    compare().or_log("compare a git file").unwrap_or_default()
}

/// Groups `changes` by the git folder that they belong to. A submodule and a linked worktree each
/// have a git folder of their own inside that of the main repository.
fn group_by_git_dir(changes: Vec<PathChange>, coverage: &Coverage) -> Vec<GitDirChanges> {
    // A git folder is known by its `HEAD`, which the command may have removed. So the changes are
    // asked first, and the disk only about the other folders.
    let mut known_heads: HashMap<PathBuf, bool> = HashMap::new();
    for change in &changes {
        if change.path.ends_with("HEAD")
            && change.is_of_file()
            && let Some(folder) = change.path.parent()
        {
            known_heads.insert(folder.into(), true);
        }
    }
    let mut has_head = |folder: &Path| {
        *known_heads
            .entry(folder.into())
            .or_insert_with(|| folder.join("HEAD").is_file())
    };
    let mut groups: BTreeMap<PathBuf, Vec<PathChange>> = BTreeMap::new();
    for change in changes {
        let outer = coverage.outer_git_dir(&change.path);
        let git_dir = layout::git_dir_of(&change.path, &outer, &mut has_head);
        groups.entry(git_dir).or_default().push(change);
    }
    groups
        .into_iter()
        .map(|(git_dir, changes)| GitDirChanges { git_dir, changes })
        .collect()
}

/// Returns a file from which the bytes that `path` had in `state` can be read, or `None` if the
/// path then held no file. It fails if those bytes are gone.
fn content_file(state: &Option<Node>, path: &Path) -> io::Result<Option<PathBuf>> {
    let Some(node) = state.as_ref().filter(|node| node.kind != NodeKind::Folder) else {
        return Ok(None);
    };
    if let Content::File(file) = &node.content {
        Ok(Some(file.clone()))
    } else if is_current(path, node) {
        Ok(Some(path.into()))
    } else if node.kind == NodeKind::File && node.size == 0 {
        // An empty file has no backup.
        Ok(Some("/dev/null".into()))
    } else {
        Err(io::Error::other("its content was not kept"))
    }
}

impl GitDirChanges {
    /// Returns the path of `change` from the git folder.
    fn relative<'c>(&self, change: &'c PathChange) -> &'c Path {
        change
            .path
            .strip_prefix(&self.git_dir)
            .unwrap_or(&change.path)
    }

    fn role(&self, change: &PathChange) -> Role {
        Role::of(self.relative(change))
    }

    /// Returns the change to `HEAD`, if the command touched that.
    fn head(&self) -> Option<&PathChange> {
        self.changes
            .iter()
            .find(|change| self.relative(change) == Path::new("HEAD"))
    }

    fn had_or_has_head(&self) -> bool {
        self.head().is_some_and(PathChange::is_of_file) || self.git_dir.join("HEAD").is_file()
    }

    /// Returns the earlier view of the repository, and how its named values have changed. Returns
    /// `None` if that cannot be told, so that the repository must be recorded as plain files.
    ///
    /// `removed_objects` is the folder that has the object files which the command removed.
    fn compare(&self, removed_objects: Option<PathBuf>) -> Option<(View, Vec<StateChange>)> {
        if !self.is_same_repository() {
            return None;
        }
        let (before, after) = self
            .views(removed_objects)
            .or_log("view git's state before and after a command")?;
        if self.has_changed_objects() && !objects::is_complete(&self.git_dir) {
            return None;
        }
        let states = kinds::compare(&before, &after).or_log("compare git's state")?;
        Some((before, states))
    }

    /// Whether the repository was there before the command, and is still there and usable.
    fn is_same_repository(&self) -> bool {
        let is_replaced = self
            .changes
            .iter()
            .any(|change| change.path == self.git_dir);
        let keeps_head = self
            .head()
            .is_none_or(|head| is_file_or_link(&head.before) && is_file_or_link(&head.after));
        !is_replaced && keeps_head && layout::is_usable(&self.git_dir)
    }

    /// Whether the command removed or replaced an object file, which may have done damage.
    fn has_changed_objects(&self) -> bool {
        self.changes.iter().any(|change| {
            self.role(change) == Role::Objects
                && is_file_or_link(&change.before)
                && change.changes_something()
        })
    }

    /// Returns views of the repository as it was before the command and as the command left it. It
    /// fails if a file that the views need was not kept.
    fn views(&self, removed_objects: Option<PathBuf>) -> io::Result<(View, View)> {
        let mut before = View::live(&self.git_dir);
        let mut after = View::live(&self.git_dir);
        for change in &self.changes {
            if !change.is_of_file() || !change.changes_something() {
                continue;
            }
            let relative = self.relative(change);
            match self.role(change) {
                Role::Objects if change.before.is_some() => {
                    before.removed_objects.clone_from(&removed_objects);
                }
                Role::Objects | Role::Incidental => {}
                Role::Refs | Role::Index => {
                    let earlier_file = content_file(&change.before, &change.path)?;
                    before.replaced.insert(relative.into(), earlier_file);
                    // Someone else may have changed the file since the command finished with it.
                    let is_as_left = change
                        .after
                        .as_ref()
                        .is_some_and(|left| is_current(&change.path, left));
                    if !is_as_left {
                        let later_file = content_file(&change.after, &change.path)?;
                        after.replaced.insert(relative.into(), later_file);
                    }
                }
                // The view needs to know only that these files have changed, and not their bytes.
                Role::Plain | Role::Transient => {
                    before.replaced.insert(relative.into(), None);
                }
            }
        }
        Ok((before, after))
    }

    /// Returns the IDs of the objects that the changed plain files named before the command.
    fn named_objects(&self) -> Vec<String> {
        self.changes
            .iter()
            .filter(|change| self.role(change) == Role::Plain && change.changes_something())
            .flat_map(objects_named_before)
            .collect()
    }

    /// If this is the git folder of a linked worktree whose `HEAD` the command touched, returns the
    /// main repository with the objects that the worktree named.
    ///
    /// A removed worktree may have been all that referred to its commit and its staged files. Those
    /// lie in the main repository, and must be kept from there.
    fn main_repository_of_worktree(&self) -> Option<InterpretedRepository> {
        let worktrees = self.git_dir.parent()?;
        if !worktrees.ends_with("worktrees") {
            return None;
        }
        let main_git_dir = worktrees.parent()?;
        let mut named_objects = self.named_objects();
        named_objects.extend(objects_named_before(self.head()?));
        let index = self
            .changes
            .iter()
            .find(|it| self.relative(it) == Path::new("index"));
        if let Some(Content::File(copy)) = index.and_then(|it| Some(&it.before.as_ref()?.content)) {
            let staged = objects::staged_in(copy, main_git_dir).or_log("read a worktree's index");
            named_objects.extend(staged.unwrap_or_default());
        }
        layout::is_usable(main_git_dir).then(|| InterpretedRepository {
            before: View::live(main_git_dir),
            named_objects,
        })
    }

    /// Returns the changes that are still to be recorded as files, such as those to the config or
    /// to hooks. `has_states` says whether a local ref, the index or the stash has changed.
    fn into_plain_files(self, has_states: bool) -> Vec<PathChange> {
        let is_changed_plain_file = |change: &PathChange| {
            self.role(change) == Role::Plain && change.is_of_file() && change.changes_something()
        };
        let has_real_change = has_states || self.changes.iter().any(is_changed_plain_file);
        let is_recorded = |change: &&PathChange| match self.role(change) {
            // A folder such as `branches` that git has made in passing is no change by itself.
            Role::Plain => {
                has_real_change
                    || is_folder(&change.before)
                    || change.path.ends_with("worktrees")
                    || change.path.ends_with("modules")
            }
            // An undo removes a lock that the command left. It never brings back a stale lock,
            // which would only block git again.
            Role::Incidental if layout::is_lock(&change.path) => change.before.is_none(),
            Role::Incidental => has_real_change,
            _ => false,
        };
        self.changes.iter().filter(is_recorded).cloned().collect()
    }
}

/// Returns the object IDs in the earlier content of `change`, if that is small and was kept.
fn objects_named_before(change: &PathChange) -> Vec<String> {
    const MAX_BYTES: u64 = 64 << 10;
    let Some(before) = &change.before else {
        return Vec::new();
    };
    if before.size > MAX_BYTES || !matches!(before.content, Content::File(_)) {
        return Vec::new();
    }
    let bytes = before.bytes(&change.path).or_log("read a kept git file");
    objects::ids_in(&bytes.unwrap_or_default())
}
