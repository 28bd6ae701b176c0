//! A change to the text of one file.

use encoding_rs::Encoding;

use super::receipt;
use crate::{
    base::error::Result,
    commands::notes::Notes,
    edit_text::{encoding::Codec, replace::Edited},
    workspace::{FileState, LoadedFile},
};

/// One file's text before and after, for its receipt.
pub struct Revision {
    pub before: String,
    pub edited: Edited,
}

impl Revision {
    /// Changes the text of `entry`, keeping its encoding.
    pub fn make(
        entry: &FileState,
        encoding: Option<&'static Encoding>,
        name: &str,
        change: impl FnOnce(&str) -> Result<Edited>,
    ) -> Result<(FileState, Self)> {
        let bytes = entry.as_ref().map_or(&[][..], |entry| &entry.bytes);
        let codec = if bytes.is_empty() { Codec::fresh(encoding) } else { Codec::detect(bytes, encoding) };
        let before = if bytes.is_empty() { String::new() } else { codec.decode_reversibly(bytes, name)? };
        let edited = change(&before)?;
        let after = if before.starts_with('\u{feff}') { &edited.text } else { codec.without_second_bom(&edited.text) };
        Ok((LoadedFile::replacing(entry, codec.encode(after)?)?, Self { before, edited }))
    }

    pub fn receipt(&self, name: &str, summary: &str, notes: &Notes) -> String {
        let unchanged = if self.before == self.edited.text { ", unchanged" } else { "" };
        format!(
            "{name}: {summary}{unchanged}{}{}",
            receipt::new_lines(&self.edited),
            receipt::check(name, Some(&self.before), &self.edited.text, notes)
        )
    }
}
