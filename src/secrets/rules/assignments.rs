//! Finds the values that a text gives to secrets' names.
//!
//! `links` says where a value starts, and `readings` where it may end.

use std::ops::Range;

use super::{
    hashes::{self, ends_with_uuid, is_hex},
    links::{Link, link_after},
    names::{self, Evidence, Found},
    passwords::app_password,
    readings::{password_at, readings_at, rest_of_line},
    values::{self, is_token_byte},
};

/// A value under a name that is often harmless, such as `key`, must be at least this long.
pub const MIN_BYTES_UNDER_WEAK_NAME: usize = 16;
/// Reading goes on after a value of this length, even if it was no secret. Otherwise a long run
/// that is full of names would be read again for each of them.
const LONG_VALUE_BYTES: usize = 256;
/// A list is read no further after this many items that are no secrets.
const MAX_HARMLESS_ITEMS: usize = 8;

/// Adds each random-looking value that `text` gives to the name at `place`, if that is a secret's.
/// Returns how far it has read.
pub fn read<'t>(text: &'t str, place: &Range<usize>, found: &mut Found<'t>) -> usize {
    let name = text[place.clone()].trim_matches(['-', '.']);
    let known = found.len();
    let done = link_after(text, place).map_or(place.end, |link| {
        let is_among_prose = link.is_only_spaces && !text[place.clone()].starts_with("--");
        read_values(text, name, &link, is_among_prose, found)
    });
    if found.len() == known
        && let Some(value) = rest_of_line(text, place.end)
        && names::evidence_in(name) == Evidence::Strong
    {
        found.push((value, name));
    }
    done.max(place.end)
}

/// Adds each secret that `link` ties to `name`. Returns where the last one or a long value ends.
fn read_values<'t>(
    text: &'t str,
    name: &'t str,
    link: &Link,
    is_among_prose: bool,
    found: &mut Found<'t>,
) -> usize {
    let mut done = 0;
    let mut next_start = Some(link.value_start);
    let mut misses = 0;
    while let Some(start) = next_start.take() {
        let (before, rest) = text.split_at(start);
        let mut readings = readings_at(rest, before);
        if link.is_in_braces {
            readings[0] = readings[0].trim_end_matches('}');
        }
        let longest = readings[0].len();
        let is_expected = |value: &&str| evidence(name, value, link) == Evidence::Strong;
        let password = app_password(rest)
            .or_else(|| password_at(rest, before, is_among_prose))
            .filter(|value| !link.is_in_braces && is_expected(value));
        let random = readings.into_iter().filter(|value| is_random(value));
        let mut candidates = password.into_iter().chain(random);
        if let Some(value) = candidates.find(|value| is_secret(name, value, link)) {
            // Only the start of a long value has been read.
            let is_in_token = |byte: &u8| is_token_byte(*byte) || *byte == b'%';
            let tail = rest[value.len()..].bytes().take_while(is_in_token);
            let is_long = value.len() >= LONG_VALUE_BYTES;
            done = start + value.len() + if is_long { tail.count() } else { 0 };
            found.push((start..done, name));
            next_start = next_item(text, done).filter(|_| link.opens_list);
        } else if longest >= LONG_VALUE_BYTES {
            done = start + longest;
        } else if let Some(last) = last_assignment_of_long_run(rest) {
            done = start + last;
        } else if link.opens_list && misses < MAX_HARMLESS_ITEMS && !readings[0].contains('[') {
            misses += 1;
            next_start = next_item(text, start + longest);
        }
        if start == link.value_start && !link.is_only_spaces {
            next_start = next_start.or_else(|| value_after_arrow(text, done.max(start)));
        }
    }
    done
}

/// If `rest` starts with a long run such as `a=b=name=value`, returns where its last name starts.
fn last_assignment_of_long_run(rest: &str) -> Option<usize> {
    let length = rest.bytes().take_while(|byte| is_token_byte(*byte)).count();
    let run = rest[..length].trim_end_matches('=');
    let mut signs = memchr::memrchr_iter(b'=', run.as_bytes());
    (length >= LONG_VALUE_BYTES).then(|| signs.nth(1).map_or(0, |sign| sign + 1))
}

/// For a change such as `"old" -> "new"` in a plan of Terraform's, returns where the new value
/// starts. The offset `from` lies in the old value or at its end.
fn value_after_arrow(text: &str, from: usize) -> Option<usize> {
    let rest = &text.as_bytes()[from..text.len().min(from + LONG_VALUE_BYTES)];
    let space = memchr::memchr2(b' ', b'\n', rest)?;
    match rest[space..] {
        [b' ', b'-' | b'=', b'>', b' ', b'"', ..] => Some(from + space + 5),
        [b' ', b'-' | b'=', b'>', b' ', b'\\', b'"', ..] => Some(from + space + 6),
        _ => None,
    }
}

