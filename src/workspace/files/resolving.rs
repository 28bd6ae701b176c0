//! Turns a path as a program writes it into a real path, and checks that the program may use it.
//!
//! A *real* path is absolute and has no symlinks, `.` or `..`, so each file has just one. In this
//! file, `input` is always the text that the program wrote, and error messages quote it.

use std::path::{Path, PathBuf};

use super::view::Files;
use crate::{
    base::{
        error::{Code, Failure, Result, fail},
        raw_path, text,
    },
    workspace::{
        disk::paths::{Last, expand_home, real_from},
        guard::denial::Access,
    },
};

/// The ways in which a program can start a path in the scratch folder. The two with a `$` are how
/// a shell command would write it.
const SCRATCH_PREFIXES: [&str; 3] = [
    "local://",
    "$SUPERNOVA_SCRATCH_DIR/",
    "${SUPERNOVA_SCRATCH_DIR}/",
];
const MAX_PATH_BYTES: usize = 4096;

/// Returns the part of `input` that follows the scratch folder, if `input` starts there.
fn strip_scratch_prefix(input: &str) -> Option<&str> {
    for prefix in SCRATCH_PREFIXES {
        if let Some(rest) = input.strip_prefix(prefix) {
            return Some(rest);
        }
        // The variable alone, without a slash, names the folder itself.
        if prefix.starts_with('$') && input == prefix.trim_end_matches('/') {
            return Some("");
        }
    }
    None
}

/// Fails if `input` starts like a URL, with a scheme and `://`.
fn refuse_url(input: &str) -> Result<()> {
    let Some((scheme, _)) = input.split_once("://") else {
        return Ok(());
    };
    let is_scheme_char = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    if scheme.is_empty() || !scheme.chars().all(is_scheme_char) {
        return Ok(());
    }
    let advice = if scheme.starts_with("http") {
        ". To fetch a URL, use bash(\"curl …\")"
    } else {
        ""
    };
    fail!(
        InvalidArgument,
        "{scheme}:// is not a place for files. Use a plain path, or local:// for scratch{advice}"
    )
}

impl Files {
    /// Returns the absolute path that `input` spells, without resolving symlinks or dots.
    pub fn spelled(&self, input: &str) -> Result<PathBuf> {
        if input.is_empty() || input.contains('\0') || input.len() > MAX_PATH_BYTES {
            fail!(
                InvalidArgument,
                "{:?} is not a path: it must be 1 to {MAX_PATH_BYTES} bytes without NUL. \
                 The workspace itself is \".\"",
                text::shorten(input, 60)
            );
        }
        if let Some(name) = strip_scratch_prefix(input) {
            let scratch = self.workspace.scratch.path()?;
            return Ok(scratch.join(raw_path::from_text(name.trim_start_matches('/'))));
        }
        refuse_url(input)?;

        // A name that is not UTF-8 is shown to programs with escapes, but a file may also have such
        // an escape literally in its name. The literal reading wins only if it alone exists.
        let root = &self.workspace.root;
        let unescaped = root.join(expand_home(&raw_path::from_text(input)));
        let literal = root.join(expand_home(Path::new(input)));
        let is_literal = unescaped.as_os_str() != literal.as_os_str()
            && unescaped.symlink_metadata().is_err()
            && literal.symlink_metadata().is_ok();
        Ok(if is_literal { literal } else { unescaped })
    }

    /// Returns the real path for `input`, without checking that the program may use it.
    pub fn resolve(&self, input: &str, last: Last) -> Result<PathBuf> {
        self.real(&self.spelled(input)?, last)
            .ok_or_else(|| Code::Io.because(format!("{input} leads through a loop of symlinks")))
    }

    /// Returns the real path for an absolute `path`, or `None` if its symlinks form a loop.
    pub fn real(&self, path: &Path, last: Last) -> Option<PathBuf> {
        let root = &self.workspace.root;
        let rest = path.strip_prefix(root).unwrap_or(path);
        let resolved = real_from(root, rest, last, |link| self.link_target(link))?;
        Some(self.respelled(resolved))
    }

    /// Returns the target of `link` if it is a symlink, whether in an overlay or on disk.
    fn link_target(&self, link: &Path) -> Option<PathBuf> {
        match self.staged(link) {
            Some(state) => state?.link_target(),
            // The root was resolved at the start. If a symlink has replaced a part of it since,
            // that is not followed here, and opening a folder through it fails.
            None if self.workspace.root.starts_with(link) => None,
            None => link.read_link().ok(),
        }
    }

