//! The one way in which a program changes files.

use std::path::{Path, PathBuf};

use super::{overlay::Change, program_files::Files, reading::PathKind};
use crate::{
    base::{
        error::{Code, Result, fail},
        sync::lock,
    },
    workspace::{
        commit::publish::{self, Published},
        disk::{
            loaded::{FileState, Hash, LoadedFile},
            lock,
        },
        journal::format::Purpose,
    },
};

impl Files {
    fn load(&self, path: &Path) -> Result<FileState> {
        if let Some(state) = self.staged(path) {
            return Ok(state);
        }
        let name = self.workspace.name(path);
        if !self.layers.is_empty()
            && (self.kind(path)? == PathKind::Folder
                || path.ancestors().any(|folder| self.staged(folder).flatten().is_some()))
        {
            fail!(NotAFile, "{name} is a folder, or lies inside what is a file");
        }
        if let Some(file) = path.ancestors().skip(1).find(|folder| self.staged(folder).is_some() && folder.is_file()) {
            let file = self.workspace.name(file);
            fail!(
                NotAFile,
                "{name} needs a folder where the file {file} is, which a checkpoint or dry run cannot make. Remove {file} in a call of its own first"
            );
        }
        LoadedFile::load(path, &name)
    }

    /// Gives `decide` what `paths` hold, and makes them hold what it returns: all of them or none.
    pub fn change<T>(
        &self,
        paths: &[PathBuf],
        decide: impl FnOnce(&[FileState]) -> Result<(Vec<FileState>, T)>,
    ) -> Result<T> {
        let _lock = lock::acquire(paths.iter().map(PathBuf::as_path), &self.deadline)?;
        let before = paths.iter().map(|path| self.load(path)).collect::<Result<Vec<_>>>()?;
        let (after, answer) = decide(&before)?;
        let changes = paths.iter().zip(before).zip(after).map(|((path, before), after)| Change {
            path: path.clone(),
            before,
            after,
        });
        let changes: Vec<_> = changes.filter(Change::changes_something).collect();
        if let Some(published) = self.apply(changes, Purpose::Change)? {
            self.keep(published)?;
        }
        Ok(answer)
    }

    /// Publishes the top layer. With `on_trial`, the result must be kept or put back; a crash puts it back.
    pub fn publish_layer(&self, on_trial: bool) -> Result<Option<Published>> {
        let (below, mut changes) = self.under_top_layer();
        let _lock = lock::acquire(changes.iter().map(|change| change.path.as_path()), &self.deadline)?;
        for change in &mut changes {
            change.before = match below.load(&change.path) {
                Ok(now) if LoadedFile::same(&now, &change.before) => now,
                Err(failure) if matches!(failure.code, Code::Io | Code::OutsideWorkspace) => return Err(failure),
                _ => fail!(
                    Conflict,
                    "{} was changed by someone else during the checkpoint, so nothing was written. Run it again",
                    self.workspace.name(&change.path)
                ),
            };
        }
        match below.apply(changes, if on_trial { Purpose::Trial } else { Purpose::Change })? {
            Some(published) if !on_trial => self.keep(published).map(|()| None),
            on_trial => Ok(on_trial),
        }
    }

    fn apply(&self, changes: Vec<Change>, purpose: Purpose) -> Result<Option<Published>> {
        match self.layers.last() {
            _ if changes.is_empty() => Ok(None),
            Some(layer) => layer.stage(changes).map(|()| None),
            None => publish::publish(&self.workspace, changes, Vec::new(), purpose, &self.recorder).map(Some),
        }
    }

    pub fn keep(&self, published: Published) -> Result<()> {
        let changes = published.keep(&self.workspace, &self.recorder)?;
        for change in &changes {
            for seen in [&self.ledger.seen, &self.workspace.seen] {
                lock(seen).changed(change);
            }
            if lock(&self.ledger.discarding).remove(&change.path) {
                lock(&self.workspace.seen).overwrote(&change.path, LoadedFile::hash_of(&change.after));
            }
        }
        self.list_as_saved(changes.iter().map(|change| &change.path));
        Ok(())
    }

    /// Undoes a change that was on trial. Files that could not be put back are listed as saved.
    pub fn put_back(&self, published: Published) -> Result<()> {
        published.put_back(&self.workspace).map_err(|(failure, left)| {
            self.list_as_saved(&left);
            failure
        })
    }

    fn list_as_saved<'p>(&self, paths: impl IntoIterator<Item = &'p PathBuf>) {
        lock(&self.ledger.saved).extend(
            paths.into_iter().filter(|path| !self.workspace.is_scratch(path)).map(|path| self.workspace.name(path)),
        );
    }

    /// What the disk held when `path` was first staged. Reads are remembered in those terms, so that
    /// what is remembered stays true whether a checkpoint is published or not.
    fn underneath(&self, path: &Path, content: Hash) -> Option<Hash> {
        self.layers
            .iter()
            .find_map(|layer| layer.get(path))
            .map_or(Some(content), |change| LoadedFile::hash_of(&change.before))
    }

    pub fn note_read(&self, path: &Path, content: Hash) {
        if self.workspace.contains(path) {
            let content = self.underneath(path, content);
            for seen in [&self.ledger.seen, &self.workspace.seen] {
                lock(seen).read(path, content);
            }
        }
    }

    pub fn mark_as_read(&self, path: &Path, bytes: &[u8]) {
        self.note_read(path, Hash::of(bytes));
    }

    /// Refuses an overwrite that would lose what the program has read, or what it has not.
    pub fn check_overwrite(&self, path: &Path, current: &LoadedFile, replace: bool) -> Result<()> {
        let (name, current) = (self.workspace.name(path), self.underneath(path, current.hash));
        let by_program = lock(&self.ledger.seen).content(path);
        let is_stale = lock(&self.workspace.seen).content(path).is_some_and(|read| read != current);
        let mut discarding = lock(&self.ledger.discarding);
        match by_program {
            Some(read) if read != current => fail!(
                Conflict,
                "{name} was changed by someone else after this program read it. Read it again, or use edit"
            ),
            Some(_) if !replace => fail!(
                Conflict,
                "this program has read {name}, so write would replace all of it. Use edit to change a part, or pass {{replace:true}}"
            ),
            None if !replace && is_stale && !discarding.contains(path) => {
                fail!(
                    Conflict,
                    "{name} was changed by someone else since an earlier call read it. Read it again and use edit, or pass {{replace:true}} to discard that change"
                )
            }
            _ => discarding.extend(is_stale.then(|| path.to_owned())),
        }
        Ok(())
    }
}
