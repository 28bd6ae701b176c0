//! Unified diffs, read as generously as models write them and applied only where they surely fit.

mod apply;
mod parse;

pub use self::{apply::apply, parse::parse};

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
        matches!(&self.hunks[..], [hunk] if hunk.claimed == Some((0, 0)) && hunk.lines.iter().all(|line| line.side == Side::New))
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Hunk {
    /// The first old line and the number of old lines, as the header claims.
    claimed: Option<(usize, usize)>,
    lines: Vec<Line>,
}

#[derive(Debug, PartialEq)]
struct Line {
    side: Side,
    /// With the ending that the patch gave it, or none after "\ No newline at end of file".
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Side {
    Both,
    Old,
    New,
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    const PATCH: &str = "((@@|@@ -[0-3](,[0-3])? \\+[0-3],[0-3] @@|@@ -18446744073709551615,0 \\+1 @@|[-+ ]{1,2}[abé]?|[-+ ][abé]|\\\\|\
        |--- (a/)?é?|\\+\\+\\+ (b/)?\"?|diff --git [aé \"/\\\\]{0,7}|rename (from|to) é|new mode 100755|\\PC{0,3})(\n|\n|\r\n|)){0,12}";

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_patch_applies_or_is_explained(start in "(@@\n)?", patch in PATCH, text in "([abé]?(\n|\r\n)){0,5}a?") {
            let outcome = super::parse(&(start + &patch))
                .and_then(|files| files.iter().map(|file| super::apply(&text, &file.hunks, "f")).collect());
            let edits: Vec<_> = outcome.unwrap_or_else(|failure| {
                assert!(failure.message.contains("patch") || failure.message.contains("hunk"), "{failure}");
                Vec::new()
            });
            prop_assert!(edits.iter().all(|edited| edited.spans.iter().all(|span| edited.text.get(span.clone()).is_some())));
        }
    }
}
