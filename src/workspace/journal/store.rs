//! Where records are kept. A record's folder is its state, so that finishing one needs no disk space:
//!
//! - `open/`: a commit under way. Its process holds a lock on the file, so an unlocked one is a dead process's.
//! - `done/REQUEST.N.SIZE`: a request's Nth commit, or with `undo` for N, its undoing.
//! - `uncertain/`: the originals of files that could not be put back.

use std::{
    collections::BTreeMap,
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
    time::Duration,
};

use tokio_util::sync::CancellationToken;

use super::format::{Header, Purpose};
use crate::{
    base::deadline::Deadline,
    workspace::{
        commit::plan::Plan,
        disk::{
            fault,
            loaded::Hash,
            lock::{self, Lock},
        },
        root::Workspace,
    },
};

const MAX_REQUESTS: usize = 100;
pub const MAX_BYTES: u64 = 256 << 20;
/// The least that a file takes on disk.
const BLOCK: u64 = 4096;

pub struct Journal {
    folder: Option<PathBuf>,
}

pub struct OpenRecord {
    pub file: File,
    pub path: PathBuf,
    pub header: Header,
}

pub struct DoneRecord {
    pub path: PathBuf,
    /// `None` for the record of an undo.
    pub number: Option<usize>,
    size: u64,
}

fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn create_private(path: &Path) -> io::Result<File> {
    let create = || File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    fault::step()?;
    create().or_else(|_| make_private(path.parent().unwrap_or(path)).and_then(|()| create()))
}

fn sync_parent(path: &Path) {
    path.parent().inspect(|folder| _ = File::open(folder).and_then(|folder| folder.sync_all()));
}

impl Journal {
    pub fn new(state: Option<PathBuf>, root: &Path) -> Self {
        Self { folder: state.map(|state| state.join(&Hash::of(root.as_os_str().as_bytes()).to_string()[..32])) }
    }

    fn path(&self, state: &str) -> io::Result<PathBuf> {
        Ok(self.folder.as_ref().ok_or_else(|| io::Error::other("neither XDG_STATE_HOME nor HOME is set"))?.join(state))
    }

