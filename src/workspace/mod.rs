//! Files: finding, reading and changing them. Nothing here knows of JavaScript.
//!
//! Every change takes one path: [`Files::change`] locks and loads the files, the caller computes what
//! they should become, and that is staged in an [`Overlay`] or published by `commit`, under the journal.

mod commit;
mod disk;
mod files;
mod journal;

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::Mutex,
};

use self::{commit::plan, disk::loaded, files::seen::Seen, journal::store::Journal};
pub use self::{
    commit::undo::Request as PastRequest,
    disk::{
        loaded::{Entry, State},
        paths,
        scratch::Scratch,
    },
    files::{changing::Files, diff::unified_diff, reading::Kind, window::Window},
    journal::recorder::Recorder,
};
use crate::{
    base::error::{Code, Failure, Result, fail},
    edit_text::encoding,
};

pub struct Settings<'a> {
    pub root: &'a Path,
    pub scratch: Option<&'a Path>,
    /// Where journals are kept.
    pub state: Option<PathBuf>,
    /// Files that a program must not change, wherever they are.
    pub protected: Vec<PathBuf>,
    pub read_only: bool,
    pub confine_reads: bool,
}

pub struct Workspace {
    /// Absolute, without symlinks.
    pub root: PathBuf,
    pub scratch: Scratch,
    pub read_only: bool,
    confine_reads: bool,
    protected: Vec<PathBuf>,
    journal: Journal,
    /// What any program on this server has read.
    seen: Mutex<Seen>,
}

impl Workspace {
    pub fn open(settings: Settings<'_>) -> Result<Self> {
        let root = paths::expand_home(settings.root)
            .canonicalize()
            .map_err(|error| Failure::io(format!("use {} as the workspace", settings.root.display()), error))?;
        if !root.is_dir() {
            fail!(InvalidRequest, "the workspace {} is not a folder", root.display());
        }
        let protected = settings
            .protected
            .iter()
            .chain(&settings.state)
            .filter_map(|path| std::path::absolute(path).ok())
            .collect();
        Ok(Self {
            scratch: Scratch::new(settings.scratch, &root)?,
            journal: Journal::new(settings.state, &root),
            read_only: settings.read_only,
            confine_reads: settings.confine_reads,
            protected,
            seen: Mutex::default(),
            root,
        })
    }

    /// How a real path is written to a program.
    pub fn name(&self, path: &Path) -> String {
        match (path.strip_prefix(self.scratch.location()), path.strip_prefix(&self.root)) {
            (Ok(inside), _) => format!("local://{}", inside.display()),
            (_, Ok(inside)) if inside.as_os_str().is_empty() => ".".into(),
            (_, Ok(inside)) => inside.display().to_string(),
            _ => path.display().to_string(),
        }
    }

    fn is_scratch(&self, path: &Path) -> bool {
        path.starts_with(self.scratch.location())
    }

    /// The top of the git repository that holds the workspace, or else its own root.
    pub fn repository(&self) -> &Path {
        paths::repository_of(&self.root).unwrap_or(&self.root)
    }

    pub fn new_file_mode(&self, path: &Path) -> u32 {
        plan::new_modes(self, path).0 & !crate::os::umask()
    }

    /// Whether a real path is in the workspace or scratch.
    pub fn contains(&self, path: &Path) -> bool {
        path.starts_with(&self.root) || self.is_scratch(path)
    }
}

/// The text of a file that the user named on the command line. It may be a pipe.
pub fn read_named_file(path: &Path) -> Result<String> {
    let name = path.display().to_string();
    read_text(File::open(path).map_err(|error| Failure::io(format!("read {name}"), error))?, &name)
}

pub fn read_text(input: impl std::io::Read, name: &str) -> Result<String> {
    let bytes = loaded::read_limited(input, 0, name)?;
    // JSON and JavaScript begin with ASCII, which gives UTF-16 away even without a BOM.
    let label = match bytes[..] {
        [1..128, 0, ..] => Some(encoding_rs::UTF_16LE),
        [0, 1..128, ..] => Some(encoding_rs::UTF_16BE),
        _ => None,
    };
    encoding::Codec::detect(&bytes, label).decode(&bytes, name).map_err(|_| not_unicode(name))
}

/// For input that has no `encoding` option.
fn not_unicode(name: &str) -> Failure {
    Code::NotText.because(format!("{name} is not UTF-8 or UTF-16 text: save it as UTF-8"))
}
