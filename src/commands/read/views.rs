//! Views: lines of a file that `edit` can replace.

use encoding_rs::Encoding;

use crate::{
    base::{
        sync::lock,
        text,
        value::{Fields, Value, fields},
    },
    commands::notes::Notes,
    search::Span,
    workspace::{self, Files},
};

fn view(path: &str, line: usize, (first, last): (usize, usize), text: &str, doc: &str, complete: bool) -> Fields {
    fields![
        "status" => "found",
        "path" => path,
        "line" => line,
        "lines" => Value::list([first, last]),
        "text" => text,
        "doc" => doc,
        "complete" => complete,
    ]
}

pub fn of_declaration(span: &Span, files: &Files, notes: &Notes) -> Value {
    let Span { document, what } = span;
    document.mark_as_read(files);
    lock(&notes.cleaner).note_file(span.text());
    if !span.text().is_ascii() && document.is_legacy() {
        notes.add(format!(
            "note: {} is not UTF-8, and is shown as Windows-1252. For another encoding, read its lines with {{offset, limit, encoding, resolve:true}}",
            document.name
        ));
    }
    let declared_name = Some(what.name.clone()).filter(|name| !name.is_empty());
    lock(&notes.views).add(&document.name, what.lines, &document.text, None, declared_name);
    let [text, doc] = [span.text(), span.doc()].map(|part| document.as_stored(part));
    let mut fields = view(&document.name, what.line, what.lines, &text, &doc, text.len() == document.text.len());
    if span.is_guess() {
        fields.extend(fields!["guessed" => true]);
    }
    Value::View(fields)
}

/// `file` is the whole text, if it is at hand.
pub fn of_window(
    path: &str,
    offset: usize,
    window: &workspace::Window,
    file: Option<&str>,
    encoding: Option<&'static Encoding>,
    notes: &Notes,
) -> Value {
    let lines = (offset, offset.saturating_add(text::line_count(&text::with_lf_endings(&window.text))) - 1);
    if let Some(file) = file {
        lock(&notes.views).add(path, lines, &text::with_lf_endings(file), encoding, None);
    }
    Value::View(view(path, offset, lines, &window.text, "", window.is_whole_file))
}
