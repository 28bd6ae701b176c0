//! Admission: checks a program with oxc, and rewrites it into the script that the engine runs.
//!
//! Every rewrite is an [`edits::Edits`] entry against the submitted text, so any place in the script
//! leads back to the place that the author wrote. Parsing recurses, so this runs inside the worker.

mod appends;
mod edits;
mod envelope;
mod guards;
mod hoist;
mod imports;
mod loops;
mod parse;
mod positions;
mod recursion;
mod repairs;
mod shape;
mod sites;
mod types;

use oxc_allocator::Allocator;
use oxc_ast::ast::IdentifierReference;
use oxc_span::Span;

use self::{edits::Edits, positions::PositionMap, sites::Site};
pub use self::{
    positions::source_line,
    sites::{NOT_ITERABLE, NULLISH, is_terse},
};
use crate::base::error::{Position, Result};

/// The functions that rewritten code calls, in the order in which the script takes them.
pub const HELPERS: [&str; 13] = [
    "$snAdd",
    "$snHold",
    "$snKey",
    "$snHeld",
    "$snNullish",
    "$snIterable",
    "$snLists",
    "$snFirst",
    "$snThrown",
    "$snCaught",
    "$snDeep",
    "$snSame",
    "$snNumeric",
];

pub struct Program {
    /// Evaluates to a function that takes the [`HELPERS`] and returns the program as an async function.
    pub script: String,
    /// Whether the program says `return`, rather than ending in an expression or nothing.
    pub returns: bool,
    source: String,
    map: PositionMap,
    sites: Vec<Site>,
}

/// `is_global` tells which undeclared names the engine defines.
pub fn admit(source: String, is_global: &dyn Fn(&str) -> bool) -> Result<Program> {
    let allocator = Allocator::default();
    let wrapped = envelope::wrap(&source);
    let parsed = parse::parse(&allocator, &wrapped, &source)?;

    let mut edits = Edits::default();
    let returns = shape::invoke(parsed.body, &mut edits);
    if parsed.is_typescript {
        types::strip(parsed.body, &wrapped, &mut edits)
            .map_err(|(span, message)| parse::syntax_error(&source, span.start, message))?;
    }
    recursion::guard(parsed.body, &mut edits);
    let guarded = guards::insert(&parsed, &wrapped, is_global, &mut edits);

    let symbol = |name: &IdentifierReference<'_>| parsed.scoping.get_reference(name.reference_id.get()?).symbol_id();
    repairs::apply(
        parsed.body,
        &|name| symbol(name).is_some_and(|symbol| guarded.numeric.contains(&symbol)),
        &mut edits,
    );

    let variables: String = (0..guarded.hoisted_regexes).map(|index| format!(",$snRe{index}")).collect();
    let singles = if guarded.indexes_loops { loops::SINGLES } else { "" };
    let opening = format!("(function({}){{let $snT{variables};{singles}return async function(){{", HELPERS.join(","));
    edits.replace(Span::sized(0, envelope::OPENING.len() as u32), opening);
    let (script, map) = edits.apply(&wrapped);
    Ok(Program { script: script + "})", returns, source, map, sites: guarded.sites })
}

impl Program {
    /// What the author wrote for a function whose rewritten text is `rewritten`.
    pub fn original_text(&self, rewritten: &str) -> Option<&str> {
        let start = self.script.find(rewritten)?;
        let last = start + rewritten.len().checked_sub(1)?;
        Some(self.text(Span::new(self.map.origin(start), self.map.origin_end(last))))
    }

    fn text(&self, span: Span) -> &str {
        let offset = |at| envelope::source_offset(&self.source, at);
        self.source.get(offset(span.start)..offset(span.end)).unwrap_or_default()
    }

    fn position(&self, at: u32) -> Position {
        envelope::position(&self.source, at)
    }
}
