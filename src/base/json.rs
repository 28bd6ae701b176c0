//! JSON files as people write them, and selectors into them.
//!
//! Values stay as their own text, so numbers, key order and depth reach the program untouched.

use std::{borrow::Cow, fmt};

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{
    error::{Code, Result, fail},
    text,
    value::quoted,
};

/// Blanks comments and trailing commas, keeping every line and column.
pub fn without_comments(json: &str) -> Cow<'_, str> {
    let (bytes, mut blanks) = (json.as_bytes(), Vec::new());
    let (mut at, mut comma, mut previous) = (0, None, b',');
    while let Some(&byte) = bytes.get(at) {
        let rest = &bytes[at..];
        let comment = match rest {
            [b'/', b'/', ..] => Some(memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())),
            [b'/', b'*', inside @ ..] => memchr::memmem::find(inside, b"*/").map(|end| end + 4).or(Some(0)),
            _ => None,
        };
        match comment {
            Some(0) => break,
            Some(length) => blanks.push(at..at + length),
            None if byte.is_ascii_whitespace() => {}
            None => {
                blanks.extend(comma.filter(|_| matches!(byte, b']' | b'}')).map(|comma| comma..comma + 1));
                comma = (byte == b',' && !matches!(previous, b'[' | b'{' | b',' | b':')).then_some(at);
                previous = byte;
            }
        }
        at += comment.unwrap_or_else(|| if byte == b'"' { string_length(rest) } else { 1 });
    }
    if blanks.is_empty() {
        return json.into();
    }
    let mut blanked = bytes.to_vec();
    for at in blanks.into_iter().flatten().filter(|at| bytes[*at] != b'\n') {
        blanked[at] = b' ';
    }
    String::from_utf8(blanked).map_or(json.into(), Into::into)
}

/// Of the string literal that `bytes` start with, or all of them if it never ends.
fn string_length(bytes: &[u8]) -> usize {
    let mut at = 1;
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        at += found + 1;
        if bytes[at - 1] == b'"' {
            return at;
        }
        at += 1;
    }
    bytes.len()
}

/// An object's members, in order and unparsed.
pub struct Members<'a>(pub Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Collect;
        impl<'de> Visitor<'de> for Collect {
            type Value = Members<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Members)
            }
        }
        input.deserialize_map(Collect)
    }
}

impl<'a> Members<'a> {
    /// As in JavaScript, the last of two equal keys wins.
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.get())
    }
}

/// Checks `json` at any depth, and trims it.
pub fn validate(json: &str) -> Result<&str, serde_json::Error> {
    serde_json::from_str::<&RawValue>(json).map(RawValue::get)
}

/// What is wrong with `json`, with the column in chars where serde counts bytes.
pub fn problem(error: &serde_json::Error, json: &str) -> String {
    let (words, line) = (error.to_string(), &json[text::line_range(json, error.line(), error.line())]);
    let column = text::chars(&line[..line.ceil_char_boundary(error.column())]);
    words
        .strip_suffix(&format!(" column {}", error.column()))
        .map_or(words.clone(), |words| format!("{words} column {column}"))
}

/// Completes "it is …".
pub fn describe(json: &str) -> &str {
    match json.as_bytes().first() {
        Some(b'{') => "an object",
        Some(b'[') => "an array",
        Some(b'"') => "a string",
        _ => text::head(json, 30),
    }
}

#[derive(Debug, PartialEq)]
enum Step {
    Key(String),
    Index(i64),
    Slice(Option<i64>, Option<i64>),
}

#[derive(Debug, PartialEq)]
pub struct Selector(Vec<Step>);

impl Selector {
    pub fn parse(selector: &str) -> Result<Self> {
        let mut steps = Vec::new();
        let mut rest = selector.trim();
        while !rest.is_empty() && (rest != "." || !steps.is_empty()) {
            let Some((step, after)) = Self::step(rest, steps.is_empty()) else {
                fail!(
                    InvalidArgument,
                    "the selector {:?} goes wrong at {:?}. Steps are .key, .[\"any key\"], [n] and [a:b]; map and filter in JavaScript",
                    text::shorten(selector, 100),
                    text::shorten(rest, 20)
                );
            };
            steps.push(step);
            rest = after;
        }
        Ok(Self(steps))
    }

