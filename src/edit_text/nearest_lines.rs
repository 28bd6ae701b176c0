//! Shows what a file really holds where text was expected, so that the next try matches.

use std::ops::Range;

use crate::base::text;

const SHOWN_LINES: usize = 12;
/// Scoring is quadratic, so it looks at this much of a line and this many likely lines.
const COMPARED_CHARS: usize = 200;
const CANDIDATES: usize = 50;

/// Continues a sentence that says that `old` was not found in `text[within]`.
pub fn explain(text: &str, within: Range<usize>, old: &str, new: &str) -> String {
    let lines: Vec<_> = text[within.clone()].split_inclusive('\n').collect();
    let wanted: Vec<_> = old.lines().collect();
    let applied = if new.trim().len() > 8 && text[within.clone()].contains(new) {
        ", but newText is: was this edit made already?"
    } else {
        "."
    };
    let Some(start) = nearest(&lines, &wanted) else {
        return format!("{applied} Nothing in it is close: read it again");
    };

    let differs = wanted
        .iter()
        .zip(&lines[start..])
        .position(|(wanted, line)| {
            !line.contains(wanted) || (wanted.len() != text::without_line_ending(line).len() && old.contains('\n'))
        })
        .unwrap_or(0);
    let skipped = if wanted.len() > SHOWN_LINES { differs.saturating_sub(2) } else { 0 };
    let first_number = text::newlines(&text[..within.start]) + start + 1;
    let shown = lines[start..]
        .iter()
        .zip(first_number..)
        .take(wanted.len())
        .skip(skipped)
        .take(SHOWN_LINES)
        .map(|(line, number)| format!("{number}| {}", visible(line)));
    let sent = wanted
        .get(differs)
        .map(|line| format!("\nyou sent, for line {}: {}", first_number + differs, visible(line)))
        .unwrap_or_default();
    format!("{applied} The nearest lines (→ is a tab, · a space):\n{}{sent}", shown.collect::<Vec<_>>().join("\n"))
}

/// The index of the line where `wanted` most nearly starts.
fn nearest(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let squeezed = |line: &str| text::head(line.trim(), COMPARED_CHARS).to_lowercase();
    let (anchor_index, anchor) =
        wanted.iter().take(SHOWN_LINES).map(|line| squeezed(line)).enumerate().max_by_key(|(_, line)| line.len())?;
    let mut pairs = vec![false; 1 << 16];
    let pair = |two: &[u8]| usize::from(two[0].to_ascii_lowercase()) << 8 | usize::from(two[1].to_ascii_lowercase());
    for two in anchor.as_bytes().windows(2) {
        pairs[pair(two)] = true;
    }
    let likeness = |line: &str| {
        let line = text::head(line.trim(), COMPARED_CHARS).as_bytes();
        1000 * line.windows(2).filter(|two| pairs[pair(two)]).count() / (line.len() + anchor.len()).max(1)
    };
    let mut likely: Vec<_> =
        lines.iter().enumerate().map(|(index, line)| (std::cmp::Reverse(likeness(line)), index)).collect();
    likely.sort_unstable();
    let similarity = |wanted: &str, line: &str| {
        if squeezed(line).contains(&squeezed(wanted)) && !wanted.trim().is_empty() {
            1.0
        } else {
            strsim::normalized_levenshtein(&squeezed(wanted), &squeezed(line))
        }
    };
    let score = |start: usize| {
        wanted.iter().zip(&lines[start..]).take(SHOWN_LINES).map(|(wanted, line)| similarity(wanted, line)).sum::<f64>()
            / wanted.len().min(SHOWN_LINES) as f64
    };
    let starts = likely.into_iter().take(CANDIDATES).map(|(_, index)| index.saturating_sub(anchor_index));
    starts
        .map(|start| (score(start), start))
        .filter(|(score, _)| *score >= 0.25)
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, start)| start)
}

/// Marks tabs, spaces at either end or in runs, and characters that cannot be seen.
fn visible(line: &str) -> String {
    let line = text::head(line.strip_suffix('\n').unwrap_or(line), 300);
    let words = line.len() - line.trim_start().len()..line.trim_end().len();
    let mark = |(at, c): (usize, char)| match c {
        ' ' if !words.contains(&at) || line[..at].ends_with(' ') || line[at + 1..].starts_with(' ') => "·".to_owned(),
        '\t' => "→".into(),
        '\r' => "␍".into(),
        c if c != ' '
            && (c.is_whitespace()
                || c.is_control()
                || matches!(c, '\u{ad}' | '\u{300}'..='\u{36f}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}')) =>
        {
            c.escape_unicode().to_string()
        }
        c => c.into(),
    };
    line.char_indices().map(mark).collect()
}