/// Returns each random-looking value in a `Cookie` or `Set-Cookie` header.
pub fn cookies(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut at = 0;
    for header in memchr::memmem::find_iter(text.as_bytes(), "ookie: ") {
        at = at.max(header + "ookie: ".len());
        let line = text[at..].split(['\r', '\n', '"', '\'', '\\']).next();
        for cookie in line.unwrap_or_default().split_inclusive(';') {
            let (name, value) = cookie.split_once('=').unwrap_or_default();
            let value = value.split([';', ' ']).next().unwrap_or_default();
            let is_long = value.len() >= MIN_BYTES_UNDER_WEAK_NAME;
            if is_long && name.trim().bytes().all(names::is_name_byte) && is_random(value) {
                let start = at + name.len() + 1;
                found.push(start..start + value.len());
            }
            at += cookie.len();
        }
    }
    found
}

/// Judges the `name` that `link` ties to `value`. In prose, `pass` is a verb.
fn evidence(name: &str, value: &str, link: &Link) -> Evidence {
    if link.is_only_spaces {
        names::evidence_in(name)
    } else {
        names::evidence_with(name, value)
    }
}

/// Whether `value` looks random, and is no variable.
pub fn is_random(value: &str) -> bool {
    // An escaped quote is part of the value, but any other backslash suggests a pattern or a path.
    let looks_random = if value.contains('\\') {
        let unescaped = value.replace("\\\"", "\"").replace("\\'", "'");
        values::looks_random(&unescaped.replace("\\/", "/"))
    } else {
        values::looks_random(value)
    };
    let is_variable =
        value.starts_with('$') && value.contains('_') && !value.contains(char::is_uppercase);
    looks_random && !is_variable
}

/// Whether the random `value` is a secret, given that `link` ties it to `name`.
fn is_secret(name: &str, value: &str, link: &Link) -> bool {
    if names::is_file(name) {
        return false;
    }
    let is_hash_sized = hashes::is_hash_sized(value);
    let is_uuid = ends_with_uuid(value);
    let is_long = value.len() >= MIN_BYTES_UNDER_WEAK_NAME;
    match evidence(name, value, link) {
        _ if name.eq_ignore_ascii_case("bearer") => is_long,
        // In "Fix the token 2c8cd3a5", a commit's hash follows by chance.
        Evidence::Strong if link.is_only_spaces && is_hex(value) => is_long,
        // `AuthToken someName` is a declaration, so a name in mixed case does not count. `password
        // …` and `ENV API_TOKEN …` do.
        Evidence::Strong if link.is_only_spaces && !link.is_quoted => {
            let is_identifier = !name.contains('-') && name.contains(char::is_uppercase);
            !is_identifier || names::is_upper_snake_case(name) || values::is_unmistakable(value)
        }
        // AWS knows a repeated request by this ID.
        Evidence::Strong if is_uuid && matches!(name, "ClientToken" | "clientToken") => false,
        Evidence::Strong => true,
        Evidence::Weak if values::is_alphabet(value) => false,
        // What stands under a plain `key` is often the hash or the ID by which something is looked
        // up.
        // A salt or a signature is public, unless it is a setting such as `AUTH_SALT`.
        Evidence::Weak if names::is_public(name) => false,
        Evidence::Weak if name.eq_ignore_ascii_case("key") && (is_hash_sized || is_uuid) => false,
        // These are a key's fingerprint, and the hash of a package.
        Evidence::Weak if is_hash_sized && (name.contains("GPG") || name.ends_with("-tokens")) => {
            false
        }
        Evidence::Weak => is_long && !link.is_only_spaces && value.contains(char::is_alphabetic),
        Evidence::Hint | Evidence::None => false,
    }
}

/// Returns where the next item of a list starts, given that one ends at `end`.
fn next_item(text: &str, end: usize) -> Option<usize> {
    let rest = &text[end..];
    let after = rest.trim_start_matches(['"', '\'', ',', ' ', '\t', '\r', '\n']);
    let is_after_comma = rest[..rest.len() - after.len()].contains(',');
    let item = match after.strip_prefix("- ") {
        Some(item) => item.trim_start_matches(['"', '\'']),
        None if is_after_comma => after,
        None => return None,
    };
    Some(text.len() - item.len())
}
