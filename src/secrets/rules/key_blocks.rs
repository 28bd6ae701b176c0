//! Finds private keys in PEM format, which are lines of base64 between a BEGIN and an END marker.
//!
//! In a program's output, a key is seldom as it was in its file. It may have lost its start or its
//! end, stand in a JSON string, or have a path and a number before each line.

use std::ops::Range;

use memchr::memmem;

/// The name under which a private key is masked.
pub const NAME: &str = "PRIVATE_KEY";
/// How far from a marker its key can reach. This is more than the largest RSA or PGP key.
const MAX_KEY_BYTES: usize = 32 * 1024;
/// A shorter run of base64 characters could be an ordinary word.
const MIN_LINE_BYTES: usize = 24;
/// A run with this many slashes is taken for a path.
const SLASHES_IN_PATH: usize = 8;
/// Less text than this between two markers is not a key.
const MIN_BODY_BYTES: usize = 8;
/// How much may stand between two lines of a key, such as quotes, a line number or a path.
const MAX_GAP_BYTES: usize = 120;

/// A line such as `-----BEGIN RSA PRIVATE KEY-----`.
#[derive(Clone, Copy)]
struct Marker {
    start: usize,
    end: usize,
    is_begin: bool,
}

/// Returns the markers in `text`.
fn markers(text: &str) -> impl Iterator<Item = Marker> {
    const KIND: &str = "PRIVATE KEY";
    let mut previous_end = 0;
    memmem::find_iter(text.as_bytes(), KIND).filter_map(move |at| {
        let after = &text[at + KIND.len()..];
        let after = after.strip_prefix(" BLOCK").unwrap_or(after);
        let end = text.len() - after.strip_prefix("-----")?.len();
        let is_in_label = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == ' ';
        let before = text[..at].trim_end_matches(is_in_label);
        let label = &text[before.len()..at];
        let is_begin = label.starts_with("BEGIN ");
        let start = before.strip_suffix("-----")?.len();
        // Two markers cannot share their dashes.
        if start < previous_end || !(is_begin || label.starts_with("END ")) {
            return None;
        }
        previous_end = end;
        Some(Marker {
            start,
            end,
            is_begin,
        })
    })
}

/// Returns the runs of `text[within]` that look like lines of a key, as ranges of `text`.
pub fn lines(text: &str, within: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let bytes = &text.as_bytes()[..within.end];
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
    let mut at = within.start;
    std::iter::from_fn(move || {
        loop {
            // Looking for a gap from the far end skips most of an ordinary text.
            while let Some(ahead) = bytes.get(at..at + MIN_LINE_BYTES)
                && let Some(gap) = ahead
                    .iter()
                    .rposition(|byte| !is_base64(byte) && *byte != b'=')
            {
                at += gap + 1;
            }
            let mut start = at + bytes[at..].iter().position(is_base64)?;
            at = start
                + bytes[start..]
                    .iter()
                    .take_while(|byte| is_base64(byte))
                    .count();
            at += bytes[at..].iter().take_while(|byte| **byte == b'=').count();
            // The `n` or `r` of an escaped line break is not part of the run after it.
            if matches!(bytes[..=start], [.., b'\\', b'n' | b'r']) {
                start += 1;
            }
            if is_key_line(&text[start..at]) {
                return Some(start..at);
            }
        }
    })
}

/// Tells a line of a key from a long identifier, which has no digit, and from a path.
fn is_key_line(run: &str) -> bool {
    if run.len() < MIN_LINE_BYTES {
        return false;
    }
    let is_mixed =
        run.contains(char::is_uppercase) && run.contains(|c: char| c.is_ascii_digit() || c == '=');
    (is_mixed || run.len() >= 2 * MIN_LINE_BYTES) && run.matches('/').count() < SLASHES_IN_PATH
}

/// Whether `text` may hold a line of a key, even without the key's markers.
pub fn may_hold_line(text: &str) -> bool {
    lines(text, 0..text.len()).next().is_some()
}

/// Returns where the keys in `text` are, with their markers. Source code that only mentions the
/// markers does not count.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    let mut markers = markers(text).peekable();
    let mut previous_marker_end = 0;
    while let Some(marker) = markers.next() {
        let is_near = |next: &Marker| next.start - marker.end < MAX_KEY_BYTES;
        let next = markers.peek().copied().filter(is_near);
        if !marker.is_begin {
            // The key has lost its start, so its lines are followed backwards.
            let reach = text.ceil_char_boundary(marker.start.saturating_sub(MAX_KEY_BYTES));
            let limit = reach.max(previous_marker_end);
            if let Some(start) = start_of_lines(text, limit..marker.start) {
                blocks.push(start..marker.end);
            }
        } else if let Some(end_marker) = next
            && !end_marker.is_begin
        {
            if is_key_body(text, marker.end..end_marker.start) {
                blocks.push(marker.start..end_marker.end);
            }
            markers.next();
            previous_marker_end = end_marker.end;
            continue;
        } else {
            // The key has lost its end, so its lines are followed forwards.
            let reach = text.floor_char_boundary(marker.end + MAX_KEY_BYTES);
            let limit = next.map_or(reach, |next| next.start);
            if let Some(end) = end_of_lines(text, marker.end..limit) {
                blocks.push(marker.start..end);
            }
        }
        previous_marker_end = marker.end;
    }
    blocks
}

/// Whether the text between two markers is a key. It is if it holds nothing but base64, or if lines
/// of a key make up at least a fifth of it.
fn is_key_body(text: &str, between: Range<usize>) -> bool {
    let body = text[between.clone()]
        .replace("\\n", "\n")
        .replace("\\r", "\n");
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/=-_".contains(c);
    let is_only_base64 = body.lines().all(|line| line.trim().chars().all(is_base64));
    let key_bytes: usize = lines(text, between.clone()).map(|line| line.len()).sum();
    (is_only_base64 && body.trim().len() >= MIN_BODY_BYTES)
        || (key_bytes > 0 && 5 * key_bytes >= between.len())
}

/// Follows lines of a key from the start of `within` up to the first large gap, and returns where
/// the last of them ends.
fn end_of_lines(text: &str, within: Range<usize>) -> Option<usize> {
    let mut end = None;
    for line in lines(text, within.clone()) {
        if line.start - end.unwrap_or(within.start) > MAX_GAP_BYTES {
            break;
        }
        end = Some(line.end);
    }
    end
}

/// Follows lines of a key back from the end of `within` to the first large gap, and returns where
/// the earliest of them starts.
fn start_of_lines(text: &str, within: Range<usize>) -> Option<usize> {
    let all_lines: Vec<_> = lines(text, within.clone()).collect();
    let mut start = None;
    for line in all_lines.into_iter().rev() {
        if start.unwrap_or(within.end) - line.end > MAX_GAP_BYTES {
            break;
        }
        start = Some(line.start);
    }
    start
}
