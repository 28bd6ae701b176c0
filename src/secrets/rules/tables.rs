//! Finds the secrets in a table, where a secret's name heads a column or is the key of a row.
//!
//! The table may be in Markdown or CSV, or be what a database's client prints:
//!
//! ```text
//! | user | password |      user,password      | password | … |
//! |------|----------|      me,…
//! | me   | …        |
//! ```

use std::ops::Range;

use super::{
    assignments::{MIN_BYTES_UNDER_WEAK_NAME, is_random},
    hashes::{ends_with_uuid, is_hash_sized},
    names::{self, Evidence, Found},
    passwords::looks_like_password,
};

/// What may stand between two cells. Those with spaces come first, since a password may hold a bar.
const SEPARATORS: [&str; 8] = [" | ", " │ ", "|", "│", "\t", ",", ";", ALIGNED];
/// The separator of columns that are aligned with spaces alone.
const ALIGNED: &str = "  ";
/// What may surround the text of a cell, in pairs.
const WRAPPERS: [&str; 3] = ["\"", "**", "`"];
/// A longer line is not taken for a row.
const MAX_LINE_BYTES: usize = 4096;
/// A longer cell is not taken for a name.
const MAX_LABEL_BYTES: usize = 80;

/// A cell that holds a secret's name.
#[derive(Clone, Copy)]
struct Label<'t> {
    column: usize,
    /// The word that a marker shows.
    name: &'t str,
    evidence: Evidence,
}

/// Adds the secrets of the table in which the name at `place` is a cell, if it is, from that row
/// on. Returns how far it has read.
pub fn read<'t>(text: &'t str, place: &Range<usize>, found: &mut Found<'t>) -> usize {
    let Some(separator) = separator_beside(text, place) else {
        return place.end;
    };
    let reach = text.ceil_char_boundary(place.start.saturating_sub(MAX_LINE_BYTES));
    let line_start = text[reach..place.start].rfind('\n');
    let start = line_start.map_or(reach, |at| reach + at + 1);
    let line = line_at(text, start);
    if line.len() >= MAX_LINE_BYTES {
        return line.end.max(place.end) + MAX_LINE_BYTES;
    }
    let row = cells(text, line.clone(), separator);
    let labels = labels_in(text, &row);
    if labels.is_empty() || row.iter().filter(|cell| !cell.is_empty()).count() < 2 {
        return line.end;
    }
    let is_underlined = is_rule(&text[line_at(text, line.end + 1)]);
    // Code is aligned with spaces too, and so a header must stand out from it.
    if separator == ALIGNED && !is_underlined && text[line.clone()].contains(char::is_lowercase) {
        return line.end;
    }
    let known = found.len();
    add_values_of_keys(text, &row, &labels, found);
    let mut earlier_lines = text[reach..start].lines().rev();
    let is_first = earlier_lines
        .next()
        .is_none_or(|it| !it.contains(separator));
    // A search or a diff may have put something before the first cell.
    let is_named = |cell: &Range<usize>| is_label(&text[cell.clone()]);
    let is_header = is_underlined || (is_first && row[1..].iter().all(is_named));
    if !is_header || found.len() > known {
        return line.end;
    }

    let mut end = line.end;
    while end < text.len() {
        let line = line_at(text, end + 1);
        let later_row = cells(text, line.clone(), separator);
        if later_row.len() == row.len() {
            for label in &labels {
                add_if_secret(text, &later_row[label.column], *label, found);
            }
            add_values_of_keys(text, &later_row, &labels_in(text, &later_row), found);
        } else if later_row.len() < 2 && !is_rule(&text[line.clone()]) {
            break;
        }
        end = line.end;
    }
    end
}

/// Returns the separator that follows the name at `place`, or precedes it if it ends its line.
fn separator_beside(text: &str, place: &Range<usize>) -> Option<&'static str> {
    let is_wrapper = |c: char| "\"`*".contains(c);
    let after = text[place.end..].trim_start_matches(is_wrapper);
    let next = after.trim_start_matches(' ');
    if next.is_empty() || next.starts_with(['\r', '\n']) {
        let reach = text.ceil_char_boundary(place.start.saturating_sub(MAX_LABEL_BYTES));
        let before = text[reach..place.start].rsplit('\n').next()?;
        // The last one counts, because a receipt puts a bar before each line.
        let end_of = |it: &str| Some(before.rfind(it)? + it.trim_end().len());
        let separators = SEPARATORS
            .into_iter()
            .rev()
            .filter(|it| before.contains(it));
        return separators.max_by_key(|it| (*it != ALIGNED).then(|| end_of(it)));
    }
    // A comma with a space after it belongs to prose or code.
    let is_prose = next.starts_with(", ") || next.starts_with("; ");
    if is_prose || !after.starts_with([' ', '|', '│', '\t', ',', ';']) {
        return None;
    }
    // In `"password" | "email"`, the bar joins two types.
    if text[place.end..].starts_with("\" |") {
        return None;
    }
    let padded = &after[(after.len() - next.len()).saturating_sub(1)..];
    let is_next = |it: &&str| {
        let ends_row = padded.strip_prefix(it.trim_end()).is_some_and(|rest| {
            it.len() > ALIGNED.len() && (rest.is_empty() || rest.starts_with(['\r', '\n']))
        });
        ends_row
            || [padded, next, after]
                .iter()
                .any(|rest| rest.starts_with(it))
    };
    SEPARATORS.into_iter().find(is_next)
}

