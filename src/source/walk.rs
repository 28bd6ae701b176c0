//! The files that a search covers, visited on every core.

use std::{
    borrow::Cow,
    io::Read,
    path::{Path, PathBuf},
    sync::Mutex,
};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use ignore::{WalkBuilder, WalkState, gitignore::GitignoreBuilder};

use crate::{
    error::{Code, Failure, Result, fail},
    sync::lock,
    text,
    workspace::{Files, Kind, MAX_FILE_BYTES, State},
};

/// Enough to see that a file is binary before reading the rest.
const FIRST_READ: u64 = 64 * 1024;

pub struct Globs {
    wanted: GlobSet,
    unwanted: GlobSet,
}

impl Globs {
    /// A glob without a slash matches at any depth, and one that starts with `!` excludes.
    pub fn new(globs: &[String]) -> Result<Self> {
        let invalid = |error: globset::Error| {
            Code::InvalidArgument.because(format!("{error}. A glob has *, **, ?, [a-z] and {{a,b}}"))
        };
        let (mut wanted, mut unwanted) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        for glob in globs {
            let (set, glob) = glob.strip_prefix('!').map_or((&mut wanted, glob.as_str()), |glob| (&mut unwanted, glob));
            if glob.is_empty() {
                fail!(InvalidArgument, "a glob cannot be empty. \"*\" matches every file");
            }
            let depth = if glob.trim_end_matches('/').contains('/') { "" } else { "**/" };
            let glob =
                format!("{depth}{}{}", glob.trim_start_matches("./"), if glob.ends_with('/') { "**" } else { "" });
            set.add(GlobBuilder::new(&glob).literal_separator(true).empty_alternates(true).build().map_err(invalid)?);
        }
        Ok(Self { wanted: wanted.build().map_err(invalid)?, unwanted: unwanted.build().map_err(invalid)? })
    }

    fn accept(&self, spellings: &[&Path]) -> bool {
        let any = |set: &GlobSet| !set.is_empty() && spellings.iter().any(|path| set.is_match(path));
        (self.wanted.is_empty() || any(&self.wanted)) && !any(&self.unwanted)
    }
}

/// Where to search.
pub struct Area<'a> {
    pub files: &'a Files,
    root: PathBuf,
    globs: &'a Globs,
    sees_ignored: bool,
    unreadable: Mutex<Vec<String>>,
}

pub struct Visited<'a> {
    pub path: &'a Path,
    staged: State,
    area: &'a Area<'a>,
}

