//! Holds secrets whose values are known, and finds them in a text.
//!
//! Output is often clipped, which can leave only the start or the end of a secret. So the search
//! looks for the first and the last few bytes of each secret, and then compares outwards from each
//! hit. A partial match is masked only where the text seems to have been cut.

use std::{
    ops::Range,
    sync::{Arc, Mutex},
};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    rules::{links, names, values},
    wide,
};
use crate::base::{sync::lock, value::quoted};

/// How many bytes at each end of a secret are searched for. A shorter part is not masked.
pub const EDGE_BYTES: usize = 4;
/// A part of a secret that is this long is masked at the edge of a line, even if nothing there
/// shows that the text was cut.
const MIN_BYTES_AT_LINE_EDGE: usize = 16;
/// The same for a part that looks random, and so cannot be an ordinary word.
const MIN_RANDOM_BYTES_AT_LINE_EDGE: usize = 12;

/// A value that must not be shown.
#[derive(Clone)]
pub struct Secret {
    /// The name that its marker shows, which is usually that of a variable.
    pub name: String,
    pub value: String,
    pub reach: Reach,
    /// Whether this is the first value seen for its variable. The markers of later values add a tag
    /// to the name, to tell them apart.
    pub is_first: bool,
}

/// Where a secret is masked.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Everywhere,
    /// Only after its name, as in `NAME=value`, because it may well be an ordinary word elsewhere.
    AtItsName,
}

/// One way in which a secret may be written.
#[derive(Clone)]
struct Spelling {
    text: String,
    secret: Arc<Secret>,
}

/// A set of secrets, prepared for searching.
#[derive(Clone, Default)]
pub struct SecretSet {
    /// The spellings that are masked everywhere.
    spellings: Vec<Spelling>,
    /// The texts of those.
    texts: FxHashSet<String>,
    /// The indexes of the spellings that start or end with some bytes.
    by_edge: FxHashMap<[u8; EDGE_BYTES], Vec<usize>>,
    /// One bit for each [`edge_hash`] that is in use. Nearly every place in a text is ruled out by
    /// this alone.
    edge_filter: [u64; 32],
    /// The spellings that are masked only at a name, under that name in upper case.
    by_name: FxHashMap<String, Vec<Spelling>>,
    /// The variables whose values have been added.
    variables: FxHashSet<String>,
}

/// A set that several threads use. A search works on a snapshot, so that one through a long text
/// holds up nobody.
#[derive(Default)]
pub struct SharedSet(Mutex<Arc<SecretSet>>);

impl SharedSet {
    /// Returns the set as it is now.
    pub fn get(&self) -> Arc<SecretSet> {
        lock(&self.0).clone()
    }

    /// Changes the set. It is copied first if someone still has a snapshot.
    pub fn change(&self, change: impl FnOnce(&mut SecretSet)) {
        change(Arc::make_mut(&mut lock(&self.0)));
    }
}

impl Secret {
    /// Returns a secret that is masked everywhere.
    pub fn new(name: &str, value: &str) -> Self {
        Self {
            name: name.into(),
            value: value.into(),
            reach: Reach::Everywhere,
            is_first: false,
        }
    }
}

impl SecretSet {
    /// Returns how many spellings are searched for everywhere.
    pub fn size(&self) -> usize {
        self.spellings.len()
    }

    /// Returns the names of the variables whose values are in the set.
    pub fn variables(&self) -> &FxHashSet<String> {
        &self.variables
    }

    /// Whether `text` is masked everywhere.
    pub fn contains(&self, text: &str) -> bool {
        self.texts.contains(text)
    }

    /// Returns each spelling that is masked everywhere, with its secret.
    pub fn spellings(&self) -> impl Iterator<Item = (&str, &Arc<Secret>)> {
        let spellings = self.spellings.iter();
        spellings.map(|spelling| (spelling.text.as_str(), &spelling.secret))
    }

    /// Adds the value of a variable. It can be the first only if `secret` says that it may.
    pub fn add_variable(&mut self, secret: Secret) {
        if secret.reach == Reach::AtItsName || !self.contains(&secret.value) {
            let is_first = self.variables.insert(secret.name.clone()) && secret.is_first;
            self.add(Secret { is_first, ..secret });
        }
    }

