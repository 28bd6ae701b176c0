//! Remembers the texts in which the rules have found no secret.
//!
//! Each reply to a call is searched as it goes to the program. Most programs return some of those
//! texts as they are, and the report need not search them again.

use std::sync::Mutex;

use rustc_hash::FxHashSet;

use crate::base::sync::lock;

/// A shorter text is searched about as quickly as it is stored.
const MIN_TEXT_BYTES: usize = 256;
/// How much text is remembered in all.
const MAX_BYTES: usize = 16 << 20;

/// The texts that have been cleared in one request.
#[derive(Default)]
pub struct Cleared(Mutex<Texts>);

#[derive(Default)]
struct Texts {
    /// These are whole texts and not hashes, since a collision would show a secret.
    all: FxHashSet<Box<str>>,
    bytes: usize,
}

impl Cleared {
    /// Records that the rules find nothing in `text`, if there is room.
    pub fn add(&self, text: &str) {
        let mut texts = lock(&self.0);
        let is_wanted = text.len() >= MIN_TEXT_BYTES && texts.bytes + text.len() <= MAX_BYTES;
        if is_wanted && texts.all.insert(text.into()) {
            texts.bytes += text.len();
        }
    }

    /// Whether the rules are known to find nothing in `text`.
    pub fn contains(&self, text: &str) -> bool {
        (MIN_TEXT_BYTES..=MAX_BYTES).contains(&text.len()) && lock(&self.0).all.contains(text)
    }
}
