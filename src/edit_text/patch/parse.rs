//! Reads a patch into files and hunks. Hunk counts only help to tell a header from content.

use super::hunks::{FilePatch, Hunk, Line, Side};
use crate::base::{
    error::{Code, Failure, Result, fail},
    text::{self, without_line_ending},
};

pub fn parse(patch: &str) -> Result<Vec<FilePatch>> {
    let lines: Vec<_> = patch.trim_start_matches('\u{feff}').split_inclusive('\n').collect();
    let (mut files, mut at) = (Vec::<FilePatch>::new(), 0);
    // A `diff --git` line has begun the current file, and its `---` line is still to come.
    let mut after_git_line = false;
    // A "-" or "+" line since the last header. Before a header it is prose, but before a hunk it is a lost change.
    let mut outside_hunk = None;
    while let Some(line) = lines.get(at).copied().map(without_line_ending) {
        if line.starts_with("@@") {
            if let Some(stray) = outside_hunk {
                return Err(before_its_hunk(stray));
            }
            if files.is_empty() {
                files.push(FilePatch::default());
            }
            let mut hunk = hunk(&lines, &mut at)?;
            let makes_file = files.last().is_some_and(|file| file.old.is_none() && file.new.is_some());
            if makes_file || hunk.claimed == Some((0, 0)) {
                // With no old lines, a blank one can only be new.
                let blanks = hunk
                    .lines
                    .iter_mut()
                    .filter(|line| line.side == Side::Both && without_line_ending(&line.text).is_empty());
                for line in blanks {
                    line.side = Side::New;
                }
            }
            if let Some(file) = files.last_mut() {
                file.hunks.push(hunk);
            }
            after_git_line = false;
            continue;
        }
        if let Some(names) = line.strip_prefix("diff --git ") {
            let name = git_line_name(names);
            files.push(FilePatch { old: name.clone(), new: name, from_git: true, ..FilePatch::default() });
            after_git_line = true;
            outside_hunk = None;
        } else if is_file_header(&lines[at..]) {
            if !std::mem::take(&mut after_git_line) {
                files.push(FilePatch::default());
            }
            let names =
                without_prefixes(header_name(&line[4..]), header_name(&without_line_ending(lines[at + 1])[4..]));
            if let Some(file) = files.last_mut().filter(|file| !file.renames) {
                (file.old, file.new) = (prefer_known(names.0, file.old.take()), prefer_known(names.1, file.new.take()));
            }
            at += 1;
            outside_hunk = None;
            if lines.get(at + 1).is_some_and(|next| is_change(next)) {
                return Err(before_its_hunk(at + 1));
            }
        } else if line.starts_with("Binary files ") || line == "GIT binary patch" {
            fail!(
                InvalidArgument,
                "line {} of the patch is for a binary file. Write it with {{encoding:\"base64\"}}",
                at + 1
            );
        } else if line.starts_with("*** ") && line.contains(" File: ") {
            fail!(
                InvalidArgument,
                "the patch must be a unified diff: \"--- a/path\", \"+++ b/path\", then \"@@\" hunks"
            );
        } else if let Some(file) = files.last_mut().filter(|_| after_git_line) {
            git_header(line, file)?;
        }
        if is_change(line) {
            outside_hunk.get_or_insert(at);
        }
        at += 1;
    }
    if files.is_empty()
        || files.iter().any(|file| file.hunks.is_empty() && file.old == file.new && file.executable.is_none())
    {
        fail!(
            InvalidArgument,
            "the patch has no hunk. Each starts with a line \"@@\", and its lines with a space, \"-\" or \"+\""
        );
    }
    Ok(files)
}

/// For a line outside a hunk, where "- this" is more likely an item of a list.
fn is_change(line: &str) -> bool {
    let is_item = line.strip_prefix("- ").is_some_and(|rest| rest.starts_with(|c: char| !c.is_whitespace()));
    line.starts_with(['-', '+']) && !line.starts_with("---") && !line.starts_with("+++") && !is_item
}

fn before_its_hunk(index: usize) -> Failure {
    Code::InvalidArgument
        .because(format!("line {} of the patch is a change outside any hunk. Put a line \"@@\" above it", index + 1))
}

