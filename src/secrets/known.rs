//! Collects the secrets that all requests share: those in the environment, those in the
//! workspace's `.env` files and key files, and those that earlier calls have come across.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant, SystemTime},
};

use super::{
    dotenv,
    marker::Tagger,
    rules::key_blocks,
    secret_set::{Secret, SecretSet, SharedSet},
    variables::{secrets_in_dotenv, secrets_in_variable},
    wide,
};
use crate::{
    base::{log::OrLog, sync::lock, threads},
    edit_text::encoding::decode_lossy,
    git::Repository,
    workspace::walk::{entries_below, is_generated},
};

/// The most folder entries that one search looks at. The search goes from the top down, so what it
/// misses in a huge workspace lies deep.
const MAX_ENTRIES: usize = 100_000;
/// A file of this size or more is not read.
const MAX_FILE_BYTES: u64 = 1 << 20;
/// If a search below the top takes no longer than this, it is made whenever a text is to be masked.
const QUICK_SEARCH: Duration = Duration::from_millis(2);
/// A slower one is repeated in the background, after this many times its own duration.
const SEARCH_INTERVAL_FACTOR: u32 = 100;
/// The most spellings that are learned from calls. Beyond that, the rules alone find a value.
const MAX_LEARNED: usize = 4096;
/// How old a file must be before its stamp is trusted. A second change within one tick of the file
/// system's clock could leave the stamp as it is.
const RELIABLE_AGE: Duration = Duration::from_secs(2);

/// The secrets that are known for one workspace.
pub struct Secrets {
    pub(super) root: PathBuf,
    pub(super) tagger: Tagger,
    /// From variables and key files. These are never forgotten, because a file may only have moved.
    pub(super) variables: Arc<SharedSet>,
    /// What the rules have found in the replies to calls. A program may return such a value without
    /// the name by which it was recognised.
    pub(super) learned: Arc<SharedSet>,
    /// The variables that have yet to be judged. That is left to the first refresh, which does not
    /// hold up the start of a run.
    unjudged: Mutex<Vec<(String, String)>>,
    /// The files that may hold secrets, each with the stamp that it had when it was last read. A
    /// file without a stamp is read at the next refresh.
    files: Mutex<BTreeMap<PathBuf, Option<FileStamp>>>,
    /// Those of the files that hold variables, whatever they are called.
    env_files: Vec<PathBuf>,
    /// This is locked for as long as a refresh takes.
    last_search: Mutex<Option<Search>>,
    /// When the last look at the top that has ended began.
    top_refreshed: Mutex<Option<Instant>>,
    /// When the last whole refresh that has ended began.
    refreshed: Mutex<Option<Instant>>,
}

/// One search of the folders below the top of the workspace.
#[derive(Clone, Copy)]
struct Search {
    started: Instant,
    duration: Duration,
}

/// A file's size and modification time, which tell whether it must be read again.
#[derive(Clone, Copy, PartialEq)]
struct FileStamp {
    size: u64,
    modified: SystemTime,
}

impl FileStamp {
    /// Returns `None` if the file is gone, is not a regular file, or is too large to be read.
    fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        if !metadata.is_file() || metadata.len() >= MAX_FILE_BYTES {
            return None;
        }
        Some(Self {
            size: metadata.len(),
            modified: metadata.modified().ok()?,
        })
    }

    fn is_reliable(self) -> bool {
        self.modified.elapsed().is_ok_and(|age| age > RELIABLE_AGE)
    }
}

/// Whether `path` is named like a `.env` file or a private key.
pub fn may_hold_secrets(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    dotenv::is_dotenv(&name)
        || name.starts_with("id_")
        || [".pem", ".key", ".p8"]
            .iter()
            .any(|end| name.ends_with(end))
}

/// Returns a secret for each line of each private key in `text`, since a program may show any line
/// by itself.
pub fn lines_of_keys(text: &str) -> impl Iterator<Item = Secret> {
    key_blocks::find(text)
        .into_iter()
        .flat_map(|block| key_blocks::lines(text, block))
        .map(|line| Secret::new(key_blocks::NAME, &text[line]))
}

impl Secrets {
    /// Takes note of the environment's variables and the `extra_variables`. No secret is known
    /// before the first refresh.
    pub fn new(root: &Path, extra_variables: impl Iterator<Item = (String, String)>) -> Self {
        let environment = env::vars_os()
            .map(|(name, value)| (name.display().to_string(), value.display().to_string()));
        Self {
            root: root.into(),
            tagger: Tagger::new(root),
            variables: Arc::default(),
            learned: Arc::default(),
            unjudged: Mutex::new(environment.chain(extra_variables).collect()),
            files: Mutex::default(),
            env_files: Vec::new(),
            last_search: Mutex::default(),
            top_refreshed: Mutex::default(),
            refreshed: Mutex::default(),
        }
    }

    /// Has each refresh also read the `env_files` as `.env` files, wherever they are.
    pub fn with_env_files(self, env_files: Vec<PathBuf>) -> Self {
        lock(&self.files).extend(env_files.iter().map(|path| (path.clone(), None)));
        Self { env_files, ..self }
    }

    /// Makes these secrets and those of `other` one collection, to which each adds what it finds.
    pub fn sharing_with(self, other: &Self) -> Self {
        Self {
            variables: other.variables.clone(),
            learned: other.learned.clone(),
            ..self
        }
    }