    pub fn location(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    pub fn list(&self, state: &str) -> Vec<PathBuf> {
        let mut paths: Vec<_> =
            self.path(state).and_then(fs::read_dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        paths.sort();
        paths
    }

    /// Each request's records, oldest request first.
    pub fn done(&self) -> BTreeMap<String, Vec<DoneRecord>> {
        let mut requests: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for path in self.list("done") {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if let [request, number, size] = name.split('.').collect::<Vec<_>>()[..] {
                requests.entry(request.to_owned()).or_default().push(DoneRecord {
                    path,
                    number: number.parse().ok(),
                    size: size.parse().unwrap_or(0),
                });
            }
        }
        requests.values_mut().for_each(|records| records.sort_by_key(|record| record.number.unwrap_or(usize::MAX)));
        requests
    }

    /// Held by a request while it runs, and by its undo. `None` if it is held still after a moment.
    pub fn claim(&self, request: &str) -> Option<Lock> {
        lock::acquire_name(
            self.location()?,
            request,
            &Deadline::after(Duration::from_secs(1), CancellationToken::new()),
        )
        .ok()
    }

    /// Moves a record that will never be readable out of recovery's way, and says where to.
    pub fn set_aside(&self, record: &Path) -> io::Result<PathBuf> {
        let folder = self.path("uncertain")?.join(record.file_name().unwrap_or_default());
        make_private(&folder)?;
        fs::rename(record, folder.join("record")).map(|()| folder.join("record"))
    }

    pub fn open(&self, header: Header, contents: &[&[u8]]) -> io::Result<OpenRecord> {
        let (file, path) = loop {
            let path = self.path("open")?.join(format!(
                "{}-{:016x}-{:08x}",
                header.request,
                header.unix_micros,
                fastrand::u32(..)
            ));
            let file = create_private(&path)?;
            // Before the lock was taken, another process may have removed this as a dead one's.
            match file.try_lock() {
                Err(fs::TryLockError::Error(error)) => return Err(error),
                Ok(()) if file.metadata()?.nlink() > 0 => break (file, path),
                _ => {}
            }
        };
        let written = fault::step()
            .and_then(|()| header.write(contents, &file))
            .and_then(|()| if header.is_atomic() { Ok(()) } else { file.sync_all().inspect(|()| sync_parent(&path)) });
        written.inspect_err(|_| _ = fs::remove_file(&path))?;
        Ok(OpenRecord { file, path, header })
    }

    /// Files `record` as its request's commit `number`. Returns its size.
    pub fn close(&self, record: &OpenRecord, number: usize) -> io::Result<u64> {
        let (done, size) = (self.path("done")?, record.file.metadata()?.len().next_multiple_of(BLOCK));
        let number = if record.header.purpose == Purpose::Undo { "undo".into() } else { number.to_string() };
        let target = done.join(format!("{}.{number}.{size}", record.header.request));
        let rename = || fault::step().and_then(|()| fs::rename(&record.path, &target));
        rename().or_else(|_| make_private(&done).and_then(|()| rename()))?;
        if !record.header.is_atomic() {
            sync_parent(&target);
        }
        Ok(size)
    }

    /// Forgets the oldest requests beyond the limits. A request's first record goes first, so that what
    /// an interruption leaves is seen to be incomplete.
    pub fn trim(&self) {
        let (mut requests, mut bytes) = (0, 0);
        for records in self.done().into_values().rev() {
            requests += 1;
            bytes += records.iter().filter(|record| record.number.is_some()).map(|record| record.size).sum::<u64>();
            if requests > MAX_REQUESTS || bytes > MAX_BYTES {
                records.iter().for_each(|record| _ = fs::remove_file(&record.path));
            }
        }
    }

    /// Writes out what the files held before `plan`, and says where. If `give_up`, the record moves there too.
    pub fn keep_originals(
        &self,
        workspace: &Workspace,
        plan: &Plan,
        record: Option<OpenRecord>,
        give_up: bool,
    ) -> String {
        let name = record
            .as_ref()
            .and_then(|record| record.path.file_name())
            .map_or_else(|| new_request_id().into(), ToOwned::to_owned);
        let export = |folder: PathBuf| {
            make_private(&folder.join("originals"))?;
            for (file, before) in plan.files.iter().filter_map(|file| Some((file, file.before.as_ref()?))) {
                // A file in another run's scratch has an absolute name.
                let name = workspace.name(&file.path).replace("://", "/");
                let mut copy = create_private(&folder.join("originals").join(name.trim_start_matches('/')))?;
                copy.write_all(&before.bytes).and_then(|()| copy.sync_all())?;
            }
            record.iter().filter(|_| give_up).try_for_each(|record| fs::rename(&record.path, folder.join("record")))?;
            io::Result::Ok(format!("The originals are in {}", folder.join("originals").display()))
        };
        let exported = self.path("uncertain").and_then(|uncertain| export(uncertain.join(&name)));
        exported
            .or_else(|error| match &record {
                Some(record) => {
                    let _ = self.path("uncertain").and_then(|uncertain| fs::remove_dir_all(uncertain.join(&name)));
                    Ok(format!("The originals are inside the record {}", record.path.display()))
                }
                None => {
                    export(std::env::temp_dir().join(format!("supernova-originals-{}", name.display()))).or(Err(error))
                }
            })
            .unwrap_or_else(|error| format!("The originals could not be kept: {error}"))
    }
}

impl OpenRecord {
    pub fn remove(&self) -> io::Result<()> {
        fault::step()?;
        fs::remove_file(&self.path).inspect(|()| sync_parent(&self.path))
    }
}

/// Ids sort by time.
pub fn new_request_id() -> String {
    let ticks = jiff::Timestamp::now().as_microsecond().unsigned_abs() << 4 | fastrand::u64(..16);
    (0..11).rev().filter_map(|place| char::from_digit((ticks >> (5 * place) & 31) as u32, 32)).collect()
}
