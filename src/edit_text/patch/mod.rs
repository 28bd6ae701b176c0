//! Unified diffs and `*** Begin Patch`, read as generously as models write them and applied only where they surely fit.

mod apply;
mod envelope;
pub mod hunk_reader;
pub mod hunks;
pub mod names;
mod parse;
mod twins;

pub use self::{
    apply::apply,
    hunks::{Action, FilePatch, Patch},
    parse::parse,
};

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    const PATCH: &str = "((@@|@@ -[0-3](,[0-3])? \\+[0-3],[0-3] @@|@@ -18446744073709551615,0 \\+1 @@\
        |[-+ ]{1,2}[abé]?|[-+ ][abé]|\\\\|\
        |--- (a/)?é?|\\+\\+\\+ (b/)?\"?|diff --git [aé \"/\\\\]{0,7}\
        |\\*\\*\\* ((Add|Update|Delete) File: é|Move to: a|End of File|End Patch)|@@ [abé]\
        |rename (from|to) é|new mode 100755|\\PC{0,3})(\n|\n|\r\n|)){0,12}";

    proptest! {
        #![proptest_config(crate::base::seeded(4000))]

        #[test]
        fn any_patch_applies_or_is_explained(start in "(@@\n)?", patch in PATCH, text in "([abé]?(\n|\r\n)){0,5}a?") {
            let never = crate::base::deadline::Deadline::after(crate::base::deadline::FOREVER, Default::default());
            let outcome = super::parse(&(start + &patch))
                .and_then(|patch| patch.files.iter().map(|file| super::apply(&text, &file.hunks, "f", &never)).collect());
            let edits: Vec<_> = outcome.unwrap_or_else(|failure| {
                assert!(failure.message.contains("patch") || failure.message.contains("hunk"), "{failure}");
                Vec::new()
            });
            for edited in edits {
                prop_assert!(edited.first_change.is_none_or(|start| edited.text.is_char_boundary(start)));
            }
        }
    }
}