    /// Returns the names of all the variables that are masked.
    pub fn names(&self) -> BTreeSet<String> {
        self.variables.get().variables().iter().cloned().collect()
    }

    /// Adds the values of variables.
    pub(super) fn add_variables(&self, secrets: Vec<Secret>) {
        for secret in secrets {
            self.variables.change(|set| set.add_variable(secret));
        }
    }

    /// Adds what the rules have found, as far as there is room.
    pub(super) fn learn(&self, secret: Secret) {
        let is_wanted = |set: &SecretSet| set.size() < MAX_LEARNED && !set.contains(&secret.value);
        if is_wanted(&self.learned.get()) {
            self.learned.change(|set| set.add(secret));
        }
    }

    /// Forgets what was learned if no room is left, so that a new request can learn again.
    pub(super) fn make_room(&self) {
        if self.learned.get().size() >= MAX_LEARNED {
            self.learned.change(|set| *set = SecretSet::default());
        }
    }

    /// Looks for new secrets at the top of the workspace, in the folders of its repository above
    /// that, and in the files that are known already, unless that has been done `since` some time.
    /// Returns when that look began. This blocks, but only briefly.
    pub(super) fn refresh_top(&self, since: Instant) -> Instant {
        let mut top_refreshed = lock(&self.top_refreshed);
        if let Some(started) = top_refreshed.filter(|started| *started >= since) {
            return started;
        }
        let started = Instant::now();
        let root = &self.root;
        for (name, value) in std::mem::take(&mut *lock(&self.unjudged)) {
            self.add_variables(secrets_in_variable(&name, &value, root));
        }
        // The workspace may be one package of a repository that has its `.env` further up.
        let top = Repository::around(root).map_or_else(|| root.into(), |repository| repository.top);
        let folders = root
            .ancestors()
            .take_while(|folder| folder.starts_with(&top));
        let entries = folders.flat_map(|folder| entries_below(folder, |_| false));
        self.add_files(entries.map(|(path, _)| path));
        *top_refreshed.insert(started)
    }

    /// Looks for new secrets in all of the workspace, unless that has been done `since` some time.
    /// This blocks.
    ///
    /// Where that has proved slow, only the top is waited for, and the rest is searched in the
    /// background from time to time.
    pub fn refresh(self: &Arc<Self>, since: Instant) {
        let mut last_search = lock(&self.last_search);
        if self.is_fresh(since) {
            return;
        }
        let started = self.refresh_top(since);
        let mut is_background_due = false;
        match &mut *last_search {
            Some(slow) if slow.duration > QUICK_SEARCH => {
                is_background_due = slow.started.elapsed() > SEARCH_INTERVAL_FACTOR * slow.duration;
                if is_background_due {
                    slow.started = started;
                }
            }
            _ => *last_search = Some(self.search_below_top()),
        }
        *lock(&self.refreshed) = Some(started);
        // If no thread can be had, the work runs on this one, and needs the lock.
        drop(last_search);
        if is_background_due {
            let secrets = self.clone();
            threads::start(move || {
                let search = secrets.search_below_top();
                *lock(&secrets.last_search) = Some(search);
            });
        }
    }

    /// Whether a refresh that began `since` some time has ended.
    pub(super) fn is_fresh(&self, since: Instant) -> bool {
        *lock(&self.refreshed) >= Some(since)
    }

    /// Whether the folders below the top have been searched yet.
    pub(super) fn has_searched(&self) -> bool {
        lock(&self.refreshed).is_some()
    }

    fn search_below_top(&self) -> Search {
        let started = Instant::now();
        let entries = entries_below(&self.root, |folder| !is_generated(folder));
        self.add_files(entries.take(MAX_ENTRIES).map(|(path, _)| path));
        Search {
            started,
            duration: started.elapsed(),
        }
    }

    /// Remembers those of `paths` that are named like a file with secrets. Then reads each
    /// remembered file that may have changed since it was last read.
    pub(super) fn add_files(&self, paths: impl Iterator<Item = PathBuf>) {
        let new_paths: Vec<_> = paths.filter(|path| may_hold_secrets(path)).collect();
        let mut files = lock(&self.files);
        for path in new_paths {
            files.entry(path).or_default();
        }
        for (path, last_stamp) in &mut *files {
            let Some(stamp) = FileStamp::of(path) else {
                continue;
            };
            let is_unchanged = *last_stamp == Some(stamp);
            *last_stamp = stamp.is_reliable().then_some(stamp);
            if !is_unchanged {
                self.read_file(path);
            }
        }
    }

    fn read_file(&self, path: &Path) {
        let Some(bytes) = fs::read(path).or_log("read a file that may hold secrets") else {
            return;
        };
        let (text, _) = decode_lossy(&bytes);
        // Without a BOM, UTF-16 has been taken for UTF-8.
        let text = wide::narrowed(&text);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if dotenv::is_dotenv(&name) || self.env_files.iter().any(|file| file == path) {
            self.add_variables(secrets_in_dotenv(&text, path.parent().unwrap_or(path)));
        }
        for line in lines_of_keys(&text) {
            self.variables.change(|set| set.add(line));
        }
    }
}
