//! Finds the files from which a reply may have quoted a secret without what gives it away.
//!
//! A search, a range of lines or a diff can show a value whose name is on another line, or a line
//! of a key without its BEGIN and END lines. Only the whole file tells whether that is a secret.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use super::{
    learning::{each_text, words},
    rules::{key_blocks, passwords::looks_like_password, values},
};
use crate::{
    base::{control_codes, value::Value},
    workspace::paths,
};

/// A text of this size or more is taken to bring its own context.
const MAX_QUOTE_BYTES: usize = 64 << 10;
/// A larger file is not read.
const MAX_FILE_BYTES: u64 = 1 << 20;
/// The most files that are read for one reply.
const MAX_FILES: usize = 200;
/// The most folders that a command is taken to have changed to.
const MAX_FOLDERS: usize = 3;

/// Returns what may be the names of the files that `reply` has quoted a secret from. `target` is
/// the call's path or command.
pub fn names(reply: &Value, target: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for item in reply.as_list().unwrap_or(std::slice::from_ref(reply)) {
        let origin = item.get("path").and_then(Value::as_text).unwrap_or(target);
        each_text(item, "", &mut |field, text| {
            if field != "path" {
                names.extend(names_for_text(text, origin));
            }
        });
    }
    names
}

/// Like [`names`], for one `text`. The words of `origin` may be paths.
pub fn names_for_text(text: &str, origin: &str) -> BTreeSet<String> {
    if text.len() >= MAX_QUOTE_BYTES {
        return BTreeSet::new();
    }
    let text = control_codes::clean(text);
    if !may_hold_secret(&text) {
        return BTreeSet::new();
    }
    let in_output = text.lines().flat_map(named_in_line);
    let names = words(origin)
        .take(MAX_FILES)
        .chain([origin])
        .chain(in_output);
    names
        .filter(|name| !name.is_empty())
        .map(String::from)
        .collect()
}

/// Reads those of `names` that are text files of a moderate size. They start from `cwd`, or from a
/// folder among them, as after `cd`. This blocks.
pub fn read(names: &BTreeSet<String>, cwd: &Path) -> impl Iterator<Item = String> {
    let from = |folder: PathBuf| {
        let relative = names.iter().map(|name| paths::expand_home(Path::new(name)));
        relative.map(move |path| folder.join(path))
    };
    let folders = from(cwd.into())
        .filter(|path| path.is_dir())
        .take(MAX_FOLDERS);
    // Each name is a guess, so errors are expected.
    let files = from(cwd.into())
        .chain(folders.flat_map(from))
        .filter(|file| {
            let found = file.metadata();
            found.is_ok_and(|found| found.is_file() && (1..MAX_FILE_BYTES).contains(&found.len()))
        });
    let files: BTreeSet<_> = files.take(MAX_FILES).collect();
    files
        .into_iter()
        .filter_map(|file| fs::read_to_string(file).ok())
}

/// Whether `text` has a line that may be a key's, or a word that may be a password or a token.
fn may_hold_secret(text: &str) -> bool {
    let is_separator = |byte: &u8| !byte.is_ascii_graphic() || b"\"'`,;".contains(byte);
    let mut words = text.as_bytes().split(is_separator);
    words.any(may_end_in_password) || key_blocks::may_hold_line(text)
}

/// Whether `word` may be a password, or may end in one. `grep` puts a path and a line's number
/// straight before a line.
fn may_end_in_password(word: &[u8]) -> bool {
    if word.len() < values::MIN_RANDOM_BYTES {
        return false;
    }
    let may_be_password =
        |word: &[u8]| is_restless(word) && str::from_utf8(word).is_ok_and(looks_like_password);
    let last_mark = memchr::memrchr2(b':', b'-', word);
    may_be_password(word) || last_mark.is_some_and(|at| may_be_password(&word[at + 1..]))
}

/// Rules out most words far more quickly than they can be weighed. A random word often changes
/// between small letters, capitals and digits.
fn is_restless(word: &[u8]) -> bool {
    let kinds = word
        .windows(2)
        .map(|pair| [pair[0], pair[1]].map(values::kind));
    let changes = kinds.filter(|[one, next]| one != next && *one != ' ' && *next != ' ');
    5 * changes.count() >= word.len().min(values::MAX_WEIGHED_BYTES / 2)
}

/// Returns the paths by which a `line` of `grep`'s or of a diff may say where it is from.
fn named_in_line(line: &str) -> Vec<&str> {
    if let Some(path) = line.strip_prefix("+++ ").map(str::trim_end) {
        // The path has a prefix such as `b/`, and starts at the top of the repository.
        let endings = path.match_indices('/').map(|(at, _)| &path[at + 1..]);
        return endings.chain([path]).collect();
    }
    // `git grep` may put a revision before the path.
    let fields = line
        .split_inclusive(':')
        .take(2)
        .filter_map(|it| it.strip_suffix(':'));
    fields.filter(|name| !name.contains(' ')).collect()
}
