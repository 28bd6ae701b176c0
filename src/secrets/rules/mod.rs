//! The rules by which a secret is recognised in any text, without knowing it beforehand.
//!
//! `tokens` finds the shapes that `issuers` lists, `addresses` the secrets in a URL, `commands` a
//! password on a command line, and `key_blocks` a private key. `assignments` finds a random value
//! that is given to a secret's name, with the help of `links`, `records` and `readings`. `logins`,
//! `sentences` and `tables` find one that stands further from its name. They all judge with
//! `names`, `values`, `passwords` and `hashes`, and some search with a `word_filter`.
//!
//! Every rule takes time in proportion to the text. None uses a regular expression, because
//! compiling one would take longer than a whole short run.

mod addresses;
mod assignments;
mod commands;
pub mod hashes;
mod issuers;
pub mod key_blocks;
pub mod links;
mod logins;
pub mod names;
pub mod passwords;
mod readings;
pub mod records;
mod sentences;
mod tables;
mod tokens;
pub mod values;
mod word_filter;

use std::ops::Range;

pub use self::addresses::passwords_in_addresses;
use self::names::Found;

/// Adds the secrets that a text gives to the name at a place. Returns how far it has read.
type Reader = for<'t> fn(&'t str, &Range<usize>, &mut Found<'t>) -> usize;

const READERS: [Reader; 3] = [assignments::read, sentences::read, tables::read];

/// Returns where the rules see secrets in `text`, each with a name for its marker. The ranges may
/// overlap.
pub fn find(text: &str) -> Found<'_> {
    let mut found = Vec::new();
    if text.len() < values::MIN_RANDOM_BYTES {
        return found;
    }
    for block in key_blocks::find(text) {
        found.push((block, key_blocks::NAME));
    }
    // The names are searched for once, and each reader skips those that lie in what it has read.
    let mut read_up_to = [0; READERS.len()];
    let mut from = 0;
    while let Some(name) = names::next_candidate(text, from) {
        from = name.end;
        for (read, done) in READERS.iter().zip(&mut read_up_to) {
            if name.start >= *done {
                *done = read(text, &name, &mut found);
            }
        }
    }
    found.extend(tokens::find(text));
    for cookie in assignments::cookies(text) {
        found.push((cookie, "COOKIE"));
    }
    for signature in addresses::signatures(text) {
        found.push((signature, "SIGNATURE"));
    }
    let mut passwords = passwords_in_addresses(text);
    passwords.extend(commands::passwords(text));
    passwords.extend(logins::passwords(text));
    found.extend(passwords.into_iter().map(|range| (range, "PASSWORD")));
    found
}

/// If `text` stops in the middle of what may turn out to be a secret, returns where that starts,
/// and a name for its marker.
pub fn unfinished_secret(text: &str) -> Option<(usize, String)> {
    // This finishes a random value, and the login of an address.
    let finished = format!("{text}Zq7vKx9Lm2Pw7Rt3Yb6N@host");
    let spans_cut =
        |(range, _): &(Range<usize>, _)| range.start < text.len() && text.len() < range.end;
    let found = find(&finished).into_iter().find(spans_cut);
    let (start, name) =
        tokens::unfinished(text).or(found.map(|(range, name)| (range.start, name)))?;
    // A line such as `Checking the token again` or `On http://localhost:3000` may be whole.
    let part = &text[start..];
    let is_port = part.split('/').next()?.parse::<u16>().is_ok();
    let is_words = values::randomness(part) < 0.0 && !part.contains(char::is_numeric);
    (!is_port && !is_words).then(|| (start, name.into()))
}
