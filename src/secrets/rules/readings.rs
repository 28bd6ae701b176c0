//! Decides where a value ends, and whether it is data or may be code.

use std::ops::Range;

use super::{
    names,
    passwords::{self, DOUBT_BITS},
    values::{self, is_token_byte},
};

/// How far a value is read after its first char that no token has.
const MAX_TAIL_BYTES: usize = 256;
/// A shorter token among code may well be a name.
const MIN_BYTES_AMONG_CODE: usize = 16;
/// A longer value is judged as a token.
const MAX_PASSWORD_BYTES: usize = 100;
/// How much less like a password a string may be, since it cannot be a name in code.
const STRING_BITS: f32 = 3.0;
/// A value that has the form of a call is code, unless its [`values::randomness`] is this high.
const CODE_RANDOMNESS: f32 = 20.0;

/// Returns two readings of the value with which `rest` starts. `before` is the text up to there.
///
/// The first reading may hold any symbol, as a password does. The second is for a token that stands
/// among code, and ends at the first char that no token has.
pub fn readings_at<'t>(rest: &'t str, before: &str) -> [&'t str; 2] {
    let token = &rest[..rest.bytes().take_while(|byte| is_token_byte(*byte)).count()];
    let limit = rest.floor_char_boundary(token.len() + MAX_TAIL_BYTES);
    let word = rest[..limit]
        .split(|c: char| !c.is_ascii_graphic())
        .next()
        .unwrap_or_default();
    if let Some(quoted) = quoted_part(word, before) {
        // A string may hold several fields, as a connection string does.
        let first_field = up_to_further_field(quoted);
        let is_whole = first_field.len() == quoted.len();
        return [first_field, if is_whole { "" } else { quoted }];
    }
    let word = word
        .split(['"', '\'', '`', '\\'])
        .next()
        .unwrap_or_default();
    let word = up_to_further_field(word);
    let tail = word.get(token.len()..).unwrap_or_default();
    let is_call = tail.starts_with(['(', '[', '{', '<'])
        && tail.ends_with(['(', ')', '[', ']', '{', '}', ',', ';', ':'])
        && values::randomness(word) < CODE_RANDOMNESS;
    let is_declarator = word.starts_with(['*', '&']) && word.ends_with([',', ';', ')']);
    let is_tag = word.starts_with('<') && word.contains('>');
    let is_argument = token
        .trim_end_matches('=')
        .split_once('=')
        .is_some_and(|(name, _)| values::randomness(name) < CODE_RANDOMNESS / 4.0);
    let is_minified = !before.ends_with(' ')
        && token.len() <= 2
        && tail.contains(['(', '{'])
        && tail.contains([';', '=', '&']);
    if is_call || is_declarator || is_tag || is_argument || is_minified {
        return [&word[..0], ""];
    }
    // A short name in code has parts, or is followed by a comma or a bracket.
    let has_parts = token.contains(['.', '_']) && !token.contains(char::is_uppercase);
    let is_operand = !tail.is_empty() && tail.chars().all(|c| ",;)".contains(c));
    let is_short = token.len() < MIN_BYTES_AMONG_CODE;
    if is_short && ((has_parts && tail.is_empty()) || is_operand) {
        return [&word[..0], ""];
    }
    // Punctuation after a token only closes something around it.
    if tail.chars().all(|c| ",;)]}".contains(c)) {
        return [token.trim_end_matches('.'), ""];
    }
    [word, token]
}

/// If `before` ends with a quote, returns what stands before the closing one in `word`.
fn quoted_part<'t>(word: &'t str, before: &str) -> Option<&'t str> {
    let quote = before.bytes().next_back().filter(|byte| is_quote(*byte))?;
    let mut quotes = word.match_indices(char::from(quote)).map(|(at, _)| at);
    // In JSON inside JSON, the opening quote is escaped, and so is the closing one.
    if before[..before.len() - 1].ends_with('\\') {
        return Some(word[..quotes.next()?].trim_end_matches('\\'));
    }
    let is_closing = |at: &usize| {
        let backslashes = at - word[..*at].trim_end_matches('\\').len();
        // The shell writes a quote as `'\''`, and YAML and SQL as `''`.
        let is_spelled = quote == b'\''
            && !before.ends_with("'''")
            && (word[at + 1..].starts_with('\'')
                || word[at + 1..].starts_with("\\''")
                || word[..*at].ends_with('\''));
        backslashes.is_multiple_of(2) && !is_spelled
    };
    Some(
        &word[..quotes
            .clone()
            .find(is_closing)
            .or_else(|| quotes.next_back())?],
    )
}

