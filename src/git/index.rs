//! Reads and writes git's index, which says which files git tracks and what is staged for each.
//!
//! In a `StateChange` to the index, the name is a file's path, and the value is `MODE ID FLAGS`,
//! with one such part for each stage of a conflict. The cached file times are no part of it, so a
//! refresh changes nothing.

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs::{self, File},
    io::{self, BufWriter, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, fchown},
    },
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use gix_index::{
    entry::{Flags, Mode},
    hash::{Kind as ObjectFormat, ObjectId},
};
use memmap2::Mmap;
use rustix::fs::CWD;

use super::{
    config,
    index_entries::{Staged, read_in_place, stage_the_same, value_of},
    state::{Difference, StateChange, StateKind},
    view::View,
};
use crate::{
    base::{log::OrLog, random, raw_path, sync::lock, text},
    os,
};

/// The name under which the journal stores a change to an index entry.
pub const KIND: &str = "index";
/// How often a write is tried while another git holds the index's lock.
const LOCK_TRIES: usize = 100;
/// How long to wait between two such tries.
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(20);

/// The files that git tracks. Paths are relative to the top of the work tree.
pub struct Index(gix_index::File);

/// The kind of state that index entries are.
pub(super) struct IndexEntries;

/// The inode, size and time of change of an index file, or `None` if there is no index. Git changes
/// the index only by replacing it, so every change gives another version.
type Version = Option<(u64, u64, i64, i64)>;