    /// Like [`Self::resolve`], but fails if a guard denies this `access` to the path, or to a
    /// symlink on the way there.
    fn resolve_unguarded(&self, input: &str, last: Last, access: Access) -> Result<PathBuf> {
        let guarded = &self.workspace.guarded;
        let may_deny = match access {
            Access::Read => guarded.hides_anything(),
            Access::Change => !guarded.rules().is_empty(),
        };
        if may_deny {
            let spelled = self.spelled(input)?;
            let (real, denial_on_the_way) =
                guarded.resolve(&spelled, last, access, |link| self.link_target(link));
            self.workspace.refuse(denial_on_the_way)?;
            if let Some(real) = real {
                self.workspace
                    .refuse(guarded.denial_of_content(&real, access))?;
            }
        }
        self.resolve(input, last)
    }

    /// Returns the real path for `input`, if the program may read it.
    pub fn resolve_for_reading(&self, input: &str) -> Result<PathBuf> {
        let path = self.resolve_unguarded(input, Last::Follow, Access::Read)?;
        if !self.workspace.may_read(&path) {
            return Err(self
                .outside_workspace(input, &path)
                .and(", and --confine-reads keeps reads inside it"));
        }
        Ok(path)
    }

    /// Returns the real path for `input`, which must be readable and lie in the workspace or in
    /// scratch. That is required of a program's file and of a command's working folder.
    pub fn resolve_inside(&self, input: &str) -> Result<PathBuf> {
        let path = self.resolve_unguarded(input, Last::Follow, Access::Read)?;
        if self.workspace.contains(&path) {
            Ok(path)
        } else {
            Err(self.outside_workspace(input, &path))
        }
    }

    /// Returns the real path for `input`, if the program may create, change or remove it.
    pub fn resolve_for_changing(&self, input: &str, last: Last) -> Result<PathBuf> {
        let workspace = &self.workspace;
        let resolved = self.resolve_unguarded(input, last, Access::Change);
        // This refusal comes before the guard's, because no flag lifts it.
        let is_own = match &resolved {
            Ok(path) => self.is_own_config_or_journal(path),
            Err(_) => self.is_own_config_or_journal(&self.resolve(input, last)?),
        };
        if is_own {
            fail!(
                Denied,
                "{input} is supernova's own config or journal, which a program cannot change"
            );
        }
        let path = resolved?;
        let is_in_scratch = workspace.is_scratch(&path);
        if workspace.is_scratch(&self.spelled(input)?) && !is_in_scratch {
            fail!(
                OutsideWorkspace,
                "{input} leads out of scratch, to {}",
                path.display()
            );
        }
        if !workspace.contains(&path) {
            return Err(self
                .outside_workspace(input, &path)
                .and(". Keep temporary files in local://"));
        }
        if !is_in_scratch {
            if workspace.read_only {
                fail!(
                    Denied,
                    "cannot change {input}: supernova was started with --read-only. \
                     Only local:// can be written"
                );
            }
            workspace.expect_present()?;
        }
        if input.ends_with('/') || path == workspace.root || path == workspace.scratch.location() {
            fail!(
                NotAFile,
                "{input} names a folder, not a file. \
                 Give the file's whole path: its folders are made as needed"
            );
        }
        Ok(path)
    }

    /// Whether the real `path` is, or lies in, one of the workspace's protected paths. If one of
    /// those is a symlink, both the symlink and its target count.
    fn is_own_config_or_journal(&self, path: &Path) -> bool {
        for protected in &self.workspace.protected {
            for last in [Last::Follow, Last::Keep] {
                if let Some(real) = self.real(protected, last)
                    && path.starts_with(real)
                {
                    return true;
                }
            }
        }
        false
    }

    /// Returns the failure for an `input` that leads to a `path` outside the workspace.
    fn outside_workspace(&self, input: &str, path: &Path) -> Failure {
        let leads_to = if path == Path::new(input) {
            String::new()
        } else {
            format!(" ({})", path.display())
        };
        Code::OutsideWorkspace.because(format!(
            "{input}{leads_to} is outside the workspace {}",
            self.workspace.root.display()
        ))
    }
}
