//! What `write` and `edit` resolve to.

use std::{fmt::Write, path::Path};

use super::Notes;
use crate::{
    source::{self, Verdict},
    text,
    workspace::replace::Edited,
};

const CONTEXT: usize = 2;
const MAX_LINES: usize = 40;
const WIDTH: usize = 200;

/// The new lines of an edit, numbered, each run on its own line after a line break.
pub fn new_lines(edited: &Edited) -> String {
    let (mut runs, mut line, mut counted) = (Vec::<(usize, usize)>::new(), 1, 0);
    for span in &edited.spans {
        line += text::newlines(&edited.text[counted..span.start]);
        counted = span.start;
        let last = line + text::line_count(&edited.text[span.clone()]).saturating_sub(1);
        // Where whole lines were only removed, the line at that place is context already.
        let after =
            CONTEXT - usize::from(span.is_empty() && (span.start == 0 || edited.text[..span.start].ends_with('\n')));
        let (first, last) = (line.saturating_sub(CONTEXT).max(1), last + after);
        match runs.last_mut() {
            Some((_, end)) if first <= *end + 1 => *end = last.max(*end),
            _ => runs.push((first, last)),
        }
    }
    let total = text::line_count(&edited.text);
    let runs: Vec<_> =
        runs.into_iter().map(|(first, last)| (first, last.min(total))).filter(|(first, last)| first <= last).collect();
    let (mut shown, mut room) = (String::new(), MAX_LINES);
    for (first, last) in &runs {
        let lines = room.min(last + 1 - first);
        if lines > 0 {
            let _ = write!(shown, "\n{}", text::numbered(&edited.text, *first, first + lines - 1, WIDTH));
        }
        room -= lines;
    }
    let more = runs.iter().map(|(first, last)| last + 1 - first).sum::<usize>().saturating_sub(MAX_LINES);
    if more > 0 {
        let _ = write!(shown, "\n{}", text::clip_marker(&text::count(more, "line"), ""));
    }
    shown
}

/// A line break and a `check:` warning if the file parsed and no longer does. Otherwise nothing.
pub fn check(path: &Path, name: &str, before: Option<&str>, after: &str, notes: &Notes) -> String {
    let was_broken_by_us = notes.has_warning(name);
    let Some(before) = before else { return String::new() };
    let broken = [false, true].into_iter().try_fold((), |(), lenient| match source::check(path, after, lenient) {
        Verdict::Broken(how)
            if source::check(path, before, lenient) == Verdict::Parses || (was_broken_by_us && lenient) =>
        {
            Err(Some(how))
        }
        // JSON that had comments is judged again as such.
        Verdict::Broken(how) if how.starts_with("JSON") || was_broken_by_us => Ok(()),
        _ => Err(None),
    });
    let warning = broken.err().flatten().map(|how| format!("check: {name} no longer parses as {how}"));
    notes.warn(name, warning.clone());
    warning.map(|warning| format!("\n{warning}")).unwrap_or_default()
}
