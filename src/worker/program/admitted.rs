//! Defines [`Program`], the result of admission. Its methods for explaining errors are in
//! `explain`.

use oxc_span::Span;

use super::{envelope, positions::PositionMap, sites::Site};
use crate::base::error::Position;

/// A rewritten program, with what is needed to relate the script to the submitted source.
pub struct Program {
    /// The text to run. It evaluates to a function that takes the helpers and returns the program
    /// as an async function.
    pub script: String,
    /// The names of the helpers that the script takes, in order.
    pub helpers: Vec<&'static str>,
    /// Whether the program has a `return` statement, as opposed to ending in an expression or
    /// nothing.
    pub returns: bool,
    /// Whether the built-ins may move the contents of the program's objects to a faster store. See
    /// `builtins/workarounds/hollow.rs`.
    pub allows_hollowing: bool,
    /// The text as it was submitted.
    pub(super) source: String,
    pub(super) map: PositionMap,
    pub(super) sites: Vec<Site>,
}

impl Program {
    /// Returns what the author wrote for the function whose rewritten text is `rewritten`.
    pub fn original_text(&self, rewritten: &str) -> Option<&str> {
        let start = self.script.find(rewritten)?;
        let last = start + rewritten.len().checked_sub(1)?;
        Some(self.text(Span::new(self.map.origin(start), self.map.origin_end(last))))
    }

    /// Returns the submitted text of `span`, which is a span in the wrapped source.
    pub fn text(&self, span: Span) -> &str {
        let offset = |at| envelope::source_offset(&self.source, at);
        self.source
            .get(offset(span.start)..offset(span.end))
            .unwrap_or_default()
    }

    /// Returns the submitted line and column of `at`, which is an offset in the wrapped source.
    pub(super) fn position(&self, at: u32) -> Position {
        envelope::position(&self.source, at)
    }
}
