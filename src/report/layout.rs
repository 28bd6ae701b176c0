//! A value as a compact literal: no quotes on plain keys, no escapes in multi-line strings.

use std::borrow::Cow;

use super::clip::Piece;
use crate::base::{
    control_codes::OutputCleaner,
    text,
    value::{Value, number_text, quoted},
};

const HIT_WIDTH: usize = 300;

pub fn literal(value: &Value) -> String {
    layout(value, &OutputCleaner::default()).whole()
}

/// At the top, a string stands as it is.
pub fn layout(value: &Value, cleaner: &OutputCleaner) -> Piece {
    match value {
        Value::Text(text) => Piece::text(cleaner.clean(text)),
        Value::Json(json) if json.starts_with('"') => Piece::text(json.as_str()),
        other => listing(other).unwrap_or_else(|| nested(other, cleaner)),
    }
}

fn nested(value: &Value, cleaner: &OutputCleaner) -> Piece {
    if let Some(listing) = listing(value) {
        return listing.framed("`", "`");
    }
    match value {
        Value::Text(text) => string(&cleaner.clean(text)),
        Value::List(items) => {
            Piece::group("[", ",", "]", "item", items.iter().map(|item| nested(item, cleaner)).collect())
        }
        Value::Record(fields) | Value::View(fields) => {
            let present = fields.iter().filter(|(_, value)| !matches!(value, Value::Undefined));
            let record = Piece::group(
                "{",
                ",",
                "}",
                "field",
                present.map(|(name, value)| nested(value, cleaner).framed(format!("{}:", key(name)), "")).collect(),
            );
            let is_rejection = value.get("status").and_then(Value::as_text) == Some("rejected");
            if is_rejection || exactly(value, ["name", "message"]).is_some() { record.into_error() } else { record }
        }
        Value::Undefined => Piece::text("undefined"),
        Value::Number(number) => Piece::text(number_text(*number)),
        Value::Regex { source, flags } => Piece::text(format!("/{source}/{flags}")),
        Value::Opaque(label) => Piece::text(label),
        Value::Null | Value::Bool(_) | Value::Json(_) => Piece::text(value.to_json()),
    }
}

fn string(text: &str) -> Piece {
    if text.trim_end_matches(['\r', '\n']).contains('\n') {
        Piece::text(text).framed("`", "`")
    } else {
        Piece::text(quoted(text))
    }
}

fn key(name: &str) -> Cow<'_, str> {
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '$'));
    if is_plain { name.into() } else { quoted(name).into() }
}

/// Search hits and outlines are known by their shape, so they stay compact after a `filter` or `slice`.
fn listing(value: &Value) -> Option<Piece> {
    match value {
        Value::List(items) if !items.is_empty() => hits(items).or_else(|| outline(items)),
        Value::Record(fields) => match &fields[..] {
            [(first, Value::List(items)), (second, Value::Number(lines))]
                if first == "items" && second == "lineCount" && !items.is_empty() =>
            {
                Some(outline(items)?.framed(format!("{lines} lines\n"), ""))
            }
            _ => None,
        },
        _ => None,
    }
}

/// The values of a record that has exactly these `names`, in this order.
fn exactly<'v, const N: usize>(value: &'v Value, names: [&str; N]) -> Option<[&'v Value; N]> {
    let Value::Record(fields) = value else { return None };
    fields.iter().map(|(name, _)| name).eq(names).then(|| std::array::from_fn(|index| &fields[index].1))
}

/// By number: `:` for a hit or `-` for context, and the text.
type HitLines<'v> = std::collections::BTreeMap<i64, (char, &'v str)>;

fn hits(items: &[Value]) -> Option<Piece> {
    let mut files: Vec<(&str, HitLines<'_>)> = Vec::new();
    for item in items {
        let ([path, line, text], before, after) = match exactly(item, ["path", "line", "text", "before", "after"]) {
            Some([path, line, text, Value::List(before), Value::List(after)]) => {
                ([path, line, text], &before[..], &after[..])
            }
            _ => (exactly(item, ["path", "line", "text"])?, &[][..], &[][..]),
        };
        let (Value::Text(path), Value::Number(number), Value::Text(text)) = (path, line, text) else { return None };
        let line = Some(*number as i64)
            .filter(|line| *line as f64 == *number && (1..1 << 40).contains(line) && !text.contains('\n'))?;
        // A new group begins whenever the order is not a search's own, so that no hit is moved or merged.
        if files
            .last()
            .is_none_or(|(last, lines)| last != path || lines.range(line..).any(|(_, (mark, _))| *mark == ':'))
        {
            files.push((path, Default::default()));
        }
        let lines = &mut files.last_mut()?.1;
        for (number, context) in (line - before.len() as i64..).zip(before).chain((line + 1..).zip(after)) {
            lines.entry(number).or_insert(('-', context.as_text()?));
        }
        lines.insert(line, (':', text));
    }
    let files = files.into_iter().map(|(path, lines)| {
        let lines =
            lines.into_iter().map(|(number, (mark, text))| Piece::text(format!("{number}{mark}{}", narrow(text))));
        Piece::group(format!("{path}\n"), "\n", "", "line", lines.collect())
    });
    Some(Piece::lines("file", files.collect()))
}

fn narrow(line: &str) -> Cow<'_, str> {
    let start = text::head(line, HIT_WIDTH);
    match text::chars(&line[start.len()..]) {
        0..=30 => line.into(),
        more => format!("{start}{}", text::clip_marker(&text::count(more, "char"), "")).into(),
    }
}

fn outline(items: &[Value]) -> Option<Piece> {
    let lines =
        items.iter().map(|item| match exactly(item, ["kind", "name", "signature", "line", "endLine", "depth"])? {
            [_, _, Value::Text(signature), Value::Number(line), Value::Number(end), Value::Number(depth)] => {
                let lines = if line == end { line.to_string() } else { format!("{line}-{end}") };
                Some(Piece::text(format!("{}{lines} {signature}", " ".repeat((*depth as usize).min(32)))))
            }
            _ => None,
        });
    Some(Piece::lines("item", lines.collect::<Option<_>>()?))
}
