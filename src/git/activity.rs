//! Tells from a process's command line what git is doing to the work tree.

/// The subcommands besides `apply` that can write content of the caller's choice to a file, as
/// `log` does with `--output`. The others are taken to write only what a commit holds.
const EDITING_SUBCOMMANDS: &str = "archive bundle config diff format-patch log merge-file mv show";

/// What git is doing when it changes a file.
#[derive(Clone, Copy, PartialEq)]
pub enum GitActivity {
    /// It writes what a commit or a stash holds, or keeps its own records.
    CheckingOut,
    /// It applies a patch, for which it removes all the files and then writes them anew.
    Applying,
    /// It changes files in another way that its caller chooses, as `git mv` does.
    Editing,
}

impl GitActivity {
    /// Judges a process by the `command_lines` of itself and then of its ancestors. Returns `None`
    /// unless it is git.
    ///
    /// The outermost git decides, because `git stash` has `git apply` do part of its work.
    pub fn of(command_lines: impl Iterator<Item = Vec<String>>) -> Option<Self> {
        let is_git = |words: &Vec<String>| {
            let program = words.first().and_then(|word| word.rsplit('/').next());
            matches!(program, Some("git" | "git-lfs"))
        };
        let words = command_lines.take_while(is_git).last()?;
        let mut words = words.iter().skip(1);
        while let Some(word) = words.next() {
            if matches!(&**word, "-C" | "-c" | "--git-dir" | "--work-tree") {
                words.next();
            } else if word == "apply" {
                return Some(Self::Applying);
            } else if !word.starts_with('-') {
                let is_editing = EDITING_SUBCOMMANDS.split(' ').any(|listed| listed == word);
                return Some(if is_editing {
                    Self::Editing
                } else {
                    Self::CheckingOut
                });
            }
        }
        Some(Self::CheckingOut)
    }
}