/// Returns the line that starts at the offset `start`, or its first part if it is too long.
fn line_at(text: &str, start: usize) -> Range<usize> {
    let start = text.ceil_char_boundary(start);
    let limit = text.ceil_char_boundary(start + MAX_LINE_BYTES);
    start..text[start..limit].find('\n').map_or(limit, |at| start + at)
}

/// Whether `line` only underlines a header, or frames a table.
fn is_rule(line: &str) -> bool {
    // A diff, a search or a receipt puts something before each line.
    let line = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_drawn = |c: char| "-+|:= \t\r".contains(c) || ('─'..='╿').contains(&c);
    line.chars().all(is_drawn) && (line.contains("--") || line.contains(['─', '═', '━']))
}

/// Returns the places of the texts in the cells of `line`.
fn cells(text: &str, line: Range<usize>, separator: &str) -> Vec<Range<usize>> {
    // The bars of a frame have a space on one side only.
    let bar = separator.trim_matches(' ');
    let mut rest = text[line.clone()].trim_end_matches([' ', '\r']);
    if bar != separator {
        rest = rest.strip_suffix(bar).unwrap_or(rest);
    }
    let end = line.start + rest.len();
    if bar != separator {
        let framed = rest.trim_start_matches([' ', '+', '-']).strip_prefix(bar);
        rest = framed.unwrap_or(rest);
    }
    let mut cells = Vec::new();
    loop {
        let quoted = rest.strip_prefix('"').filter(|_| bar == separator);
        let quoted_length = quoted.and_then(|it| it.find(&format!("\"{separator}")));
        let unquoted = match quoted_length {
            Some(length) => length + 2,
            None if quoted.is_some() && rest.ends_with('"') => rest.len(),
            None => 0,
        };
        let length = rest[unquoted..].find(separator).map(|at| unquoted + at);
        let start = end - rest.len();
        cells.push(unwrapped(text, start..start + length.unwrap_or(rest.len())));
        let Some(length) = length else {
            return cells;
        };
        rest = &rest[length + separator.len()..];
        if separator == ALIGNED {
            rest = rest.trim_start_matches(' ');
        }
    }
}

/// Returns `cell` without the spaces and the quotes around its text.
fn unwrapped(text: &str, cell: Range<usize>) -> Range<usize> {
    let padded = &text[cell.clone()];
    let start = cell.end - padded.trim_start().len();
    let trimmed = padded.trim();
    let wraps = |it: &&str| {
        trimmed
            .strip_prefix(it)
            .is_some_and(|rest| rest.ends_with(it))
    };
    let wrapper = WRAPPERS.into_iter().find(wraps).map_or(0, str::len);
    start + wrapper..start + trimmed.len() - wrapper
}

/// Whether `cell` could be the name of a column.
fn is_label(cell: &str) -> bool {
    let is_in_label = |c: char| c.is_alphanumeric() || " _.-/".contains(c);
    cell.len() <= MAX_LABEL_BYTES && cell.chars().all(is_in_label)
}

/// Returns the cells of `row` that hold a secret's name.
fn labels_in<'t>(text: &'t str, row: &[Range<usize>]) -> Vec<Label<'t>> {
    let label_at = |(column, cell): (usize, &Range<usize>)| {
        let cell = text[cell.clone()].trim_start_matches(['+', '-']);
        // A longer phrase is a description.
        let is_path = cell.contains('/') || names::is_file(cell);
        if !is_label(cell) || cell.split(' ').count() > 3 || is_path {
            return None;
        }
        let name = &cell[names::next_candidate(cell, 0)?];
        let evidence = names::evidence_with(cell, "");
        // A column that is only called `key` holds what the rows are looked up by.
        let is_harmless = cell.eq_ignore_ascii_case("key") || names::is_public(cell);
        (evidence >= Evidence::Weak && !is_harmless).then_some(Label {
            column,
            name,
            evidence,
        })
    };
    row.iter().enumerate().filter_map(label_at).collect()
}

/// Adds each secret that stands in the cell after one of the `labels`.
fn add_values_of_keys<'t>(
    text: &'t str,
    row: &[Range<usize>],
    labels: &[Label<'t>],
    found: &mut Found<'t>,
) {
    for label in labels {
        if let Some(cell) = row.get(label.column + 1) {
            add_if_secret(text, cell, *label, found);
        }
    }
}

fn add_if_secret<'t>(text: &'t str, cell: &Range<usize>, label: Label<'t>, found: &mut Found<'t>) {
    let value = &text[cell.clone()];
    let is_secret = if label.evidence == Evidence::Strong {
        looks_like_password(value)
    } else {
        let is_id = ends_with_uuid(value) || is_hash_sized(value);
        value.len() >= MIN_BYTES_UNDER_WEAK_NAME && is_random(value) && !is_id
    };
    if is_secret {
        found.push((cell.clone(), label.name));
    }
}
