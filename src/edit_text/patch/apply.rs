//! Places hunks in a text. Context lines stay as the file has them, endings included.

use std::ops::Range;

use super::hunks::{Hunk, Line, Side};
use crate::{
    base::{
        error::{Result, fail},
        text::{self, without_line_ending},
    },
    edit_text::{
        nearest_lines,
        replace::{self, Edited, Splice, ending_of},
    },
};

pub fn apply(text: &str, hunks: &[Hunk], name: &str) -> Result<Edited> {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let mut placed = Vec::new();
    for (index, hunk) in hunks.iter().enumerate() {
        placed.push((
            hunk.place(text, &lines, name).map_err(|failure| failure.prefixed(format!("hunk {}", index + 1)))?,
            hunk,
        ));
    }
    placed.sort_by_key(|(start, _)| *start);

    let mut offsets = vec![0];
    for (index, line) in lines.iter().enumerate() {
        offsets.push(offsets[index] + line.len());
    }
    let mut splices: Vec<Splice> = Vec::new();
    for (start, hunk) in placed {
        for (changed, new) in hunk.changes(start, &lines) {
            if splices.last().is_some_and(|(earlier, _)| earlier.end > offsets[changed.start]) {
                fail!(InvalidArgument, "two hunks change line {} of {name}. Merge them into one", changed.start + 1);
            }
            splices.push((offsets[changed.start]..offsets[changed.end], new));
        }
    }
    Ok(replace::apply(text, &splices))
}

/// A git patch holds a file's BOM, which its text does not.
fn bare(line: &str) -> &str {
    without_line_ending(line).trim_start_matches('\u{feff}')
}

impl Hunk {
    fn old_lines(&self) -> impl Iterator<Item = &Line> + Clone {
        self.lines.iter().filter(|line| line.side != Side::New)
    }

    /// The index of the line where this hunk starts: where it says, or else the one place that fits.
    fn place(&self, text: &str, lines: &[&str], name: &str) -> Result<usize> {
        let old: Vec<_> = self.old_lines().map(|line| bare(&line.text)).collect();
        if old.is_empty() {
            return match self.claimed {
                _ if lines.is_empty() => Ok(0),
                Some((after, 0)) if after <= lines.len() => Ok(after),
                _ => fail!(
                    Ambiguous,
                    "it has no context and no valid line number, so its place in {name} is unknown. Add a context line"
                ),
            };
        }
        let fits = |start: &usize| {
            lines.get(*start..).is_some_and(|rest| {
                rest.len() >= old.len() && rest.iter().zip(&old).all(|(line, old)| bare(line) == *old)
            })
        };
        if let Some(start) = self.claimed.and_then(|(first, _)| first.checked_sub(1)).filter(fits) {
            return Ok(start);
        }
        match (0..lines.len()).filter(fits).take(9).collect::<Vec<_>>()[..] {
            [start] => Ok(start),
            [] => fail!(
                NoMatch,
                "its context and \"-\" lines are not in {name}{}",
                nearest_lines::explain(text, 0..text.len(), &old.join("\n"), "")
            ),
            ref several => fail!(
                Ambiguous,
                "it fits {name} at lines {}. Add context, or give the right line number",
                text::some_of(several.iter().map(|start| start + 1), 8)
            ),
        }
    }

    /// Each run of changed lines, and what replaces it.
    fn changes(&self, start: usize, lines: &[&str]) -> Vec<(Range<usize>, String)> {
        // A patch with the file's own endings is taken at its word, so that it can change them.
        let pairs = || {
            self.old_lines()
                .zip(&lines[start..])
                .map(|(old, line)| (ending_of(&old.text), ending_of(line)))
                .filter(|(old, line)| !old.is_empty() && !line.is_empty())
        };
        let has_endings = lines.first().is_some_and(|first| first.ends_with('\n'));
        let is_exact = !has_endings || (pairs().next().is_some() && pairs().all(|(old, line)| old == line));
        let (mut changes, mut at) = (Vec::new(), start);
        for run in self.lines.chunk_by(|a, b| (a.side == Side::Both) == (b.side == Side::Both)) {
            let removed = at..at + run.iter().filter(|line| line.side != Side::New).count();
            at = removed.end;
            if run[0].side == Side::Both {
                continue;
            }
            let local = |nth: usize| {
                let beside = (removed.start + nth).min(removed.end.saturating_sub(1));
                lines
                    .iter()
                    .take(beside + 1)
                    .rev()
                    .map(|line| ending_of(line))
                    .find(|ending| !ending.is_empty())
                    .unwrap_or("\n")
            };
            let added = run.iter().filter(|line| line.side == Side::New).enumerate();
            let mut new: String = added
                .flat_map(|(nth, line)| {
                    if is_exact || !line.text.ends_with('\n') {
                        [&*line.text, ""]
                    } else {
                        [without_line_ending(&line.text), local(nth)]
                    }
                })
                .collect();
            let at_unended_end = removed.end == lines.len() && lines.last().is_some_and(|last| !last.ends_with('\n'));
            if at_unended_end && !new.is_empty() && self.lines.iter().all(|line| line.text.ends_with('\n')) {
                // The patch does not know that the file lacks a last line ending, so it goes on lacking one.
                new = format!("{}{}", if removed.is_empty() { local(0) } else { "" }, without_line_ending(&new));
            } else if removed.end < lines.len() && !new.is_empty() && !new.ends_with('\n') {
                new.push_str(local(0));
            } else if at_unended_end && removed.is_empty() {
                new.insert_str(0, local(0));
            }
            changes.push((removed, new));
        }
        changes
    }
}
