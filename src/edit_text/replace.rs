//! Exact replacements in text, which change the bytes asked for and no others.

use std::{borrow::Cow, ops::Range};

use memchr::memmem;

use super::nearest_lines;
use crate::base::{
    error::{Result, fail},
    limits::MAX_FILE_BYTES,
    text::{self, is_name_char},
};

pub struct Replacement {
    pub old: String,
    pub new: String,
    pub all: bool,
    pub word: bool,
}

/// A range of the original text, and what takes its place.
pub type Splice = (Range<usize>, String);

pub struct Edited {
    pub text: String,
    /// Where the new parts are in `text`.
    pub spans: Vec<Range<usize>>,
}

/// Text with CRLF read as LF.
struct Unified<'t> {
    text: Cow<'t, str>,
    /// The offsets in `text` of the LFs that had a CR.
    carriage_returns: Vec<usize>,
}

impl<'t> Unified<'t> {
    fn new(text: &'t str, unify: bool) -> Self {
        let carriage_returns: Vec<_> = if unify {
            memmem::find_iter(text.as_bytes(), "\r\n").enumerate().map(|(earlier, at)| at - earlier).collect()
        } else {
            Vec::new()
        };
        Self {
            text: if carriage_returns.is_empty() { text.into() } else { text.replace("\r\n", "\n").into() },
            carriage_returns,
        }
    }

    fn original(&self, at: usize) -> usize {
        at + self.carriage_returns.partition_point(|line_end| *line_end < at)
    }
}

impl Replacement {
    /// With `all`, matches from the left that do not overlap. Otherwise overlapping ones too, up to a few.
    fn matches(&self, text: &str, within: Range<usize>) -> Vec<Range<usize>> {
        const ENOUGH: usize = 101;
        let unified = Unified::new(&text[within.clone()], self.old.contains('\n') && !self.old.contains('\r'));
        let (haystack, finder) = (&*unified.text, memmem::Finder::new(&self.old));
        let (mut matches, mut from) = (Vec::new(), 0);
        while let Some(start) =
            finder.find(&haystack.as_bytes()[from..]).map(|at| from + at).filter(|_| self.all || matches.len() < ENOUGH)
        {
            let end = start + self.old.len();
            let joins_left = self.old.starts_with(is_name_char) && haystack[..start].ends_with(is_name_char);
            let joins_right = self.old.ends_with(is_name_char) && haystack[end..].starts_with(is_name_char);
            let counts = !(self.word && (joins_left || joins_right));
            matches
                .extend(counts.then(|| within.start + unified.original(start)..within.start + unified.original(end)));
            from = if counts && self.all { end } else { start + 1 };
        }
        matches
    }

    /// What this does to the part of `text` `within`.
    pub fn splices(&self, text: &str, within: Range<usize>, name: &str) -> Result<Vec<Splice>> {
        let matches = self.matches(text, within.clone());
        match matches.len() {
            0 if self.word && text[within.clone()].contains(&self.old) => {
                fail!(NoMatch, "oldText is in {name} only inside longer identifiers, which word:true skips")
            }
            0 => {
                fail!(NoMatch, "oldText is not in {name}{}", nearest_lines::explain(text, within, &self.old, &self.new))
            }
            count @ 2.. if !self.all => {
                let mut lines: Vec<_> =
                    matches.iter().take(8).map(|range| text::newlines(&text[..range.start]) + 1).collect();
                lines.dedup();
                let lines: Vec<_> = lines.into_iter().map(|line| text::numbered(text, line, line, 160)).collect();
                let count = if count > 100 { "over 100".into() } else { count.to_string() };
                fail!(
                    Ambiguous,
                    "oldText is in {name} {count} times. Add the text around the one that is meant, or pass {{all:true}}\n{}",
                    lines.join("\n")
                )
            }
            _ => {}
        }
        let adapts = !self.old.contains('\r') && self.new.contains('\n');
        let line_ends: Vec<_> = if adapts { memchr::memchr_iter(b'\n', text.as_bytes()).collect() } else { Vec::new() };
        Ok(matches
            .into_iter()
            .map(|range| {
                (
                    range.clone(),
                    if adapts { with_local_endings(&self.new, text, range, &line_ends) } else { self.new.clone() },
                )
            })
            .collect())
    }
}