    /// Adds a secret, in all the forms in which common tools print it.
    pub fn add(&mut self, secret: Secret) {
        let secret = Arc::new(secret);
        self.add_spelling(&secret.value, &secret);
        for form in escaped_forms(&secret.value) {
            self.add_spelling(&form, &secret);
        }
    }

    /// Makes `text` stand for `secret`, unless it stands for one already.
    pub fn add_spelling(&mut self, text: &str, secret: &Arc<Secret>) {
        let spelling = Spelling {
            text: text.into(),
            secret: secret.clone(),
        };
        if secret.reach == Reach::AtItsName {
            let known = self.by_name.entry(secret.name.to_uppercase()).or_default();
            if known.iter().all(|other| other.text != text) {
                known.push(spelling);
            }
            return;
        }
        let bytes = text.as_bytes();
        let (Some(start), Some(end)) = (bytes.first_chunk(), bytes.last_chunk()) else {
            return;
        };
        if !self.texts.insert(text.into()) {
            return;
        }
        for edge in [start, end] {
            let indexes = self.by_edge.entry(*edge).or_default();
            indexes.push(self.spellings.len());
            let hash = edge_hash(edge);
            self.edge_filter[hash / 64] |= 1 << (hash % 64);
        }
        self.spellings.push(spelling);
    }

    /// Returns the place of each secret, or cut part of one, in `text`. The ranges may overlap.
    pub fn find(&self, text: &str) -> Vec<(Range<usize>, &Secret)> {
        let mut found = Vec::new();
        if !self.spellings.is_empty() {
            self.find_anywhere(text, &mut found);
        }
        if !self.by_name.is_empty() {
            self.find_at_names(text, &mut found);
        }
        found
    }

    fn find_anywhere<'s>(&'s self, text: &str, found: &mut Vec<(Range<usize>, &'s Secret)>) {
        for (at, edge) in text.as_bytes().array_windows::<EDGE_BYTES>().enumerate() {
            let hash = edge_hash(edge);
            if self.edge_filter[hash / 64] & (1 << (hash % 64)) == 0 {
                continue;
            }
            for index in self.by_edge.get(edge).into_iter().flatten() {
                let spelling = &self.spellings[*index];
                let bytes = spelling.text.as_bytes();
                let forwards = || match_forwards(text, at, &spelling.text);
                let backwards = || match_backwards(text, at + EDGE_BYTES, &spelling.text);
                let from_start = bytes.starts_with(edge).then(forwards).flatten();
                let from_end = bytes.ends_with(edge).then(backwards).flatten();
                for range in from_start.into_iter().chain(from_end) {
                    found.push((range, &spelling.secret));
                }
            }
        }
    }

    fn find_at_names<'s>(&'s self, text: &str, found: &mut Vec<(Range<usize>, &'s Secret)>) {
        let mut from = 0;
        while let Some(place) = names::next_candidate(text, from) {
            from = place.end;
            // The name may follow the `-` of a diff, or be a field, as in `process.env.NAME`.
            let name = text[place.clone()].trim_start_matches('-').to_uppercase();
            let field = name.rsplit('.').next().unwrap_or_default();
            let Some(spellings) = self.by_name.get(&name).or_else(|| self.by_name.get(field))
            else {
                continue;
            };
            let Some(link) = links::link_after(text, &place) else {
                continue;
            };
            for spelling in spellings {
                // In code, `connect(password=password)` passes a variable on.
                if text[place.clone()] == spelling.text && text[..place.start].ends_with(['(', ' '])
                {
                    continue;
                }
                // The value may start with something that was taken for part of the link.
                let value = text[link.value_start..].trim_start_matches(' ');
                let value_end = text.len() - value.len() + spelling.text.len();
                let within = text.floor_char_boundary(value_end);
                let Some(offset) = text[link.start..within].rfind(&spelling.text) else {
                    continue;
                };
                let range = link.start + offset..link.start + offset + spelling.text.len();
                let is_whole_value = match text.as_bytes()[range.end..] {
                    [b'.', next, ..] => !next.is_ascii_alphabetic(),
                    // This is a statement such as `const NAME = variable;`.
                    [b';', ..] => !text[..range.start].ends_with(" = "),
                    [next, ..] => next == b'.' || !(values::is_token_byte(next) || next == b'('),
                    [] => true,
                };
                if is_whole_value {
                    found.push((range, &spelling.secret));
                }
            }
        }
    }
}

