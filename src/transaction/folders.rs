//! Moves or removes a folder with all that is in it. A large file is moved in the same way.
//!
//! A folder may be far larger than memory, so its files are not loaded as they are for other edits.
//! Each entry becomes a removal at its old path and, for a move, a creation at its new path. All of
//! these go to disk as one commit. Only a dry run loads the files, since it has to stage them.

use std::{
    collections::BTreeSet,
    fs::File,
    io,
    path::{Path, PathBuf},
};

use super::state::{State, Transaction};
use crate::{
    base::{
        error::{Code, Failure, Result, fail},
        limits::MAX_ENTRIES,
        note::Note,
    },
    changes::PathChange,
    git,
    workspace::{
        PathKind, Stamp, Workspace,
        disk::{
            hash::Hash,
            node::{Content, Node, NodeKind},
        },
        guard::denial::Access,
        walk::Walk,
    },
};

/// How many bytes of a moved folder are hashed. An undo recognises the other files by their sizes
/// and times.
const MAX_HASHED_BYTES: u64 = 32 << 20;

/// The size of the largest file that is moved as an ordinary edit. That keeps a copy, so an undo
/// can give the old content back even after the file has changed at its new place.
const MAX_COPIED_BYTES: u64 = 1 << 20;

/// A folder's move, or its removal.
struct Relocation<'p> {
    from: &'p Path,
    /// Where the folder goes. This is `None` for a removal.
    to: Option<&'p Path>,
}

impl Relocation<'_> {
    /// Returns the new path of `source`, which is the folder or lies in it. A removal has none.
    fn target(&self, source: &Path) -> Option<PathBuf> {
        let to = self.to?;
        let relative = source.strip_prefix(self.from).ok()?;
        // Unlike `join`, this adds no slash to `to` when the relative path is empty.
        Some(to.iter().chain(relative).collect())
    }

    fn involves_scratch(&self, workspace: &Workspace) -> bool {
        workspace.is_scratch(self.from) || self.to.is_some_and(|to| workspace.is_scratch(to))
    }

    /// Returns `sources`, followed by their targets.
    fn with_targets(&self, sources: &[PathBuf]) -> Vec<PathBuf> {
        let targets = sources.iter().filter_map(|source| self.target(source));
        sources.iter().cloned().chain(targets).collect()
    }
}

impl Transaction {
    /// Whether `path` is a file that is to be moved by [`Self::relocate`], because it is too large
    /// to be loaded and copied to the journal.
    pub fn is_too_large_to_copy(&self, path: &Path) -> bool {
        let limit = MAX_COPIED_BYTES.min(self.recorder.room());
        let found = path.symlink_metadata();
        match self.files.staged(path) {
            Some(state) => state.is_some_and(|file| file.origin().is_some()),
            None => found.is_ok_and(|it| it.is_file() && it.len() > limit),
        }
    }

    /// Moves the folder or file `from`, or removes it if there is no `to`. Returns the old paths of
    /// the files.
    pub fn relocate(&self, from: &Path, to: Option<&Path>) -> Result<Vec<PathBuf>> {
        let workspace = &self.files.workspace;
        // An overlay holds only files, so a checkpoint goes to disk, as it does for a command.
        if !self.is_dry_run() {
            self.apply()?;
        }
        workspace.refuse(workspace.guarded.denial_of_move(from, to.unwrap_or(from)))?;
        if let (Some(autorun), Some(to)) = (&workspace.guarded.autorun, to) {
            workspace.refuse(autorun.judge_move(from, to).map(|target| target.denial()))?;
        }
        let relocation = Relocation { from, to };
        let sources = if self.files.kind(from)? == PathKind::File {
            vec![from.to_owned()]
        } else {
            self.list_tree(from)?
        };
        if self.is_dry_run() {
            return self.stage_relocation(&relocation, sources);
        }

        let paths = relocation.with_targets(&sources);
        let _lock = self.lock_paths(paths.iter().map(PathBuf::as_path))?;
        let changes = self.plan_relocation(&relocation, sources)?;
        let files = changes
            .iter()
            .filter(|change| change.is_of_file() && change.after.is_none())
            .map(|change| change.path.clone())
            .collect();
        self.apply_or_commit(changes)?;
        // A file may have moved into a new folder that has its old name.
        if from.exists() && !to.is_some_and(|to| to.starts_with(from)) {
            let name = workspace.name(from);
            self.files.notes.add(Note::info(format!(
                "{name} is still there, with what someone else put in it meanwhile"
            )));
        }
        Ok(files)
    }

    /// Makes `changes` on disk: as a step of the checkpoint if there is one, or else for good.
    fn apply_or_commit(&self, changes: Vec<PathChange>) -> Result<()> {
        let mut status = self.status();
        let State::Applied(applied) = &mut status.state else {
            drop(status);
            return self.commit_changes(changes);
        };
        // A commit that fails is taken back whole, so the checkpoint may catch most errors and go
        // on. It may not if the disk has failed or the outcome is uncertain.
        match self.apply_changes(changes, applied) {
            Err(failure) if matches!(failure.code, Code::Io | Code::Uncertain) => {
                Err(status.abort(failure))
            }
            result => result,
        }
    }

