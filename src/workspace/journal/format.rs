//! The journal's stored format, described in docs/changes.md: a line of JSON, then the earlier contents.
//!
//! Released formats must stay readable. `fixtures/journal/` holds a record of each version.

use std::{
    io::{self, BufRead, Read, Write},
    path::{Component, Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    base::limits::MAX_FILE_BYTES,
    workspace::{
        commit::plan::{Plan, Planned},
        disk::loaded::{Attributes, FileState, LoadedFile},
    },
};

const VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Change,
    /// Stands only if `verify` passes.
    Trial,
    Undo,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    version: u32,
    pub request: String,
    /// The start of the program, for `history`.
    pub summary: String,
    pub unix_micros: i64,
    pub purpose: Purpose,
    pub files: Vec<FileChange>,
    pub made_folders: Vec<PathBuf>,
    dropped_folders: Vec<PathBuf>,
    /// A kept scratch folder. Paths in it are absolute; all others are relative to the workspace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scratch: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct FileChange {
    pub path: PathBuf,
    temp: String,
    pub before: Option<Description>,
    pub after: Option<Description>,
    /// Whether the bytes of `before` follow the header.
    pub stored: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Description {
    pub sha256: String,
    size: u64,
    #[serde(flatten)]
    attributes: Attributes,
}

impl Description {
    pub fn of(entry: &LoadedFile) -> Self {
        Self { sha256: entry.hash.to_string(), size: entry.bytes.len() as u64, attributes: entry.attributes.clone() }
    }

    pub fn fits(described: Option<&Self>, state: &FileState) -> bool {
        match (described, state) {
            (Some(described), Some(entry)) => {
                let (wanted, found) = (&described.attributes, &entry.attributes);
                described.sha256 == entry.hash.to_string()
                    && wanted.symlink == found.symlink
                    && wanted.mode.is_none_or(|mode| found.mode == Some(mode))
            }
            (described, state) => described.is_none() && state.is_none(),
        }
    }
}

fn damaged(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("the record is damaged: {what}"))
}

impl Header {
    /// Describes the part of `plan` to which `recorded_path` gives paths, and gives the contents to store.
    pub fn new<'p>(
        request: &str,
        summary: &str,
        purpose: Purpose,
        plan: &'p Plan,
        recorded_path: impl Fn(&Path) -> Option<PathBuf>,
        store: impl Fn(&Planned) -> bool,
    ) -> (Self, Vec<&'p [u8]>) {
        let (mut files, mut contents) = (Vec::new(), Vec::new());
        for (path, file) in plan.files.iter().filter_map(|file| Some((recorded_path(&file.path)?, file))) {
            let stored = file.before.as_ref().filter(|_| store(file));
            contents.extend(stored.map(|before| &before.bytes[..]));
            files.push(FileChange {
                path,
                temp: file.temp.clone(),
                before: file.before.as_deref().map(Description::of),
                after: file.after.clone(),
                stored: stored.is_some(),
            });
        }
        let folders = |folders: &[PathBuf]| folders.iter().filter_map(|folder| recorded_path(folder)).collect();
        let (made_folders, dropped_folders) = (folders(&plan.made_folders), folders(&plan.dropped_folders));
        (
            Self {
                version: VERSION,
                request: request.into(),
                summary: summary.into(),
                unix_micros: jiff::Timestamp::now().as_microsecond(),
                purpose,
                files,
                made_folders,
                dropped_folders,
                scratch: None,
            },
            contents,
        )
    }

    pub fn write(&self, contents: &[&[u8]], output: impl Write) -> io::Result<()> {
        let mut output = io::BufWriter::with_capacity(64 * 1024, output);
        serde_json::to_writer(&mut output, self)?;
        output.write_all(b"\n")?;
        contents.iter().try_for_each(|content| output.write_all(content))?;
        output.flush()
    }

    /// `Unsupported` for a later release's record, and `UnexpectedEof` for one that was never finished.
    pub fn read(input: &mut impl BufRead) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let Versioned { version } = serde_json::from_slice(&line).map_err(|_| damaged("it has no version"))?;
        if version > VERSION {
            return Err(io::Error::new(
                io::ErrorKind::Unsupported,
                format!("the record has format {version}, from a later supernova: upgrade"),
            ));
        }
        let header: Self = serde_json::from_slice(&line).map_err(|error| damaged(&error.to_string()))?;
        let stays_inside = |path: &PathBuf| {
            let path = header.scratch.as_ref().and_then(|scratch| path.strip_prefix(scratch).ok()).unwrap_or(path);
            path.components().all(|step| matches!(step, Component::Normal(_))) && !path.as_os_str().is_empty()
        };
        let is_sound =
            header.files.iter().all(|file| {
                stays_inside(&file.path) && file.temp.starts_with(".supernova-") && !file.temp.contains('/')
            }) && header.made_folders.iter().chain(&header.dropped_folders).all(stays_inside)
                && header.request.chars().all(|c| c.is_ascii_alphanumeric());
        if is_sound { Ok(header) } else { Err(damaged("it names a path outside the workspace")) }
    }

    /// Reads the contents that follow. A `before` that was not stored comes back as `None`.
    pub fn plan(&self, root: &Path, mut input: impl Read) -> io::Result<Plan> {
        let files = self.files.iter().map(|file| {
            let before = file.before.as_ref().filter(|_| file.stored).map(|before| {
                let mut bytes = vec![0; (before.size as usize).min(MAX_FILE_BYTES)];
                input.read_exact(&mut bytes)?;
                let entry = LoadedFile::new(bytes, before.attributes.clone());
                if entry.hash.to_string() == before.sha256 {
                    Ok(entry)
                } else {
                    Err(damaged("a file's content does not match its hash"))
                }
            });
            Ok(Planned {
                path: root.join(&file.path),
                temp: file.temp.clone(),
                before: before.transpose()?,
                after: file.after.clone(),
            })
        });
        let folders = |folders: &[PathBuf]| folders.iter().map(|folder| root.join(folder)).collect();
        Ok(Plan {
            files: files.collect::<io::Result<_>>()?,
            made_folders: folders(&self.made_folders),
            dropped_folders: folders(&self.dropped_folders),
        })
    }

    /// Scratch is recovered after a crash, but is no part of `history` or `undo`.
    pub fn workspace_files(&self) -> impl Iterator<Item = &FileChange> {
        self.files.iter().filter(|file| file.path.is_relative())
    }

    /// Whether the record is kept once its commit stands.
    pub fn is_history(&self) -> bool {
        self.purpose == Purpose::Undo || self.workspace_files().next().is_some()
    }

    /// One rename is atomic by itself. Anything more needs its record to survive a crash whole.
    pub fn is_atomic(&self) -> bool {
        self.files.len() == 1 && self.purpose == Purpose::Change
    }
}
