//! The files that a search covers, visited on every core.

use std::{
    borrow::Cow,
    io::Read,
    path::{Path, PathBuf},
    sync::Mutex,
};

use ignore::{WalkBuilder, WalkState};

use super::{globs::Globs, ignored::Rules};
use crate::{
    base::{
        error::{Failure, Result},
        limits::MAX_FILE_BYTES,
        sync::lock,
        text,
    },
    workspace::{FileState, Files, PathKind, paths},
};

/// Enough to see that a file is binary before reading the rest.
const FIRST_READ: u64 = 64 * 1024;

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
    staged: FileState,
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
        let is_folder = files.kind(&root)? == PathKind::Folder;
        if !is_folder {
            files.expect_file(&root)?;
        }
        globs.expect_inside(&[&root, &files.workspace.root])?;
        let mut rules = Rules::below(&files.workspace.root, files);
        let is_hidden =
            root != files.workspace.root && is_folder && (rules.hide_folder(&root) || rules.hide_all_in(&root));
        Ok(Self { files, root, globs, sees_ignored: sees_ignored || is_hidden, unreadable: Mutex::default() })
    }

    fn accepts(&self, path: &Path) -> bool {
        let from_root =
            if path == self.root { path.file_name().map(Path::new) } else { path.strip_prefix(&self.root).ok() };
        self.globs.accept(path, &[from_root, path.strip_prefix(&self.files.workspace.root).ok()])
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
                    let visited = self.files.deadline.check().and_then(|()| match &entry {
                        Ok(entry)
                            if entry.file_type().is_some_and(|kind| kind.is_file()) && self.accepts(entry.path()) =>
                        {
                            match staged.get(entry.path()) {
                                Some(state) if !is_file(state) => Ok(()),
                                state => visitor(Visited {
                                    path: entry.path(),
                                    staged: state.cloned().flatten(),
                                    area: self,
                                }),
                            }
                        }
                        Err(ignore::Error::WithPath { path, err }) if err.is_io() => {
                            self.skip(path);
                            Ok(())
                        }
                        _ => Ok(()),
                    });
                    let Err(error) = visited else { return WalkState::Continue };
                    lock(failure).get_or_insert(error);
                    WalkState::Quit
                })
            });
        }
        if let Some(failure) = lock(&failure).take() {
            return Err(failure);
        }
        let mut visitor = new_visitor();
        let mut rules = Rules::below(&self.files.workspace.root, self.files);
        // The walk has met the staged files that are on disk too.
        let mut is_new_and_seen = |path: &Path| {
            !path.symlink_metadata().is_ok_and(|on_disk| on_disk.is_file())
                && self.accepts(path)
                && !path.strip_prefix(&self.root).is_ok_and(|steps| steps.iter().any(|step| step == ".git"))
                && (self.sees_ignored || path == self.root || !rules.hide_file(path))
        };
        for (path, staged) in staged {
            if is_file(&staged) && is_new_and_seen(&path) {
                visitor(Visited { path: &path, staged, area: self })?;
            }
        }
        Ok(())
    }

    fn walker(&self) -> WalkBuilder {
        let mut walker = WalkBuilder::new(&self.root);
        let workspace = &self.files.workspace.root;
        // A repository that ignores the whole workspace, such as a home folder's, has no say in it.
        let in_repository =
            paths::repository_of(&self.root).is_some_and(|top| !Rules::below(top, self.files).hide_folder(workspace));
        // Inside a repository, requiring git is what stops rules from above it applying.
        walker.standard_filters(!self.sees_ignored).hidden(false).require_git(in_repository);
        if !in_repository && !self.sees_ignored {
            walker.parents(false);
            let above: Vec<_> =
                self.root.ancestors().skip(1).take_while(|folder| folder.starts_with(workspace)).collect();
            for folder in above.into_iter().rev() {
                for rules in [".gitignore", ".ignore"].map(|name| folder.join(name)) {
                    if rules.is_file() {
                        walker.current_dir(folder).add_ignore(rules);
                    }
                }
            }
        }
        walker.current_dir(workspace);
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

fn is_file(state: &FileState) -> bool {
    state.as_ref().is_some_and(|entry| entry.link_target().is_none())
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
                buffer.reserve(limit.min(size) as usize + 1);
                file.by_ref().take(limit).read_to_end(buffer).inspect_err(|_| self.area.skip(self.path)).is_ok()
            };
            // Files that the kernel makes up report no size.
            let first = if size == 0 { MAX_FILE_BYTES as u64 } else { size.min(FIRST_READ) };
            if !read(first, buffer) {
                return Content::None;
            }
            if is_binary(buffer) {
                return self.binary();
            }
            if size > MAX_FILE_BYTES as u64 {
                return Content::Stream(Box::new(buffer.as_slice().chain(file)));
            }
            if size > FIRST_READ && !read(size - FIRST_READ, buffer) {
                return Content::None;
            }
        }
        searchable(buffer).map_or_else(|| self.binary(), Content::Text)
    }

    /// One that was asked for by name is not passed over in silence.
    fn binary<'b>(&self) -> Content<'b> {
        if self.path == self.area.root {
            lock(&self.area.unreadable).push(format!("{}, which is binary: use bash, with grep -a", self.name()));
        }
        Content::None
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
