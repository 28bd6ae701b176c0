//! A patch once it has been read.

#[derive(Debug, Default, PartialEq)]
pub struct FilePatch {
    /// Then its names may start at the top of a repository that the workspace is only part of.
    pub from_git: bool,
    /// `None` with a `new` path makes a file; both are `None` for hunks without a header.
    pub old: Option<String>,
    /// `None` with an `old` path removes a file.
    pub new: Option<String>,
    /// Git said that the file moves. Two names alone may just be `f.orig` and `f`.
    pub renames: bool,
    pub executable: Option<bool>,
    pub hunks: Vec<Hunk>,
}

impl FilePatch {
    /// Whether its one hunk is `@@ -0,0 …`, which makes a file whatever the header says.
    pub fn starts_from_nothing(&self) -> bool {
        let [hunk] = &self.hunks[..] else { return false };
        hunk.claimed == Some((0, 0)) && hunk.lines.iter().all(|line| line.side == Side::New)
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Hunk {
    /// The first old line and the number of old lines, as the header claims.
    pub(super) claimed: Option<(usize, usize)>,
    pub(super) lines: Vec<Line>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Line {
    pub(super) side: Side,
    /// With the ending that the patch gave it, or none after "\ No newline at end of file".
    pub(super) text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Side {
    Both,
    Old,
    New,
}
