//! Prints results to stdout, and messages for the user to stderr.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthChar;

use crate::{
    base::error::{Failure, Position, Result},
    os, report,
};

/// The style of errors. `{RED}` switches it on, and `{RED:#}` switches it off.
pub const RED: Style = AnsiColor::Red.on_default().bold();
/// The style of remarks beside the result.
pub const DIM: Style = Style::new().dimmed();

/// Writes `text` to stdout, with a final line ending if it lacks one. It is not an error if the
/// reader has gone, as `head` does.
pub fn print(text: &str) -> Result<()> {
    let needs_ending = !text.is_empty() && !text.ends_with('\n');
    let ending = if needs_ending { "\n" } else { "" };
    match os::Stdout.write_all([text, ending].concat().as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::io("write to stdout", error))
        }
        _ => Ok(()),
    }
}

/// Writes a line to stderr. Its colours are kept only on a terminal, and never under `NO_COLOR`.
pub fn tell(line: impl std::fmt::Display) {
    // If stderr cannot be written, there is nowhere to say so.
    let _ = writeln!(anstream::stderr(), "{line}");
}

/// Writes a failure to stderr. `source_line` is the line of the program at which it happened.
pub fn failure(failure: &Failure, source_line: Option<&str>) {
    let (headline, place, details) = failure.parts();
    tell(format_args!(
        "{RED}error[{}]{RED:#}: {headline}{place}",
        failure.code.name()
    ));
    if let Some(line) = source_line
        && let Some(position) = failure.position
    {
        point_at(line, position);
    }
    if let Some(details) = details
        && !details.is_empty()
    {
        tell(details.trim_end());
    }
}

/// Writes an excerpt of `line` with its number, and a caret below the column of `position`.
fn point_at(line: &str, position: Position) {
    let (excerpt, before_caret) = report::source_excerpt(line, position);
    // The indent takes as many columns as the text above it. Tabs are copied, because their width
    // depends on the terminal.
    let mut indent = String::new();
    for c in before_caret.chars() {
        if c == '\t' {
            indent.push('\t');
        } else {
            indent += &" ".repeat(c.width().unwrap_or(0));
        }
    }
    let number = position.line.to_string();
    let blank = " ".repeat(number.len());
    tell(format_args!(
        "{DIM}{number} |{DIM:#} {excerpt}\n{DIM}{blank} |{DIM:#} {indent}{RED}^{RED:#}"
    ));
}
