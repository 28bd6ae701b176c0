//! Rewrites, collected from every pass against the same text and applied once.

use oxc_span::Span;

use super::positions::{PositionMap, Segment};

/// At one offset: wrappers end, innermost first; then wrappers begin, outermost first; then text goes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Order {
    Close { size: u32, age: isize },
    Open { size: i64, age: isize },
    Replace { size: i64 },
}

struct Edit {
    span: Span,
    order: Order,
    text: String,
    /// The place that an error inside `text` is blamed on.
    origin: u32,
}

#[derive(Default)]
pub struct Edits(Vec<Edit>);

impl Edits {
    /// Of two wrappers around the same span, the one added first is outside.
    pub fn wrap(&mut self, span: Span, open: impl Into<String>, close: impl Into<String>) {
        self.wrap_blaming(span.start, span, open, close);
    }

    pub fn wrap_blaming(&mut self, origin: u32, span: Span, open: impl Into<String>, close: impl Into<String>) {
        let (size, age) = (span.size(), self.0.len() as isize);
        self.0.push(Edit {
            span: Span::empty(span.start),
            order: Order::Open { size: -i64::from(size), age },
            text: open.into(),
            origin,
        });
        self.0.push(Edit {
            span: Span::empty(span.end),
            order: Order::Close { size, age: -age },
            text: close.into(),
            origin,
        });
    }

    /// Inserts a statement: after whatever ends at `at`, before whatever begins there.
    pub fn insert(&mut self, at: u32, text: impl Into<String>) {
        let order = Order::Open { size: i64::MIN, age: self.0.len() as isize };
        self.0.push(Edit { span: Span::empty(at), order, text: text.into(), origin: at });
    }

    /// Wraps a statement from outside all that is put around it, or inserted before it.
    pub fn wrap_body(&mut self, statement: Span, open: String, close: &str) {
        let (origin, age) = (statement.start, self.0.len() as isize);
        self.0.push(Edit {
            span: Span::empty(statement.start),
            order: Order::Open { size: i64::MIN, age },
            text: open,
            origin,
        });
        self.0.push(Edit {
            span: Span::empty(statement.end),
            order: Order::Close { size: statement.size() + 1, age: -age },
            text: close.into(),
            origin,
        });
    }

    /// Puts `open` before every wrapper of `statement`, but after what [`Self::insert`] put there.
    pub fn wrap_outermost(&mut self, statement: Span, open: &str) {
        let order = Order::Open { size: i64::MIN + 1, age: self.0.len() as isize };
        self.0.push(Edit { span: Span::empty(statement.start), order, text: open.into(), origin: statement.start });
    }

    /// Other edits strictly inside `span` go with it.
    pub fn replace(&mut self, span: Span, text: impl Into<String>) {
        self.0.push(Edit {
            span,
            order: Order::Replace { size: -i64::from(span.size()) },
            text: text.into(),
            origin: span.start,
        });
    }

    /// Leaves a space, so that the neighbours do not join into one token.
    pub fn remove(&mut self, span: Span) {
        self.replace(span, " ");
    }

    pub fn apply(mut self, source: &str) -> (String, PositionMap) {
        self.0.sort_by(|a, b| (a.span.start, &a.order).cmp(&(b.span.start, &b.order)));
        let (mut script, mut segments) = (String::new(), Vec::new());
        let mut push = |text: &str, origin, is_copy| {
            if !text.is_empty() {
                segments.push(Segment { start: script.len(), origin, is_copy });
                script.push_str(text);
            }
        };
        let mut copied = 0;
        for edit in &self.0 {
            if edit.span.start >= copied {
                push(&source[copied as usize..edit.span.start as usize], copied, true);
                push(&edit.text, edit.origin, false);
                copied = edit.span.end;
            }
        }
        push(&source[copied as usize..], copied, true);
        (script, PositionMap(segments))
    }
}

/// The offset of the first token at or after `from`, past white space and comments.
pub fn next_token(text: &str, from: u32) -> u32 {
    let mut rest = text[from as usize..].trim_start();
    loop {
        let end = match rest.get(..2) {
            Some("//") => rest.find(['\n', '\r', '\u{2028}', '\u{2029}']),
            Some("/*") => rest[2..].find("*/").map(|at| at + 4),
            _ => return (text.len() - rest.len()) as u32,
        };
        rest = rest[end.unwrap_or(rest.len())..].trim_start();
    }
}
