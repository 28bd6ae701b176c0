//! The forms of `read` that find code.

use crate::{
    base::{
        error::{Result, fail},
        sync::lock,
        text,
        value::{Fields, Value, fields},
    },
    commands::{args::Options, notes::Notes, view_origins},
    search::{self, Area, Document, Globs, Grep, Hits, Span, Status},
    workspace::Files,
};

pub const OPTIONS: [&str; 12] = [
    "glob",
    "grep",
    "literal",
    "ignoreCase",
    "context",
    "ignored",
    "query",
    "outline",
    "about",
    "evidence",
    "maxChars",
    "indexed",
];
const MAX_CANDIDATES: usize = 20;
/// More than any file holds.
const MOST_CHARS: usize = 1 << 27;

pub enum Find {
    Search { path: Option<String>, globs: Globs, sees_ignored: bool, label: String, wanted: Wanted },
    InFile(Reading),
}

pub enum Wanted {
    Files,
    Lines(Box<Grep>),
    Declaration,
    Evidence { max_chars: usize },
}

/// What is wanted of each named file.
pub enum Reading {
    Outline,
    About { question: String, max_chars: usize },
}

/// Whether a bare string that names no file is a symbol or a question.
pub fn may_be_query(input: &str) -> bool {
    !input.contains('/')
        && (input.contains(' ') || !input.contains('.'))
        && !["~", "${", "$SUPERNOVA_"].iter().any(|start| input.starts_with(start))
        && !input.trim().is_empty()
}

/// Whether a bare string, which its dot makes a path, may have been meant as `Type.name`.
pub fn may_be_member(input: &str) -> bool {
    input.split_once('.').is_some_and(|(owner, name)| {
        let is_extension = name.len() <= 4 && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
        !owner.is_empty() && !is_extension && owner.chars().chain(name.chars()).all(text::is_name_char)
    })
}

impl Find {
    pub fn query(query: &str) -> Result<Self> {
        Ok(Self::Search {
            path: None,
            globs: Globs::new(&[])?,
            sees_ignored: false,
            label: query.into(),
            wanted: Wanted::Declaration,
        })
    }

    /// `None` if the options ask for no finding. For `InFile`, the path is left in them.
    pub fn parse(options: &mut Options) -> Result<Option<Self>> {
        const WHERE: [&str; 3] = ["path", "glob", "ignored"];
        let words = |options: &mut Options, name| {
            options.required_text(name).and_then(|words| {
                if words.trim().is_empty() { Err(options.invalid(format!("{name} is blank"))) } else { Ok(words) }
            })
        };
        // When it is true, the read is a tool call and does not come here.
        options.flag("indexed")?;
        let (outline, evidence) = (options.flag("outline")?, options.flag("evidence")?);
        let (label, wanted) = if outline && evidence {
            return Err(options.invalid("outline and evidence cannot be used together"));
        } else if outline {
            return options.only_with("outline", &["path", "outline"]).map(|()| Some(Self::InFile(Reading::Outline)));
        } else if options.has("about") && !evidence {
            options.only_with("about", &["path", "about", "maxChars"])?;
            return Ok(Some(Self::InFile(Reading::About {
                question: words(options, "about")?,
                max_chars: options.count("maxChars", 1)?.unwrap_or(8000).min(MOST_CHARS),
            })));
        } else if evidence {
            options.only_with("evidence", &[&WHERE[..], &["query", "maxChars"]].concat())?;
            (
                words(options, "query")?,
                Wanted::Evidence { max_chars: options.count("maxChars", 1)?.unwrap_or(6000).min(MOST_CHARS) },
            )
        } else if options.has("query") {
            options.only_with("query", &[&WHERE[..], &["query", "resolve"]].concat())?;
            // A query always resolves to a view.
            options.flag("resolve")?;
            (words(options, "query")?, Wanted::Declaration)
        } else if options.has("grep") {
            options
                .only_with("grep", &[&WHERE[..], &["grep", "literal", "ignoreCase", "context", "limit"]].concat())?;
            let Some(pattern) = options.pattern("grep")? else { return Ok(None) };
            let mut grep = Grep::new(
                &pattern.source,
                options.flag("literal")?,
                options.flag("ignoreCase")? || pattern.ignore_case,
            )?;
            (grep.context, grep.limit) =
                (options.count("context", 0)?.map(|lines| lines.min(1 << 20)), options.count("limit", 0)?);
            (pattern.source, Wanted::Lines(Box::new(grep)))
        } else if options.has("glob") {
            options.only_with("glob", &WHERE)?;
            (String::new(), Wanted::Files)
        } else {
            return OPTIONS
                .iter()
                .find(|name| options.has(name))
                .map_or(Ok(None), |name| Err(options.invalid(format!("{name} needs grep, glob, query or about"))));
        };
        let globs = if matches!(options.peek("glob"), Some(Value::List(_))) {
            options
                .texts("glob")?
                .filter(|globs| !globs.is_empty())
                .ok_or_else(|| options.invalid("glob is an empty list. \"*\" matches every file"))?
        } else {
            options.text("glob")?.into_iter().collect()
        };
        let label = if matches!(wanted, Wanted::Files) { globs.join(", ") } else { label };
        Ok(Some(Self::Search {
            path: options.text("path")?,
            globs: Globs::new(&globs)?,
            sees_ignored: options.flag("ignored")?,
            label,
            wanted,
        }))
    }