    /// Returns `folder` and every path below it on disk. It fails if the folder holds a repository
    /// or a protected path, has too many entries, or cannot be listed in full.
    fn list_tree(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let workspace = &self.files.workspace;
        let name = workspace.name(folder);
        let mut found = Vec::new();
        // In a dry run, the folder may exist only in the overlay.
        if folder.is_dir() {
            found.push(folder.to_owned());
        }
        let mut walk = Walk::new(folder);
        while let Some(entry) = walk.next() {
            self.files.deadline.check()?;
            if git::is_dot_git(&entry.path) || workspace.protected.contains(&entry.path) {
                let inner = workspace.name(&entry.path);
                fail!(
                    Denied,
                    "{name} holds {inner}, which edit does not remove or move. For a submodule, \
                     use git with bash"
                );
            }
            if found.len() >= MAX_ENTRIES {
                fail!(
                    TooLarge,
                    "{name} has more than {MAX_ENTRIES} entries. Use bash, whose changes can be \
                     undone too"
                );
            }
            if entry.kind.is_dir() {
                walk.enter(&entry.path);
            }
            found.push(entry.path);
        }
        match walk.failures.pop() {
            Some((_, error)) => Err(Failure::io(format!("list {name}"), error)),
            None => Ok(found),
        }
    }

    /// Returns the changes that carry out `relocation` for each of its `sources`.
    fn plan_relocation(
        &self,
        relocation: &Relocation<'_>,
        sources: Vec<PathBuf>,
    ) -> Result<Vec<PathChange>> {
        let workspace = &self.files.workspace;
        // History does not cover scratch, so a file that goes there or comes from there is copied.
        let involves_scratch = relocation.involves_scratch(workspace);
        // The target does not exist yet, so the nearest folder above it tells the device.
        let target_device = relocation
            .to
            .and_then(|to| to.ancestors().find_map(Stamp::at))
            .map(|stamp| stamp.device);
        let mut hash_room = MAX_HASHED_BYTES;
        let mut changes = Vec::new();
        for source in sources {
            self.files.deadline.check()?;
            let Some((mut node, file)) = self.open_source(&source)? else {
                continue;
            };
            if let Some(target) = relocation.target(&source) {
                let can_rename =
                    !involves_scratch && node.stamp.map(|stamp| stamp.device) == target_device;
                // A copy has another inode, so an undo can recognise it only by its hash.
                if let Some(file) = file
                    && (!can_rename || node.size <= hash_room)
                {
                    hash_room = hash_room.saturating_sub(node.size);
                    let hash = Hash::of_stream(file, node.size, |_| Ok(()))
                        .map_err(|error| self.cannot_read(&source, error))?;
                    node.hash = Some(hash);
                }
                let arriving = node_at_target(&node, &source, can_rename);
                changes.push(PathChange::new(target, None, Some(arriving)));
            }
            changes.push(PathChange::new(source, Some(node), None));
        }
        Ok(changes)
    }

    /// Opens what `source` holds, or returns `None` if it has gone since it was listed. It fails
    /// for anything that an undo could not put back.
    fn open_source(&self, source: &Path) -> Result<Option<(Node, Option<File>)>> {
        let opened = Node::open(source).map_err(|error| self.cannot_read(source, error))?;
        let Some((node, file)) = opened else {
            return Ok(None);
        };
        let is_unreadable = node.kind == NodeKind::File && file.is_none();
        if node.kind == NodeKind::Other || is_unreadable {
            fail!(
                Denied,
                "{} is a socket or a device, or may not be read, so it could not be put back",
                self.files.workspace.name(source)
            );
        }
        Ok(Some((node, file)))
    }

    fn cannot_read(&self, path: &Path, error: io::Error) -> Failure {
        Failure::io(format!("read {}", self.files.workspace.name(path)), error)
    }

    /// Relocates a folder in a dry run, as an edit of each file in it. `on_disk` are the folder's
    /// paths on disk, which the dry run's earlier edits may have added to or removed.
    fn stage_relocation(
        &self,
        relocation: &Relocation<'_>,
        on_disk: Vec<PathBuf>,
    ) -> Result<Vec<PathBuf>> {
        let workspace = &self.files.workspace;
        let mut sources = BTreeSet::from_iter(on_disk);
        sources.extend(self.files.staged_below(relocation.from).into_keys());
        let is_file = |path: &PathBuf| match self.files.staged(path) {
            Some(state) => state.is_some(),
            None => path.is_symlink() || path.is_file(),
        };
        let files: Vec<_> = sources.into_iter().filter(is_file).collect();

        let paths = relocation.with_targets(&files);
        let _lock = self.lock_paths(paths.iter().map(PathBuf::as_path))?;
        // A diff can show a rename without the file's content, but not a removal or a creation.
        let is_rename = relocation.to.is_some() && !relocation.involves_scratch(workspace);
        let mut before = Vec::new();
        for path in &paths {
            workspace.refuse(workspace.guarded.denial(path, Access::Change))?;
            before.push(match self.files.stand_in(path) {
                Some(file) if is_rename => Some(file),
                _ => self.load_for_change(path)?,
            });
        }
        // A move has a target for each file, in the same order, and a removal has none.
        let mut after = vec![None; files.len()];
        after.extend_from_slice(&before[..paths.len() - files.len()]);
        let edits = self.collect_edits(&paths, before, after)?;
        self.stage_or_commit(&self.files, edits)?;
        Ok(files)
    }
}

/// Returns what the new path of `source` is to hold, given the `node` that is at `source` now.
///
/// A file that is renamed keeps its stamp. Anything else is made anew, so its stamp is not known.
fn node_at_target(node: &Node, source: &Path, can_rename: bool) -> Node {
    match node.content {
        Content::OnDisk if can_rename => Node {
            content: Content::Moving(source.into()),
            ..node.clone()
        },
        Content::OnDisk => Node {
            content: Content::File(source.into()),
            stamp: None,
            ..node.clone()
        },
        _ => Node {
            stamp: None,
            ..node.clone()
        },
    }
}