    fn step(rest: &str, is_first: bool) -> Option<(Step, &str)> {
        let undotted = rest.strip_prefix('.');
        let Some(inside) = undotted.unwrap_or(rest).strip_prefix('[') else {
            let rest = undotted.or(is_first.then_some(rest))?;
            let (key, after) =
                rest.split_at(rest.find(|c: char| !(c.is_alphanumeric() || "_-$@/".contains(c))).unwrap_or(rest.len()));
            return (!key.is_empty()).then(|| (Step::Key(key.into()), after));
        };
        if inside.starts_with('"') {
            let (key, after) = inside.split_at_checked(string_length(inside.as_bytes()))?;
            return Some((Step::Key(serde_json::from_str(key).ok()?), after.strip_prefix(']')?));
        }
        let (inside, after) = inside.split_once(']')?;
        let bound =
            |digits: &str| if digits.trim().is_empty() { Some(None) } else { digits.trim().parse().ok().map(Some) };
        Some((
            inside.split_once(':').map_or_else(
                || bound(inside)?.map(Step::Index),
                |(from, to)| Some(Step::Slice(bound(from)?, bound(to)?)),
            )?,
            after,
        ))
    }

    /// The selected part of valid `json`, as JSON.
    pub fn select(&self, json: &str, file: &str) -> Result<String> {
        let (mut value, mut place) = (json.to_owned(), String::new());
        for step in &self.0 {
            let at = if place.is_empty() { file.to_owned() } else { format!("{place} in {file}") };
            value = step.apply(&value).map_err(|problem| Code::NotFound.because(format!("{at} {problem}")))?;
            place += &step.to_string();
        }
        Ok(value)
    }
}

impl Step {
    fn apply(&self, json: &str) -> Result<String, String> {
        let mismatch = |_| format!("is {}, so it has no {self}", describe(json));
        if let Self::Key(key) = self {
            let members: Members<'_> = serde_json::from_str(json).map_err(mismatch)?;
            let names = || members.0.iter().map(|(name, _)| name);
            let missing = || {
                if members.0.is_empty() {
                    return format!("is an empty object, so it has no {self}");
                }
                format!(
                    "has no key {}.{} Its keys: {}",
                    quoted(key),
                    text::did_you_mean(&text::near_names(key, names())),
                    text::some_of(names().map(|name| text::shorten(name, 60)), 40)
                )
            };
            return members.get(key).map(str::to_owned).ok_or_else(missing);
        }
        let items: Vec<&RawValue> = serde_json::from_str(json).map_err(mismatch)?;
        let length = items.len() as i64;
        let from_start = |index: i64| if index < 0 { index + length } else { index };
        match *self {
            Self::Slice(from, to) => {
                let [from, to] =
                    [from.unwrap_or(0), to.unwrap_or(length)].map(|bound| from_start(bound).clamp(0, length) as usize);
                Ok(format!(
                    "[{}]",
                    items[from..to.max(from)].iter().map(|item| item.get()).collect::<Vec<_>>().join(",")
                ))
            }
            Self::Index(index) if (0..length).contains(&from_start(index)) => {
                Ok(items[from_start(index) as usize].get().into())
            }
            _ => Err(format!("has {}, so no {self}", text::count(items.len(), "item"))),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bound = |bound: &Option<i64>| bound.map(|bound| bound.to_string()).unwrap_or_default();
        match self {
            Self::Key(key) => write!(f, ".{key}"),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Slice(from, to) => write!(f, "[{}:{}]", bound(from), bound(to)),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::base::seeded(4000))]

        #[test]
        fn any_selector_gives_json_or_a_refusal(
            selector in r#"(\.a|\.é|\[-?[0-2]?:?-?[0-2]?\]|\[-9223372036854775808:?\]|[.\[\]"\\: ]|\PC){0,6}"#,
        ) {
            match Selector::parse(&selector).and_then(|selector| selector.select(r#"{"a":[[1],{"é":[]}]}"#, "f")) {
                Ok(json) => prop_assert!(validate(&json).is_ok()),
                Err(failure) => prop_assert!(matches!(failure.code, Code::InvalidArgument | Code::NotFound)),
            }
        }

        #[test]
        fn blanking_comments_moves_nothing(text in r#"(//|/\*|\*/|[\[\]{},:"\\1é\n])*"#) {
            let blanked = without_comments(&text);
            prop_assert_eq!((blanked.len(), text::newlines(&blanked)), (text.len(), text::newlines(&text)));
        }
    }
}
