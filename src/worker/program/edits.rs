//! Collects the changes that all the passes make to one text, and applies them together.
//!
//! Every edit refers to offsets in the unchanged text, so a pass need not know about the others.
//! Each piece of new text also has an origin: the offset that is blamed for an error inside that
//! piece. The methods whose names end in `_blaming` let the caller choose the origin.

use std::cmp::Reverse;

use oxc_span::Span;
use oxc_syntax::identifier::is_identifier_part;
use rustc_hash::FxHashMap;

use super::positions::{PositionMap, Segment};

/// Decides how several wrappers around the same span nest. The variants are listed from the
/// outermost to the innermost.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    /// Marks text that is moved elsewhere, together with all its other wrappers.
    Move,
    /// Surrounds a whole statement, including its semicolon.
    Statement,
    /// Adds the semicolon that ends a statement.
    Semicolon,
    /// Takes the value of the expression and gives a value, as a function call does.
    Value,
    /// Is complete only together with edits inside the span, so no other wrapper may come between.
    Tight,
}

/// Sorts the edits that start at the same offset, through the derived ordering.
///
/// First wrappers close, innermost first. Then text is inserted. Then wrappers open, outermost
/// first. Replacements come last, largest first. `size` is the length of the span concerned, and
/// `sequence` is how many edits had been added before this one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Close {
        size: u32,
        layer: Reverse<Layer>,
        sequence: Reverse<usize>,
    },
    Insert {
        sequence: usize,
    },
    Open {
        size: Reverse<u32>,
        layer: Layer,
        sequence: usize,
    },
    Replace {
        size: Reverse<u32>,
    },
}

/// What an edit does to the output.
enum Action {
    /// Writes `text`. An error inside the text is blamed on `origin`.
    Write { text: String, origin: u32 },
    /// Marks the start of output that is to be moved.
    BeginCut,
    /// Takes back the output since the matching `BeginCut`, and keeps it under this span.
    EndCut(Span),
    /// Writes the output that was kept under this span.
    Paste(Span),
}

struct Edit {
    /// The text that the edit replaces. It is empty for an edit that only adds text.
    span: Span,
    precedence: Precedence,
    action: Action,
}

/// The edits that have been collected for one text.
#[derive(Default)]
pub struct Edits(Vec<Edit>);

