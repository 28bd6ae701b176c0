//! `read({grep})`: the lines that match.

use std::{borrow::Cow, collections::BTreeMap, ops::Range};

use super::place::Place;
use crate::{
    base::{
        error::Result,
        sync::lock,
        text,
        value::{Value, fields},
    },
    commands::{
        call::Call,
        form::{Form, Trigger},
        options::Options,
    },
    report::Piece,
    search::{Grep, Hits},
};

pub const FORM: Form = Form {
    name: "grep",
    trigger: Trigger::Given,
    options: &["path", "glob", "ignored", "grep", "literal", "ignoreCase", "context", "limit"],
    parse,
    listing: Some(show),
};

const HIT_WIDTH: usize = 300;

fn parse(options: &mut Options) -> Result<Call> {
    let Some(pattern) = options.pattern("grep")? else { return Err(options.invalid("grep is missing")) };
    let (is_literal, ignores_case) = (options.flag("literal")?, options.flag("ignoreCase")?);
    let context = options.count("context", 0)?.map(|lines| lines.min(1 << 20));
    let limit = options.count("limit", 0)?;
    let place = Place::parse(options)?;
    Ok(Call::reading(pattern.source.clone(), move |files, notes| {
        let mut grep = Grep::new(&pattern.source, is_literal, ignores_case || pattern.ignore_case)?;
        (grep.context, grep.limit) = (context, limit);
        let (found, has_more) = place.search(files, notes, |area| grep.run(area))?;
        if has_more {
            let (pattern, limit) = (text::shorten(&pattern.source, 40), grep.limit.unwrap_or_default());
            notes.add(format!("note: grep {pattern:?} has more hits than its limit of {limit}"));
        }
        let mut values = Vec::new();
        for (path, hits) in &found {
            for line in hits.lines.values() {
                lock(&notes.cleaner).note_file(line);
            }
            values.extend(hits.numbers.iter().map(|line| hit(path, *line, hits, grep.context)));
        }
        Ok(Value::List(values))
    }))
}

fn hit(path: &str, line: usize, hits: &Hits, context: Option<usize>) -> Value {
    let mut hit = fields!["path" => path, "line" => line, "text" => hits.lines.get(&line)];
    if let Some(context) = context {
        let lines = |range: Range<usize>| Value::list(hits.lines.range(range).map(|(_, text)| text));
        let (before, after) = (line.saturating_sub(context)..line, line + 1..line + 1 + context);
        hit.extend(fields!["before" => lines(before), "after" => lines(after)]);
    }
    hit.into()
}

/// A hit as it comes back from a program.
struct ShownHit<'v> {
    path: &'v str,
    line: i64,
    text: &'v str,
    before: &'v [Value],
    after: &'v [Value],
}

impl<'v> ShownHit<'v> {
    fn of(value: &'v Value) -> Option<Self> {
        let ([path, line, text], before, after) = match value.exactly(["path", "line", "text", "before", "after"]) {
            Some([path, line, text, Value::List(before), Value::List(after)]) => {
                ([path, line, text], &before[..], &after[..])
            }
            _ => (value.exactly(["path", "line", "text"])?, &[][..], &[][..]),
        };
        let (Value::Text(path), Value::Number(number), Value::Text(text)) = (path, line, text) else { return None };
        let line = *number as i64;
        let is_hit = line as f64 == *number && (1..1 << 40).contains(&line) && !text.contains('\n');
        is_hit.then_some(Self { path, line, text, before, after })
    }
}

/// By number: `:` for a hit or `-` for context, and the text.
type ShownLines<'v> = BTreeMap<i64, (char, &'v str)>;

/// Hits grouped by file.
fn show(value: &Value) -> Option<Piece> {
    let mut files: Vec<(&str, ShownLines<'_>)> = Vec::new();
    for item in value.as_list().filter(|items| !items.is_empty())? {
        let hit = ShownHit::of(item)?;
        // A new group begins whenever the order is not a search's own, so that no hit is moved or merged.
        let continues = files.last().is_some_and(|(path, lines)| {
            *path == hit.path && lines.range(hit.line..).all(|(_, (mark, _))| *mark != ':')
        });
        if !continues {
            files.push((hit.path, ShownLines::new()));
        }
        let lines = &mut files.last_mut()?.1;
        let before = (hit.line - hit.before.len() as i64..).zip(hit.before);
        for (number, context) in before.chain((hit.line + 1..).zip(hit.after)) {
            lines.entry(number).or_insert(('-', context.as_text()?));
        }
        lines.insert(hit.line, (':', hit.text));
    }
    let files = files.into_iter().map(|(path, lines)| {
        let lines =
            lines.into_iter().map(|(number, (mark, text))| Piece::text(format!("{number}{mark}{}", narrow(text))));
        Piece::group(format!("{path}\n"), "\n", "", "line", lines)
    });
    Some(Piece::lines("file", files))
}

fn narrow(line: &str) -> Cow<'_, str> {
    let start = text::head(line, HIT_WIDTH);
    match text::chars(&line[start.len()..]) {
        0..=30 => line.into(),
        more => format!("{start}{}", text::clip_marker(&text::count(more, "char"), "")).into(),
    }
}
