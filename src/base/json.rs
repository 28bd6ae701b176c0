//! Checks, repairs and takes apart JSON text without parsing it into values.
//!
//! JSON that people write may have comments, trailing commas or escapes that serde refuses. The
//! repairs here never move a byte, so a position in an error still fits the original text.

use std::{borrow::Cow, fmt, ops::Range, sync::LazyLock};

use regex::{Captures, Regex};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{error::Result, lookalikes, text, value::quoted};

/// The largest integer up to which a JavaScript number holds every one. A program gets an integer
/// beyond it as a BigInt, and such a BigInt is written to JSON as a number again.
pub const MAX_EXACT_INTEGER: u128 = 1 << 53;
/// JSON has no infinity, but JavaScript reads this number as that.
pub const INFINITY: &str = "1e999";
/// This number, which no file would have, stands for NaN on the way to a program.
pub const NAN: &str = "-0e99999";

/// Replaces each escape of half a surrogate pair with `\ufffd`. JSON allows such escapes, but serde
/// refuses them. The replacement has the same length, so no byte moves.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    // Escaped backslashes and whole pairs are matched too, so that the search steps over them. Only
    // a lone half is captured.
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let high = r"\\ud[89ab][0-9a-f]{2}";
        let low = r"\\ud[c-f][0-9a-f]{2}";
        Regex::new(&format!(r"(?i-u)\\\\|{high}{low}|({high}|{low})")).expect("a valid pattern")
    });
    if !json.contains("\\ud") && !json.contains("\\uD") {
        return json.into();
    }
    ESCAPE.replace_all(json, |found: &Captures<'_>| {
        let is_lone = found.get(1).is_some();
        let escape = if is_lone { "\\ufffd" } else { &found[0] };
        escape.to_owned()
    })
}

/// Overwrites comments and trailing commas with spaces, which keeps every line and column.
pub fn without_comments(json: &str) -> Cow<'_, str> {
    let ranges = comments_and_trailing_commas(json.as_bytes());
    if ranges.is_empty() {
        return json.into();
    }
    let mut blanked = json.as_bytes().to_vec();
    for range in ranges {
        for byte in &mut blanked[range] {
            if *byte != b'\n' {
                *byte = b' ';
            }
        }
    }
    // Only whole characters were overwritten, so the bytes are still UTF-8.
    String::from_utf8(blanked).map_or(json.into(), Into::into)
}

/// Returns each comment in `json`, with its `//` or `/* */`.
pub fn comments(json: &str) -> impl Iterator<Item = &str> {
    let ranges = comments_and_trailing_commas(json.as_bytes());
    let parts = ranges.into_iter().map(|range| &json[range]);
    parts.filter(|part| *part != ",")
}

/// Returns the byte ranges of the comments and trailing commas in `json`.
fn comments_and_trailing_commas(json: &[u8]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    // This is the offset of the last token, if that was a comma after a value. Other commas, as in
    // `[,]`, are mistakes that the parser should still see.
    let mut comma_after_value = None;
    let mut previous_token = b',';
    let mut at = 0;
    while let Some(&byte) = json.get(at) {
        let rest = &json[at..];
        if rest.starts_with(b"//") {
            let length = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            ranges.push(at..at + length);
            at += length;
        } else if let Some(inside) = rest.strip_prefix(b"/*") {
            // A comment that never ends is left for the parser to report.
            let Some(inside_length) = memchr::memmem::find(inside, b"*/") else {
                break;
            };
            let length = inside_length + "/**/".len();
            ranges.push(at..at + length);
            at += length;
        } else if byte.is_ascii_whitespace() {
            at += 1;
        } else {
            if let Some(comma) = comma_after_value.take()
                && matches!(byte, b']' | b'}')
            {
                ranges.push(comma..comma + 1);
            }
            if byte == b',' && !matches!(previous_token, b'[' | b'{' | b',' | b':') {
                comma_after_value = Some(at);
            }
            previous_token = byte;
            at += if byte == b'"' { string_length(rest) } else { 1 };
        }
    }
    ranges
}

/// Returns the length, with both quotes, of the string literal at the start of `bytes`. If the
/// literal never ends, this is the length of `bytes`.
pub fn string_length(bytes: &[u8]) -> usize {
    let mut at = 1;
    while let Some(found) = bytes
        .get(at..)
        .and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
    {
        at += found + 1;
        if bytes[at - 1] == b'"' {
            return at;
        }
        // A backslash was found, so the byte that it escapes is skipped.
        at += 1;
    }
    bytes.len()
}

/// Writes valid `json` without white space, and with no escapes but those that a string needs. A
/// secret in it is then spelled in the one way that the rules for secrets know.
pub fn compact(json: &str) -> String {
    let mut compact = String::with_capacity(json.len());
    let mut rest = json;
    loop {
        let (tokens, from_quote) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
        compact.extend(tokens.split_ascii_whitespace());
        if from_quote.is_empty() {
            return compact;
        }
        let (literal, after) = from_quote.split_at(string_length(from_quote.as_bytes()));
        if (literal.contains("\\u") || literal.contains("\\/"))
            && let Ok(text) = serde_json::from_str::<String>(literal)
        {
            compact += &quoted(&text);
        } else {
            compact += literal;
        }
        rest = after;
    }
}

