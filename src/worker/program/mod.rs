//! Admission: checks a program with oxc, and rewrites it into the script that the engine runs.
//!
//! Every rewrite is an [`edits::Edits`] entry against the submitted text, so any place in the script
//! leads back to the place that the author wrote. Parsing recurses, so this runs inside the worker.

pub mod admitted;
mod appends;
mod edits;
mod envelope;
pub mod explain;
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

use self::edits::Edits;
pub use self::{
    admitted::Program,
    explain::{NOT_ITERABLE, NULLISH, is_terse},
};
use crate::base::error::Result;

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
