//! `read(path, {outline:true})`: what a file declares.

use super::each::each_path;
use crate::{
    base::{
        error::{Result, fail},
        value::{Fields, Value, fields},
    },
    commands::{
        call::Call,
        form::{Form, Trigger},
        notes::Topic,
        options::Options,
    },
    report::Piece,
    search::{Declaration, Document},
};

pub const FORM: Form =
    Form { name: "outline", trigger: Trigger::Switch, options: &["path", "outline"], parse, listing: Some(show) };

const NO_PARSER: Topic =
    Topic { lead: "there is no parser for", rest: ", so the outline is empty. Use {grep} or {about}" };

fn parse(options: &mut Options) -> Result<Call> {
    options.flag("outline")?;
    each_path(options, |input, files, notes| {
        let document = Document::load(files, &files.resolve_for_reading(input)?)?;
        if document.declarations.is_none() && document.has_parser() {
            fail!(
                TooLarge,
                "{input} is too large or irregular to parse. Use read({{grep, path}}), or offset and limit"
            );
        }
        if !document.has_parser() {
            notes.about(&NO_PARSER, &document.name);
        }
        let items = document.declarations.iter().flatten().map(item);
        Ok(fields!["items" => Value::list(items), "lineCount" => document.line_count()].into())
    })
}

fn item(declaration: &Declaration) -> Fields {
    fields![
        "kind" => declaration.kind.name(),
        "name" => &declaration.name,
        "signature" => &declaration.signature,
        "line" => declaration.line,
        "endLine" => declaration.lines.1,
        "depth" => declaration.depth,
    ]
}

/// One line an item, for a whole outline or an array of its items.
fn show(value: &Value) -> Option<Piece> {
    if let Some([items, Value::Number(lines)]) = value.exactly(["items", "lineCount"]) {
        return Some(show_items(items)?.framed(format!("{lines} lines\n"), ""));
    }
    show_items(value)
}

fn show_items(items: &Value) -> Option<Piece> {
    let items = items.as_list().filter(|items| !items.is_empty())?;
    Some(Piece::lines("item", items.iter().map(show_item).collect::<Option<Vec<_>>>()?))
}

fn show_item(item: &Value) -> Option<Piece> {
    let [Value::Text(signature), Value::Number(line), Value::Number(end), Value::Number(depth), ..] =
        item.exactly(["signature", "line", "endLine", "depth", "kind", "name"])?
    else {
        return None;
    };
    let lines = if line == end { line.to_string() } else { format!("{line}-{end}") };
    Some(Piece::text(format!("{}{lines} {signature}", " ".repeat((*depth as usize).min(32)))))
}
