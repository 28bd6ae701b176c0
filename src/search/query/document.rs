//! A file as searches see it: its text, its declarations, and windows over the rest.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use crate::{
    base::{
        error::{Code, Result},
        sync::lock,
    },
    search::{
        files::walk::searchable,
        syntax::{
            declarations::{self, Declaration},
            headings,
            kind::Kind,
            languages::Language,
        },
    },
    workspace::Files,
};

const WINDOW_LINES: usize = 20;

pub struct Document {
    pub name: String,
    pub text: String,
    pub declarations: Option<Vec<Declaration>>,
    path: PathBuf,
    bytes: Vec<u8>,
    /// Each line's offset, then the end.
    starts: Vec<usize>,
}

/// A declaration or a window, in its file.
#[derive(Clone)]
pub struct Span {
    pub document: Arc<Document>,
    pub what: Declaration,
}

pub fn is_markdown(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| ["md", "markdown", "mdx"].iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

/// Such a file is a build's output, and one of its lines would fill any answer.
pub fn is_minified(text: &str) -> bool {
    text.len() > 2000 && text.len() / (crate::base::text::newlines(text) + 1) > 500
}

/// `None` for text in no known language, and for what is too large or odd to parse.
pub fn declarations_in(path: &Path, text: &str) -> Option<Vec<Declaration>> {
    if is_markdown(path) { Some(headings::headings(text)) } else { declarations::parse(Language::of(path)?, text) }
}

impl Document {
    pub fn load(files: &Files, path: &Path) -> Result<Arc<Self>> {
        let (name, bytes) = (files.workspace.name(path), files.bytes(path)?);
        let text = searchable(&bytes)
            .ok_or_else(|| {
                Code::NotText
                    .because(format!("{name} ({} bytes) is binary. Read it with {{encoding:\"base64\"}}", bytes.len()))
            })?
            .into_owned();
        let declarations = declarations_in(path, &text);
        let ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1).filter(|end| *end < text.len());
        let starts = std::iter::once(0).chain(ends).chain((!text.is_empty()).then_some(text.len())).collect();
        Ok(Arc::new(Self { name, text, declarations, path: path.into(), bytes, starts }))
    }

    /// Parses on every core. A file that has gone since it was found is passed over.
    pub fn load_all(files: &Files, paths: &[PathBuf]) -> Result<Vec<Arc<Self>>> {
        let (waiting, loaded) = (Mutex::new(paths.iter().enumerate()), Mutex::new(Vec::new()));
        let next = || lock(&waiting).next().filter(|_| !files.deadline.is_due());
        let work = || {
            while let Some((index, path)) = next() {
                if let Ok(document) = Self::load(files, path) {
                    lock(&loaded).push((index, document));
                }
            }
        };
        std::thread::scope(|threads| {
            for _ in 1..std::thread::available_parallelism().map_or(1, usize::from).min(paths.len()) {
                threads.spawn(work);
            }
            work();
        });
        let mut loaded = std::mem::take(&mut *lock(&loaded));
        loaded.sort_by_key(|(index, _)| *index);
        files.deadline.check()?;
        Ok(loaded.into_iter().map(|(_, document)| document).collect())
    }

    pub fn is_code(&self) -> bool {
        Language::of(&self.path).is_some()
    }

    /// Whether its encoding was only guessed.
    pub fn is_legacy(&self) -> bool {
        encoding_rs::Encoding::for_bom(&self.bytes).is_none() && self.bytes != self.text.as_bytes()
    }

    pub fn mark_as_read(&self, files: &Files) {
        files.mark_as_read(&self.path, &self.bytes);
    }

    pub fn line_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.starts.partition_point(|start| *start <= offset)
    }

    /// Lines `first..=last`, with their endings.
    pub fn lines(&self, (first, last): (usize, usize)) -> &str {
        let end = last.min(self.line_count());
        &self.text[self.starts[first.saturating_sub(1).min(end)]..self.starts[end]]
    }

    pub fn declared(self: &Arc<Self>) -> impl Iterator<Item = Span> {
        self.declarations.iter().flatten().map(|what| Span { document: self.clone(), what: what.clone() })
    }

    pub fn window(self: &Arc<Self>, line: usize, lines: (usize, usize)) -> Span {
        let what = Declaration {
            kind: Kind::Lines,
            name: String::new(),
            owners: Vec::new(),
            signature: String::new(),
            line,
            lines,
            doc_line: lines.0,
            depth: 0,
            is_definition: true,
        };
        Span { document: self.clone(), what }
    }

    /// The innermost declaration at `line`, or else the lines around it.
    pub fn around(self: &Arc<Self>, line: usize) -> Span {
        let innermost = self.declarations.iter().flatten().rfind(|declaration| declaration.covers(line));
        innermost.map_or_else(
            || self.window(line, (line.saturating_sub(3).max(1), (line + 12).min(self.line_count()))),
            |what| Span { document: self.clone(), what: what.clone() },
        )
    }

    /// Paragraph-sized windows over `first..=last`.
    pub fn windows(self: &Arc<Self>, (mut first, last): (usize, usize)) -> Vec<Span> {
        let is_blank = |line: usize| self.lines((line, line)).trim().is_empty();
        let mut windows = Vec::new();
        while let Some(start) = (first..=last).find(|line| !is_blank(*line)) {
            let limit = (start + WINDOW_LINES - 1).min(last);
            let end = (start..limit)
                .find(|line| is_blank(line + 1) && (line - start >= 1 || is_blank(line + 2)))
                .unwrap_or(limit);
            windows.push(self.window(start, (start, end)));
            first = end + 1;
        }
        windows
    }

    /// The declarations, and windows over what lies outside them all.
    pub fn spans(self: &Arc<Self>) -> Vec<Span> {
        let (mut spans, mut next) = (Vec::new(), 1);
        for span in self.declared() {
            spans.extend(self.windows((next, span.what.doc_line.saturating_sub(1))));
            next = next.max(span.what.lines.1 + 1);
            spans.push(span);
        }
        spans.extend(self.windows((next, self.line_count())));
        spans
    }
}

impl Span {
    pub fn text(&self) -> &str {
        self.document.lines(self.what.lines)
    }

    pub fn doc(&self) -> &str {
        self.document.lines((self.what.doc_line, self.what.lines.0 - 1))
    }

    /// Its lines up to its first member, so that a class is not credited with what its methods do.
    pub fn own_lines(&self) -> (usize, usize) {
        let (all, (first, last)) = (self.document.declarations.as_deref().unwrap_or_default(), self.what.lines);
        let later = &all[all.partition_point(|other| other.line <= self.what.line)..];
        let member = later
            .first()
            .filter(|next| next.doc_line <= last && !self.what.is_callable() && self.what.kind != Kind::Lines);
        (first, member.map_or(last, |member| member.doc_line.saturating_sub(1).max(self.what.line)))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.document.name == other.document.name
            && self.what.lines.0 <= other.what.lines.1
            && other.what.lines.0 <= self.what.lines.1
    }
}