pub enum Content<'b> {
    Text(Cow<'b, str>),
    /// Text that is too large to hold.
    Stream(Box<dyn Read + 'b>),
    /// Binary, or unreadable.
    None,
}

impl<'a> Area<'a> {
    pub fn new(files: &'a Files, path: Option<&str>, globs: &'a Globs, sees_ignored: bool) -> Result<Self> {
        let root = files.resolve_for_reading(path.unwrap_or("."))?;
        let is_folder = files.kind(&root)? == Kind::Folder;
        if !is_folder {
            files.expect_file(&root)?;
        }
        // Rules such as `dist/*` hide a named folder's files, not the folder.
        let is_hidden = root != files.workspace.root && is_folder && is_ignored(files, &root.join("any name"));
        Ok(Self { files, root, globs, sees_ignored: sees_ignored || is_hidden, unreadable: Mutex::default() })
    }

    fn accepts(&self, path: &Path) -> bool {
        let from =
            |base: &Path| path.strip_prefix(base).ok().filter(|rest| !rest.as_os_str().is_empty()).unwrap_or(path);
        self.globs.accept(&[from(&self.root), from(&self.files.workspace.root), path])
    }

    /// Calls a visitor for each file, in no order. Each thread gets its own from `new_visitor`.
    pub fn visit<V: FnMut(Visited<'_>) -> Result<()> + Send>(&self, new_visitor: impl Fn() -> V) -> Result<()> {
        let mut staged = self.files.staged_below(&self.root);
        staged.extend(self.files.staged(&self.root).map(|state| (self.root.clone(), state)));
        let failure = Mutex::new(None::<Failure>);
        if self.root.exists() {
            self.walker().build_parallel().run(|| {
                let (mut visitor, staged, failure) = (new_visitor(), &staged, &failure);
                Box::new(move |entry| {
                    let visited = self.files.stop.check().and_then(|()| match &entry {
                        Ok(entry)
                            if entry.file_type().is_some_and(|kind| kind.is_file())
                                && !staged.contains_key(entry.path())
                                && self.accepts(entry.path()) =>
                        {
                            visitor(Visited { path: entry.path(), staged: None, area: self })
                        }
                        Err(ignore::Error::WithPath { path, err }) if err.is_io() => {
                            Ok(()).inspect(|()| self.skip(path))
                        }
                        _ => Ok(()),
                    });
                    visited
                        .map_or_else(
                            |error| Some(WalkState::Quit).inspect(|_| _ = lock(failure).get_or_insert(error)),
                            |()| None,
                        )
                        .unwrap_or(WalkState::Continue)
                })
            });
        }
        lock(&failure).take().map_or(Ok(()), Err)?;
        let mut visitor = new_visitor();
        let is_seen = |path: &Path| {
            self.accepts(path) && (self.sees_ignored || path == self.root || !is_ignored(self.files, path))
        };
        let mut present = staged
            .into_iter()
            .filter(|(path, state)| state.as_ref().is_some_and(|entry| entry.link_target().is_none()) && is_seen(path));
        present.try_for_each(|(path, staged)| visitor(Visited { path: &path, staged, area: self }))
    }

    fn walker(&self) -> WalkBuilder {
        let mut walker = WalkBuilder::new(&self.root);
        // Inside a repository, requiring git is what stops rules from above it applying.
        let in_repository = self.root.ancestors().any(|folder| folder.join(".git").exists());
        walker
            .standard_filters(!self.sees_ignored)
            .hidden(false)
            .require_git(in_repository)
            .current_dir(&self.files.workspace.root);
        walker.filter_entry(|entry| entry.file_name() != ".git");
        walker
    }

    fn skip(&self, path: &Path) {
        lock(&self.unreadable).push(self.files.workspace.name(path));
    }

    /// Says what could not be read, if anything.
    pub fn note(&self) -> Option<String> {
        let mut names = lock(&self.unreadable);
        names.sort();
        names.dedup();
        (!names.is_empty()).then(|| format!("note: the search could not read {}", text::some_of(names.iter(), 3)))
    }
}

/// By the `.gitignore` files from the workspace down, as the program sees them.
fn is_ignored(files: &Files, path: &Path) -> bool {
    let mut folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(&files.workspace.root));
    let verdict = folders.find_map(|folder| {
        let file =
            Some(folder.join(".gitignore")).filter(|file| files.kind(file).is_ok_and(|kind| kind == Kind::File))?;
        let mut rules = GitignoreBuilder::new(folder);
        String::from_utf8_lossy(&files.bytes(&file).ok()?).lines().for_each(|line| _ = rules.add_line(None, line));
        let rules = rules.build().ok()?;
        Some(rules.matched_path_or_any_parents(path, false))
            .filter(|found| !found.is_none())
            .map(|found| found.is_ignore())
    });
    verdict == Some(true)
}

impl Visited<'_> {
    pub fn name(&self) -> String {
        self.area.files.workspace.name(self.path)
    }

    pub fn content<'b>(&self, buffer: &'b mut Vec<u8>) -> Content<'b> {
        buffer.clear();
        if let Some(entry) = &self.staged {
            buffer.extend_from_slice(&entry.bytes);
        } else {
            let Ok((mut file, size)) =
                self.area.files.open_on_disk(self.path).inspect_err(|_| self.area.skip(self.path))
            else {
                return Content::None;
            };
            let mut read = |limit: u64, buffer: &mut Vec<u8>| {
                buffer.reserve(limit as usize + 1);
                file.by_ref().take(limit).read_to_end(buffer).inspect_err(|_| self.area.skip(self.path)).is_ok()
            };
            if !read(size.clamp(1, FIRST_READ), buffer) || is_binary(buffer) {
                return Content::None;
            }
            if size > MAX_FILE_BYTES as u64 {
                return Content::Stream(Box::new(buffer.as_slice().chain(file)));
            }
            if size > FIRST_READ && !read(size - FIRST_READ, buffer) {
                return Content::None;
            }
        }
        searchable(buffer).map_or(Content::None, Content::Text)
    }
}

fn is_binary(bytes: &[u8]) -> bool {
    memchr::memchr(0, bytes).is_some() && !bytes.starts_with(b"\xFF\xFE") && !bytes.starts_with(b"\xFE\xFF")
}

/// The text of any file that is not binary.
pub fn searchable(bytes: &[u8]) -> Option<Cow<'_, str>> {
    match encoding_rs::Encoding::for_bom(bytes) {
        _ if is_binary(bytes) => None,
        Some((encoding, bom)) if encoding != encoding_rs::UTF_8 => {
            encoding.decode_without_bom_handling_and_without_replacement(&bytes[bom..])
        }
        bom => Some(legacy_tolerant(&bytes[bom.map_or(0, |(_, length)| length)..])),
    }
}

/// Bytes that are not UTF-8 are taken as Windows-1252, the likeliest legacy encoding.
pub fn legacy_tolerant(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling_and_without_replacement(bytes).unwrap_or_else(|| {
        let chunks = bytes.utf8_chunks().flat_map(|chunk| {
            [chunk.valid().into(), encoding_rs::WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0]
        });
        chunks.collect::<String>().into()
    })
}
