//! Turns the markers in an edit back into the secrets that its file holds.
//!
//! A model has only ever seen the marker. So that it can edit a line as it was shown, a marker
//! stands for its value in any file that holds that value. No marker can carry a secret to another
//! file, and none is ever written in the place of one.

use std::{borrow::Cow, path::Path};

use super::{
    learning::sets_variable,
    marker::{self, Marker, Tag},
    mask::{Finding, Mask},
    masking::Masking,
    rules::values,
    secret_set::SecretSet,
    variables::secrets_in_dotenv,
};
use crate::base::error::{Result, fail};

/// Reveals the markers in the texts of an edit to one file.
pub struct Revealer<'a> {
    masking: &'a Masking,
    /// The file's name, for messages.
    name: &'a str,
    /// The file's text before the edit.
    file: &'a str,
}

impl<'a> Revealer<'a> {
    /// Prepares for an edit of the file `name`, whose text is `file`.
    pub fn new(masking: &'a Masking, name: &'a str, file: &'a str) -> Self {
        Self {
            masking,
            name,
            file,
        }
    }

    /// Replaces each marker in `text` with its value. Fails if the file does not hold that value.
    pub fn reveal(&self, text: &mut String) -> Result<()> {
        self.reveal_as(text, |value| value.into())
    }

    /// Like [`Self::reveal`], for the new text of a regular expression, in which `$` is special.
    pub fn reveal_in_template(&self, text: &mut String) -> Result<()> {
        self.reveal_as(text, |value| value.replace('$', "$$").into())
    }

    fn reveal_as(&self, text: &mut String, escape: fn(&str) -> Cow<'_, str>) -> Result<()> {
        if !marker::holds_marker(text) {
            return Ok(());
        }
        let revealed = self.masking.with_mask(|mask| -> Result<String> {
            let findings = mask.find(self.file);
            let mut revealed = String::new();
            let mut done = 0;
            for (range, marker) in marker::find(text) {
                let Some(value) = self.value_of(marker, &findings, mask)? else {
                    continue;
                };
                revealed += &text[done..range.start];
                // A key of several lines takes the line endings of the text around it.
                if text.contains('\r') {
                    revealed += &escape(value);
                } else {
                    revealed += &escape(&value.replace("\r\n", "\n"));
                }
                done = range.end;
            }
            Ok(revealed + &text[done..])
        });
        if let Some(revealed) = revealed {
            *text = revealed?;
        }
        Ok(())
    }

    /// Returns the random word in the file that has this `tag`. It was masked for a reason that is
    /// gone, as when its name has been changed since.
    fn word_with(&self, tag: Tag, mask: &Mask<'_>) -> Option<&'a str> {
        let is_separator = |c: char| c.is_whitespace() || "\"'`,;=".contains(c);
        let mut words = self.file.split(is_separator);
        words.find(|word| values::is_unmistakable(word) && mask.tagger.tag(word) == tag)
    }

    /// Returns the one value that the file gives to the variable that `marker` names, if no other
    /// file has that variable. A `.env` file may have been moved since the marker was shown.
    fn value_given_to(&self, marker: Marker<'_>, mask: &Mask<'_>) -> Option<&'a str> {
        let [variables, _, learned] = mask.sets;
        let assignment = format!("{}=", marker.name);
        let sets_it = |line: &str| sets_variable(line) && line.contains(&assignment);
        if variables.variables().contains(marker.name) || !self.file.lines().any(sets_it) {
            return None;
        }
        let mut own = SecretSet::default();
        for secret in secrets_in_dotenv(self.file, Path::new("/")) {
            own.add_variable(secret);
        }
        let mask = Mask {
            sets: [&own, variables, learned],
            ..*mask
        };
        let findings = mask.find(self.file);
        let meant = findings.iter().find(|it| mask.marker(it) == marker)?;
        Some(&self.file[meant.range.clone()])
    }

    /// Returns the part of the file that `marker` stands for, or `None` if it is ordinary text.
    fn value_of(
        &self,
        marker: Marker<'_>,
        findings: &[Finding<'_>],
        mask: &Mask<'_>,
    ) -> Result<Option<&str>> {
        let is_in_file = self.file.contains(&marker.to_string());
        // A model may leave a tag out. It must not overwrite the secret with what remains.
        let lacks_tag = marker.tag.is_none()
            && !is_in_file
            && !findings.iter().any(|it| mask.marker(it) == marker)
            && !mask.sets[0].variables().contains(marker.name);
        // The same value may have been shown under another name, so a tag decides by itself.
        let is_meant = |finding: &&Finding<'_>| match marker.tag {
            Some(tag) => mask.tag(finding) == tag,
            None if lacks_tag => mask.marker(finding).name == marker.name,
            None => mask.marker(finding) == marker,
        };
        let meant = findings.iter().filter(is_meant);
        let mut values = meant.map(|finding| &self.file[finding.range.clone()]);
        let value = values.next().or_else(|| match marker.tag {
            Some(tag) => self.word_with(tag, mask),
            None if is_in_file => None,
            None => self.value_given_to(marker, mask),
        });
        let name = self.name;
        match value {
            Some(value) if is_in_file || values.any(|other| other != value) => fail!(
                InvalidArgument,
                "{marker} fits several different texts in {name}. Write it with its tag if it was \
                 shown with one, or edit around it"
            ),
            Some(value) => Ok(Some(value)),
            None if is_in_file || !mask.could_have_shown(marker) => Ok(None),
            None => fail!(
                InvalidArgument,
                "{marker} stands for a secret that {name} does not hold, or now shows in another \
                 way. Read the file again. To copy a secret, a program reads it and passes it on \
                 without returning it. --no-mask-secrets shows it"
            ),
        }
    }
}