fn is_file_header(lines: &[&str]) -> bool {
    matches!(lines, [old, new, ..] if old.starts_with("--- ") && new.starts_with("+++ "))
}

fn git_header(line: &str, file: &mut FilePatch) -> Result<()> {
    if let Some(mode) = line.strip_prefix("new file mode ").or(line.strip_prefix("new mode ")) {
        if !mode.starts_with("100") {
            fail!(InvalidArgument, "a patch cannot make a symlink or a submodule (mode {mode}). Use bash");
        }
        file.old.take_if(|_| line.starts_with("new file"));
        file.executable = Some(mode.ends_with("755")).filter(|executable| *executable || file.old.is_some());
    } else if line.starts_with("deleted file mode ") {
        file.new = None;
    } else if let Some(name) = line.strip_prefix("rename from ") {
        (file.old, file.renames) = (Some(unquote(name)), true);
    } else if let Some(name) = line.strip_prefix("rename to ") {
        file.new = Some(unquote(name));
    } else if line.starts_with("copy from ") {
        fail!(InvalidArgument, "a patch cannot copy a file. Use write(to, await read(from))");
    }
    Ok(())
}

/// The name in `a/name b/name`, which may hold spaces.
fn git_line_name(names: &str) -> Option<String> {
    let (old, new) = names.split_at_checked(names.len() / 2)?;
    without_prefixes(Some(unquote(old)), Some(unquote(new.strip_prefix(' ')?))).1
}

fn header_name(field: &str) -> Option<String> {
    let (name, time) = field.split_once('\t').unwrap_or((field.trim_end(), ""));
    // `diff -N` marks a missing file by the epoch, in local time.
    (name != "/dev/null" && !time.starts_with("1970-01-01 00:00:00.000000000")).then(|| unquote(name))
}

fn without_prefixes(old: Option<String>, new: Option<String>) -> (Option<String>, Option<String>) {
    let has = |name: &Option<String>, prefix| name.as_ref().is_none_or(|name| name.starts_with(prefix));
    let differ_by_prefix = old.as_deref().zip(new.as_deref()).is_some_and(|(old, new)| {
        old != new && after_mnemonic(old).is_some_and(|name| after_mnemonic(new) == Some(name))
    });
    if (has(&old, "a/") && has(&new, "b/")) || differ_by_prefix {
        (old.map(|name| name[2..].into()), new.map(|name| name[2..].into()))
    } else {
        (old, new)
    }
}

/// What follows one of the prefixes of git's `diff.mnemonicPrefix`.
fn after_mnemonic(name: &str) -> Option<&str> {
    name.strip_prefix(['c', 'i', 'o', 'w', '1', '2'])?.strip_prefix('/')
}

/// Beside `/dev/null` a prefix looks like a folder, but the `diff --git` line has told them apart.
fn prefer_known(name: Option<String>, known: Option<String>) -> Option<String> {
    if known.is_some() && name.as_deref().and_then(after_mnemonic) == known.as_deref() { known } else { name }
}

/// Git writes an unusual name as a C string.
fn unquote(name: &str) -> String {
    let Some(mut rest) = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')).map(str::as_bytes) else {
        return name.into();
    };
    let mut bytes = Vec::new();
    while !rest.is_empty() {
        let byte;
        (byte, rest) = match rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), rest)
            }
            [b'\\', b'n', rest @ ..] => (b'\n', rest),
            [b'\\', b'r', rest @ ..] => (b'\r', rest),
            [b'\\', b't', rest @ ..] => (b'\t', rest),
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
            [] => break,
        };
        bytes.push(byte);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The start and count after `sign` in `@@ -1,2 +3,4 @@`.
fn header_range(header: &str, sign: char) -> Option<(usize, usize)> {
    let range = header.split_whitespace().take(3).find_map(|word| word.strip_prefix(sign))?;
    let (start, count) = range.split_once(',').unwrap_or((range, "1"));
    Some((start.parse().ok()?, count.parse().ok()?))
}

fn side(line: &str) -> Option<Side> {
    match line.as_bytes() {
        [b' ', ..] | b"\n" | b"\r\n" => Some(Side::Both),
        [b'-', ..] => Some(Side::Old),
        [b'+', ..] => Some(Side::New),
        _ => None,
    }
}