pub fn ending_of(line: &str) -> &str {
    &line[text::without_line_ending(line).len()..]
}

/// `new` with the line endings used at `range`. In a mixed file, a line that stays keeps its own.
pub fn with_local_endings(new: &str, text: &str, range: Range<usize>, line_ends: &[usize]) -> String {
    let next_end = line_ends.get(line_ends.partition_point(|end| *end < range.start)).or(line_ends.last());
    let Some(local) = next_end.map(|end| ending_of(&text[..=*end])) else { return new.into() };
    let old: Vec<_> = text[range].split_inclusive('\n').filter(|line| line.ends_with('\n')).collect();
    let lines: Vec<_> =
        new.split_inclusive('\n').filter(|line| line.ends_with('\n')).map(text::without_line_ending).collect();
    let mut endings: Vec<_> =
        (0..lines.len()).map(|index| old.get(index).or(old.last()).map_or(local, |line| ending_of(line))).collect();
    if old.iter().any(|line| ending_of(line) != local) {
        let bare: Vec<_> = old.iter().map(|line| text::without_line_ending(line)).collect();
        for step in similar::capture_diff_slices(similar::Algorithm::Myers, &bare, &lines) {
            for (nth, index) in step.new_range().enumerate() {
                endings[index] = ending_of(old[(step.old_range().start + nth).min(old.len() - 1)]);
            }
        }
    }
    let mut adapted: String = lines.iter().zip(endings).flat_map(|(line, ending)| [*line, ending]).collect();
    adapted.push_str(new.rsplit('\n').next().unwrap_or_default());
    adapted
}

pub fn apply(text: &str, splices: &[Splice]) -> Edited {
    let (mut edited, mut copied) = (Edited { text: String::with_capacity(text.len()), spans: Vec::new() }, 0);
    for (range, new) in splices {
        edited.text.push_str(&text[copied..range.start]);
        edited.spans.push(edited.text.len()..edited.text.len() + new.len());
        edited.text.push_str(new);
        copied = range.end;
    }
    edited.text.push_str(&text[copied..]);
    edited
}

/// Applies `replacements`, all matched against the original.
pub fn replace(text: &str, within: Range<usize>, replacements: &[Replacement], name: &str) -> Result<Edited> {
    let mut splices = Vec::new();
    for (index, replacement) in replacements.iter().enumerate() {
        let which = |failure: crate::base::error::Failure| {
            if replacements.len() > 1 {
                failure.prefixed(format!("edits[{index}] (each is matched against the original text)"))
            } else {
                failure
            }
        };
        let matches = if replacement.all {
            memmem::find_iter(text[within.clone()].as_bytes(), &replacement.old).count()
        } else {
            1
        };
        if matches.saturating_mul(replacement.new.len()) > MAX_FILE_BYTES {
            fail!(TooLarge, "{name} would be over the limit of {} MiB", MAX_FILE_BYTES >> 20);
        }
        splices.extend(
            replacement.splices(text, within.clone(), name).map_err(which)?.into_iter().map(|splice| (splice, index)),
        );
    }
    splices.sort_by_key(|((range, _), _)| range.start);
    if let Some([((_, _), first), ((range, _), second)]) =
        splices.array_windows().find(|[((a, _), _), ((b, _), _)]| a.end > b.start)
    {
        fail!(
            InvalidArgument,
            "edits[{first}] and edits[{second}] overlap at line {} of {name}. Merge them into one",
            text::newlines(&text[..range.start]) + 1
        );
    }
    Ok(apply(text, &splices.into_iter().map(|(splice, _)| splice).collect::<Vec<_>>()))
}

/// Puts `new` in the place of whole lines, supplying the line ending that it may lack.
pub fn replace_lines(text: &str, range: Range<usize>, new: &str) -> Edited {
    let supplied = |needed: bool| if needed && !new.is_empty() { "\n" } else { "" };
    // An empty view past the end may follow a last line that has no ending.
    let opening = supplied(range.start > 0 && !text[..range.start].ends_with('\n'));
    let closing = supplied(!new.ends_with('\n') && text[..range.end].ends_with('\n'));
    let line_ends: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
    let new = with_local_endings(&format!("{opening}{new}{closing}"), text, range.clone(), &line_ends);
    apply(text, &[(range, new)])
}