/// Returns a number below 2,048, by Fibonacci hashing.
fn edge_hash(edge: &[u8; EDGE_BYTES]) -> usize {
    (u32::from_le_bytes(*edge).wrapping_mul(0x9e37_79b9) >> 21) as usize
}

/// Returns the forms in which common tools print `value`. Most are usually equal to `value`.
fn escaped_forms(value: &str) -> [String; 10] {
    let json_string = quoted(value);
    let in_json = &json_string[1..json_string.len() - 1];
    [
        in_json.into(),
        // Python writes JSON in ASCII.
        escape_non_ascii(in_json),
        // Python and Node print strings in these two ways, depending on the quotes they choose.
        escape_with_backslash(value, "\\"),
        escape_with_backslash(value, "\\'"),
        // A shell writes these, inside double quotes and outside any quotes.
        escape_with_backslash(value, "\\\"$`"),
        escape_with_backslash(value, " !\"$&'()*,;<>?[\\]^`{|}"),
        url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
        // A value of several lines has the line endings of its file.
        value.replace('\n', "\r\n"),
        // This is how the value shows in a UTF-16 file that is read as UTF-8.
        wide::garbled(value, u16::to_le_bytes),
        wide::garbled(value, u16::to_be_bytes),
    ]
}

/// Puts a backslash before each character of `value` that is in `special`.
fn escape_with_backslash(value: &str, special: &str) -> String {
    let mut escaped = String::with_capacity(value.len());
    for c in value.chars() {
        if special.contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// Writes each UTF-16 unit that is not ASCII as `\uXXXX`.
fn escape_non_ascii(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for unit in text.encode_utf16() {
        if unit < 0x80 {
            escaped.push(char::from(unit as u8));
        } else {
            escaped += &format!("\\u{unit:04x}");
        }
    }
    escaped
}

/// If `secret` is a URL, returns the length of its start that is not secret and may well appear in
/// other text. That is the scheme if a login follows, and otherwise all up to the last slash.
fn public_prefix_length(secret: &str) -> usize {
    let Some((scheme, rest)) = secret.split_once("://") else {
        return 0;
    };
    let scheme_length = scheme.len() + "://".len();
    match rest.rfind('/') {
        Some(last_slash) if !rest.contains('@') => scheme_length + last_slash + 1,
        _ => scheme_length,
    }
}

/// Whether a `part` of a secret is too much to have appeared by chance.
fn is_telling(part: &str) -> bool {
    part.len() >= MIN_BYTES_AT_LINE_EDGE
        || (part.len() >= MIN_RANDOM_BYTES_AT_LINE_EDGE && values::looks_random(part))
}

/// Matches `secret` from `start` onwards. Returns the range of the whole secret, or of as much of
/// it as stands before a cut.
fn match_forwards(text: &str, start: usize, secret: &str) -> Option<Range<usize>> {
    let pairs = text.get(start..)?.bytes().zip(secret.bytes());
    let matched = pairs.take_while(|(one, other)| one == other).count();
    let end = text.floor_char_boundary(start + matched);
    let after = &text[end..];
    let is_cut = ["…", "[…", "\n[…"]
        .iter()
        .any(|mark| after.starts_with(mark));
    let ends_line = after.is_empty() || after.starts_with(['\r', '\n']);
    let may_be_cut = is_cut || (ends_line && is_telling(&text[start..end]));
    let is_secret_part = may_be_cut && matched > public_prefix_length(secret);
    (matched == secret.len() || is_secret_part).then_some(start..end)
}

/// Matches `secret` from `end` backwards. Returns the range of as much of it as stands after a cut.
/// A whole secret elsewhere is left to [`match_forwards`].
fn match_backwards(text: &str, end: usize, secret: &str) -> Option<Range<usize>> {
    let pairs = text.get(..end)?.bytes().rev().zip(secret.bytes().rev());
    let matched = pairs.take_while(|(one, other)| one == other).count();
    let start = text.ceil_char_boundary(end - matched);
    let before = &text[..start];
    let is_cut = ["…", "…]", "…]\n"]
        .iter()
        .any(|mark| before.ends_with(mark));
    let starts_line = before.is_empty() || before.ends_with(['\r', '\n']);
    (is_cut || (starts_line && is_telling(&text[start..end]))).then_some(start..end)
}
