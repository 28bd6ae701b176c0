//! Finds the files from which a reply may have quoted a secret without what gives it away.
//!
//! A search, a range of lines or a diff can show a value whose name is on another line, or a line
//! of a key without its BEGIN and END lines. Only the whole file tells whether that is a secret.

use std::{collections::BTreeSet, fs, path::Path};

use super::{
    learning::{each_text, words},
    rules::{key_blocks, passwords::looks_like_password, values},
};
use crate::{base::value::Value, workspace::paths};

/// A text of this size or more is taken to bring its own context.
const MAX_QUOTE_BYTES: usize = 64 << 10;
/// A larger file is not read.
const MAX_FILE_BYTES: u64 = 1 << 20;
/// The most paths that are tried for one reply.
const MAX_FILES: usize = 200;

/// Returns what may be the names of the files that `reply` has quoted a secret from. `target` is
/// the call's path or command.
pub fn names(reply: &Value, target: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let items = reply.as_list().unwrap_or(std::slice::from_ref(reply));
    for item in items {
        let mut is_doubtful = false;
        each_text(item, "", &mut |field, text| {
            if field != "path" && text.len() < MAX_QUOTE_BYTES && may_hold_secret(text) {
                is_doubtful = true;
                names.extend(named_in_output(text).map(String::from));
            }
        });
        if is_doubtful {
            let path = item.get("path").and_then(Value::as_text);
            names.extend(words(target).chain(path).map(String::from));
        }
    }
    names
}

/// Reads those of `names` that are text files of a moderate size. This blocks.
pub fn read(names: BTreeSet<String>, root: &Path) -> impl Iterator<Item = String> {
    let files = names
        .into_iter()
        .map(|name| root.join(paths::expand_home(Path::new(&name))));
    // Each name is a guess, so errors are expected.
    let small_files = files.filter(|file| {
        let found = file.metadata();
        found.is_ok_and(|found| found.is_file() && (1..MAX_FILE_BYTES).contains(&found.len()))
    });
    small_files
        .take(MAX_FILES)
        .filter_map(|file| fs::read_to_string(file).ok())
}

/// Whether `text` has a line that may be a key's, or a word that may be a password or a token.
fn may_hold_secret(text: &str) -> bool {
    let is_separator = |byte: &u8| !byte.is_ascii_graphic() || b"\"'`,;".contains(byte);
    let may_be_password =
        |word: &[u8]| is_restless(word) && str::from_utf8(word).is_ok_and(looks_like_password);
    let mut words = text.as_bytes().split(is_separator);
    // `grep` puts a path and a line's number straight before the line.
    let has_password = words.any(|word| {
        let mut parts = word.rsplit(|byte| b":-".contains(byte));
        word.len() >= values::MIN_RANDOM_BYTES
            && (may_be_password(word)
                || parts
                    .next()
                    .is_some_and(|end| end != word && may_be_password(end)))
    });
    has_password || key_blocks::may_hold_line(text)
}

/// Rules out most words far more quickly than they can be weighed. A random word often changes
/// between small letters, capitals and digits.
fn is_restless(word: &[u8]) -> bool {
    if word.len() < values::MIN_RANDOM_BYTES {
        return false;
    }
    let kinds = word
        .windows(2)
        .map(|pair| [pair[0], pair[1]].map(values::kind));
    let changes = kinds.filter(|[one, next]| one != next && *one != ' ' && *next != ' ');
    5 * changes.count() >= word.len().min(values::MAX_WEIGHED_BYTES / 2)
}

/// Returns the paths by which the output of `grep` or of `git diff` says where its lines are from.
fn named_in_output(output: &str) -> impl Iterator<Item = &str> {
    output.lines().filter_map(|line| {
        let in_diff = line.strip_prefix("+++ b/").map(str::trim_end);
        let in_search = || Some(line.split_once(':')?.0).filter(|name| !name.contains(' '));
        in_diff.or_else(in_search)
    })
}