/// Cuts `word` before a closing tag, or before another field such as `&user=me`.
fn up_to_further_field(word: &str) -> &str {
    let starts_field = |at: &usize| match &word.as_bytes()[*at..] {
        [b'<', rest @ ..] => rest.starts_with(b"/"),
        [_, rest @ ..] => {
            let name = rest.iter().take_while(|byte| names::is_name_byte(**byte));
            let length = name.count();
            let name = &word[at + 1..][..length];
            let is_plain =
                length > 3 || name.bytes().all(|byte| byte.is_ascii_lowercase()) || name == "UID";
            let is_word = length > 1 && is_plain && values::randomness(name) < 1.0;
            is_word && matches!(rest.get(length), Some(b'=' | b':'))
        }
        [] => false,
    };
    let mut marks = word.match_indices(['<', '&', ';', ',']).map(|(at, _)| at);
    &word[..marks.find(starts_field).unwrap_or(word.len())]
}

/// Returns the whole string or word with which `rest` starts, if that is like a generated password.
/// `before` is the text up to there. Among prose, it must be so more clearly.
pub fn password_at<'t>(rest: &'t str, before: &str, is_among_prose: bool) -> Option<&'t str> {
    let head = &rest[..rest.floor_char_boundary(MAX_TAIL_BYTES)];
    let word = head.split([' ', '\t', '\r', '\n']).next()?;
    if word.len() < values::MIN_RANDOM_BYTES {
        return None;
    }
    let is_password = |value: &str, margin: f32| {
        let unescaped = value.replace("\\\\", "\\").replace("\\\"", "\"");
        value.len() < MAX_PASSWORD_BYTES && passwords::likeness(&unescaped) >= margin
    };
    if let Some(quoted) = quoted_part(word, before) {
        return Some(up_to_further_field(quoted)).filter(|value| is_password(value, -STRING_BITS));
    }
    // If a string is open, a quote or an escape ends the value. Otherwise it is one more symbol.
    let word = if is_in_string(before) {
        word.split(['"', '\'', '`', '\\']).next()?
    } else {
        word
    };
    let word = up_to_further_field(word);
    // Punctuation after a token only closes something around it, and suggests code.
    let token = word.trim_end_matches([',', ';', ')', ']', '}']);
    let is_operand = token.len() < word.len() && token.bytes().all(is_token_byte);
    let value = if is_operand { token } else { word };
    let margin = if is_operand || is_among_prose {
        DOUBT_BITS
    } else if word.ends_with(',') {
        DOUBT_BITS / 2.0
    } else {
        0.0
    };
    is_password(value, margin).then(|| value.trim_end_matches([',', ';']))
}

/// For a line such as `name = "Zq7v\x9`, returns the place of all after the sign, if that is like a
/// password. A format such as INI takes it as it is, even if it starts like a string or a comment.
pub fn rest_of_line(text: &str, name_end: usize) -> Option<Range<usize>> {
    let rest = text[name_end..].trim_start_matches(' ');
    let rest = rest.strip_prefix(['=', ':'])?.trim_start_matches(' ');
    let head = &rest.as_bytes()[..rest.len().min(MAX_PASSWORD_BYTES)];
    let length = memchr::memchr2(b'\r', b'\n', head).unwrap_or(head.len());
    let word = rest.get(..length).filter(|_| length < MAX_PASSWORD_BYTES)?;
    let closed = word.trim_end_matches([',', ';', ')', ']', '}']);
    let is_string = closed.bytes().next_back().is_some_and(|last| {
        is_quote(last) && closed.bytes().filter(|byte| *byte == last).count() > 1
    });
    let is_password = !is_string
        && !closed.bytes().all(is_token_byte)
        && passwords::likeness(word) >= DOUBT_BITS / 2.0
        && !is_in_string(&text[..name_end]);
    let start = text.len() - rest.len();
    is_password.then_some(start..start + length)
}

/// Whether a string may be open at the end of the text `before` a value.
fn is_in_string(before: &str) -> bool {
    let line = before.bytes().rev().take(MAX_TAIL_BYTES);
    line.take_while(|byte| *byte != b'\n').any(is_quote)
}

/// Whether `byte` can open or close a string.
pub fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`')
}