fn hunk(lines: &[&str], at: &mut usize) -> Result<Hunk> {
    let header = *at;
    let mut hunk = Hunk { claimed: header_range(lines[header], '-'), lines: Vec::new() };
    let counts = hunk.claimed.zip(header_range(lines[header], '+')).map(|((_, old), (_, new))| (old, new));
    let (mut seen, mut trailing_blanks) = ((0, 0), 0);
    *at += 1;
    while let Some(&line) = lines.get(*at) {
        let is_complete = counts == Some(seen);
        // Removing "-- a" and adding "++ b" looks like a header too. The counts tell, if they are right.
        let starts_file = is_file_header(&lines[*at..])
            && lines.get(*at + 2).is_some_and(|next| next.starts_with("@@"))
            && counts != Some((seen.0 + 1, seen.1 + 1));
        let is_signature = without_line_ending(line) == "-- " && is_complete;
        if starts_file || is_signature {
            break;
        }
        if line.starts_with('\\') {
            // In a patch that was itself saved with CRLF, the CR is not the file's either.
            if let Some(last) = hunk.lines.last_mut() {
                let ending = if line.ends_with("\r\n") && last.text.ends_with("\r\n") { "\r\n" } else { "\n" };
                last.text.truncate(last.text.strip_suffix(ending).unwrap_or(&last.text).len());
            }
        } else if let Some(side) = side(line) {
            let is_blank = without_line_ending(line).is_empty();
            trailing_blanks = if is_blank { trailing_blanks + 1 } else { 0 };
            let text = if is_blank { line } else { &line[1..] };
            hunk.lines.push(Line { side, text: format!("{text}{}", if text.ends_with('\n') { "" } else { "\n" }) });
            seen = (seen.0 + usize::from(side != Side::New), seen.1 + usize::from(side != Side::Old));
        } else if stops_early(&hunk, counts, seen, trailing_blanks, &lines[*at..]) {
            // Stopping here would silently apply half of the hunk.
            fail!(
                InvalidArgument,
                "line {} of the patch must start with a space, \"-\" or \"+\": {:?}",
                *at + 1,
                text::shorten(without_line_ending(line), 80)
            );
        } else {
            break;
        }
        *at += 1;
    }
    // Empty lines at the end part the hunk from what follows, unless the counts include them.
    let surplus = counts.map_or(trailing_blanks, |(old, _)| {
        if (seen.0 - trailing_blanks..=seen.0).contains(&old) { seen.0 - old } else { trailing_blanks }
    });
    hunk.lines.truncate(hunk.lines.len() - surplus);
    if hunk.lines.iter().all(|line| line.side == Side::Both) {
        fail!(
            InvalidArgument,
            "the hunk at line {} of the patch changes nothing: it has no \"-\" or \"+\" line",
            header + 1
        );
    }
    Ok(hunk)
}

/// Whether `rest`, which does not start like a hunk's line, is more of `hunk` with its marks missing.
fn stops_early(
    hunk: &Hunk,
    counts: Option<(usize, usize)>,
    seen: (usize, usize),
    blanks: usize,
    rest: &[&str],
) -> bool {
    let Some(next) = rest.iter().find(|line| !line.trim().is_empty()) else { return false };
    let starts = |words: &[&str]| words.iter().any(|word| next.starts_with(word));
    let before_next_hunk = || {
        (0..rest.len())
            .take_while(|at| !rest[*at].starts_with("@@") && !is_file_header(&rest[*at..]))
            .map(|at| rest[at])
    };
    let is_around_patches =
        starts(&["```", "*** ", "From ", "commit ", "Index: ", "====", "File: ", "Only in ", "</patch>", "</diff>"]);
    if starts(&["@@", "diff "]) {
        return false;
    }
    if (0..=blanks).any(|parting| counts == Some((seen.0 - parting, seen.1 - parting))) {
        return !is_around_patches && before_next_hunk().any(is_change);
    }
    let lacks_additions = counts.is_some_and(|(old, new)| new.saturating_sub(seen.1) > old.saturating_sub(seen.0));
    let only_adds = hunk.lines.iter().all(|line| line.side == Side::New || without_line_ending(&line.text).is_empty());
    before_next_hunk().any(|line| line.starts_with(['-', '+']))
        || (!is_around_patches && (lacks_additions || only_adds))
}
