//! Finds blobs and folds each into a short marker. A blob is a long run of base64 or of control
//! codes, which costs a model many tokens and tells it nothing.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use crate::base::text;

/// The length of the shortest run of base64 that is folded.
const MIN_BASE64: usize = 1000;
/// The length of the shortest text that [`RUN`] matches.
const MIN_RUN: usize = 60;
/// How much of a run is examined to decide whether it is base64.
const SAMPLE_BYTES: usize = 4 * MIN_BASE64;
/// How much of the start of folded base64 is still shown, so that it can be recognised.
const SHOWN_CHARS: usize = 24;

/// Matches a run of base64's characters, or a run of control codes other than tabs and line breaks.
///
/// Base64 may be wrapped into lines, as PEM and the `base64` program do. The line breaks may also
/// be escaped as `\n`.
static RUN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:[A-Za-z0-9+/]{60,}={0,2}(?:\r?\n|\\n)?)+|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]{64,}")
        .expect("a valid pattern")
});

/// Whether a run of base64's characters is long, and has the mix of cases that real base64 has. A
/// list of hashes or paths, a ruled line and one repeated letter do not.
fn is_base64(run: &str) -> bool {
    if run.len() < MIN_BASE64 {
        return false;
    }
    let sample = &run.as_bytes()[..run.len().min(SAMPLE_BYTES)];
    let capitals = sample.iter().filter(|byte| byte.is_ascii_uppercase());
    capitals.count() > sample.len() / 4 && sample.iter().any(u8::is_ascii_lowercase)
}

/// Rules out most texts far more quickly than [`RUN`] can be compiled. Any match of that covers one
/// of the chunks that this looks at.
fn may_hold_run(text: &str) -> bool {
    let is_in_run =
        |byte: &u8| byte.is_ascii_alphanumeric() || byte.is_ascii_control() || b"+/".contains(byte);
    let mut chunks = text.as_bytes().chunks_exact(MIN_RUN / 2);
    chunks.any(|chunk| chunk.iter().all(is_in_run))
}

/// Returns the byte ranges of the blobs in `text`. A line break after a blob is not part of it.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut blobs = Vec::new();
    if !may_hold_run(text) {
        return blobs;
    }
    for found in RUN.find_iter(text) {
        let run = found.as_str();
        if run.starts_with(char::is_control) || is_base64(run) {
            let length = run.trim_end_matches(['\r', '\n']).len();
            blobs.push(found.start()..found.start() + length);
        }
    }
    blobs
}

/// Replaces each of `blobs` in `text` with a marker. The first marker ends with `hint`, which says
/// where the full text is.
pub fn fold(text: &str, blobs: &[Range<usize>], hint: &str) -> String {
    let mut folded = String::new();
    let mut copied = 0;
    for (index, blob) in blobs.iter().enumerate() {
        let (start, kind) = if text[blob.start..].starts_with(char::is_control) {
            (blob.start, "control codes")
        } else {
            (blob.start + SHOWN_CHARS, "base64")
        };
        let amount = text::count(blob.end - start, "char");
        let hint = if index == 0 { hint } else { "" };
        folded += &text[copied..start];
        folded += &text::clip_marker(&amount, &format!(", {kind}{hint}"));
        copied = blob.end;
    }
    folded + &text[copied..]
}
