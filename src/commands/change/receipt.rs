//! What `write` and `edit` resolve to.

use std::fmt::Write;

use crate::{
    base::text,
    commands::notes::{Notes, Warning},
    edit_text::replace::Edited,
    search::{Syntax, Verdict},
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
    if let Some(first) = edited.spans.first() {
        shown.extend(far_along_its_line(&edited.text, first.start));
    }
    if more > 0 {
        let _ = write!(shown, "\n{}", text::clip_marker(&text::count(more, "line"), ""));
    }
    shown
}

/// The text around a change that lies past the part of its line that is shown.
fn far_along_its_line(file: &str, at: usize) -> Option<String> {
    let before = file[..at].rsplit('\n').next().filter(|before| text::chars(before) >= WIDTH - 20)?;
    let after = file[at..].lines().next().unwrap_or_default();
    (text::chars(before) + text::chars(after) > WIDTH).then(|| {
        format!(
            "\nat column {}: …{}{}",
            text::chars(before) + 1,
            text::tail(before, 40),
            text::shorten(after, WIDTH - 40)
        )
    })
}

/// A line break and a `check:` warning if the file parsed and no longer does. Otherwise nothing.
pub fn check(name: &str, before: Option<&str>, after: &str, notes: &Notes) -> String {
    let warning = before.and_then(|before| breakage(name, before, after, notes.broken_syntax(name)));
    let line = warning.as_ref().map(|warning| format!("\n{}", warning.line(name))).unwrap_or_default();
    notes.warn(name, warning);
    line
}

/// A file is held to the strictest syntax that it met: before this change, or before the one that `broke` it.
fn breakage(name: &str, before: &str, after: &str, broke: Option<Syntax>) -> Option<Warning> {
    for syntax in broke.map_or_else(|| Syntax::candidates(name), |syntax| vec![syntax]) {
        let Verdict::Broken(how) = syntax.check(after) else { return None };
        if broke.is_some() || syntax.check(before) == Verdict::Parses {
            return Some(Warning { syntax, how });
        }
    }
    None
}