impl Edits {
    /// Whether no pass has changed anything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns all the text that the edits add, in no useful order.
    pub fn added_text(&self) -> String {
        let texts = self.0.iter().filter_map(|edit| match &edit.action {
            Action::Write { text, .. } => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// Puts `open` before `span` and `close` after it, in [`Layer::Value`].
    pub fn wrap(&mut self, span: Span, open: impl Into<String>, close: impl Into<String>) {
        self.wrap_in(Layer::Value, span, open, close);
    }

    /// Puts `open` before `span` and `close` after it. Of two wrappers around the same span and in
    /// the same layer, the one that was added first is outside.
    pub fn wrap_in(
        &mut self,
        layer: Layer,
        span: Span,
        open: impl Into<String>,
        close: impl Into<String>,
    ) {
        self.surround(
            layer,
            span,
            write_action(span.start, open),
            write_action(span.start, close),
        );
    }

    /// Like [`Edits::wrap`], but blames errors in the new text on `origin`.
    pub fn wrap_blaming(
        &mut self,
        origin: u32,
        span: Span,
        open: impl Into<String>,
        close: impl Into<String>,
    ) {
        self.surround(
            Layer::Value,
            span,
            write_action(origin, open),
            write_action(origin, close),
        );
    }

    fn surround(&mut self, layer: Layer, span: Span, open: Action, close: Action) {
        let size = span.size();
        let sequence = self.0.len();
        let precedence = Precedence::Open {
            size: Reverse(size),
            layer,
            sequence,
        };
        self.0.push(Edit {
            span: Span::empty(span.start),
            precedence,
            action: open,
        });
        let precedence = Precedence::Close {
            size,
            layer: Reverse(layer),
            sequence: Reverse(sequence),
        };
        self.0.push(Edit {
            span: Span::empty(span.end),
            precedence,
            action: close,
        });
    }

    /// Inserts text after whatever ends at `at`, and before whatever begins there.
    pub fn insert(&mut self, at: u32, text: impl Into<String>) {
        self.insert_blaming(at, at, text);
    }

    /// Like [`Edits::insert`], but blames errors in the new text on `origin`.
    pub fn insert_blaming(&mut self, origin: u32, at: u32, text: impl Into<String>) {
        self.0.push(Edit {
            span: Span::empty(at),
            precedence: Precedence::Insert {
                sequence: self.0.len(),
            },
            action: write_action(origin, text),
        });
    }

    /// Takes `span` out, with all its edits, and inserts it at the later offset `to`.
    pub fn move_later(&mut self, span: Span, to: u32) {
        self.surround(Layer::Move, span, Action::BeginCut, Action::EndCut(span));
        self.0.push(Edit {
            span: Span::empty(to),
            precedence: Precedence::Insert {
                sequence: self.0.len(),
            },
            action: Action::Paste(span),
        });
    }

    /// Replaces `span` by `text`. Any other edit that is strictly inside `span` is dropped.
    pub fn replace(&mut self, span: Span, text: impl Into<String>) {
        self.replace_blaming(span.start, span, text);
    }

    /// Like [`Edits::replace`], but blames errors in the new text on `origin`.
    pub fn replace_blaming(&mut self, origin: u32, span: Span, text: impl Into<String>) {
        self.0.push(Edit {
            span,
            precedence: Precedence::Replace {
                size: Reverse(span.size()),
            },
            action: write_action(origin, text),
        });
    }

    /// Replaces `span` by a space, which keeps the tokens on either side apart.
    pub fn remove(&mut self, span: Span) {
        self.replace(span, " ");
    }

    /// Returns `source` with all the edits applied, and the map from that result back to `source`.
    pub fn apply(mut self, source: &str) -> (String, PositionMap) {
        self.0
            .sort_by(|a, b| (a.span.start, &a.precedence).cmp(&(b.span.start, &b.precedence)));
        let copy = |from: u32, to: u32| Piece {
            text: &source[from as usize..to as usize],
            origin: from,
            is_copy: true,
        };
        let mut pieces = Vec::new();
        // Where each cut that is still open starts, as an index into `pieces`.
        let mut cut_starts = Vec::new();
        // The pieces that have been cut and not yet pasted.
        let mut cuts = FxHashMap::default();
        // The source before this offset has been either copied or replaced.
        let mut copied = 0;
        for edit in &self.0 {
            if edit.span.start < copied {
                // This edit is inside text that another edit has replaced.
                continue;
            }
            pieces.push(copy(copied, edit.span.start));
            copied = edit.span.end;
            match &edit.action {
                Action::Write { text, origin } => pieces.push(Piece {
                    text,
                    origin: *origin,
                    is_copy: false,
                }),
                Action::BeginCut => cut_starts.push(pieces.len()),
                Action::EndCut(span) => {
                    let start = cut_starts.pop().unwrap_or(pieces.len());
                    cuts.insert(*span, pieces.split_off(start));
                }
                Action::Paste(span) => pieces.extend(cuts.remove(span).unwrap_or_default()),
            }
        }
        pieces.push(copy(copied, source.len() as u32));
        join(&pieces)
    }
}

fn write_action(origin: u32, text: impl Into<String>) -> Action {
    Action::Write {
        text: text.into(),
        origin,
    }
}

/// A run of the output, which is either copied from the source or written by an edit.
struct Piece<'t> {
    text: &'t str,
    origin: u32,
    is_copy: bool,
}

/// Concatenates `pieces`, and records where each came from.
///
/// Every edit lies between tokens. So where two pieces would join into one word, or their slashes
/// into a comment, a space is put between them.
fn join(pieces: &[Piece<'_>]) -> (String, PositionMap) {
    let mut script = String::new();
    let mut segments = Vec::new();
    let could_join = |c: char| is_identifier_part(c) || matches!(c, '\\' | '/');
    for piece in pieces.iter().filter(|piece| !piece.text.is_empty()) {
        if script.ends_with(could_join) && piece.text.starts_with(could_join) {
            segments.push(Segment {
                start: script.len(),
                origin: piece.origin,
                is_copy: false,
            });
            script.push(' ');
        }
        segments.push(Segment {
            start: script.len(),
            origin: piece.origin,
            is_copy: piece.is_copy,
        });
        script.push_str(piece.text);
    }
    (script, PositionMap(segments))
}

/// Returns the offset of the first token at or after `from`, skipping white space and comments.
pub fn next_token(text: &str, from: u32) -> u32 {
    let mut rest = text[from as usize..].trim_start();
    loop {
        let comment_end = match rest.get(..2) {
            Some("//") => rest.find(['\n', '\r', '\u{2028}', '\u{2029}']),
            Some("/*") => rest[2..].find("*/").map(|at| at + "/**/".len()),
            _ => return (text.len() - rest.len()) as u32,
        };
        rest = rest[comment_end.unwrap_or(rest.len())..].trim_start();
    }
}
