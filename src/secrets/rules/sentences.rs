//! Finds the secret with which a sentence ends, as when a program announces one that it has made:
//!
//! ```text
//! A temporary password is generated for root@localhost: …
//! API key for the deploy bot (shown only once): …
//! ```

use std::ops::Range;

use super::{
    hashes::{ends_with_uuid, is_hex},
    names::{self, Evidence, Found},
    passwords::{self, DOUBT_BITS},
    values,
};

/// A sentence goes on with one of these if its subject is the secret itself.
const OPENINGS: [&str; 6] = [" for ", " is ", " was ", " has ", " to ", " ("];
/// The most bytes between the name and the colon.
const MAX_PHRASE_BYTES: usize = 100;
/// The most bytes from there to the end of the value.
const MAX_VALUE_BYTES: usize = 256;

/// Adds the secret of the sentence that goes on after the name at `place`. Returns how far it has
/// read.
pub fn read<'t>(text: &'t str, place: &Range<usize>, found: &mut Found<'t>) -> usize {
    let name = &text[place.clone()];
    let Some((phrase, range)) = phrase_and_value(text, place.end) else {
        return place.end;
    };
    let value = &text[range.clone()];
    let is_api_key = name.eq_ignore_ascii_case("key") && text[..place.start].ends_with("API ");
    // In `token for request id: …` and `… for user: …`, the last word says what the value is.
    let last_word = phrase.rsplit(' ').next().unwrap_or_default();
    let is_other_thing = names::is_metadata(last_word) && !phrase.contains(" the ");
    let is_commit = is_hex(value) && matches!(value.len(), 0..=12 | 40);
    let is_secrets = is_api_key || names::evidence_in(name) == Evidence::Strong;
    if !is_secrets || is_other_thing || is_commit || ends_with_uuid(value) {
        return place.end;
    }
    let is_new = phrase.contains("generated") && passwords::is_mixed(value);
    if is_new || passwords::likeness(value) >= DOUBT_BITS || values::is_unmistakable(value) {
        found.push((range.clone(), name));
    }
    range.end
}

/// Returns the words from `start` to a colon, and the place of what follows them, if that is the
/// last word of its line. It may stand on a line of its own.
fn phrase_and_value(text: &str, start: usize) -> Option<(&str, Range<usize>)> {
    let rest = &text[start..text.floor_char_boundary(start + MAX_PHRASE_BYTES)];
    if !OPENINGS.iter().any(|opening| rest.starts_with(opening)) {
        return None;
    }
    let phrase = &rest[..rest.find([':', '\n', '=', ';', '{'])?];
    let after = text[start + phrase.len()..].strip_prefix(':')?;
    let after = &after[..after.floor_char_boundary(MAX_VALUE_BYTES)];
    let word = after.trim_start();
    let (value, tail) = word.split_at(word.find(char::is_whitespace).unwrap_or(word.len()));
    let tail = tail.trim_start_matches(' ');
    let ends_line = tail.is_empty() || tail.starts_with(['\r', '\n']);
    let value_start = start + phrase.len() + 1 + after.len() - word.len();
    // In a JSON string, the line ends with an escape.
    let (value, ends_line) = match value.split_once("\\n") {
        Some((first_line, _)) if first_line.len() >= values::MIN_RANDOM_BYTES => (first_line, true),
        _ => (value, ends_line),
    };
    let is_apart = word.len() < after.len();
    (is_apart && ends_line).then_some((phrase, value_start..value_start + value.len()))
}