    /// `input` is the file for `InFile`.
    pub fn run(&self, input: &str, files: &Files, notes: &Notes) -> Result<Value> {
        let (area, query, wanted) = match self {
            Self::Search { path, globs, sees_ignored, label, wanted } => {
                (Area::new(files, path.as_deref(), globs, *sees_ignored)?, label, wanted)
            }
            Self::InFile(reading) => return reading.of(input, files),
        };
        let value = match wanted {
            Wanted::Files => Value::list(search::glob(&area)?),
            Wanted::Lines(grep) => {
                let (found, has_more) = grep.run(&area)?;
                if has_more {
                    notes.add(format!(
                        "note: grep {:?} has more hits than its limit of {}",
                        text::shorten(query, 40),
                        grep.limit.unwrap_or_default()
                    ));
                }
                found
                    .values()
                    .flat_map(|hits| hits.lines.values())
                    .for_each(|line| lock(&notes.cleaner).note_file(line));
                Value::list(
                    found
                        .iter()
                        .flat_map(|(path, hits)| hits.numbers.iter().map(|line| hit(path, *line, hits, grep.context))),
                )
            }
            Wanted::Declaration => answer(search::look_up(query, &area)?, files, notes),
            Wanted::Evidence { max_chars } => {
                let spans = search::evidence(query, &area, *max_chars)?.into_iter().map(|search::Evidence { span, why }| {
                    let Span { document, what } = &span;
                    fields!["path" => &document.name, "lines" => Value::list([what.lines.0, what.lines.1]), "name" => &what.name, "kind" => what.kind, "why" => why, "text" => span.text()]
                });
                fields!["spans" => Value::list(spans)].into()
            }
        };
        area.note().into_iter().for_each(|note| notes.add(note));
        Ok(value)
    }
}

impl Reading {
    fn of(&self, input: &str, files: &Files) -> Result<Value> {
        let document = Document::load(files, &files.resolve_for_reading(input)?)?;
        if let Self::About { question, max_chars } = self {
            document.mark_as_read(files);
            return Ok(search::about(&document, question, *max_chars).into());
        }
        if document.declarations.is_none() && document.is_code() {
            fail!(
                TooLarge,
                "{input} is too large or irregular to parse. Use read({{grep, path}}), or offset and limit"
            );
        }
        let items = document.declarations.iter().flatten().map(|item| fields!["kind" => item.kind, "name" => &item.name, "signature" => &item.signature, "line" => item.line, "endLine" => item.lines.1, "depth" => item.depth]);
        Ok(fields!["items" => Value::list(items), "lineCount" => document.line_count()].into())
    }
}

fn hit(path: &str, line: usize, hits: &Hits, context: Option<usize>) -> Fields {
    let lines = |range: std::ops::Range<usize>| Value::list(hits.lines.range(range).map(|(_, text)| text));
    let mut hit = fields!["path" => path, "line" => line, "text" => hits.lines.get(&line)];
    hit.extend(context.into_iter().flat_map(|context| fields!["before" => lines(line.saturating_sub(context)..line), "after" => lines(line + 1..line + 1 + context)]));
    hit
}

pub fn answer((status, spans): (Status, Vec<Span>), files: &Files, notes: &Notes) -> Value {
    let mut views = spans.iter().take(MAX_CANDIDATES).map(|span| view_origins::of_declaration(span, files, notes));
    let (status, hint) = match status {
        Status::Found => return views.next().unwrap_or_default(),
        Status::Ambiguous if spans.len() > MAX_CANDIDATES => (
            "ambiguous",
            format!("these are {MAX_CANDIDATES} of {}. Narrow it with Type::name or {{query, path}}", spans.len()),
        ),
        Status::Ambiguous => ("ambiguous", "pick a candidate, or narrow it with Type::name or {query, path}".into()),
        Status::Incomplete => (
            "incomplete",
            "too many files mention it, or one is too large to parse. Narrow it with {query, path}, or use {grep}"
                .into(),
        ),
        Status::NotFound if spans.is_empty() => {
            ("not_found", "no file or declaration matches. Try {grep}, or {query, ignored:true}".into())
        }
        Status::NotFound => {
            let near = spans.iter().map(|span| {
                format!(
                    "{} ({}:{})",
                    if span.what.name.is_empty() { "text" } else { &span.what.name },
                    span.document.name,
                    span.what.line
                )
            });
            return Value::View(
                fields!["status" => "not_found", "hint" => format!("no file or declaration matches. Try {{grep}}. The nearest: {}", text::some_of(near, 3))],
            );
        }
    };
    let candidates: Vec<_> = views.collect();
    Value::View(
        [
            fields!["status" => status, "hint" => hint],
            if candidates.is_empty() { Fields::new() } else { fields!["candidates" => Value::List(candidates)] },
        ]
        .concat(),
    )
}
