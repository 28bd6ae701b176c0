//! Markdown's headings, as declarations.

use super::{declarations::Declaration, kind::Kind};
use crate::base::text;

/// Each reaches to the next of its level or above.
pub fn headings(text: &str) -> Vec<Declaration> {
    let (mut found, mut open) = (Vec::<Declaration>::new(), Vec::<(usize, usize)>::new());
    let (mut fence, mut previous, total) = (None::<&str>, "", text::line_count(text));
    let mut in_comment = false;
    let last_comment_end = text.rfind("-->").map_or(0, |at| text::newlines(&text[..at]) + 1);
    for (line, number) in text.lines().zip(1..) {
        let trimmed = line.trim();
        let run = |mark: char| &trimmed[..trimmed.len() - trimmed.trim_start_matches(mark).len()];
        let opening = [run('`'), run('~')]
            .into_iter()
            .find(|marks| marks.len() >= 3)
            .or((number == 1 && trimmed == "---").then_some(trimmed));
        let is_commented = in_comment || (fence.is_none() && line.starts_with("<!--") && number <= last_comment_end);
        in_comment = is_commented && !trimmed.contains("-->");
        let heading = match (fence, opening) {
            _ if is_commented => None,
            (Some(marks), _) => {
                fence =
                    fence.filter(|_| !(trimmed.starts_with(marks) && trimmed.chars().all(|c| marks.starts_with(c))));
                None
            }
            (None, Some(_)) => {
                fence = opening;
                None
            }
            _ if line.starts_with("    ") || line.starts_with('\t') => None,
            _ if (1..=6).contains(&run('#').len()) && trimmed[run('#').len()..].starts_with([' ', '\t']) => {
                Some((run('#').len(), trimmed, number))
            }
            _ if trimmed.len() > 1 && !previous.is_empty() && [run('='), run('-')].contains(&trimmed) => {
                Some((if trimmed.starts_with('=') { 1 } else { 2 }, previous, number - 1))
            }
            _ => None,
        };
        let is_paragraph = heading.is_none()
            && fence.is_none()
            && trimmed.starts_with(|c: char| !"-*>|`~#".contains(c))
            && !is_commented;
        previous = if is_paragraph { trimmed } else { "" };
        let Some((level, written, line)) = heading else { continue };
        while let Some((index, _)) = open.pop_if(|(_, other)| *other >= level) {
            found[index].lines.1 = line - 1;
        }
        let name = written.trim_start_matches('#').trim();
        let name = name.trim_end_matches('#').strip_suffix(' ').unwrap_or(name).trim_end().into();
        let owners = open.iter().map(|(index, _)| found[*index].name.clone()).collect();
        found.push(Declaration {
            kind: Kind::Heading,
            name,
            owners,
            signature: written.into(),
            line,
            lines: (line, total),
            doc_line: line,
            depth: open.len(),
            is_definition: true,
        });
        open.push((found.len() - 1, level));
    }
    found
}
