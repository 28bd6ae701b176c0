//! Puts markers in the place of the secrets in one text.

use std::{borrow::Cow, cmp::Reverse, fmt::Write, ops::Range};

use super::{
    cleared::Cleared,
    marker::{self, Marker, Tag, Tagger},
    rules::{
        self,
        names::{self, Evidence},
    },
    secret_set::SecretSet,
    wide,
};
use crate::base::control_codes;

/// A value of this length or more is judged without the name of its field.
const MAX_FIELD_BYTES: usize = 8192;

/// Everything by which secrets are recognised at one moment.
pub struct Mask<'s> {
    /// The known secrets. If several have the same value, the first gives the marker.
    pub sets: [&'s SecretSet; 3],
    pub tagger: &'s Tagger,
    pub cleared: &'s Cleared,
}

/// A secret in a text.
pub struct Finding<'a> {
    pub range: Range<usize>,
    name: &'a str,
    /// The whole secret, of which the text may hold a part or an escaped form.
    value: &'a str,
    /// Whether the marker goes without its tag.
    is_first: bool,
}

impl Mask<'_> {
    /// Returns `text` with a marker in place of each secret. The result is borrowed if and only if
    /// nothing was masked.
    pub fn apply<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let masked = self.apply_to_utf8(text);
        // UTF-16 loses its NULs only if it has a secret.
        if let Cow::Owned(narrow) = wide::narrowed(&masked)
            && let Cow::Owned(masked) = self.apply_to_utf8(&narrow)
        {
            return masked.into();
        }
        masked
    }

    fn apply_to_utf8<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let has_control_codes = memchr::memchr2(0x1b, 0x08, text.as_bytes()).is_some();
        if has_control_codes
            && let Cow::Owned(masked) = self.replace(&self.without_codes_in_secrets(text), 0)
        {
            return masked.into();
        }
        self.replace(text, 0)
    }

    /// Like [`Self::apply`], for the value of a record's field called `name`.
    pub fn apply_to_field<'t>(&self, name: &str, value: &'t str) -> Cow<'t, str> {
        if let Some((assignment, value_start)) = as_assignment(name, value)
            && let Cow::Owned(mut masked) = self.replace(&assignment, value_start)
        {
            // This is the closing quote.
            masked.pop();
            return self.apply(&masked).into_owned().into();
        }
        self.apply(value)
    }

    /// `grep --color` puts control codes inside a secret, and a report or a terminal takes them out
    /// again. So this takes them out of each line that has a secret, and leaves them in the others.
    fn without_codes_in_secrets(&self, text: &str) -> String {
        let mut result = String::with_capacity(text.len());
        for line in text.split_inclusive('\n') {
            let cleaned = control_codes::clean(line);
            let has_secret = cleaned.len() != line.len() && !self.find(&cleaned).is_empty();
            result += if has_secret { &cleaned } else { line };
        }
        result
    }

    /// Masks the part of `text` from the offset `start` onwards, and returns only that part.
    fn replace<'t>(&self, text: &'t str, start: usize) -> Cow<'t, str> {
        let mut findings = self.find(text);
        findings.retain(|finding| finding.range.start >= start);
        if findings.is_empty() {
            return text[start..].into();
        }
        let mut masked = String::with_capacity(text.len());
        let mut done = start;
        for finding in findings {
            masked += &text[done..finding.range.start];
            // Writing to a string cannot fail.
            let _ = write!(masked, "{}", self.marker(&finding));
            done = finding.range.end;
        }
        masked += &text[done..];
        masked.into()
    }

    /// Returns the marker that stands for a finding.
    pub fn marker<'a>(&self, finding: &Finding<'a>) -> Marker<'a> {
        Marker {
            name: finding.name,
            tag: (!finding.is_first).then(|| self.tag(finding)),
        }
    }

    /// Whether `marker` may stand for a secret, unlike the `[hidden key]` of a stylesheet. A name
    /// that is not known counts too if it is written like a secret variable.
    pub fn could_have_shown(&self, marker: Marker<'_>) -> bool {
        let name = marker.name;
        marker.tag.is_some()
            || self.sets.iter().any(|set| set.variables().contains(name))
            || (names::is_upper_snake_case(name) && names::evidence_in(name) >= Evidence::Weak)
    }

    /// Returns the tag of a finding, whether or not its marker shows that.
    pub fn tag(&self, finding: &Finding<'_>) -> Tag {
        self.tagger.tag(finding.value)
    }

    /// Returns the secrets in `text`, in order and without overlaps.
    pub fn find<'a>(&'a self, text: &'a str) -> Vec<Finding<'a>> {
        let mut findings = Vec::new();
        for (range, secret) in self.sets.iter().flat_map(|set| set.find(text)) {
            findings.push(Finding {
                range,
                name: &secret.name,
                value: &secret.value,
                is_first: secret.is_first,
            });
        }
        let by_rules = if self.cleared.contains(text) {
            Vec::new()
        } else {
            rules::find(text)
        };
        for (range, name) in by_rules {
            findings.push(Finding {
                value: &text[range.clone()],
                range,
                name,
                is_first: false,
            });
        }
        if findings.is_empty() {
            return findings;
        }
        // A text may be masked twice, and the value of one variable may be the name of another.
        let markers: Vec<_> = marker::find(text).map(|(range, _)| range).collect();
        findings.retain(|finding| !overlaps_any(&finding.range, &markers));
        without_overlaps(findings)
    }
}

/// Writes a field as the rules would see it in a file. Also returns where the value starts. Returns
/// `None` if `name` cannot be a secret's.
pub fn as_assignment(name: &str, value: &str) -> Option<(String, usize)> {
    if name.is_empty() || value.len() >= MAX_FIELD_BYTES {
        return None;
    }
    names::next_candidate(name, 0)?;
    let start = format!("{name}=`");
    Some((format!("{start}{value}`"), start.len()))
}

/// Whether `range` starts inside one of the `sorted` ranges.
fn overlaps_any(range: &Range<usize>, sorted: &[Range<usize>]) -> bool {
    let next = sorted.partition_point(|other| other.end <= range.start);
    sorted
        .get(next)
        .is_some_and(|other| other.start <= range.start)
}

/// Sorts the findings, drops each that lies inside another, and shortens each that starts in one.
fn without_overlaps(mut findings: Vec<Finding<'_>>) -> Vec<Finding<'_>> {
    // The sort is stable, so of two equal findings the one that was found first remains.
    findings.sort_by_key(|finding| (finding.range.start, Reverse(finding.range.end)));
    let mut done = 0;
    findings.retain_mut(|finding| {
        let adds_something = finding.range.end > done;
        if adds_something {
            finding.range.start = finding.range.start.max(done);
            done = finding.range.end;
        }
        adds_something
    });
    findings
}