/// Replaces the closing brace that ends a compact `json` with the `key` of a further member. The
/// caller must add the value, and close the object again.
pub fn reopen(json: &mut String, key: &str) {
    json.pop();
    if !json.ends_with('{') {
        json.push(',');
    }
    json.extend([&quoted(key), ":"]);
}

/// The members of a JSON object in their order, with each value left as unparsed text.
pub struct Members<'a>(pub Vec<(String, &'a RawValue)>);

impl<'de: 'a, 'a> Deserialize<'de> for Members<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct MembersVisitor;
        impl<'de> Visitor<'de> for MembersVisitor {
            type Value = Members<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut members = Vec::new();
                while let Some(member) = map.next_entry()? {
                    members.push(member);
                }
                Ok(Members(members))
            }
        }
        input.deserialize_map(MembersVisitor)
    }
}

impl<'a> Members<'a> {
    /// Returns the JSON text of the member named `key`. As in JavaScript, the last of two equal
    /// keys wins.
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0
            .iter()
            .rfind(|(name, _)| name == key)
            .map(|(_, value)| value.get())
    }
}

/// Checks that `json` is valid, however deeply it nests, and returns it without the white space
/// around it.
pub fn validate(json: &str) -> Result<&str, serde_json::Error> {
    serde_json::from_str::<&RawValue>(json).map(RawValue::get)
}

/// Words an `error` in `json`, with its line and its column in chars (UTF-16 units).
pub fn problem(error: &serde_json::Error, json: &str) -> String {
    if json.trim_ascii().is_empty() {
        return "it is empty".into();
    }
    let line = text::line_range(json, error.line(), error.line());
    let end = json.ceil_char_boundary(line.end.min(line.start + error.column()));
    let message = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    let Some(complaint) = message.strip_suffix(&position) else {
        return message;
    };
    let cause = error.is_syntax().then(|| cause_of(json, end)).flatten();
    format!(
        "{} at line {} column {}",
        cause.as_deref().unwrap_or(complaint),
        error.line(),
        text::chars(&json[line.start..end])
    )
}

/// Names the slip that made the parser stop at the character which ends at the offset `end`, if it
/// is a common one. Serde says only what it expected there.
fn cause_of(json: &str, end: usize) -> Option<String> {
    let (at, found) = json[..end].char_indices().next_back()?;
    let follows_comma = json[..at].trim_end().ends_with(',');
    Some(match found {
        _ if json[..at].ends_with('\\') => return None,
        'N' | 'I' if json[at..].starts_with("NaN") || json[at..].starts_with("Infinity") => {
            "JSON has no NaN or Infinity".into()
        }
        '`' if json[at..].starts_with("```") => "there is a Markdown fence".into(),
        '}' | ']' if follows_comma => format!("a trailing comma stands before the {found}"),
        '/' | '#' => "a comment is not allowed".into(),
        '\'' => "a single quote stands in place of a double quote".into(),
        _ => format!("there is {}", lookalikes::name(found)?),
    })
}

/// Returns the text of each number and each `null` in `json`, which must have no comments.
pub fn numbers_and_nulls(json: &str) -> impl Iterator<Item = &str> {
    let bytes = json.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            match bytes.get(at)? {
                b'"' => at += string_length(&bytes[at..]),
                b'-' | b'0'..=b'9' => break,
                b'n' if bytes[at..].starts_with(b"null") => {
                    at += "null".len();
                    return Some("null");
                }
                _ => at += 1,
            }
        }
        let start = at;
        let is_in_number = |byte: &&u8| byte.is_ascii_digit() || b".eE+-".contains(byte);
        at += bytes[start..].iter().take_while(is_in_number).count();
        Some(&json[start..at])
    })
}

/// Writes `number` so that a program gets it back, even if it is not finite.
pub fn float(number: f64) -> String {
    match number {
        f64::INFINITY => INFINITY.into(),
        f64::NEG_INFINITY => format!("-{INFINITY}"),
        _ if number.is_nan() => NAN.into(),
        _ => format!("{number:?}"),
    }
}

/// Describes a JSON value for an error message, in words that can follow "it is". The result is "an
/// object", "an array" or "a string", or else the start of the value itself.
pub fn describe(json: &str) -> &str {
    match json.as_bytes().first() {
        Some(b'{') => "an object",
        Some(b'[') => "an array",
        Some(b'"') => "a string",
        _ => text::head(json, 30),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::base::seeded(4000))]

        #[test]
        fn blanking_comments_moves_nothing(text in r#"(//|/\*|\*/|[\[\]{},:"\\1é\n])*"#) {
            let blanked = without_comments(&text);
            prop_assert_eq!(
                (blanked.len(), text::newlines(&blanked)),
                (text.len(), text::newlines(&text))
            );
        }
    }
}
