//! Finds the password in code that gives a user and a password by position:
//!
//! ```text
//! auth=("me", "…")      HTTPBasicAuth("me", "…")      server.login(user, "…")
//! ```

use std::ops::Range;

use memchr::memmem;

use super::{addresses::is_password, passwords::looks_like_password, readings::is_quote};

/// How the name before such arguments ends, less the letter whose case varies.
const NAME_ENDINGS: [&str; 4] = ["uth", "redential", "ogin", "getConnection"];
/// What may follow that in the name.
const SUFFIXES: [&str; 5] = ["s.basic", "s", "enticate", "enticationToken", ""];
/// What may stand between the name and its bracket, as in `'auth' => [`.
const LINK_CHARS: [char; 7] = [' ', '=', ':', '>', '"', '\'', '\\'];
/// How far after the name the arguments may end.
const MAX_CALL_BYTES: usize = 256;

/// Returns the password of each login in `text`.
pub fn passwords(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for ending in NAME_ENDINGS {
        let places = memmem::find_iter(text.as_bytes(), ending);
        found.extend(places.filter_map(|at| password_after(text, at + ending.len())));
    }
    found
}

/// Returns the password among the arguments of the name that ends at, or soon after, `name_end`.
fn password_after(text: &str, name_end: usize) -> Option<Range<usize>> {
    let call = &text[name_end..text.floor_char_boundary(name_end + MAX_CALL_BYTES)];
    let after_name = SUFFIXES.iter().find_map(|it| call.strip_prefix(it))?;
    let linked = after_name.trim_start_matches(LINK_CHARS);
    let arguments = linked.strip_prefix(['(', '['])?;
    let start = name_end + call.len() - arguments.len();
    let literal = last_literal(arguments)?;
    let password = &arguments[literal.clone()];
    // Elsewhere the last argument may be anything, as in `auth: ["basic", "digest"]`.
    let name = &text[..name_end];
    let is_certain = ["BasicAuth", "basic_auth", "DigestAuth"]
        .iter()
        .any(|ending| name.ends_with(ending))
        || (name.ends_with("auth") && call.starts_with("=("));
    let is_secret = !password.contains(' ')
        && is_password("", password)
        && (is_certain || looks_like_password(password));
    is_secret.then_some(start + literal.start..start + literal.end)
}

/// If `arguments` starts with two or three plain arguments of which the last is a string, and then
/// a closing bracket, returns the place of that string.
fn last_literal(arguments: &str) -> Option<Range<usize>> {
    let bytes = arguments.as_bytes();
    let mut literal = None;
    let mut commas = 0;
    let mut at = 0;
    loop {
        match *bytes.get(at)? {
            b')' | b']' => return literal.filter(|_| (1..=2).contains(&commas)),
            quote if is_quote(quote) => {
                let start = at + 1;
                at = start + memchr::memchr(quote, &bytes[start..])?;
                // Inside a JSON string, the quotes are escaped.
                let length = arguments[start..at].trim_end_matches('\\').len();
                literal = Some(start..start + length);
            }
            // A comma after the last argument starts no further one.
            b',' if arguments[at + 1..].trim_start().starts_with([')', ']']) => {}
            b',' => {
                commas += 1;
                literal = None;
            }
            // Rust makes the password optional.
            b'(' if arguments[..at].ends_with("Some") => {}
            b'(' | b'[' | b'{' | b'=' | b':' | b';' => return None,
            _ => {}
        }
        at += 1;
    }
}