fn version_of(git_dir: &Path) -> Version {
    let file = git_dir.join("index").metadata().ok()?;
    Some((file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

fn object_format(git_dir: &Path) -> ObjectFormat {
    if config::uses_sha256(git_dir) {
        ObjectFormat::Sha256
    } else {
        ObjectFormat::Sha1
    }
}

impl Index {
    /// Returns the current index. The last one read is remembered, since a large one takes long.
    pub fn cached(git_dir: &Path) -> io::Result<Arc<Self>> {
        static LAST: Mutex<Option<(PathBuf, Version, Arc<Index>)>> = Mutex::new(None);
        let version = version_of(git_dir);
        if let Some((folder, known, index)) = &*lock(&LAST)
            && folder == git_dir
            && *known == version
        {
            return Ok(index.clone());
        }
        let index = Arc::new(Self::read(&View::live(git_dir))?);
        *lock(&LAST) = Some((git_dir.into(), version, index.clone()));
        Ok(index)
    }

    /// Reads a `copy` of an earlier index of `git_dir`.
    pub fn from_copy(git_dir: &Path, copy: &Path) -> io::Result<Self> {
        let mut view = View::live(git_dir);
        view.replaced.insert("index".into(), Some(copy.into()));
        Self::read(&view)
    }

    /// Reads the index of a view. A repository that has none yet gets an empty one.
    fn read(view: &View) -> io::Result<Self> {
        let format = object_format(&view.git_dir);
        let Some(file) = view.file("index") else {
            let empty = gix_index::State::new(format);
            let path = view.git_dir.join("index");
            return Ok(Self(gix_index::File::from_state(empty, path)));
        };
        // The library looks for the shared part of a split index beside the index itself. If the
        // view has saved copies, those files may lie apart, so they are linked into one folder.
        if !view.replaced.is_empty() {
            let mut parts = shared_index_names(view)?;
            if !parts.is_empty() {
                parts.push("index".into());
                let gathered = view.gather(&parts)?;
                return Self::parse(&gathered.path().join("index"), format);
            }
        }
        Self::parse(&file, format)
    }

    fn parse(file: &Path, format: ObjectFormat) -> io::Result<Self> {
        let options = gix_index::decode::Options {
            thread_limit: Some(1),
            alloc_limit_bytes: Some(1 << 30),
            ..Default::default()
        };
        let skips_checksum = true;
        let read = gix_index::File::at(file, format, skips_checksum, options);
        read.map(Self)
            .map_err(|error| io::Error::other(format!("git's index cannot be read: {error}")))
    }

    /// Whether git tracks this file or submodule.
    pub fn has_file(&self, path: &Path) -> bool {
        self.0
            .entry_index_by_path(path.as_os_str().as_bytes().into())
            .is_ok()
    }

    /// Whether git tracks a file at any depth in `folder`.
    pub fn has_files_in(&self, folder: &Path) -> bool {
        let prefix = folder.join("");
        let entries = self
            .0
            .prefixed_entries(prefix.as_os_str().as_bytes().into());
        entries.is_some_and(|entries| !entries.is_empty())
    }

    /// Returns what is staged by `entries`, which are some of this index's own.
    fn staged<'i>(&'i self, entries: &'i [gix_index::Entry]) -> Vec<Staged<'i>> {
        entries
            .iter()
            .map(|entry| Staged::of(entry, &self.0))
            .collect()
    }

    /// Gives each path in `changes` the entries of its `after`. This changes nothing on disk.
    fn apply(&mut self, changes: &[&StateChange]) -> io::Result<()> {
        let index = &mut self.0;
        let names: HashSet<_> = changes
            .iter()
            .map(|change| change.name.as_bytes())
            .collect();
        index.remove_entries(|_, path, _| names.contains(&**path));
        for change in changes {
            for stage in change.after.iter().flat_map(|value| value.split(',')) {
                let (mode, id, flags) = parse_stage(stage).ok_or(io::ErrorKind::InvalidData)?;
                // With no file times, git compares the file's content the next time it looks.
                let path = change.name.as_bytes().into();
                index.dangerously_push_entry(Default::default(), id, flags, mode, path);
            }
        }
        index.sort_entries();
        // The cached trees are of the old entries, and a commit would trust them.
        index.remove_tree();
        Ok(())
    }

    /// Writes this index under git's lock, unless the file has changed since it had `version`.
    /// Returns whether it was written.
    fn replace(&self, git_dir: &Path, version: Version) -> io::Result<bool> {
        let index = git_dir.join("index");
        let lock = git_dir.join("index.lock");
        // The lock is taken only once the new file is whole, so a kill seldom leaves it behind.
        let temp = git_dir.join(format!("index-{:016x}.lock", random::number()));
        let locked = self
            .write_to(&temp, &index)
            .and_then(|()| take_lock(&temp, &lock));
        if temp.exists() {
            fs::remove_file(&temp).or_log("remove a temporary index");
        }
        match locked {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
            locked => locked?,
        }
        if version_of(git_dir) != version {
            fs::remove_file(&lock)?;
            return Ok(false);
        }
        fs::rename(&lock, &index)?;
        Ok(true)
    }

    /// Writes this index to the new file `temp`, and syncs it. The file gets the time, the
    /// permissions and the owner of the index that is to be `replaced`.
    fn write_to(&self, temp: &Path, replaced: &Path) -> io::Result<()> {
        let file = File::create_new(temp)?;
        let mut output = BufWriter::new(&file);
        self.0
            .write_to(&mut output, Default::default())
            .map_err(|error| io::Error::other(format!("git's index cannot be written: {error}")))?;
        output.flush()?;
        // The old mtime is kept, because git trusts what it has cached about a file only if the
        // file is older than the index. With a newer index, git would miss an edit that was made in
        // the same clock tick as the old one.
        if let Ok(old) = replaced.metadata() {
            file.set_modified(old.modified()?)?;
            file.set_permissions(old.permissions())?;
            fchown(&file, Some(old.uid()), Some(old.gid())).or_log("keep the index's owner");
        }
        os::sync_all(&file)
    }
}

/// Returns the sorted names of the shared parts of a split index, both on disk and in `view`.
fn shared_index_names(view: &View) -> io::Result<Vec<PathBuf>> {
    let entries = view.git_dir.read_dir()?.flatten();
    let mut names: Vec<PathBuf> = entries.map(|entry| entry.file_name().into()).collect();
    names.extend(view.replaced.keys().cloned());
    names.retain(|name| name.as_os_str().as_bytes().starts_with(b"sharedindex."));
    names.sort();
    names.dedup();
    Ok(names)
}

/// Takes git's `lock` by giving the file `temp` that name. Fails with `AlreadyExists` if another
/// process holds the lock.
fn take_lock(temp: &Path, lock: &Path) -> io::Result<()> {
    match os::rename_exclusively((CWD, temp.as_os_str()), (CWD, lock.as_os_str())) {
        Some(renamed) => renamed,
        // The file system has no exclusive rename, but a link also fails if its name is taken.
        None => fs::hard_link(temp, lock),
    }
}

/// Maps the index of a view into memory, which is several times quicker than reading it.
fn map_index(view: &View) -> io::Result<Option<Mmap>> {
    let Some(file) = view.file("index") else {
        return Ok(None);
    };
    // SAFETY: git replaces an index and never writes to one, so the mapped bytes do not change.
    unsafe { Mmap::map(&File::open(file)?) }.map(Some)
}

/// Passes the entries of a view's index to `take`, in the order of their paths. `bytes` is its
/// file.
fn with_entries<T>(
    view: &View,
    bytes: &[u8],
    take: impl FnOnce(&[Staged<'_>]) -> io::Result<T>,
) -> io::Result<T> {
    if let Some(entries) = read_in_place(bytes, object_format(&view.git_dir).len_in_bytes()) {
        return take(&entries);
    }
    let index = Index::read(view)?;
    take(&index.staged(index.0.entries()))
}

/// Returns the paths whose entries differ between two sorted lists.
fn differences(
    mut earlier: &[Staged<'_>],
    mut later: &[Staged<'_>],
) -> io::Result<Vec<Difference>> {
    let mut differences = Vec::new();
    loop {
        // Nearly all entries are the same. A path in conflict is left to the slower steps below.
        let same = earlier
            .iter()
            .zip(later)
            .take_while(|(old, new)| old == new && !old.is_in_conflict())
            .count();
        earlier = &earlier[same..];
        later = &later[same..];
        let path = match (earlier.first(), later.first()) {
            (Some(old), Some(new)) => old.path.min(new.path),
            (Some(only), None) | (None, Some(only)) => only.path,
            (None, None) => return Ok(differences),
        };
        let old = take_stages(&mut earlier, path);
        let new = take_stages(&mut later, path);
        if old == new {
            continue;
        }
        if path.ends_with(b"/") {
            return Err(io::Error::other("a folder of a sparse index has changed"));
        }
        differences.push(Difference {
            name: OsStr::from_bytes(path).into(),
            before: (!old.is_empty()).then(|| value_of(old)),
            after: (!new.is_empty()).then(|| value_of(new)),
        });
    }
}

/// Takes the entries of `path` off the front of `entries`.
fn take_stages<'e, 'i>(entries: &mut &'e [Staged<'i>], path: &[u8]) -> &'e [Staged<'i>] {
    let count = entries
        .iter()
        .take_while(|entry| entry.path == path)
        .count();
    let (stages, rest) = entries.split_at(count);
    *entries = rest;
    stages
}

/// Parses the `MODE ID FLAGS` of one stage, as [`value_of`] writes it.
fn parse_stage(stage: &str) -> Option<(Mode, ObjectId, Flags)> {
    let [mode, id, flags] = stage.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let mut flags = Flags::from_bits(u32::from_str_radix(flags, 16).ok()?)?;
    // The index stores these two flags in an extra field, which an entry must announce.
    if flags.intersects(Flags::INTENT_TO_ADD | Flags::SKIP_WORKTREE) {
        flags |= Flags::EXTENDED;
    }
    let mode = Mode::from_bits(u32::from_str_radix(mode, 8).ok()?)?;
    Some((mode, ObjectId::from_hex(id.as_bytes()).ok()?, flags))
}

impl StateKind for IndexEntries {
    fn name(&self) -> &'static str {
        KIND
    }

    fn compare(&self, before: &View, after: &View) -> io::Result<Vec<Difference>> {
        if !before.is_changed("index") {
            return Ok(Vec::new());
        }
        let earlier_file = map_index(before)?;
        let later_file = map_index(after)?;
        let earlier_bytes = earlier_file.as_deref().unwrap_or_default();
        let later_bytes = later_file.as_deref().unwrap_or_default();
        let id_length = object_format(&before.git_dir).len_in_bytes();
        if stage_the_same(earlier_bytes, later_bytes, id_length) == Some(true) {
            return Ok(Vec::new());
        }
        with_entries(before, earlier_bytes, |earlier| {
            with_entries(after, later_bytes, |later| differences(earlier, later))
        })
    }

    fn read(&self, git_dir: &Path, names: &[&OsStr]) -> io::Result<Vec<Option<String>>> {
        let index = Index::read(&View::live(git_dir))?;
        let look_up = |name: &&OsStr| {
            let range = index.0.entry_range(name.as_bytes().into())?;
            Some(value_of(&index.staged(&index.0.entries()[range])))
        };
        Ok(names.iter().map(look_up).collect())
    }

    fn write(&self, git_dir: &Path, changes: &[&StateChange]) -> io::Result<()> {
        for _ in 0..LOCK_TRIES {
            let version = version_of(git_dir);
            let mut index = Index::read(&View::live(git_dir))?;
            index.apply(changes)?;
            if index.replace(git_dir, version)? {
                return Ok(());
            }
            std::thread::sleep(LOCK_RETRY_DELAY);
        }
        let lock = git_dir.join("index.lock");
        Err(io::Error::other(format!(
            "another git holds {}. If none is running, remove that file",
            lock.display()
        )))
    }

    fn objects(&self, _: &OsStr, value: &str) -> Vec<String> {
        let stages = value.split(',').filter_map(parse_stage);
        // A submodule's commit is in another repository.
        stages
            .filter(|(mode, ..)| *mode != Mode::COMMIT)
            .map(|(_, id, _)| id.to_string())
            .collect()
    }

    fn describe(&self, changes: &[&StateChange]) -> Vec<String> {
        vec![format!("index ({})", text::count(changes.len(), "file"))]
    }

    fn label(&self, name: &OsStr) -> String {
        format!(
            "what is staged for {}",
            text::printable(&raw_path::to_text(name))
        )
    }
}
