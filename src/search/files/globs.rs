//! The globs that choose a search's files.

use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::base::error::{Code, Result, fail};

pub struct Globs {
    wanted: Box<Patterns>,
    unwanted: Box<Patterns>,
    /// The wanted globs that name their own folder, such as `/src/*` and `../*`.
    anchored: Vec<String>,
}

/// Apart, so that `src/` does not match a folder above the workspace.
struct Patterns {
    relative: GlobSet,
    absolute: GlobSet,
}

impl Globs {
    /// A glob without a slash matches at any depth, and one that starts with `!` excludes.
    pub fn new(globs: &[String]) -> Result<Self> {
        let (mut wanted, mut unwanted) = (Vec::new(), Vec::new());
        for written in globs {
            let glob = written.strip_prefix('!').unwrap_or(written);
            if glob.is_empty() {
                fail!(InvalidArgument, "a glob cannot be empty. \"*\" matches every file");
            }
            let depth = if glob.trim_end_matches('/').contains('/') { "" } else { "**/" };
            let glob =
                format!("{depth}{}{}", glob.trim_start_matches("./"), if glob.ends_with('/') { "**" } else { "" });
            if written.starts_with('!') {
                unwanted.extend([format!("{glob}/**"), glob]);
            } else {
                // `app/[id]/page.tsx` is also a file's own name.
                wanted.extend(literal_brackets(&glob).filter(|literal| GlobBuilder::new(literal).build().is_ok()));
                wanted.push(glob);
            }
        }
        let is_anchored = |glob: &&String| {
            !glob.starts_with('!')
                && (glob.contains("://")
                    || ["/", "../", "~/", "$SUPERNOVA", "${SUPERNOVA"].iter().any(|start| glob.starts_with(start)))
        };
        Ok(Self {
            anchored: globs.iter().filter(is_anchored).cloned().collect(),
            wanted: Patterns::new(&wanted)?.into(),
            unwanted: Patterns::new(&unwanted)?.into(),
        })
    }

    /// A glob only chooses among the files of a search, so one for another place would silently find nothing.
    pub fn expect_inside(&self, folders: &[&Path]) -> Result<()> {
        for glob in &self.anchored {
            let literal = glob.find(['*', '?', '[', '{']).map_or(&glob[..], |at| &glob[..at]);
            let (start, rest) = glob.split_at(literal.rfind('/').map_or(0, |at| at + 1));
            let is_deeper =
                |folder: &Path| glob.contains("**") || Path::new(glob).iter().count() > folder.iter().count();
            let reaches = |folder: &&Path| {
                Path::new(glob).starts_with(folder)
                    || (glob.starts_with('/') && folder.starts_with(start) && is_deeper(folder))
            };
            if !folders.iter().any(reaches) {
                fail!(
                    InvalidArgument,
                    "the glob {glob:?} starts outside the folder that is searched. For another folder, use {{glob:{rest:?}, path:{start:?}}}; otherwise make it relative"
                );
            }
        }
        Ok(())
    }

    /// `relative` has the spellings of `path` from the searched folder and from the workspace.
    pub fn accept(&self, path: &Path, relative: &[Option<&Path>]) -> bool {
        let wants_all = self.wanted.relative.is_empty() && self.wanted.absolute.is_empty();
        (wants_all || self.wanted.matches(path, relative)) && !self.unwanted.matches(path, relative)
    }
}

fn literal_brackets(glob: &str) -> Option<String> {
    (glob.contains('[') && !glob.contains('\\')).then(|| glob.replace('[', "\\[").replace(']', "\\]"))
}

impl Patterns {
    fn new(globs: &[String]) -> Result<Self> {
        let set = |is_absolute: bool| {
            let mut set = GlobSetBuilder::new();
            for glob in globs.iter().filter(|glob| glob.starts_with('/') == is_absolute) {
                set.add(GlobBuilder::new(glob).literal_separator(true).empty_alternates(true).build()?);
            }
            set.build()
        };
        let invalid = |error: globset::Error| {
            Code::InvalidArgument.because(format!("{error}. A glob has *, **, ?, [a-z] and {{a,b}}"))
        };
        Ok(Self { relative: set(false).map_err(invalid)?, absolute: set(true).map_err(invalid)? })
    }

    fn matches(&self, path: &Path, relative: &[Option<&Path>]) -> bool {
        let has = |set: &GlobSet, path: &Path| !set.is_empty() && set.is_match(path);
        has(&self.absolute, path) || relative.iter().flatten().any(|path| has(&self.relative, path))
    }
}
